"""How much a face can tell: its resolution band, its pose and its colour."""

import math
from bisect import bisect_right

import cv2
import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.detector import Face
from streamwatch.tracklet import View

BAND_EDGES = (4.0, 5.5, 7.0, 10.0, 15.0)
"""The least eye distance of each band, in pixels. Under the first, a face is too poor to judge."""
ENOUGH_EYE_DISTANCE = 24.0
"""More pixels than this add nothing."""
EYES_IN_FACE = 0.4
"""The usual eye distance over the size of a detected face."""
MIN_CONFIDENCE = 0.3
MIN_QUALITY = 0.27
"""A view whose embedding is shorter shows no face that could be told from another."""
EYE_DISTANCES = (4, 6, 8, 12, ENOUGH_EYE_DISTANCE)
LEAST_QUALITIES, USUAL_QUALITIES = (MIN_QUALITY, 0.34, 0.43, 0.54, 0.66), (0.38, 0.48, 0.58, 0.72, 0.87)
"""What nearly all bare faces of those sizes reach, and what half of them do."""
GREY_CHROMA = 1.5


def band_of(eye_distance: float) -> int | None:
    band = bisect_right(BAND_EDGES, eye_distance) - 1
    return band if band >= 0 else None


def effective_eye_distance(eye_distance: float, quality: float) -> float:
    """A covered, smeared or enlarged face tells no more than a smaller one, and is matched as that."""
    return min(eye_distance, float(np.interp(quality, LEAST_QUALITIES, EYE_DISTANCES)))


def band_name(band: int) -> str:
    edges = BAND_EDGES[band : band + 2]
    return f"{edges[0]:g} to {edges[1]:g} px" if len(edges) == 2 else f"{edges[0]:g} px and more"


def turn(points: Floats) -> float:
    """How far the nose is off the face's midline, in half eye distances: 0 from the front, about 1 at 45 degrees."""
    left, right, nose, *mouth = (complex(*point) for point in points.tolist())
    return 2 * ((nose - (left + right + sum(mouth)) / 4) / (right - left or 1e-3)).real


def promise(face: Face) -> float:
    """A cheap guess, for choosing among views, at how well `face` could be matched."""
    pixels = 1 / math.hypot(1 / (EYES_IN_FACE * face.size), 1 / ENOUGH_EYE_DISTANCE)
    return float(pixels * face.score * face.trust / (1 + 0.6 * turn(face.points) ** 2))


def is_grey(view: View) -> bool:
    """Whether the crop has one tint throughout, as an infrared picture has."""
    spread = cv2.meanStdDev(cv2.cvtColor(view.image, cv2.COLOR_BGR2YCrCb))[1]
    return bool(spread[1:].max() < GREY_CHROMA)
