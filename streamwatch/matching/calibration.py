"""Turns a similarity into a score: minus log10 of the chance that a stranger reaches it against one entry."""

import math

import msgspec
import numpy as np

from streamwatch.arrays import Floats

FEWEST_PAIRS_ABOVE = 60
"""Chances are counted down to this many pairs, and extended from there."""
STEP = 0.25
LEAST_MARGIN, ONE_PERSON_MARGIN = 2, 6
EARLY_UPDATES_SHARE = 0.1
"""Of the rate. It buys an alert while the person is still in view, for 0.05 of score at the track's end."""


class Calibration(msgspec.Struct, frozen=True):
    similarities: tuple[float, ...]
    """Those that give the scores 0, `STEP`, 2 `STEP` and so on."""
    slope: float
    """Score gained for each unit of similarity beyond the last."""

    @classmethod
    def fit(cls, strangers: Floats) -> Calibration:
        scores = np.arange(0, math.log10(len(strangers) / FEWEST_PAIRS_ABOVE), STEP)
        knots = np.quantile(strangers, 1 - 10**-scores)
        # An exponential through the last decade, or the top tenth. The true tail is a little lighter.
        tail = strangers[strangers >= np.quantile(strangers, 1 - 10 ** -max(scores[-1] - 1, 1))]
        return cls(tuple(knots.tolist()), math.log10(math.e) / float(tail.mean() - tail.min()))

    def score(self, similarity: Floats) -> Floats:
        counted = np.interp(similarity, self.similarities, STEP * np.arange(len(self.similarities)))
        score: Floats = counted + self.slope * np.maximum(similarity - self.similarities[-1], 0)
        return score


def margin(comparisons: int) -> float:
    """Thresholds aim this many times under the rate.

    A site's people are often of one group, and among clusters of similar training faces, strangers reach a high score
    up to about twice as often as among those who calibrate it. One photo in a hundred also draws three times its share
    of false alerts, which evens out only in a longer gallery.
    """
    return max(LEAST_MARGIN, ONE_PERSON_MARGIN / math.sqrt(comparisons))


def threshold(false_alert_rate: float, comparisons: int, early_update: int | None = None) -> float:
    """The score needed so that at most `false_alert_rate` of strangers' tracks ever reach it: the FPIR.

    Every comparison, and every update of a growing track, is another chance of a false alert, and by the union bound
    their chances may add up to the rate. Early updates get 1/2, 1/6, 1/12 and so on of their share, which adds up to
    one. The update for a face that has just gone out of sight counts as the last, which nearly always repeats it.
    """
    early = EARLY_UPDATES_SHARE
    share = 1 - early if early_update is None else early / (early_update * (early_update + 1))
    return math.log10(margin(comparisons) * comparisons / (false_alert_rate * share))
