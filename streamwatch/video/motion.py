"""Says which parts of the picture have changed since they were last searched."""

import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.faces.picture import Region, resize
from streamwatch.video.zones import Zones

SHRINK = 4
CELL = 8
"""The side of a cell, in pixels of the shrunken picture."""
LEAST_CHANGE, MOST_CHANGE = 7, 20
NOISE_MARGIN = 7
GLANCE_COLUMNS, SUDDEN_CHANGE = 160, 24


class MotionGate:
    def __init__(self, zones: Zones | None = None) -> None:
        self.zones = zones or Zones()
        self._glance: Image = np.empty((0, 0), np.uint8)
        self._reference: Image = np.empty((0, 0), np.uint8)

    def jumped(self, luma: Image) -> bool:
        """Whether something has appeared since the last call. It samples few pixels, so it suits every frame."""
        step = max(luma.shape[1] // GLANCE_COLUMNS, 2)
        before, self._glance = self._glance, np.ascontiguousarray(luma[::step, ::step])
        if before.shape != self._glance.shape:
            return False
        patches = cv2.erode(cv2.absdiff(before, self._glance), np.ones((3, 2), np.uint8))
        return bool(patches.max() > SUDDEN_CHANGE)

    def changed(self, luma: Image) -> list[Region]:
        height, width = luma.shape
        whole = Region(0, 0, width, height)
        small = resize(luma, (max(width // SHRINK, 1), max(height // SHRINK, 1)))
        if small.shape != self._reference.shape:
            self._reference = small.copy()
            return [whole]
        difference = cv2.absdiff(small, self._reference)
        self.zones.paint(difference, (0,))
        # Capped, so that what really moves hardly counts as noise.
        noise = np.minimum(difference[::5, ::5], 4).mean()
        threshold = min(max(NOISE_MARGIN * noise, LEAST_CHANGE), MOST_CHANGE)
        peaks = cv2.dilate(difference, np.ones((CELL, CELL), np.uint8), anchor=(0, 0))[::CELL, ::CELL]
        # A cell's neighbours hold the rest of a face that has only just entered it.
        cells = cv2.dilate((peaks > threshold).astype(np.uint8), np.ones((3, 3), np.uint8))
        regions = []
        for column, row, columns, rows, _ in cv2.connectedComponentsWithStats(cells)[2][1:].tolist():
            part = Region(column * CELL, row * CELL, (column + columns) * CELL, (row + rows) * CELL)
            # Elsewhere the reference stays, so that slow movement adds up until it shows.
            part.of(self._reference)[:] = part.of(small)
            left, top, right, bottom = (edge * SHRINK for edge in part)
            regions.append(Region(left, top, min(right, width), min(bottom, height)))
        return [whole] if sum(region.area for region in regions) > whole.area else regions
