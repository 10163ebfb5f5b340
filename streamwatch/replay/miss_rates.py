"""How often the threshold misses someone, by the size of their face. docs/results.md has the measurement."""

import numpy as np

from streamwatch.faces.quality import BAND_EDGES

FOUND_AT_EYE_DISTANCE = {5: 0.15, 6: 0.33, 8: 0.49, 12: 0.79, 24: 0.89}
"""The share of people who are found with the default settings, by the pixels between their eyes."""
SMALLEST_EYE_DISTANCE = BAND_EDGES[0]


def share_missed(eye_distance: float) -> float:
    found = {SMALLEST_EYE_DISTANCE: 0.0} | FOUND_AT_EYE_DISTANCE
    return 1 - float(np.interp(eye_distance, list(found), list(found.values())))
