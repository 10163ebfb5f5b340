"""Multidimensional scaling for low-resolution faces (Biswas, Bowyer and Flynn), by iterative majorization.

One matrix projects low-resolution features and another high-resolution ones, so that the distance between the two
is what it would have been had both pictures been sharp. Equation numbers are the paper's.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import pinvh

from streamwatch.arrays import Floats, Ints, squared_distances

BLOCK_PAIRS = 1_000_000
HIGH_ANCHOR_FACTOR = 10


@dataclass(frozen=True)
class Pairs:
    """Low-resolution features, the high-resolution features of the same pictures, and whose they are."""

    low: Floats
    """n × p."""
    high: Floats
    """m × q. One high-resolution picture may stand behind many rows of `low`."""
    origins: Ints
    """n rows of `high`."""
    people: Ints
    """m labels, counted from 0."""


@dataclass(frozen=True)
class Settings:
    distance_weight: float = 0.5
    """λ: the weight of keeping distances, against 1 − λ for drawing each person's pictures together."""
    dimensions: int = 30
    anchor: float = 0
    """ρ as a share of A's mean diagonal. If not 0, both matrices start at the identity and are held near it."""
    iterations: int = 30
    seed: int = 0
    groups: int = 1
    """The pictures are dealt into this many, and distances are kept within each. The cost falls by as much."""


@dataclass(frozen=True)
class Projection:
    low: Floats
    high: Floats
    stress: list[float]
    """The objective before each iteration."""


def fit(pairs: Pairs, settings: Settings) -> Projection:
    low, high = pairs.low.astype(np.float64), pairs.high.astype(np.float64)
    split = low.shape[1]
    low_people = pairs.people[pairs.origins]
    people = np.arange(pairs.people.max() + 1)
    low_counts, high_counts = (np.bincount(labels, minlength=len(people)) for labels in (low_people, pairs.people))
    # Each term of eq. 7 is a mean over its own pairs. Plain sums would drown the few pairs of the same person.
    groups = [
        (np.flatnonzero(pairs.origins % settings.groups == number), np.arange(number, len(high), settings.groups))
        for number in range(settings.groups)
    ]
    every = settings.distance_weight / sum(len(lows) * len(highs) for lows, highs in groups)
    low_partners, high_partners = np.zeros(len(low)), np.zeros(len(high))
    for lows, highs in groups:
        low_partners[lows], high_partners[highs] = len(highs), len(lows)
    same = (1 - settings.distance_weight) / (low_counts @ high_counts)

    # Eq. 14 as a block matrix, without its n·m outer products.
    low_sums, high_sums = _sums_by_person(low, low_people, people), _sums_by_person(high, pairs.people, people)
    low_totals, high_totals = (
        np.array([side[group[index]].sum(0) for group in groups]) for index, side in enumerate((low, high))
    )
    cross = every * low_totals.T @ high_totals + same * low_sums.T @ high_sums
    a = np.block(
        [
            [low.T * (every * low_partners + same * high_counts[low_people]) @ low, -cross],
            [-cross.T, high.T * (every * high_partners + same * low_counts[pairs.people]) @ high],
        ]
    )
    if settings.anchor:
        start = np.vstack([np.eye(split, settings.dimensions), np.eye(high.shape[1], settings.dimensions)])
    else:
        start = np.random.default_rng(settings.seed).uniform(-1, 1, (len(a), settings.dimensions))
    pull = settings.anchor * a.diagonal().mean() * np.where(np.arange(len(a)) < split, 1, HIGH_ANCHOR_FACTOR)[:, None]
    inverse = pinvh(a + np.diag(pull[:, 0]))
    sharp = high[pairs.origins]
    products = np.sum(np.array([sharp[lows].sum(0) for lows, _ in groups]) * high_totals)
    constant = every * (low_partners @ np.vecdot(sharp, sharp) + high_partners @ np.vecdot(high, high) - 2 * products)

    weights, stress = start, []
    for _ in range(settings.iterations):
        # These are most of the work, and run in the precision of the features.
        rounded, cv = weights.astype(pairs.high.dtype), np.zeros_like(weights)
        for lows, highs in groups:
            some_low, some_high = pairs.low[lows].astype(rounded.dtype), pairs.high[highs]
            points = some_low @ rounded[:split], some_high @ rounded[split:]
            low_force, high_force = _forces(*points, pairs.high[pairs.origins[lows]], some_high)
            cv += every * np.vstack([some_low.T @ low_force, some_high.T @ high_force])
        # Eq. 13 touches the objective where W = V.
        stress.append(float(np.sum(weights * (a @ weights - 2 * cv) + pull * (weights - start) ** 2) + constant))
        weights = inverse @ (cv + pull * start)  # Eq. 16.
    return Projection(weights[:split], weights[split:], stress)


def _sums_by_person(features: Floats, labels: Ints, people: Ints) -> Floats:
    sums = np.zeros((len(people), features.shape[1]))
    np.add.at(sums, labels, features)
    return sums


def _forces(low_points: Floats, high_points: Floats, sharp: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Σ c_ij (point_i − point_j) for each point, with c = d/q from eq. 15. Blocks of rows keep the memory flat."""
    low_force, high_force = np.empty_like(low_points), np.zeros_like(high_points)
    rows = max(BLOCK_PAIRS // len(high), 1)
    for first in range(0, len(low_points), rows):
        block = slice(first, first + rows)
        c, actual = squared_distances(sharp[block], high), squared_distances(low_points[block], high_points)
        actual[actual <= np.finfo(actual.dtype).eps] = np.inf
        np.sqrt(np.divide(c, actual, out=c), out=c)
        low_force[block] = c.sum(1)[:, None] * low_points[block] - c @ high_points
        high_force += c.sum(0)[:, None] * high_points - c.T @ low_points[block]
    return low_force, high_force
