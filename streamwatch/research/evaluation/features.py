"""The papers' features. Each is fitted to pictures, one flattened picture a row, and then called on more."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from streamwatch.arrays import Floats, Ints, unit
from streamwatch.matching.imaging import Shape


@dataclass(frozen=True)
class Linear:
    mean: Floats
    matrix: Floats
    """features × pixels."""

    def __call__(self, pictures: Floats) -> Floats:
        features: Floats = (pictures - self.mean) @ self.matrix.T
        return features


def pca(pictures: Floats, energy: float = 0.98, drop: int = 3) -> Linear:
    """The components that hold `energy` of the variance, less the first few, which mostly follow the lighting."""
    mean = pictures.mean(0)
    _, spread, components = np.linalg.svd(pictures - mean, full_matrices=False)
    kept = int(np.searchsorted(np.cumsum(spread**2) / np.sum(spread**2), energy)) + 1
    return Linear(mean, components[drop : max(kept, drop + 1)])


def fisherfaces(pictures: Floats, people: Ints, count: int) -> Linear:
    reduce = pca(pictures, 0.995, drop=0)
    reduced = reduce(pictures)
    _, labels = np.unique(people, return_inverse=True)
    means = np.array([reduced[labels == label].mean(0) for label in range(labels.max() + 1)])
    within = np.cov((reduced - means[labels]).T)
    within += 0.05 * within.diagonal().mean() * np.eye(len(within))
    directions = eigh(np.cov(means.T), within)[1][:, ::-1][:, : min(count, len(means) - 1)]
    return Linear(reduce.mean, directions.T @ reduce.matrix)


def random_projection(pixels: int, count: int = 100, seed: int = 0) -> Linear:
    return Linear(np.zeros(pixels), unit(np.random.default_rng(seed).standard_normal((count, pixels))))


@dataclass(frozen=True)
class LocalBinaryPatterns:
    """Histograms of the uniform eight-neighbour patterns in 3 × 3 regions."""

    shape: Shape

    def __call__(self, pictures: Floats) -> Floats:
        images = pictures.reshape(-1, *self.shape)
        rows, columns = self.shape[0] - 2, self.shape[1] - 2
        ring = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))
        neighbours = np.array([images[:, y : y + rows, x : x + columns] for y, x in ring])
        codes = np.packbits(neighbours >= images[:, 1:-1, 1:-1], axis=0)[0]
        bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
        uniform = (bits != np.roll(bits, 1, axis=1)).sum(1) <= 2
        bins = np.where(uniform, np.cumsum(uniform), 0)
        regions = np.arange(rows)[:, None] * 3 // rows * 3 + np.arange(columns) * 3 // columns
        size = bins.max() + 1
        counts = [np.bincount((regions * size + bins[code]).ravel(), minlength=9 * size) for code in codes]
        histograms: Floats = np.sqrt(np.array(counts) / (rows * columns))
        return histograms


@dataclass(frozen=True)
class LambertianSubspace:
    """A face's shape and albedo as a blend of known faces', found together with the light (Zhou et al.)."""

    bases: Floats
    """people × pixels × 3: albedo times surface normal."""

    @classmethod
    def fit(cls, pictures: Floats, people: Ints, lights: Floats) -> LambertianSubspace:
        """Photometric stereo for each person. `lights` is each picture's unit vector towards its lamp."""
        solved = [
            np.linalg.lstsq(lights[people == p], pictures[people == p], rcond=None)[0].T for p in np.unique(people)
        ]
        return cls(np.array(solved))

    def __call__(self, pictures: Floats) -> Floats:
        return unit(np.array([self._blend(picture) for picture in pictures]))

    def _blend(self, picture: Floats, rounds: int = 4) -> Floats:
        blend = np.full(len(self.bases), 1 / len(self.bases))
        lit = np.ones(len(picture), bool)
        for _ in range(rounds):
            surface = np.tensordot(blend, self.bases, 1)
            light = np.linalg.lstsq(surface[lit], picture[lit], rcond=None)[0]
            lit = surface @ light >= 0  # Attached shadows say nothing about the blend.
            shaded = (self.bases @ light)[:, lit]
            gram = shaded @ shaded.T
            blend = np.linalg.solve(
                gram + (1e-4 * gram.trace() / len(gram) + 1e-12) * np.eye(len(gram)), shaded @ picture[lit]
            )
        return blend
