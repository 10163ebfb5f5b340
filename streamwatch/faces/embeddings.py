"""What the encoders make of faces, and the one answer to "is this the same face?"."""

from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats, unit

BUNDLED_WIDTH = 512
IMPOSTOR_MEAN, IMPOSTOR_SPREAD = (0.03, 0.1), (0.058, 0.035)
"""Of the cosine between different people: for two sharp faces, and its rise with the product of their uncertainties."""
TAIL_OFFSET = 0.5
"""Beyond this many spreads above the mean, each further one makes different people ten times as rare."""
POSSIBLY_SAME, PROBABLY_SAME, SURELY_SAME = 2, 3, 5
"""Likenesses that one pair of different people in 100, 1,000 and 100,000 reaches."""


@dataclass(frozen=True)
class Embeddings:
    features: Floats
    """A row for each face, or just one row. It begins with the bundled encoder's values, and any other's follow."""

    @property
    def bundled(self) -> Floats:
        return self.features[..., :BUNDLED_WIDTH]

    @property
    def quality(self) -> Floats:
        """The encoder's estimate of the cosine to the sharp face's embedding: 0.9 in a good photo, 0.45 at 6 px."""
        length: Floats = np.sqrt(np.vecdot(self.bundled, self.bundled))
        return length

    def likeness(self, others: Embeddings) -> Floats:
        """These × the others: minus log10 of the chance that two different people's faces are this alike.

        Poor views of different people resemble each other, so one cosine says less of them than of sharp ones.
        """
        cosines = unit(self.bundled) @ unit(others.bundled).T
        uncertainty = np.multiply.outer(*(np.clip(1 - each.quality**2, 0, 1) for each in (self, others)))
        mean, spread = (sharp + rise * uncertainty for sharp, rise in (IMPOSTOR_MEAN, IMPOSTOR_SPREAD))
        likeness: Floats = np.maximum((cosines - mean) / spread - TAIL_OFFSET, 0)
        return likeness
