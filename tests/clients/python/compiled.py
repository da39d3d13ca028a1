"""Annotations leave torch.compile's graphs whole. The arguments are a backend and a device."""

import sys

import rangemark

DB = rangemark.Domain("db")


@rangemark.traced
def halves(x):
    yield from x.chunk(2)


@rangemark.traced(args=["x", "by"])
def scale(x, by=2):
    return x * by


rangemark.mark("start")
assert "torch" not in sys.modules
import torch  # noqa: E402
from torch._dynamo.testing import CompileCounterWithBackend  # noqa: E402

backend, device = sys.argv[1:]


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    @rangemark.traced
    def forward(self, x):
        with rangemark.range("linear", rows=x.shape[0]), DB.range("inner"):
            x = self.linear(x)
        with rangemark.task("task") as task, task.enter(), rangemark.link().enter():
            x = torch.cat([scale(half) for half in halves(x)])
        rangemark.mark("mark", shape=x.shape)
        DB.counter("sum", x.sum())
        rangemark.pause(), rangemark.resume(), rangemark.snapshot("why")
        if rangemark.enabled():
            rangemark.mark("enabled")
        return self.frozen(x)

    @torch.no_grad()
    @rangemark.traced
    def frozen(self, x):
        return x + 1

    @rangemark.traced
    @torch.no_grad()
    def frozen_too(self, x):
        return x + 1


def graphs(function, **options):
    torch._dynamo.reset()
    counter = CompileCounterWithBackend(backend)
    compiled = torch.compile(function, backend=counter, **options)
    for _ in range(3):
        result = compiled(x)
    expected = function(x)
    assert torch.allclose(result, expected, atol=1e-5) and result.requires_grad == expected.requires_grad
    return counter.frame_count


def broken(x):
    with rangemark.range("around a break"):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()


model, x = Model().to(device), torch.ones(2, 4, device=device, requires_grad=True)
whole = [graphs(function, fullgraph=True) for function in (model, scale, lambda x: model.frozen_too(x))]
print(whole, graphs(broken))

step = rangemark.traced("step")(torch.compile(model, fullgraph=True, backend=backend))
with rangemark.range("outside"):
    step(x)
rangemark.counter("loss", x.sum())
