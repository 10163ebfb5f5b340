"""Tells interlaced video by the combs on whatever moves, since the flag is often missing and sometimes wrong."""

import cv2

from streamwatch.arrays import Image

TOOTH_CONTRAST = 10
LEAST_TEETH = 100
"""More than a striped shirt gives when its stripes happen to be one line high."""
MARGIN = 4
COLUMNS = 96


def is_combed(luma: Image) -> bool:
    """Whether neighbouring lines zigzag far more than the lines of one field do. Noise and detail affect both."""
    if luma.shape[0] < 16:
        return False
    columns = luma[:, :: max(luma.shape[1] // COLUMNS, 1)].copy()
    return _teeth(columns) > MARGIN * (_teeth(columns[::2]) + _teeth(columns[1::2])) + LEAST_TEETH


def _teeth(lines: Image) -> int:
    """How many places are dark, bright, dark, bright and dark, from one line to the next."""
    peaks = cv2.min(cv2.subtract(lines[1:-1], lines[:-2]), cv2.subtract(lines[1:-1], lines[2:]))
    return int(cv2.countNonZero(cv2.threshold(cv2.min(peaks[:-2], peaks[2:]), TOOTH_CONTRAST, 1, cv2.THRESH_BINARY)[1]))
