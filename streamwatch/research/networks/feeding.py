"""Makes training examples on every core, so that a GPU does not wait for them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from streamwatch.research.networks.optimisation import DEVICE

Make = Callable[[Generator], Sequence[NDArray[Any]]]


class _Endless(IterableDataset[Sequence[NDArray[Any]]]):
    def __init__(self, make: Make, seed: int) -> None:
        self._make, self._seed = make, seed

    def __iter__(self) -> Iterator[Sequence[NDArray[Any]]]:
        worker = get_worker_info()
        random = np.random.default_rng((self._seed, worker.id if worker else 0))
        while True:
            yield self._make(random)


def feed(make: Make, seed: int) -> Iterator[list[Tensor]]:
    """What `make` gives, again and again, on the training device. Without a GPU, the cores are needed for training."""
    workers = max(torch.get_num_threads() - 1, 1) if DEVICE.type == "cuda" else 0
    if workers:
        cv2.setNumThreads(0)  # Its threads would not survive the fork.
        torch.set_num_threads(1)
    examples = DataLoader(
        _Endless(make, seed),
        batch_size=None,
        num_workers=workers,
        pin_memory=bool(workers),
        multiprocessing_context="fork" if workers else None,
    )
    return ([each.to(DEVICE, non_blocking=True) for each in example] for example in examples)


def planes(pictures: Tensor) -> Tensor:
    """N × channels × rows × columns, laid out channels last."""
    return pictures.permute(0, 3, 1, 2).float()
