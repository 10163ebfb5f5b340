"""The figures that are reported, from scores where higher means more alike."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import gamma

from streamwatch.arrays import Floats

CMC_RANKS = 20


@dataclass(frozen=True)
class Identification:
    cmc: Floats
    """The share of probes whose right entry is among the best 1, 2, 3 and so on."""
    d_prime: float

    @property
    def rank_1(self) -> float:
        return float(self.cmc[0])


def identification(scores: Floats, genuine: Floats) -> Identification:
    """probes × entries, with one right entry for each probe. A row of −inf is a face that was not found: a miss."""
    right = scores[genuine]
    ranks = np.where(np.isfinite(right), ((scores >= right[:, None]) & ~genuine).sum(1), np.inf)
    same, different = (values[np.isfinite(values)] for values in (right, scores[~genuine]))
    separation = (
        abs(same.mean() - different.mean()) / np.sqrt((same.var() + different.var()) / 2) if len(same) > 1 else 0
    )
    return Identification((ranks[:, None] < np.arange(1, CMC_RANKS + 1)).mean(0), float(separation))


def found(scores: Floats, genuine: Floats, threshold: float) -> float:
    """The share of probes whose right entry comes first and reaches `threshold`."""
    right = scores[genuine]
    return float(np.mean((right >= scores.max(1)) & (right >= threshold)))


def threshold_for(stranger_scores: Floats, false_alert_rate: float) -> float:
    """Set after the fact. Strangers who were not found do not count."""
    best = stranger_scores.max(1)
    best = best[np.isfinite(best)]
    return float(np.quantile(best, 1 - false_alert_rate)) if len(best) else np.inf


def interval(events: int) -> tuple[float, float]:
    """Garwood's 95% interval for the mean of a count of rare events."""
    return float(gamma.ppf(0.025, events)) if events else 0, float(gamma.ppf(0.975, events + 1))
