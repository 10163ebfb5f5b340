"""The two ways to compare what a camera saw with enrolled photos, both on whitened encoder features.

Each prepares the two sides apart, so that either can be used again. Probes are a list of observations: the fused frames
and, for S2R2, their reconstruction.
"""

from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streamwatch.arrays import Floats, Ints, unit
from streamwatch.matching import s2r2
from streamwatch.matching.basis import RadialBasis


class Entries(NamedTuple):
    features: Floats
    terms: Floats
    """A row for each entry, of whatever else does not depend on the probe."""

    def chosen(self, rows: Ints | slice) -> Entries:
        return Entries(self.features[rows], self.terms[rows])


class MdsComparison(msgspec.Struct, frozen=True):
    basis: RadialBasis
    low: Floats
    high: Floats

    def entries(self, photos: Floats) -> Entries:
        return Entries(unit(photos @ self.high), photos[:, :0])

    def probes(self, observations: list[Floats]) -> Any:
        return unit(self.basis(observations[0]) @ self.low)

    def compare(self, probes: Floats, entries: Entries) -> Floats:
        similarity: Floats = probes @ entries.features.T
        return similarity


class S2R2Comparison(msgspec.Struct, frozen=True, dict=True):
    """S2R2's objective with an embedding as the template: each observation is a camera, and L and F are identities."""

    blurs: list[Floats]
    """For each observation, the matrix that takes a sharp face's features to what is observed: B transposed.

    If there is only one, it serves both.
    """
    weights: s2r2.Weights
    discriminant: tuple[float, ...]

    @property
    def camera_blurs(self) -> list[Floats]:
        return [self.blurs[0], self.blurs[-1]]

    @cached_property
    def solver(self) -> s2r2.Solver:
        identity = np.eye(len(self.blurs[0]))
        return s2r2.Solver([blur.T.astype(float) for blur in self.camera_blurs], identity, [identity], self.weights)

    def entries(self, photos: Floats) -> Entries:
        return Entries(photos, self.solver.entry_terms(photos).T)

    def probes(self, observations: list[Floats]) -> Any:
        return s2r2.ProbeTerms(*(each.astype(np.float32) for each in self.solver.probe_terms(observations)))

    def compare(self, probes: s2r2.ProbeTerms, entries: Entries) -> Floats:
        return np.tensordot(
            np.array(self.discriminant, np.float32), probes.residuals(entries.features, entries.terms.T), 1
        )
