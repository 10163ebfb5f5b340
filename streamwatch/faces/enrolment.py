"""Turns a person's photos into features, and questions the ones that do not fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.errors import InputError
from streamwatch.faces.encoders import BUNDLED_FEATURES, Encoders
from streamwatch.faces.photos import Portraits
from streamwatch.tracklet import View

DIFFERENT_FACE = 0.35
DIFFERENT_PERSON = "seems to show a different person from the other photos under this name"
SAME_FACE = 0.7
GOOD_EYE_DISTANCE = 20
GOOD_CONFIDENCE = 0.55
GOOD_ERROR = 0.33


@dataclass(frozen=True, eq=False)
class Portrait:
    view: View
    features: Floats
    flaw: str | None
    """Why it is a poor photo to enrol, if it is."""


@dataclass(frozen=True)
class Enrolment:
    accepted: list[tuple[Path, Portrait]]
    refused: list[tuple[Path, str]]


class Enroller:
    def __init__(self, encoders: Encoders) -> None:
        self.encoders = encoders
        self.portraits = Portraits()

    def portrait(self, file: Path | BinaryIO, face: int | None = None) -> Portrait:
        return self.from_view(self.portraits.subject(file, face))

    def from_view(self, view: View) -> Portrait:
        features, error = self.encoders.enrol(view.shot)
        flaw = None
        if view.eye_distance < GOOD_EYE_DISTANCE:
            flaw = (
                f"the face is small ({view.eye_distance:.0f} px between the eyes; {GOOD_EYE_DISTANCE} or more is best)"
            )
        elif view.confidence < GOOD_CONFIDENCE:
            flaw = "the face is turned away or partly hidden"
        elif error > GOOD_ERROR:
            flaw = "the face is blurred or badly lit"
        return Portrait(view, features, flaw)

    def person(self, photos: Sequence[Path], known: Sequence[Floats] = (), question: bool = True) -> Enrolment:
        """Read one person's photos. `known` holds the features of those enrolled before."""
        read, refused = [], []
        for path in photos:
            try:
                read.append((path, self.portrait(path)))
            except InputError as error:
                refused.append((path, str(error)))
        if not question or not read:
            return Enrolment(read, refused)
        fits = belong_together(np.array([*known, *(portrait.features for _, portrait in read)]), len(known))
        odd = [path for (path, _), fit in zip(read, fits, strict=True) if not fit]
        refused += [(path, DIFFERENT_PERSON) for path in odd]
        return Enrolment([(path, portrait) for path, portrait in read if path not in odd], refused)


def likeness(first: Floats, second: Floats) -> Floats:
    cosines: Floats = unit(first[..., :BUNDLED_FEATURES]) @ unit(second[..., :BUNDLED_FEATURES]).T
    return cosines


def belong_together(features: Floats, trusted: int) -> list[bool]:
    """Which rows after the first `trusted` show the same person as those do or, without any, as most rows do."""
    alike = likeness(features, features) >= DIFFERENT_FACE
    core: Any = alike[:trusted].any(0) if trusted else alike[alike.sum(1).argmax()]
    fits: list[bool] = core[trusted:].tolist()
    return fits


class Lookalikes:
    def __init__(self, known: dict[str, Floats], room: int) -> None:
        self._names = list(known)
        self._directions = np.zeros((len(known) + room, BUNDLED_FEATURES), np.float32)
        for row, features in enumerate(known.values()):
            self._directions[row] = unit(features[:BUNDLED_FEATURES])

    def add(self, name: str, features: Floats) -> str | None:
        """Returns another person with what seems the same face."""
        direction = self._directions[len(self._names)] = unit(features[:BUNDLED_FEATURES])
        cosines = self._directions[: len(self._names)] @ direction
        alike = [
            (cosines[row], self._names[row]) for row in np.flatnonzero(cosines >= SAME_FACE) if self._names[row] != name
        ]
        self._names.append(name)
        return max(alike)[1] if alike else None
