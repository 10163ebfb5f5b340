"""Makes the cohort: the strangers that scores are normalised against."""

import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.covering import cover
from streamwatch.faces.encoders import Encoders
from streamwatch.machine import in_threads
from streamwatch.training.people import Faces

MOST_PEOPLE, PEOPLE_PER_CENTROID = 10_500, 3
COVERED_SHARE = 0.15
"""As many again wear a mask or dark glasses. Covered faces resemble each other, and must be judged among their like."""


def fit_cohort(faces: Faces, encoders: Encoders, seed: int) -> Floats:
    random, aligner = np.random.default_rng(seed), Aligner()
    chosen = random.permutation(faces.first_photos)[:MOST_PEOPLE]
    bare = centroids(faces.sharp_features[chosen])
    shots = [faces.views[index].shot for index in chosen[: max(int(COVERED_SHARE * len(chosen)), PEOPLE_PER_CENTROID)]]
    pictures = [(cover(shot, random), shot[1]) for shot in shots]
    covered = in_threads(lambda shot: encoders.encode_photo((shot[0], aligner.refine(*shot))), pictures)
    return np.vstack([bare, centroids(np.array(covered))])


def centroids(features: Floats) -> Floats:
    """Means of a few similar people each. Nobody is in two, so nobody's own features can be worked back out."""
    directions = unit(features - features.mean(0))
    cosines = directions @ directions.T
    free, means, size = np.ones(len(features), bool), [], PEOPLE_PER_CENTROID
    # Rare faces choose their company first, or they would be averaged with the leftovers.
    for person in np.argsort([np.partition(row, -size)[-size] for row in cosines]):
        if free[person] and free.sum() >= size:
            group = np.argpartition(np.where(free, -cosines[person], np.inf), size - 1)[:size]
            free[group] = False
            means.append(features[group].mean(0))
    return np.array(means)
