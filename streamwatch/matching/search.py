"""Open-set identification: scores a probe against everyone in a gallery. This decides every alert.

With D features for a face, and a gallery of N people, the probe's resolution band gives the parameters of each step:

1. Centre and whiten (`model.Space`): the probe's D values become x, and each entry's 2D values become g.
2. Compare (`comparison`), which gives N raw scores s.
   MDS (Biswas, Bowyer and Flynn, eq. 12): s = cos(W_lᵀ φ(x), W_hᵀ g).
   S2R2 (Hennings-Yeomans, Baker and Kumar): s = w · r(x, g), over the residual norms r of the best-fitting template.
3. Normalise against a cohort of strangers (`normalisation`): z = (s − μ) / σ.
4. Calibrate (`calibration`): score = −log₁₀ P(a stranger reaches z against one entry) / the site's stretch.

`calibration.threshold` then says which score keeps the false-alert rate over all N.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.encoders import Encoders
from streamwatch.matching.model import Model
from streamwatch.matching.normalisation import BLOCK, Normaliser, PreparedEntries
from streamwatch.verdict import Method

LARGE_GALLERY, SHORTLIST = 1000, 32
"""Preparing every entry of a large gallery for each band would take seconds, and only the nearest few can match."""
SHORTLIST_BAND, SHORTLIST_DIRECTIONS = 2, 256
"""With half as many directions, a few who would match fall off the shortlist of 100,000 people."""


@dataclass(frozen=True)
class Gallery:
    names: Sequence[str]
    features: Floats
    """N × 2D: for each person, the mean over their photos of `Encoders.enrol`."""


@dataclass(frozen=True)
class Probe:
    observations: list[Floats]
    """The fused features of the frames and, for S2R2, those of their reconstruction."""
    band: int
    grey: bool


class Scorer:
    """A model at work, with its encoders and one method. Any number of searches can share it."""

    def __init__(self, model: Model, method: Method, encoders: Encoders) -> None:
        self.model, self.method, self.encoders = model, method, encoders
        self._normalisers: dict[int, Normaliser] = {}
        self._preparing = [threading.Lock() for _ in model.bands]

    def normaliser(self, band: int) -> Normaliser:
        model = self.model
        with self._preparing[band]:
            if band not in self._normalisers:
                self._normalisers[band] = Normaliser(model.bands[band], self.method, model.cohort, model.standardised)
        return self._normalisers[band]

    def scores(self, probe: Probe, entries: PreparedEntries) -> Floats:
        similarity = self.normaliser(probe.band).similarity([row[None] for row in probe.observations], entries)[0]
        calibration = self.model.bands[probe.band].calibrations[self.method][probe.grey]
        return calibration.score(similarity) / self.model.stretch(self.method)


class Search:
    def __init__(self, scorer: Scorer, gallery: Gallery) -> None:
        self.gallery, self.method, self.encoders = gallery, scorer.method, scorer.encoders
        self._scorer, self._shortlisting = (
            scorer,
            scorer.model.bands[SHORTLIST_BAND].space.strongest(SHORTLIST_DIRECTIONS),
        )
        self._entries: dict[int, PreparedEntries] = {}

    def prepare(self) -> None:
        """Do now what the first probe of each band would have to wait for."""
        for band in range(len(self._scorer.model.bands)) if self.gallery.names else ():
            self._scorer.normaliser(band)
            _ = self._directions if self._large else self._whole(band)

    def scores(self, probe: Probe) -> Floats:
        """N scores. In a large gallery, all but the nearest entries get 0."""
        if not self._large:
            return self._scorer.scores(probe, self._whole(probe.band))
        [direction] = self._shortlisting.observations([probe.observations[0][None]])[0].astype(np.float32)
        nearest = np.argpartition(self._directions @ direction, -SHORTLIST)[-SHORTLIST:]
        scores = np.zeros(len(self._directions))
        entries = self._scorer.normaliser(probe.band).prepare(self.gallery.features[nearest])
        scores[nearest] = self._scorer.scores(probe, entries)
        return scores

    @property
    def _large(self) -> bool:
        return len(self.gallery.names) > LARGE_GALLERY

    def _whole(self, band: int) -> PreparedEntries:
        if band not in self._entries:
            self._entries[band] = self._scorer.normaliser(band).prepare(self.gallery.features)
        return self._entries[band]

    @cached_property
    def _directions(self) -> Floats:
        photos = self.gallery.features
        return np.concatenate(
            [self._shortlisting.photos(photos[at : at + BLOCK]) for at in range(0, len(photos), BLOCK)]
        )
