"""Score normalisation: a pair counts by how far it stands out from the strangers who look most like either face.

Some faces resemble many others, and the encoder tells some groups of people apart less well than others. One
threshold on the raw score would put most false alerts on them. So, for a probe p and a gallery entry g,

    similarity(p, g) = (s(p, g) − (μ_p + μ_g) / 2) / ((σ_p + σ_g) / 2)

where μ and σ are the mean and the standard deviation of that face's highest scores against the cohort. This is
adaptive symmetric normalisation (AS-norm) from speaker recognition, with the two sides' statistics pooled.

A small cohort gives no usable σ. A model that is not `standardised` takes the mean of the five highest scores as μ,
and 1 − μ as σ.
"""

from typing import Any, NamedTuple

import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.matching.comparison import Entries
from streamwatch.matching.model import Band
from streamwatch.verdict import Method

NEIGHBOURS_SHARE, NEIGHBOURS_UNSTANDARDISED = 0.06, 5
FEWEST_TO_STANDARDISE = 500
"""Rows of the cohort."""
BASELINE_ENTRIES = 128
BLOCK = 512
"""Entries at a time, few enough to stay in the processor's cache."""


class Neighbourhoods(NamedTuple):
    """μ and σ, with a value for each face."""

    level: Floats
    spread: Floats


class PreparedEntries(NamedTuple):
    entries: Entries
    neighbourhoods: Neighbourhoods


class Normaliser:
    """Compares within one band, by one method. What depends on the cohort alone is worked out once."""

    def __init__(self, band: Band, method: Method, cohort: Floats, standardised: bool) -> None:
        self._space, self._standardised = band.space, standardised
        self._comparison = comparison = band.comparison(method)
        strangers = band.space.cohort(cohort)
        self._cohort = comparison.entries(strangers)
        self._baseline = comparison.entries(strangers[:: max(len(strangers) // BASELINE_ENTRIES, 1)])
        wanted = int(NEIGHBOURS_SHARE * len(cohort)) if standardised else NEIGHBOURS_UNSTANDARDISED
        self._neighbours = min(max(wanted, 2), len(cohort))
        # An entry is judged against the cohort as this band's camera would see it.
        blurs = band.s2r2.camera_blurs[: 1 + (method == "s2r2")]
        self._filmed = comparison.probes([unit(strangers @ blur) for blur in blurs])
        self._filmed_offset = self._offset(self._filmed)

    def prepare(self, photos: Floats) -> PreparedEntries:
        """From N × 2D features of enrolled photos."""
        entries = self._comparison.entries(self._space.photos(photos))
        blocks = [
            self._neighbourhoods((self._comparison.compare(self._filmed, chosen) - self._filmed_offset).T)
            for chosen in (entries.chosen(slice(first, first + BLOCK)) for first in range(0, len(photos), BLOCK))
        ]
        return PreparedEntries(entries, Neighbourhoods(*map(np.concatenate, zip(*blocks, strict=True))))

    def raw(self, observations: list[Floats], gallery: PreparedEntries) -> Floats:
        """P × N values of s, from each observation's P × D features."""
        return self._comparison.compare(self._probes(observations), gallery.entries)

    def similarity(self, observations: list[Floats], gallery: PreparedEntries) -> Floats:
        """The same, normalised."""
        probes = self._probes(observations)
        offset = self._offset(probes)
        own = self._neighbourhoods(self._comparison.compare(probes, self._cohort) - offset)
        level, spread = (
            (first[:, None] + second) / 2 for first, second in zip(own, gallery.neighbourhoods, strict=True)
        )
        similarity: Floats = (self._comparison.compare(probes, gallery.entries) - offset - level) / spread
        return similarity

    def _probes(self, observations: list[Floats]) -> Any:
        return self._comparison.probes(self._space.observations(observations))

    def _offset(self, probes: Any) -> Floats:
        """Each probe's mean score against strangers. S2R2's scores have no common zero without it."""
        offset: Floats = self._comparison.compare(probes, self._baseline).mean(1, keepdims=True)
        return offset

    def _neighbourhoods(self, scores: Floats) -> Neighbourhoods:
        nearest = np.partition(np.ascontiguousarray(scores), -self._neighbours)[:, -self._neighbours :]
        level = nearest.mean(1)
        return Neighbourhoods(level, nearest.std(1) + 1e-4 if self._standardised else np.maximum(1 - level, 0.1))
