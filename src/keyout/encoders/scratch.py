"""The two small networks that start from nothing, as baselines for the pretrained ones."""

from itertools import pairwise

import torch
from torch import nn

SCRATCH_SIZE = 64
_DENSE, _CHANNELS = (512, 256), (32, 64, 128, 256)


def untrained(name: str, size: int) -> nn.Module:
    """`dnn`, fully connected, or `cnn`. The weights are random, and the same every time."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        if name == "dnn":
            layers = [
                nn.Sequential(nn.Linear(a, b), nn.LayerNorm(b), nn.ReLU())
                for a, b in pairwise((3 * size * size, *_DENSE))
            ]
            return nn.Sequential(nn.Flatten(), *layers)
        layers = [
            nn.Sequential(
                nn.Conv2d(a, b, 3, padding=1, bias=False),
                nn.MaxPool2d(2),
                nn.BatchNorm2d(b),
                nn.ReLU(),
            )
            for a, b in pairwise((3, *_CHANNELS))
        ]
        return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())
