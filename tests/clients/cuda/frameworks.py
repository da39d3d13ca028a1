"""Unchanged PyTorch, JAX and CuPy on a GPU. The first argument names the function to run."""

import collections
import json
import multiprocessing
import sys
import time


def training(layers=6):
    """Gives a function that takes one step of a small transformer, which is bound by its launches."""
    import torch
    from torch.cuda import nvtx

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 8, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, layers).cuda()
    optimizer = torch.optim.AdamW(model.parameters())

    def step():
        with nvtx.range("step"):
            with nvtx.range("load"):
                batch = torch.randn(8, 128, 256).cuda()
            with nvtx.range("forward"):
                loss = model(batch).square().mean()
            with nvtx.range("backward"):
                loss.backward()
            with nvtx.range("optimizer"):
                optimizer.step()
                optimizer.zero_grad()
            return loss.item()

    return step


def steps(count):
    """Only the last steps lie between cudaProfilerStart and cudaProfilerStop."""
    import torch

    step = training()
    step(), step()
    with torch.cuda.profiler.profile():
        for _ in range(int(count)):
            step()


def overlapped():
    """Two small steps, each followed by the replay of a graph beside a long copy on another stream."""
    import torch

    step, side, graph = training(1), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    pinned, values = torch.ones(16 << 20).pin_memory(), torch.ones(16 << 20, device="cuda")
    step(), step()
    with torch.cuda.graph(graph):
        values[:1000].sin().cos().sum()
    with torch.cuda.profiler.profile():
        for _ in range(2):
            step()
            with torch.cuda.stream(side):
                values.copy_(pinned, non_blocking=True)
            with torch.cuda.nvtx.range("replay"):
                graph.replay()
    torch.cuda.synchronize()


def profiled(count):
    """Prints how often torch.profiler sees each kernel and copy in the same steps."""
    from torch.profiler import DeviceType, ProfilerActivity, profile

    step = training()
    step(), step()
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        for _ in range(int(count)):
            step()
    events = profiler.profiler.kineto_results.events()
    names = [event.name() for event in events if event.device_type() == DeviceType.CUDA]
    print(json.dumps(collections.Counter(names)))


def profiler_first():
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        ones(5)
    print("done")


def ones(count):
    """Launches so many kernels, and waits."""
    import torch

    for _ in range(count):
        torch.ones(8, device="cuda")
    torch.cuda.synchronize()


def workers(method):
    import torch  # noqa: F401 - a forked worker has it from here

    jobs = [multiprocessing.get_context(method).Process(target=ones, args=(7,)) for _ in range(2)]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
        assert job.exitcode == 0


def rank():
    """One of several, which share the GPU and so cannot use NCCL."""
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    ones(7 + dist.get_rank())
    dist.all_reduce(torch.zeros(1000).cuda())
    dist.destroy_process_group()


def compiled():
    """Triton's kernels in CUDA graphs, with forked workers that load the data."""
    import torch

    layer = torch.compile(lambda x: (x.sin() + 1).relu().sum(1), mode="reduce-overhead")
    for batch in torch.utils.data.DataLoader(torch.randn(20 * 64, 64), 64, num_workers=2, pin_memory=True):
        with torch.cuda.nvtx.range("layer"):
            layer(batch.cuda(non_blocking=True))[0].item()


def asserts():
    """An index that is out of range, which the device finds, among work that is right."""
    import torch

    values, index = torch.ones(8, device="cuda"), torch.full([1], 3, device="cuda")
    (values[index] + 1).cos()
    index += 6
    time.sleep(0.01)
    for _ in range(300):
        values = values + 1
    with torch.cuda.nvtx.range("look up"):
        values[index]
    torch.cuda.synchronize()


def jax_steps():
    import jax

    layer = jax.jit(lambda x: jax.numpy.tanh(x @ x).sum())
    matrix = jax.numpy.ones((256, 256))
    for _ in range(20):
        layer(matrix).block_until_ready()


def cupy_steps():
    import cupy

    square = cupy.ElementwiseKernel("T x", "T y", "y = x * x", "square")
    values = cupy.arange(1000.0)
    cupy.cuda.nvtx.RangePush("squares")
    for _ in range(20):
        squares = square(values)
    cupy.cuda.nvtx.RangePop()
    print(squares.get()[-1])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
