"""The encoder's architecture: inverted residual blocks of convolutions and ReLUs alone, which quantise well."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

EMBEDDING = 512


class Block(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.a = nn.Conv2d(inputs, hidden, 1)
        self.d = nn.Conv2d(hidden, hidden, 3, stride, 1, groups=hidden)
        self.b = nn.Conv2d(hidden, outputs, 1)
        self.residual = stride == 1
        for layer in self.a, self.d:
            _initialise(layer, "relu", bias=0.2)
        self.b.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        hidden = functional.relu(self.a(x), inplace=True)
        if self.training and not self.residual:
            # PyTorch's gradient of a strided depthwise convolution is a hundred times slower on the CPU.
            hidden = functional.conv2d(hidden, self.d.weight, self.d.bias, padding=1, groups=self.d.groups)
            hidden = hidden[:, :, ::2, ::2].contiguous(memory_format=torch.channels_last)
        else:
            hidden = self.d(hidden)
        y: Tensor = self.b(functional.relu(hidden, inplace=True))
        return x + y if self.residual else y


def encoder_network() -> nn.Sequential:
    """16 stages from 112×112 RGB in −1..1 to an embedding. Each one's map has the size of MobileFaceNet's there."""
    stem = nn.Sequential(
        *(nn.Conv2d(3, 32, 5, 2, 2), nn.ReLU(True), nn.Conv2d(32, 160, 3, 2, 1), nn.ReLU(True)),
        *(nn.Conv2d(160, 128, 1), Block(128, 160, 128)),
    )
    head = nn.Sequential(
        *(nn.Conv2d(256, 640, 1), nn.ReLU(True), nn.Conv2d(640, 96, 1), nn.ReLU(True)),
        *(nn.Flatten(), nn.Linear(96 * 7 * 7, EMBEDDING)),
    )
    for layer in *stem, *head:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            _initialise(layer, "linear", bias=0.1)
    return nn.Sequential(
        stem,
        *(Block(128, 160, 128) for _ in range(4)),
        Block(128, 320, 256, stride=2),
        *(Block(256, 320, 256) for _ in range(6)),
        Block(256, 576, 256, stride=2),
        *(Block(256, 384, 256) for _ in range(2)),
        head,
    )


def _initialise(layer: nn.Conv2d | nn.Linear, nonlinearity: Literal["relu", "linear"], bias: float) -> None:
    assert layer.bias is not None
    nn.init.kaiming_normal_(layer.weight, nonlinearity=nonlinearity)
    nn.init.constant_(layer.bias, bias)
