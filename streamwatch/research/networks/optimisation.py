"""The optimisation loop that the three networks share."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from streamwatch.arrays import Image
from streamwatch.research.networks.soap import Soap

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
PRECISION = torch.bfloat16 if DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported() else torch.float32
WARM_UP_STEPS = 40
CHECKPOINTS = 20
Losses = Callable[[float], Iterator[Tensor]]
"""Given the share of the time that has passed, the losses of one step: a batch in parts that fit the cache."""


@dataclass(frozen=True)
class Schedule:
    minutes: float
    learning_rate: float
    seed: int = 0


@dataclass(frozen=True)
class Checkpoint:
    steps: int
    loss: float


def half_precision() -> AbstractContextManager[object]:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=torch.bfloat16 == PRECISION)


def batch(images: list[Image]) -> Tensor:
    """Pictures as one N × channels × rows × columns tensor, laid out channels last."""
    return torch.from_numpy(np.array(images)).to(DEVICE).permute(0, 3, 1, 2).float()


def optimise(network: nn.Module, losses: Losses, schedule: Schedule) -> Iterator[Checkpoint]:
    """Train for the scheduled time, with a learning rate that falls to zero."""
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Soap(network.parameters(), PRECISION)
    started, steps, yielded, recent = time.monotonic(), 0, 0, []
    while yielded < CHECKPOINTS:
        progress = min((time.monotonic() - started) / (schedule.minutes * 60), 1)
        steps += 1
        network.zero_grad()
        for loss in losses(progress):
            loss.backward()  # type: ignore[no-untyped-call]
            recent.append(loss.item())
        optimiser.step(schedule.learning_rate * min(steps / WARM_UP_STEPS, 1) * (1.01 - progress))
        if int(progress * CHECKPOINTS) > yielded:
            yielded = int(progress * CHECKPOINTS)
            yield Checkpoint(steps, float(np.mean(recent)))
            recent = []
