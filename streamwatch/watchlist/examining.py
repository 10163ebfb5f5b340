"""Reads one person's photos, and questions those that do not seem to be of that person."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.errors import InputError
from streamwatch.faces.enrolment import Enroller, Portrait, belong_together
from streamwatch.faces.folders import as_typed

ODD_ONE_OUT = "seems to show a different person from the other photos under this name"
NO_MAJORITY = "the photos seem to show different people, and none of them is in most of the photos"


class Upload(NamedTuple):
    label: str
    data: bytes
    face: int | None = None
    """Which of its faces is meant, if it has several."""


Photo = Path | Upload


@dataclass
class Examined:
    """Each photo is under its place in the request."""

    accepted: dict[int, Portrait] = field(default_factory=dict)
    unusable: dict[int, str] = field(default_factory=dict)
    doubted: dict[int, str] = field(default_factory=dict)
    """These could be used if the user insisted."""

    @property
    def refused(self) -> dict[int, str]:
        return dict(sorted((self.unusable | self.doubted).items()))


def label(photo: Photo) -> str:
    return photo.label if isinstance(photo, Upload) else as_typed(photo)


def examine(enroller: Enroller, photos: Sequence[Photo], known: Sequence[Floats] = (), force: bool = False) -> Examined:
    """`known` holds the features that the person is enrolled with already. With `force`, no photo is doubted."""
    examined = Examined()
    for place, photo in enumerate(photos):
        file, face = (io.BytesIO(photo.data), photo.face) if isinstance(photo, Upload) else (photo, None)
        try:
            examined.accepted[place] = enroller.portrait(file, face)
        except InputError as error:
            examined.unusable[place] = str(error)
    if examined.accepted and not force:
        examined.doubted = _doubted(examined.accepted, known)
        examined.accepted = {place: each for place, each in examined.accepted.items() if place not in examined.doubted}
    return examined


def _doubted(portraits: dict[int, Portrait], known: Sequence[Floats]) -> dict[int, str]:
    """Where two faces are equally often shown, the order of the photos must not say which is the person."""
    fits = belong_together(np.array([*known, *(each.features for each in portraits.values())]), len(known))
    odd = [place for place, fit in zip(portraits, fits, strict=True) if not fit]
    if odd and not known and sum(belong_together(np.array([portraits[n].features for n in odd]), 0)) >= sum(fits):
        return dict.fromkeys(portraits, NO_MAJORITY)
    return dict.fromkeys(odd, ODD_ONE_OUT)
