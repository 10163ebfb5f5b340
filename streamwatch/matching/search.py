"""Scores probes against a gallery: compare, allow for how common each face is, and turn the result into evidence."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from streamwatch.arrays import Floats, Ints, unit
from streamwatch.matching.comparison import Entries
from streamwatch.matching.model import Band, Model
from streamwatch.verdict import Method

NEIGHBOURS = 5
"""Few, so that a face from a group that the cohort holds little of is still judged against its own kind."""
BASELINE_ENTRIES = 128
ENTRY_BLOCK = 512
LARGE_GALLERY, SHORTLIST = 1000, 48
"""Comparing every entry of a large gallery with the cohort would take seconds, and only the best few can match."""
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
        self._comparison = comparison = band.comparison(method)
        strangers = band.space.cohort(cohort)
        self._cohort = comparison.entries(strangers)
        self._baseline = comparison.entries(strangers[:: max(len(strangers) // BASELINE_ENTRIES, 1)])
        self._neighbours = min(NEIGHBOURS, len(cohort))
        blocks = [comparison.entries(band.space.photos(photos[rows])) for rows in _blocks(len(photos))]
        self._entries = Entries(*map(np.concatenate, zip(*blocks, strict=True)))
        # An entry is judged against the cohort as this band's camera would see it.
        self._filmed = comparison.probes([unit(strangers @ blur) for blur in band.s2r2.blurs[: 1 + (method == "s2r2")]])
        self._filmed_offset = self._offset(self._filmed)

    def raw(self, observations: list[Floats]) -> Floats:
        """probes × entries, before any allowance."""
        return self._comparison.compare(self._comparison.probes(self._space.observations(observations)), self._entries)

    def similarity(self, observations: list[Floats], shortlist: bool = False) -> Floats:
        """With `shortlist`, only the best fits to one probe get their own allowance, and the rest the largest."""
        probes = self._comparison.probes(self._space.observations(observations))
        offset = self._offset(probes)
        scores = self._comparison.compare(probes, self._entries) - offset
        cohort_scores = self._comparison.compare(probes, self._cohort) - offset
        if shortlist:
            best = np.argpartition(scores[0], -SHORTLIST)[-SHORTLIST:]
            entry_levels = np.full(scores.shape[1], (own := self._levels(best)).max())
            entry_levels[best] = own
        else:
            entry_levels = self._all_levels
        level = np.minimum((self._nearest(cohort_scores)[:, None] + entry_levels) / 2, 0.9)
        level += (1 - level) * _lift(scores, cohort_scores.std(1, keepdims=True))
        similarity: Floats = (scores - level) / (1 - level)
        return similarity

    @cached_property
    def _all_levels(self) -> Floats:
        return np.concatenate([self._levels(rows) for rows in _blocks(len(self._entries.features))])

    def _levels(self, rows: Ints | slice) -> Floats:
        return self._nearest(
            (self._comparison.compare(self._filmed, self._entries.chosen(rows)) - self._filmed_offset).T
        )

    def _offset(self, probes: Any) -> Floats:
        offset: Floats = self._comparison.compare(probes, self._baseline).mean(1, keepdims=True)
        return offset

    def _nearest(self, scores: Floats) -> Floats:
        nearest: Floats = np.partition(np.ascontiguousarray(scores), -self._neighbours)[:, -self._neighbours :].mean(1)
        return nearest


def _blocks(count: int) -> list[slice]:
    """Small enough to stay in the processor's cache."""
    return [slice(first, first + ENTRY_BLOCK) for first in range(0, count, ENTRY_BLOCK)]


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
        self._preparing = [threading.Lock() for _ in model.bands]

    def band(self, number: int) -> BandSearch:
        with self._preparing[number]:
            if number not in self._bands:
                band = self._model.bands[number]
                self._bands[number] = BandSearch(band, self.method, self._model.cohort, self.gallery.features)
        return self._bands[number]

    def evidence(self, probe: Probe) -> Floats:
        """A score for each person in the gallery."""
        rows = [row[None] for row in probe.observations]
        similarity = self.band(probe.band).similarity(rows, shortlist=len(self.gallery.names) > LARGE_GALLERY)[0]
        calibration = self._model.bands[probe.band].calibrations[self.method][probe.grey]
        return calibration.evidence(similarity) / self._stretch
