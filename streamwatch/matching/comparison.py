"""The two ways to compare what a camera saw with enrolled photos, both on whitened encoder features.

Each takes probes as a list of observations: the fused frames and, for S2R2, their reconstruction.
"""

from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.matching import s2r2
from streamwatch.matching.features import RadialBasis


class Entries(NamedTuple):
    """Enrolled features, with all the work done that does not depend on the probe."""

    features: Floats
    terms: Floats | None = None


class MdsComparison(msgspec.Struct, frozen=True):
    basis: RadialBasis
    low: Floats
    high: Floats

    def prepare(self, photos: Floats) -> Entries:
        return Entries(unit(photos @ self.high))

    def compare(self, observations: list[Floats], entries: Entries) -> Floats:
        similarity: Floats = unit(self.basis(observations[0]) @ self.low) @ entries.features.T
        return similarity


class S2R2Comparison(msgspec.Struct, frozen=True, dict=True):
    """S2R2's objective with an embedding as the template: each observation is a camera, and L and F are identities."""

    blurs: list[Floats]
    """For each observation, the matrix that takes a sharp face's features to what is observed: B transposed."""
    weights: s2r2.Weights
    discriminant: tuple[float, ...]

    @cached_property
    def solver(self) -> s2r2.Solver:
        identity = np.eye(len(self.blurs[0]))
        return s2r2.Solver([blur.T.astype(float) for blur in self.blurs], identity, [identity], self.weights)

    def prepare(self, photos: Floats) -> Entries:
        return Entries(photos, self.solver.entry_terms(photos))

    def compare(self, observations: list[Floats], entries: Entries) -> Floats:
        return np.tensordot(np.array(self.discriminant, np.float32), self.solver.residuals(observations, *entries), 1)
