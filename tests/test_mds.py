import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from streamwatch.arrays import squared_distances
from streamwatch.matching import mds
from streamwatch.matching.basis import RadialBasis
from streamwatch.research.evaluation import features


def pairs(people=12, each=3, low=5, high=8):
    random = np.random.default_rng(0)
    labels = np.repeat(np.arange(people), each)
    sharp = random.normal(size=(people, high))[labels] + random.normal(0, 0.3, (len(labels), high))
    small = sharp @ random.normal(size=(high, low)) + random.normal(0, 0.1, (len(labels), low))
    return mds.Pairs(small, sharp, np.arange(len(labels)), labels)


def literal_step(data, weight, v):
    """Equations 7 and 14 to 16 as printed, with their N² outer products."""
    n, a, c, stress = len(data.low), 0, 0, 0
    same_pairs = np.sum(data.people[:, None] == data.people)
    for i in range(n):
        for j in range(n):
            phi = np.concatenate([data.low[i], -data.high[j]])
            d, q = np.linalg.norm(data.high[i] - data.high[j]), np.linalg.norm(phi @ v)
            same = (1 - weight) * (data.people[i] == data.people[j]) / same_pairs
            a = a + (weight / n**2 + same) * np.outer(phi, phi)
            c = c + weight / n**2 * d / q * np.outer(phi, phi)
            stress += weight / n**2 * (q - d) ** 2 + same * q**2
    return np.linalg.pinv(a) @ c @ v, stress


def test_the_block_form_equals_the_papers_sums(monkeypatch):
    monkeypatch.setattr(mds, "BLOCK_PAIRS", 200)
    data = pairs()
    first, second = (mds.fit(data, mds.Settings(0.4, 4, iterations=n)) for n in (1, 2))
    expected, stress = literal_step(data, 0.4, np.vstack([first.low, first.high]))
    assert np.vstack([second.low, second.high]) == pytest.approx(expected, abs=1e-6)
    assert second.stress[1] == pytest.approx(stress)


@pytest.mark.parametrize(
    "settings",
    [mds.Settings(0.5, 4), mds.Settings(0.9, 8, anchor=0.3), mds.Settings(1, 20), mds.Settings(0.5, 4, groups=3)],
)
def test_the_stress_never_rises(settings):
    stress = mds.fit(pairs(), settings).stress
    assert all(after <= before + 1e-9 for before, after in pairwise(stress))
    assert stress[-1] < stress[0] / 2


def test_singular_features_are_no_obstacle():
    data = pairs()
    doubled = mds.Pairs(np.hstack([data.low, data.low]), data.high, data.origins, data.people)
    stress = [mds.fit(each, mds.Settings(0.5, 8, iterations=300)).stress[-1] for each in (data, doubled)]
    assert stress[1] == pytest.approx(stress[0], rel=0.05)


def test_a_strong_anchor_keeps_the_identity():
    projection = mds.fit(pairs(low=8), mds.Settings(0.9, 8, anchor=1e5))
    assert projection.low == pytest.approx(np.eye(8), abs=1e-3)


def test_unseen_people_are_matched_across_unrelated_features():
    data = pairs(people=80, low=8)
    projection = mds.fit(
        mds.Pairs(data.low[:150], data.high[:150], data.origins[:150], data.people[:150]), mds.Settings(0.5, 8)
    )
    distances = squared_distances(data.low[151::3] @ projection.low, data.high[150::3] @ projection.high)
    assert np.mean(distances.argmin(1) == np.arange(30)) > 0.85


def test_radial_bases_undo_a_bend_that_linear_ones_cannot():
    sharp = np.random.default_rng(0).uniform(-2, 2, (200, 2))
    bent, every = np.tanh(2 * sharp), np.arange(200)
    stress = [
        mds.fit(mds.Pairs(RadialBasis.fit(bent, centres)(bent), sharp, every, every), mds.Settings(0.5, 2)).stress[-1]
        for centres in (0, 40)
    ]
    assert stress[1] < stress[0] / 2


def test_memory_does_not_grow_with_the_square_of_the_pairs():
    data = pairs(people=2000)
    tracemalloc.start()
    mds.fit(data, mds.Settings(0.5, 4, iterations=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000**2 * 8 / 4


def test_local_binary_patterns_ignore_exposure():
    pictures = np.random.default_rng(0).random((2, 120))
    patterns = features.LocalBinaryPatterns((12, 10))
    assert patterns(pictures).shape == (2, 9 * 59)
    assert patterns(pictures) == pytest.approx(patterns(3 * pictures**2))


def test_the_lambertian_feature_ignores_the_light():
    random = np.random.default_rng(0)
    surfaces = random.normal((0, 0, 2), 0.4, (6, 200, 3))
    lights = random.normal((0, 0, 1), 0.2, (8, 3))
    pictures = np.concatenate([lights @ surface.T for surface in surfaces])
    subspace = features.LambertianSubspace.fit(pictures, np.repeat(np.arange(6), 8), np.tile(lights, (6, 1)))
    newcomer = 0.8 * surfaces[0] + 0.6 * surfaces[3]
    assert subspace(lights[:2] @ newcomer.T) == pytest.approx(np.tile([0.8, 0, 0, 0.6, 0, 0], (2, 1)), abs=0.03)
