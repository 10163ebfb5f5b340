"""The optimisation loop that the three networks share."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from streamwatch.arrays import Image

Network = TypeVar("Network", bound=nn.Module)
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WARM_UP_STEPS = 60
CHECKPOINTS = 20


@dataclass(frozen=True)
class Schedule:
    minutes: float
    learning_rate: float
    """The largest step of a weight, as a share of its tensor's spread."""
    seed: int = 0


@dataclass(frozen=True)
class Checkpoint(Generic[Network]):
    network: Network
    steps: int
    loss: float


def half_precision() -> AbstractContextManager[object]:
    native = DEVICE.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=native)


def batch(images: list[Image]) -> Tensor:
    """Pictures as one N × channels × rows × columns tensor, laid out channels last."""
    return torch.from_numpy(np.array(images)).to(DEVICE).permute(0, 3, 1, 2).float()


def fit(network: Network, next_loss: Callable[[], Tensor], schedule: Schedule) -> Iterator[Checkpoint[Network]]:
    """Lower `next_loss` for the scheduled time, yielding a running average of the weights as it goes."""
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = copy.deepcopy(network).requires_grad_(False)
    optimiser = _Optimiser(list(network.parameters()))
    started, steps, yielded, losses = time.monotonic(), 0, 0, []
    while yielded < CHECKPOINTS:
        progress = min((time.monotonic() - started) / (schedule.minutes * 60), 1)
        steps += 1
        loss = next_loss()
        network.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        optimiser.step(schedule.learning_rate * min(steps / WARM_UP_STEPS, 1) * (1.01 - progress))
        with torch.no_grad():
            torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), max(0.005, 8 / (steps + 7)))
        losses.append(loss.item())
        if int(progress * CHECKPOINTS) > yielded:
            yielded = int(progress * CHECKPOINTS)
            yield Checkpoint(average, steps, float(np.mean(losses)))
            losses = []


class _Optimiser:
    """Muon (momentum with its singular values levelled) for the kernels, and Adam for the rest.

    The networks have no normalisation layers, so each step is scaled to the spread of the tensor it changes.
    """

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self._kernels = [(p, torch.zeros_like(p), p.std().item()) for p in parameters if p.ndim == 4]
        groups = [
            {"params": [p], "spread": max(p.std().item(), 0.01) if p.numel() > 1 else 0.1}
            for p in parameters
            if p.ndim < 4
        ]
        self._adam = torch.optim.Adam(groups, betas=(0.9, 0.98))

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group in self._adam.param_groups:
            group["lr"] = rate * group["spread"]
        self._adam.step()
        for kernel, momentum, spread in self._kernels:
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 0.1)
            direction = _levelled(kernel.grad.lerp(momentum, 0.9).flatten(1))
            kernel.sub_(direction.view(kernel.shape), alpha=0.3 * rate * spread * max(direction.shape) ** 0.5)


def _levelled(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps that bring every singular value near one."""
    matrix = matrix / (matrix.norm() + 1e-12)
    with half_precision():
        for _ in range(4):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix.float()
