"""Gathers a track's views, keeps different people apart, and fuses each person's views by their reliability."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.faces.encoders import BUNDLED_FEATURES, Encoders, mirrored
from streamwatch.faces.quality import ENOUGH_EYE_DISTANCE, MIN_CONFIDENCE, band_of, is_grey
from streamwatch.matching.reconstruction import reconstruct
from streamwatch.matching.search import Probe
from streamwatch.tracklet import MASTER, MAX_VIEWS, View
from streamwatch.verdict import Method

SAME_FACE = 0.5
"""The least cosine between a view and the rest of its person's."""
SAME_FACE_ELSEWHERE = 0.4
"""The same between the two cameras of a pair, which see it at very different sizes."""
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
    """That of its first view, so that it does not depend on what a matcher remembers."""
    encoded: list[EncodedView] = field(default_factory=list)
    added: int = 0
    camera: int = MASTER
    partner: "Part | None" = None
    """The same face, as the other camera of a pair saw it."""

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
        return probe_from(self.encoded, self.weights, method, encoders)


def probe_from(encoded: list[EncodedView], weights: Floats, method: Method, encoders: Encoders) -> Probe:
    views, observations = [each.view for each in encoded], [weights @ np.array([each.features for each in encoded])]
    if method == "s2r2":
        observations.append(encoders.encode_photo(reconstruct([view.shot for view in views], weights))[0])
    return Probe(observations, band_of(float(weights @ [view.eye_distance for view in views])) or 0, is_grey(views[0]))


class TrackTemplate:
    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._known: set[int] = set()
        self._parts: list[Part] = []
        self._placed: set[Part] = set()
        self._judged: list[Part] = []

    def add(self, views: Iterable[View]) -> None:
        fresh = [view for view in views if view.number not in self._known and usable(view)]
        if not fresh:
            return
        fresh.sort(key=lambda view: view.number)
        # Mirroring every second view gives most of the gain of encoding each one twice.
        shots = [mirrored(view.shot) if turn % 2 else view.shot for turn, view in enumerate(fresh, len(self._known))]
        self._known.update(view.number for view in fresh)
        for view, features, error in zip(fresh, *self._encoders.encode(shots), strict=True):
            if part := self._part_for(view, features):
                part.add(EncodedView(view, features, float(error)))

    def restore(self, number: int, views: Sequence[View]) -> Part:
        """Bring back a face that an earlier matcher judged, from the views that were stored with its match."""
        cameras = {view.camera: Part(number, added=1, camera=view.camera) for view in views}
        for view, features, error in zip(views, *self._encoders.encode([view.shot for view in views]), strict=True):
            cameras[view.camera].add(EncodedView(view, features, float(error)))
        part, *partners = cameras.values()
        part.partner = next(iter(partners), None)
        self._known.update(view.number for view in views)
        self._parts += cameras.values()
        self._placed.update(cameras.values())
        self._judged.append(part)
        return part

    def parts(self, final: bool = True) -> list[Part]:
        """The faces to judge. A lone view may be a fluke, and decides only if the track never gives another."""
        for part in self._parts:
            if (part.added > 1 or (final and len(self._known) == 1)) and part not in self._placed:
                self._placed.add(part)
                others = [each for each in self._judged if each.camera != part.camera and each.partner is None]
                if first := _most_alike(others, part.features, SAME_FACE_ELSEWHERE):
                    first.partner = part
                else:
                    self._judged.append(part)
        return sorted(self._judged, key=lambda part: part.number)

    def _part_for(self, view: View, features: Floats) -> Part | None:
        camera = view.camera
        if part := _most_alike([part for part in self._parts if part.camera == camera], features, SAME_FACE):
            return part
        if len(self._parts) == MAX_PARTS:
            flukes = [part for part in self._parts if part.added == 1]
            if not flukes:
                return None
            self._parts.remove(flukes[0])
        taken = {part.number for part in self._parts}
        self._parts.append(Part(next(n for n in count(view.number) if n not in taken), camera=camera))
        return self._parts[-1]


def _most_alike(parts: list[Part], features: Floats, least: float) -> Part | None:
    likeness = [unit(part.features[:BUNDLED_FEATURES]) @ unit(features[:BUNDLED_FEATURES]) for part in parts]
    return parts[int(np.argmax(likeness))] if max(likeness, default=-1) >= least else None


def usable(view: View) -> bool:
    return view.confidence >= MIN_CONFIDENCE and band_of(view.eye_distance) is not None
