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


def fit_site(
    scores: Floats, matches: int, hours: float, people: int, false_alert_rate: float, applied: float
) -> SiteFit:
    """`scores` are the best of each track that matched nobody, already divided by the `applied` stretch.

    A match may be a stranger, and those are the very ones to count. They are censored: they take their place at the top
    of the ranking, and the stretch is read from the scores under them.
    Thresholds never fall below the model's own: a site's sample holds too few different people to justify that.
    """
    best = np.concatenate([applied * scores, np.full(matches, np.finfo(np.float32).max)])
    if len(best) < FEWEST_TRACKS:
        raise InputError(
            f"too little footage: calibration needs {FEWEST_TRACKS} tracks, "
            f"and {hours * 60:.1f} minutes gave {len(best)}"
        )
    if len(scores) < 4 * FEWEST_ABOVE:
        raise InputError(
            f"{matches} of {len(best)} tracks match the list, which leaves too few to measure; "
            "use footage without enrolled people, or a lower --false-alert-rate"
        )
    # Well under the matches, so that the real ones among them shift the ranks little.
    highest = max(FEWEST_ABOVE, matches + min(matches, len(scores) / 4)) / len(best)
    shares = np.geomspace(highest, max(HIGHEST_SHARE, min(2 * highest, (1 + highest) / 2)), 5)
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
