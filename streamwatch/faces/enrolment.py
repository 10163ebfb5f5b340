"""Turns a person's photos into features, and questions the ones that do not fit."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.covering import is_covered
from streamwatch.faces.embeddings import BUNDLED_WIDTH, POSSIBLY_SAME, SURELY_SAME, Embeddings
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.photos import Portraits
from streamwatch.tracklet import View

GOOD_EYE_DISTANCE = 20
GOOD_CONFIDENCE = 0.55
GOOD_QUALITY = 0.72


@dataclass(frozen=True, eq=False)
class Portrait:
    view: View
    features: Floats
    flaw: str | None
    """Why it is a poor photo to enrol, if it is."""


class Enroller:
    def __init__(self, encoders: Encoders) -> None:
        self.encoders = encoders
        self.portraits = Portraits()

    def portrait(self, file: Path | BinaryIO, face: int | None = None) -> Portrait:
        return self.from_view(self.portraits.subject(file, face))

    def from_view(self, view: View) -> Portrait:
        features = self.encoders.enrol(view.shot)
        flaw = None
        if view.eye_distance < GOOD_EYE_DISTANCE:
            flaw = (
                f"the face is small ({view.eye_distance:.0f} px between the eyes; {GOOD_EYE_DISTANCE} or more is best)"
            )
        elif view.confidence < GOOD_CONFIDENCE:
            flaw = "the face is turned away or partly hidden"
        elif Embeddings(features).quality < GOOD_QUALITY:
            flaw = "the face is blurred, badly lit or partly covered"
        elif is_covered(view.shot, features, self.encoders):
            flaw = "the face is partly covered, as by a mask or dark glasses"
        return Portrait(view, features, flaw)


def belong_together(features: Floats, trusted: int) -> list[bool]:
    """Which rows after the first `trusted` show the same person as those do or, without any, as most rows do."""
    alike = Embeddings(features).likeness(Embeddings(features)) >= POSSIBLY_SAME
    core: Any = alike[:trusted].any(0) if trusted else alike[alike.sum(1).argmax()]
    fits: list[bool] = core[trusted:].tolist()
    return fits


class Lookalikes:
    def __init__(self, known: dict[str, Floats], room: int) -> None:
        self._names = list(known)
        self._rows = np.zeros((len(known) + room, BUNDLED_WIDTH), np.float32)
        self._qualities = np.zeros(len(self._rows), np.float32)
        for row, features in enumerate(known.values()):
            self._keep(row, Embeddings(features))

    def add(self, name: str, features: Floats) -> str | None:
        """Returns another person with what seems the same face."""
        count, newcomer = len(self._names), Embeddings(features)
        self._keep(count, newcomer)
        self._names.append(name)
        if not count:
            return None
        products = self._rows[:count] @ newcomer.bundled / np.maximum(self._qualities[:count], 1e-6)
        nearest = [
            row for row in np.argpartition(products, range(max(count - 2, 0), count))[-2:] if self._names[row] != name
        ]
        if not nearest:
            return None
        # The more people there are, the more alike two of them are by chance.
        sure = newcomer.likeness(Embeddings(self._rows[nearest[-1]])) >= SURELY_SAME + math.log10(count)
        return self._names[nearest[-1]] if sure else None

    def _keep(self, row: int, embedding: Embeddings) -> None:
        self._rows[row], self._qualities[row] = embedding.bundled, embedding.quality
