"""The basis functions that MDS projects."""

from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats, squared_distances


@dataclass(frozen=True)
class RadialBasis:
    """MDS's non-linear φ: the features themselves, then a Gaussian of their distance to each centre."""

    centres: Floats
    """With no centres, this is the linear basis."""
    width: float

    @classmethod
    def fit(cls, features: Floats, count: int, seed: int = 0) -> RadialBasis:
        chosen = np.random.default_rng(seed).permutation(len(features))[:count]
        # The root of the mean squared distance between two features.
        return cls(features[chosen], float(np.sqrt(2 * features.var(0).sum())))

    def __call__(self, features: Floats) -> Floats:
        if not len(self.centres):
            return features
        bumps = np.exp(-2 * squared_distances(features, self.centres) / self.width**2)
        return np.hstack([features, self.width * (bumps - bumps.mean(1, keepdims=True))])
