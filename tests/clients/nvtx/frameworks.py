"""Unchanged PyTorch, NCCL and JAX. The first argument names the function to run."""

import contextlib
import sys

STEPS = 20


@contextlib.contextmanager
def emit_nvtx_without_a_gpu():
    """The observer that `emit_nvtx` turns on, without its calls to CUDA."""
    import torch
    from torch._C._profiler import ProfilerConfig, ProfilerState, _ExperimentalConfig

    config = ProfilerConfig(ProfilerState.NVTX, True, False, False, False, False, _ExperimentalConfig())
    torch.autograd._enable_profiler(config, set())
    yield
    torch.autograd._disable_profiler()


def train(device):
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 2)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    batch = torch.randn(4, 8, device=device)
    emit = (
        torch.autograd.profiler.emit_nvtx(record_shapes=True)
        if device == "cuda"
        else emit_nvtx_without_a_gpu()
    )
    with emit:
        for _ in range(STEPS):
            with torch.autograd.profiler.record_function("step"):
                optimizer.zero_grad()
                model(batch).sum().backward()
                optimizer.step()


def all_reduce():
    import torch
    from torch import distributed

    distributed.init_process_group("nccl", store=distributed.HashStore(), rank=0, world_size=1)
    numbers = torch.ones(1000, device="cuda")
    for _ in range(STEPS):
        with torch.cuda.nvtx.range("step"):
            distributed.all_reduce(numbers)
    assert numbers.sum().item() == 1000
    distributed.destroy_process_group()


def jit():
    import jax

    @jax.jit
    def layer(x):
        return jax.numpy.tanh(x @ x).sum()

    x = jax.numpy.ones((256, 256))
    for _ in range(STEPS):
        layer(x).block_until_ready()


globals()[sys.argv[1]](*sys.argv[2:])
