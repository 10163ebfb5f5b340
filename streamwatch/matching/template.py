"""Gathers a track's views, keeps different people apart, and fuses each person's views by their reliability."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from streamwatch.arrays import Floats, Shot
from streamwatch.faces.alignment import mirrored
from streamwatch.faces.covering import is_covered
from streamwatch.faces.embeddings import POSSIBLY_SAME, PROBABLY_SAME, SURELY_SAME, Embeddings
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.quality import (
    ENOUGH_EYE_DISTANCE,
    EYE_DISTANCES,
    MIN_CONFIDENCE,
    MIN_QUALITY,
    USUAL_QUALITIES,
    band_of,
    effective_eye_distance,
    is_grey,
)
from streamwatch.matching.reconstruction import reconstruct
from streamwatch.matching.search import Probe
from streamwatch.tracklet import MASTER, MAX_VIEWS, View
from streamwatch.verdict import Method

OUTGROWN = 0.6
"""A view with less than this share of the largest one's eye distance is replaced by it."""
MAX_PARTS = 8
LEAST_TO_SEE_COVERING, LEAST_TO_TELL_APART = 7, 10
SHARP_QUALITY, ENOUGH_SHARP_VIEWS = 0.8, 3


@dataclass(frozen=True, eq=False)
class EncodedView:
    view: View
    shot: Shot
    """The view, perhaps mirrored."""
    features: Floats
    quality: float

    @property
    def weight(self) -> float:
        return self.view.confidence * self.quality**2


@dataclass(eq=False)
class Part:
    """The views of a track that show one face, most reliable first."""

    number: int
    """That of its first view, so that it does not depend on what a matcher remembers."""
    encoded: list[EncodedView] = field(default_factory=list)
    added: int = 0
    camera: int = MASTER
    partner: Part | None = None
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

    @property
    def well_seen(self) -> bool:
        return sum(each.quality >= SHARP_QUALITY for each in self.encoded) >= ENOUGH_SHARP_VIEWS

    def obscured(self, encoders: Encoders) -> bool:
        """Whether the face tells much less than its size promises, as a smeared or covered one does."""
        measured, effective = _eye_distances(self.encoded, self.weights)
        best = self.encoded[0]
        # Looking for a covering costs two passes of the encoder, which a face of the usual quality is spared.
        suspect = measured >= LEAST_TO_SEE_COVERING and best.quality < np.interp(
            measured, EYE_DISTANCES, USUAL_QUALITIES
        )
        return effective < min(measured, ENOUGH_EYE_DISTANCE) or (
            bool(suspect) and is_covered(best.shot, best.features, encoders)
        )

    def probe(self, method: Method, encoders: Encoders) -> Probe:
        return probe_from(self.encoded, self.weights, method, encoders)


def probe_from(encoded: list[EncodedView], weights: Floats, method: Method, encoders: Encoders) -> Probe:
    views, observations = [each.view for each in encoded], [weights @ np.array([each.features for each in encoded])]
    if method == "s2r2":
        observations.append(encoders.encode_photo(reconstruct([view.shot for view in views], weights)))
    return Probe(observations, band_of(_eye_distances(encoded, weights)[1]) or 0, is_grey(views[0]))


def _eye_distances(encoded: list[EncodedView], weights: Floats) -> tuple[float, float]:
    """As measured, and as the views' quality bears out."""
    measured, quality = (weights @ [(each.view.eye_distance, each.quality) for each in encoded]).tolist()
    return measured, effective_eye_distance(measured, quality)


class TrackTemplate:
    def __init__(self, encoders: Encoders) -> None:
        self.encoders = encoders
        self._known: set[int] = set()
        self._parts: list[Part] = []
        self._placed: set[Part] = set()
        self._judged: list[Part] = []
        self._latest: deque[Floats] = deque(maxlen=MAX_VIEWS)

    def add(self, views: Iterable[View], settled: Part | None = None) -> None:
        """More views would not change the verdict on a `settled` face. If the latest still shows it, that will do."""
        fresh = sorted((v for v in views if v.number not in self._known and usable(v)), key=lambda view: view.number)
        if not fresh:
            return
        # Mirroring every second view gives most of the gain of encoding each one twice.
        shots = [mirrored(view.shot) if turn % 2 else view.shot for turn, view in enumerate(fresh, len(self._known))]
        self._known.update(view.number for view in fresh)
        every = [latest] = self._encoded(fresh[-1:], shots[-1:])
        same_camera = settled and all(view.camera == settled.camera for view in fresh)
        if fresh[:-1] and not (settled and same_camera and _most_alike([settled], latest.features, SURELY_SAME)):
            every = [*self._encoded(fresh[:-1], shots[:-1]), latest]
        self._latest.extend(each.features for each in every if each.view.eye_distance >= LEAST_TO_TELL_APART)
        for encoded in every:
            if encoded.quality >= MIN_QUALITY and (part := self._part_for(encoded.view, encoded.features)):
                part.add(encoded)

    def restore(self, number: int, views: Sequence[View]) -> Part:
        """Bring back a face that an earlier matcher judged, from the views that were stored with its match."""
        cameras = {view.camera: Part(number, added=1, camera=view.camera) for view in views}
        for encoded in self._encoded(views, [view.shot for view in views]):
            cameras[encoded.view.camera].add(encoded)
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
                # The cameras see it at very different sizes, and the steering has already said that it is one face.
                if first := _most_alike(others, part.features, POSSIBLY_SAME):
                    first.partner = part
                else:
                    self._judged.append(part)
        return sorted(self._judged, key=lambda part: part.number)

    @property
    def mixes_people(self) -> bool:
        """Whether most of its larger views show another face than the one before, as when a queue moves up."""
        if len(self._latest) < 3:
            return False
        embeddings = Embeddings(np.array(self._latest))
        return bool(np.median(np.diagonal(embeddings.likeness(embeddings), 1)) < POSSIBLY_SAME)

    def _encoded(self, views: Sequence[View], shots: list[Shot]) -> list[EncodedView]:
        embeddings = self.encoders.encode(shots)
        return [
            EncodedView(*each)
            for each in zip(views, shots, embeddings.features, embeddings.quality.tolist(), strict=True)
        ]

    def _part_for(self, view: View, features: Floats) -> Part | None:
        camera = view.camera
        if part := _most_alike([part for part in self._parts if part.camera == camera], features, PROBABLY_SAME):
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
    likeness = [float(Embeddings(part.features).likeness(Embeddings(features))) for part in parts]
    return parts[int(np.argmax(likeness))] if max(likeness, default=-1) >= least else None


def usable(view: View) -> bool:
    return view.confidence >= MIN_CONFIDENCE and band_of(view.eye_distance) is not None
