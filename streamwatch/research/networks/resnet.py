"""dlib's face ResNet (the teacher) and the bundled encoder that descends from it."""

import re
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from streamwatch.faces.dlib_faces import RESNET, dlib_weights

EMBEDDING = 128
STAGES = ((32, 3), (64, 4), (128, 3), (256, 3), (256, 1))
"""Channels and blocks of each stage. All but the first begin by halving the resolution."""
EARLY_BLOCKS, MIDDLE_BLOCKS = 7, 10


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, halve: bool) -> None:
        super().__init__()
        self.halve = halve
        self.a = nn.Conv2d(inputs, outputs, 3, stride=2 if halve else 1, padding=0 if halve else 1)
        self.b = nn.Conv2d(outputs, outputs, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.b(functional.relu(self.a(x), inplace=True))
        if self.halve:
            x = functional.avg_pool2d(x, 2)
            x = functional.pad(x, (0, 0, 0, 0, 0, y.shape[1] - x.shape[1]))
            if short := x.shape[2] - y.shape[2]:
                y = functional.pad(y, (0, short, 0, short))
        return functional.relu(x + y, inplace=True)


class Trunk(nn.Module):
    mean: Tensor

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        self.stem = stem
        blocks, channels = [], stem.out_channels
        for stage, (width, count) in enumerate(STAGES):
            for position in range(count):
                blocks.append(Block(channels, width, halve=stage > 0 and position == 0))
                channels = width
        self.blocks = nn.Sequential(*blocks)
        self.fc = nn.Linear(channels, EMBEDDING)
        self.register_buffer("mean", torch.tensor([122.782, 117.001, 104.298]).view(1, 3, 1, 1))

    def stages(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The early and middle feature maps, and the pooled last one."""
        x = functional.relu(functional.max_pool2d(self.stem((rgb - self.mean) / 256), 3, 2))
        early = self.blocks[:EARLY_BLOCKS](x)
        middle = self.blocks[EARLY_BLOCKS:MIDDLE_BLOCKS](early)
        return early, middle, self.blocks[MIDDLE_BLOCKS:](middle).float().mean((2, 3))


class Encoder(Trunk):
    """76×76 RGB to an embedding, and the log of that embedding's expected squared error."""

    def __init__(self) -> None:
        super().__init__(nn.Conv2d(3, 32, 5))
        self.var = nn.Sequential(nn.Linear(320, 64), nn.ReLU(), nn.Linear(64, 1))

    def heads(self, early: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        summary = torch.cat([pooled, early.float().mean((2, 3))], 1).detach()
        return self.fc(pooled), self.var(summary)[:, 0]

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        early, _, pooled = self.stages(rgb)
        return self.heads(early, pooled)


def load_teacher() -> Trunk:
    """dlib's network for 150×150 RGB, with each affine layer folded into the convolution before it."""
    teacher = Trunk(nn.Conv2d(3, 32, 7, stride=2))
    data = dlib_weights(RESNET).read_bytes()
    tensors = _layer_tensors(data)
    for layer in teacher.modules():
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            weights, (gain, offset) = next(tensors), next(tensors).chunk(2)
            layer.weight.data = weights[: -len(gain)].view_as(layer.weight) * gain.view(-1, 1, 1, 1)
            layer.bias.data = weights[-len(gain) :] * gain + offset
    _, start = _integers(data, data.rfind(b"fc_2") + 4, 7)
    teacher.fc.weight.data = torch.tensor(np.frombuffer(data, "<f4", 256 * EMBEDDING, start)).view(256, -1).T.clone()
    teacher.fc.bias.data.zero_()
    return teacher.eval().requires_grad_(False)


def _layer_tensors(data: bytes) -> Iterator[Tensor]:
    for header in re.finditer(rb"\x01.(con_\d?|affine_)\x01\x02", data, re.DOTALL):
        shape, start = _integers(data, header.end(), 4)
        yield torch.tensor(np.frombuffer(data, "<f4", int(np.prod(shape)), start))


def _integers(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """dlib writes an integer as a byte that holds its length, then that many little-endian bytes."""
    values = []
    for _ in range(count):
        end = position + 1 + (data[position] & 15)
        values.append(int.from_bytes(data[position + 1 : end], "little"))
        position = end
    return values, position
