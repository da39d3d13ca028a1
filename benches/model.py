"""Prints the seconds that a small PyTorch model takes for 2,000 training steps under `emit_itt`."""

import time

import torch

torch.set_num_threads(1)
model = torch.nn.Sequential(
    *(layer for _ in range(4) for layer in (torch.nn.Linear(64, 64), torch.nn.ReLU()))
)
batch = torch.randn(16, 64)


def train(steps: int) -> float:
    started = time.perf_counter()
    for _ in range(steps):
        model(batch).sum().backward()
    return time.perf_counter() - started


with torch.autograd.profiler.emit_itt():
    train(200)
    print(train(2000))
