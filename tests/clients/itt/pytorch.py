"""Unchanged PyTorch. The first argument names the function to run."""

import sys

import torch
from torch import nn
from torch.profiler import itt


def hello():
    itt.range_push("Hello")
    itt.range_push("World")
    itt.range_pop()
    itt.range_pop()


def model():
    torch.set_num_threads(2)
    network = nn.Sequential(nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16 * 30 * 30, 10))
    images = torch.randn(8, 3, 32, 32)
    with torch.autograd.profiler.emit_itt():
        for _ in range(5):
            with itt.range("step"):
                network(images).sum().backward()


class Numbers(torch.utils.data.Dataset):
    def __len__(self):
        return 20

    def __getitem__(self, index):
        with itt.range("item"):
            return index


def workers():
    with itt.range("epoch"):
        loader = torch.utils.data.DataLoader(Numbers(), num_workers=2, multiprocessing_context="fork")
        assert sum(int(batch) for batch in loader) == 190


globals()[sys.argv[1]]()
