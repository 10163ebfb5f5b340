"""Fits the thresholds to a site, from how its own strangers score against the watchlist."""

from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.errors import InputError
from streamwatch.matching.calibration import threshold
from streamwatch.matching.model import SiteCalibration

FEWEST_TRACKS = 200
FEWEST_ABOVE = 10
HIGHEST_SHARE = 0.1


@dataclass(frozen=True)
class SiteFit:
    site: SiteCalibration
    tracks_per_day: float
    false_alerts_per_day: float
    false_alerts_per_day_before: float


def fit_site(scores: Floats, hours: float, people: int, false_alert_rate: float, applied: float) -> SiteFit:
    """`applied` is the stretch that the scores in `results` were already divided by.

    Thresholds never fall below the model's own: a site's sample holds too few different people to justify that.
    """
    best = applied * scores
    if len(best) < FEWEST_TRACKS:
        raise InputError(
            f"too little footage: calibration needs {FEWEST_TRACKS} tracks of people who are not on the list, "
            f"and {hours * 60:.1f} minutes gave {len(best)}"
        )
    shares = np.geomspace(FEWEST_ABOVE / len(best), HIGHEST_SHARE, 5)
    # The score that this share of tracks would reach against at least one person, were the model exact.
    promised = -np.log10(1 - (1 - shares) ** (1 / people))
    stretch = max(float(np.mean(np.quantile(best, 1 - shares) / promised)), 1)
    per_day = len(best) / hours * 24
    before = min(people * 10 ** (-threshold(false_alert_rate, people) / stretch), 1)
    return SiteFit(
        SiteCalibration(stretch, len(best), hours),
        per_day,
        per_day * false_alert_rate,
        per_day * max(before, false_alert_rate),
    )
