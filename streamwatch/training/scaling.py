"""Finds the range of pixel values that a user's encoder expects, by trying each on faces."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from streamwatch.arrays import Shot, unit
from streamwatch.faces.alignment import mirrored
from streamwatch.faces.encoders import small_copy
from streamwatch.faces.other_encoders import OFFSETS_AND_DIVISORS, ArcFaceEncoder, Scaling
from streamwatch.training.people import Named

MOST_PEOPLE = 60
CLEARLY_BETTER = 1.05
"""The usual scaling is kept unless another beats it by this factor."""


def measure_scaling(encoder: Path, named: Sequence[Named]) -> Scaling:
    """The one with which it best tells people apart. A person with one photo is set against a poorer mirror image."""
    photos: dict[str, list[Shot]] = {}
    for name, view in named:
        photos.setdefault(name, []).append(view.shot)
    people = sorted(photos.values(), key=lambda shots: len(shots) == 1)[:MOST_PEOPLE]
    pairs = [(shots[0], shots[1] if shots[1:] else mirrored(small_copy(shots[0]))) for shots in people]
    separations = {scaling: _separation(ArcFaceEncoder(encoder, scaling), pairs) for scaling in OFFSETS_AND_DIVISORS}
    separations["-1..1"] *= CLEARLY_BETTER
    return max(separations, key=separations.__getitem__)


def _separation(encoder: ArcFaceEncoder, pairs: list[tuple[Shot, Shot]]) -> float:
    """How many of their standard deviations different people's cosines lie under the same person's."""
    first, second = (np.nan_to_num(encoder.encode(shots)) for shots in zip(*pairs, strict=True))
    cosines, same = unit(first - first.mean(0)) @ unit(second - second.mean(0)).T, np.eye(len(pairs), dtype=bool)
    return float((cosines[same].mean() - cosines[~same].mean()) / (cosines[~same].std() + 1e-6))
