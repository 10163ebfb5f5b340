"""Parts of a camera's picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.picture import Region


class Zones:
    def __init__(self, polygons: Sequence[Sequence[tuple[float, float]]] = ()) -> None:
        """Corners are fractions of the picture's width and height, so they outlast a change of resolution."""
        self._polygons = [np.array(polygon, np.float32) for polygon in polygons]

    def turned(self, turns: int) -> "Zones":
        """The same parts, once the picture is turned anticlockwise by quarters."""
        polygons = [polygon.tolist() for polygon in self._polygons]
        for _ in range(turns % 4):
            polygons = [[(y, 1 - x) for x, y in polygon] for polygon in polygons]
        return Zones(polygons)

    def cover(self, point: Floats, bounds: Region) -> bool:
        where = float(point[0] / bounds.width), float(point[1] / bounds.height)
        return any(cv2.pointPolygonTest(polygon, where, False) >= 0 for polygon in self._polygons)

    def paint(self, image: Image, colour: Sequence[int]) -> None:
        for polygon in self._polygons:
            cv2.fillPoly(image, [(polygon * image.shape[1::-1]).round().astype(np.int32)], colour)
