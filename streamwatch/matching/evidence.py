"""Gathers a track's views, keeps different people apart, and fuses each person's views by their reliability."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.faces.encoders import BUNDLED_FEATURES, Encoders, mirrored
from streamwatch.faces.quality import ENOUGH_EYE_DISTANCE, MIN_CONFIDENCE, band_of, is_grey
from streamwatch.matching.reconstruction import reconstruct
from streamwatch.matching.search import Probe
from streamwatch.tracklet import MAX_VIEWS, View
from streamwatch.verdict import Method

SAME_FACE = 0.5
"""The least cosine between a view and the rest of its person's."""
OUTGROWN = 0.6
"""A view with less than this share of the largest one's eye distance is replaced by it."""
MAX_PARTS = 8


@dataclass(frozen=True, eq=False)
class EncodedView:
    view: View
    features: Floats
    error: float

    @property
    def weight(self) -> float:
        return self.view.confidence / self.error


@dataclass(eq=False)
class Part:
    """The views of a track that show one face, most reliable first."""

    number: int
    encoded: list[EncodedView] = field(default_factory=list)
    added: int = 0

    def add(self, newcomer: EncodedView) -> None:
        self.added += 1
        every = [*self.encoded, newcomer]
        least = OUTGROWN * min(max(each.view.eye_distance for each in every), ENOUGH_EYE_DISTANCE)
        kept = (each for each in every if each.view.eye_distance >= least)
        self.encoded = sorted(kept, key=lambda each: -each.weight)[:MAX_VIEWS]

    @property
    def views(self) -> list[View]:
        return [each.view for each in self.encoded]

    @property
    def weights(self) -> Floats:
        weights = np.array([each.weight for each in self.encoded], np.float32)
        return weights / float(weights.sum())

    @property
    def features(self) -> Floats:
        fused: Floats = self.weights @ np.array([each.features for each in self.encoded])
        return fused

    def probe(self, method: Method, encoders: Encoders) -> Probe:
        observations = [self.features]
        if method == "s2r2":
            sharpened = reconstruct([view.shot for view in self.views], self.weights)
            observations.append(encoders.encode_photo(sharpened)[0])
        band = band_of(float(self.weights @ [view.eye_distance for view in self.views])) or 0
        return Probe(observations, band, is_grey(self.views[0]))


class Evidence:
    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._known: set[int] = set()
        self._parts: list[Part] = []
        self._part_numbers = count()

    def add(self, views: Iterable[View]) -> None:
        fresh = [view for view in views if view.number not in self._known and usable(view)]
        if not fresh:
            return
        fresh.sort(key=lambda view: view.number)
        # Mirroring every second view gives most of the gain of encoding each one twice.
        shots = [mirrored(view.shot) if turn % 2 else view.shot for turn, view in enumerate(fresh, len(self._known))]
        self._known.update(view.number for view in fresh)
        for view, features, error in zip(fresh, *self._encoders.encode(shots), strict=True):
            if part := self._part_for(features):
                part.add(EncodedView(view, features, float(error)))

    def parts(self, final: bool = True) -> list[Part]:
        """The faces to judge. A lone view may be a fluke, and decides only if the track never gives another."""
        return [part for part in self._parts if part.added > 1 or (final and len(self._known) == 1)]

    def _part_for(self, features: Floats) -> Part | None:
        likeness = [unit(part.features[:BUNDLED_FEATURES]) @ features[:BUNDLED_FEATURES] for part in self._parts]
        if max(likeness, default=-1) >= SAME_FACE:
            return self._parts[int(np.argmax(likeness))]
        if len(self._parts) == MAX_PARTS:
            flukes = [part for part in self._parts if part.added == 1]
            if not flukes:
                return None
            self._parts.remove(flukes[0])
        self._parts.append(Part(next(self._part_numbers)))
        return self._parts[-1]


def usable(view: View) -> bool:
    return view.confidence >= MIN_CONFIDENCE and band_of(view.eye_distance) is not None
