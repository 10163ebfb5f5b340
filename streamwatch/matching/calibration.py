"""Turns a similarity into evidence: minus log10 of the chance that a stranger reaches it against one entry."""

import math

import msgspec
import numpy as np

from streamwatch.arrays import Floats

FEWEST_PAIRS_ABOVE = 60
"""Chances are counted down to this many pairs, and extended from there."""
STEP = 0.25
LAST_LOOK_SHARE, EARLY_SHARE = 0.4, 0.1
FEWEST_COMPARISONS = 10
"""A smaller gallery cannot show whether its photos share the camera's look, so it is allowed for in advance."""


class Calibration(msgspec.Struct, frozen=True):
    similarities: tuple[float, ...]
    """Those that give evidence 0, `STEP`, 2 `STEP` and so on."""
    slope: float
    """Evidence gained for each unit of similarity beyond the last."""

    @classmethod
    def fit(cls, strangers: Floats) -> "Calibration":
        evidence = np.arange(0, math.log10(len(strangers) / FEWEST_PAIRS_ABOVE), STEP)
        knots = np.quantile(strangers, 1 - 10**-evidence)
        # An exponential through the last decade, or the top tenth. Similarity is bounded, so the true tail is lighter.
        tail = strangers[strangers >= np.quantile(strangers, 1 - 10 ** -max(evidence[-1] - 1, 1))]
        return cls(tuple(knots.tolist()), math.log10(math.e) / float(tail.mean() - tail.min()))

    def evidence(self, similarity: Floats) -> Floats:
        counted = np.interp(similarity, self.similarities, STEP * np.arange(len(self.similarities)))
        evidence: Floats = counted + self.slope * np.maximum(similarity - self.similarities[-1], 0)
        return evidence


def threshold(false_alert_rate: float, comparisons: int, early_update: int | None = None) -> float:
    """The evidence needed so that at most `false_alert_rate` of strangers' tracks ever reach it.

    Every comparison and every look at a growing track is another chance, so the rate is shared out among them.
    Two looks may be the last: when the face first goes out of sight, and when the track ends. Mostly they see the
    same views, which leaves a margin for a site's strangers not being the ones that the tail was fitted to.
    The early looks get 1/2, 1/6, 1/12 and so on of their share, which adds up to one.
    """
    share = LAST_LOOK_SHARE if early_update is None else EARLY_SHARE / (early_update * (early_update + 1))
    return math.log10(max(comparisons, FEWEST_COMPARISONS) / (false_alert_rate * share))
