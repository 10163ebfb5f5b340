"""How many strangers in the searched footage would reach a score by chance.

A score is minus log10 of a chance, so among the model's own strangers its mean is log10 e. Strangers who share a
camera's light and blur with the photo score higher, and scores are divided by how much before they are read as chances.
"""

import math
from typing import NamedTuple

import numpy as np

from streamwatch.arrays import Floats

USUAL_MEAN = math.log10(math.e)
HIGHEST_COUNTED = 2
"""A higher score may be the person's own, and counts as this."""
PRIOR_FACES = 20
"""The model's strangers count as this many faces, so that a handful cannot overrule them."""


class Compared(NamedTuple):
    """The faces that got a score."""

    faces: int = 0
    unmatched: int = 0
    total: float = 0
    """The sum of the unmatched faces' scores, each a mean over the people sought."""

    @classmethod
    def one(cls, scores: Floats, matched: bool) -> Compared:
        return cls(1) if matched else cls(1, 1, float(np.minimum(scores, HIGHEST_COUNTED).mean()))

    @classmethod
    def together(cls, *parts: Compared) -> Compared:
        return cls(*map(sum, zip(*parts, strict=True)))

    def chance(self, score: float) -> float:
        """That one stranger here reaches `score`. It is never less than the model says."""
        mean = (self.total + PRIOR_FACES * USUAL_MEAN) / (self.unmatched + PRIOR_FACES)
        return math.pow(10, -score / max(mean / USUAL_MEAN, 1))
