"""Parts of a camera's picture."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.picture import Region
from streamwatch.tracklet import Box


class Zones:
    def __init__(self, polygons: Sequence[Sequence[tuple[float, float]]] = ()) -> None:
        """Corners are fractions of the picture's width and height, so they outlast a change of resolution."""
        self._polygons = [np.array(polygon, np.float32) for polygon in polygons]

    def turned(self, turns: int) -> Zones:
        """The same parts, once the picture is turned anticlockwise by quarters."""
        polygons = [[(x, y) for x, y in polygon.tolist()] for polygon in self._polygons]
        for _ in range(turns % 4):
            polygons = [[(y, 1 - x) for x, y in polygon] for polygon in polygons]
        return Zones(polygons)

    def cover(self, point: Floats, bounds: Region) -> bool:
        where = float(point[0] / bounds.width), float(point[1] / bounds.height)
        return any(cv2.pointPolygonTest(polygon, where, False) >= 0 for polygon in self._polygons)

    def paint(self, image: Image, colour: Sequence[int]) -> None:
        for polygon in self._polygons:
            cv2.fillPoly(image, [(polygon * image.shape[1::-1]).round().astype(np.int32)], colour)


class NamedZones:
    """Those that rules can ask an alert to be in."""

    def __init__(self, polygons: Mapping[str, Sequence[tuple[float, float]]] | None = None) -> None:
        self._zones = {name: Zones([polygon]) for name, polygon in (polygons or {}).items()}

    def around(self, box: Box, shown_size: tuple[int, int]) -> set[str]:
        """Those in which the middle of a box lies."""
        centre, bounds = np.array([box[0] + box[2] / 2, box[1] + box[3] / 2]), Region(0, 0, *shown_size)
        return {name for name, zone in self._zones.items() if zone.cover(centre, bounds)}
