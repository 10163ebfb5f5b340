"""Scores probes against a gallery: compare, allow for how common each face is, and turn the result into evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.matching.model import Band, Model
from streamwatch.verdict import Method

NEIGHBOURS = 5
"""Few, so that a face from a group that the cohort holds little of is still judged against its own kind."""
BASELINE_ENTRIES = 128
ENTRY_BLOCK = 4096
LIFT_FACTOR = 2
"""A shared camera lifts the best of the wrong entries about twice as much as the mean."""
MAX_LIFT = 0.25
"""So that someone who is enrolled under two names is still found."""


@dataclass(frozen=True)
class Gallery:
    names: Sequence[str]
    features: Floats
    """A row for each person: the mean over their photos."""


@dataclass(frozen=True)
class Probe:
    observations: list[Floats]
    """The fused features of the frames and, for S2R2, those of their reconstruction."""
    band: int
    grey: bool


class BandSearch:
    """Similarity within one band, where 0 is as alike as the nearest strangers and 1 is identical."""

    def __init__(self, band: Band, method: Method, cohort: Floats, photos: Floats) -> None:
        self._space = band.space
        self._comparison = band.mds if method == "mds" else band.s2r2
        strangers = band.space.cohort(cohort)
        self._cohort = self._comparison.prepare(strangers)
        self._baseline = self._comparison.prepare(strangers[:: max(len(strangers) // BASELINE_ENTRIES, 1)])
        self._neighbours = min(NEIGHBOURS, len(cohort))
        whitened = band.space.photos(photos)
        self._entries = self._comparison.prepare(whitened)
        # An entry is judged against the cohort as this band's camera would see it.
        filmed = [unit(strangers @ blur) for blur in band.s2r2.blurs]
        offset = self._offset(filmed)
        blocks = np.array_split(whitened, len(whitened) // ENTRY_BLOCK + 1)
        scores = (self._comparison.compare(filmed, self._comparison.prepare(block)) - offset for block in blocks)
        self._entry_levels = np.concatenate([self._nearest(block.T) for block in scores])

    def raw(self, observations: list[Floats]) -> Floats:
        """probes × entries, before any allowance."""
        return self._comparison.compare(self._space.observations(observations), self._entries)

    def similarity(self, observations: list[Floats]) -> Floats:
        probes = self._space.observations(observations)
        offset = self._offset(probes)
        scores = self._comparison.compare(probes, self._entries) - offset
        cohort_scores = self._comparison.compare(probes, self._cohort) - offset
        level = np.minimum((self._nearest(cohort_scores)[:, None] + self._entry_levels) / 2, 0.9)
        level += (1 - level) * _lift(scores, cohort_scores.std(1, keepdims=True))
        similarity: Floats = (scores - level) / (1 - level)
        return similarity

    def _offset(self, probes: list[Floats]) -> Floats:
        offset: Floats = self._comparison.compare(probes, self._baseline).mean(1, keepdims=True)
        return offset

    def _nearest(self, scores: Floats) -> Floats:
        nearest: Floats = np.partition(np.ascontiguousarray(scores), -self._neighbours)[:, -self._neighbours :].mean(1)
        return nearest


def _lift(scores: Floats, spread: Floats) -> Floats:
    """How far a probe resembles all the other entries beyond chance, as it does when one camera took them all."""
    others = scores.shape[1] - 1
    if others < 1:
        return np.zeros_like(spread)
    mean = (scores.sum(1, keepdims=True) - scores.max(1, keepdims=True)) / others
    lift: Floats = np.clip(LIFT_FACTOR * (mean - 0.5 * spread / others**0.5), 0, MAX_LIFT)
    return lift


class Search:
    def __init__(self, model: Model, method: Method, gallery: Gallery) -> None:
        self.method, self.gallery = method, gallery
        self._model = model
        self._stretch = model.stretch(method)
        self._bands: dict[int, BandSearch] = {}

    def band(self, number: int) -> BandSearch:
        if number not in self._bands:
            band = self._model.bands[number]
            self._bands[number] = BandSearch(band, self.method, self._model.cohort, self.gallery.features)
        return self._bands[number]

    def evidence(self, probe: Probe) -> Floats:
        """A score for each person in the gallery."""
        similarity = self.band(probe.band).similarity([row[None] for row in probe.observations])[0]
        calibration = self._model.bands[probe.band].calibrations[self.method][probe.grey]
        return calibration.evidence(similarity) / self._stretch
