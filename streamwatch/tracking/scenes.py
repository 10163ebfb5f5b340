"""Draws where a matched person was, with everyone else softened until they cannot be recognised.

Nothing relies on finding the bystanders. The surroundings are shrunk until a face like the person's has under 2 px
between its eyes, half of what matching needs, and the clothes nearly as far. Only the head stays sharp. The detector
then adds to that: faces so near that they might survive are wiped out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.faces.detector import Face, overlaps
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.picture import Region, Still, scaled_size
from streamwatch.faces.views import CROP_SPAN, Crop
from streamwatch.video.frame import Frame

LONG_SIDE = 800
MOST_CELLS = 56
"""The surroundings keep this many cells along the picture's long side, or fewer where faces are large."""
CELLS_IN_FACE, CLOTHES_CELLS_IN_FACE = 4, 6
CELL_BLUR = 0.55
BODY = np.array([(-0.5, 0.4), (0.5, 0.4), (1.45, 1.1), (1.6, 4.5), (1.1, 9), (-1.1, 9), (-1.6, 4.5), (-1.45, 1.1)])
"""The outline of someone standing, in face sizes from the middle of the face."""
HEAD, FACE = (0.58, 0.72), (0.38, 0.5)
"""The half axes of two ovals around that middle."""
FAINT_FACE = 0.25
PATH_BELOW_FACE = 1.1
AMBER = 0, 170, 255


@dataclass(frozen=True)
class Moment:
    """The little that a scene needs of one frame, so that the frame itself can go."""

    bounds: Region
    thumbnail: Image
    crop: Crop
    body: Region
    clothes: Image
    others: list[Face]

    @classmethod
    def of(cls, frame: Frame, crop: Crop, others: list[Face]) -> Moment:
        face, bounds = crop.face, frame.bounds
        outline = face.centre + face.size * BODY
        left, top = np.clip(outline.min(0) - face.size / 2, 0, np.subtract(bounds[2:], 2)).astype(int).tolist()
        right, bottom = np.clip(outline.max(0), (left + 2, top + 2), bounds[2:]).astype(int).tolist()
        body = Region(left, top, right, bottom)
        clothes = frame.sample(body, scaled_size(body, min(2 * CLOTHES_CELLS_IN_FACE / face.size, 1)))
        return cls(bounds, frame.thumbnail, crop, body, clothes, others)

    @property
    def shown_height(self) -> float:
        """How much of the person is in the picture, in face sizes."""
        return self.body.height / self.crop.face.size

    @property
    def weight(self) -> int:
        """In bytes."""
        return self.thumbnail.nbytes + self.crop.image.nbytes + self.clothes.nbytes


def scene(moment: Moment, path: Sequence[Floats], finder: FaceFinder) -> bytes:
    """As JPEG. `path` holds the face's boxes, in order."""
    face, bounds = moment.crop.face, moment.bounds
    scale = LONG_SIDE / max(bounds.width, bounds.height)
    near = _faces(finder, moment.thumbnail, bounds) + _faces(finder, moment.clothes, moment.body)
    others = [box for box in near if not _is_of(box, face)] + [each.box for each in moment.others]
    picture = _softened(moment.thumbnail, bounds, face.size / CELLS_IN_FACE, others)

    def ovals(mask: Image, origin: Floats, boxes: Iterable[Floats], axes: tuple[float, float], value: int) -> None:
        for box in boxes:
            centre, radii = (
                (box[:2] + box[2:] / 2) * scale - origin,
                np.multiply(axes, np.sqrt(box[2] * box[3]) * scale),
            )
            cv2.ellipse(mask, _whole(centre), _whole(radii), 0, 0, 360, (value,), cv2.FILLED)

    place = _scaled(moment.body, scale, picture)
    mask, origin = np.zeros((place.height, place.width), np.uint8), np.array(place[:2])
    cv2.fillPoly(mask, [((face.centre + face.size * BODY) * scale - origin).round().astype(np.int32)], (255,))
    ovals(mask, origin, others, (0.8, 0.9), 0)
    cells = scaled_size(moment.body, min(CLOTHES_CELLS_IN_FACE / face.size, 1))
    clothes = cv2.resize(moment.clothes, cells, interpolation=cv2.INTER_AREA)
    _blend(place.of(picture), clothes, mask, 0.3 * face.size * scale)

    _draw_path(picture, [(box[:2] + box[2:] * (0.5, 0.5 + PATH_BELOW_FACE)) * scale for box in path])

    place = _scaled(bounds.around(face.centre, CROP_SPAN * face.size), scale, picture)
    mask, origin = np.zeros((place.height, place.width), np.uint8), np.array(place[:2])
    ovals(mask, origin, [face.box], HEAD, 255)
    ovals(mask, origin, others, HEAD, 0)
    ovals(mask, origin, [face.box], FACE, 255)
    _blend(place.of(picture), moment.crop.image, mask, 0.1 * face.size * scale)
    cv2.rectangle(picture, place[:2], (place.right - 1, place.bottom - 1), AMBER, 1)
    return _jpeg(picture)


def snapshot(frame: Frame, finder: FaceFinder) -> bytes:
    """The whole picture softened, as JPEG, and the way up that its zones refer to."""
    near = _faces(finder, frame.thumbnail, frame.bounds)
    picture = _softened(frame.thumbnail, frame.bounds, 0, near)
    return _jpeg(np.ascontiguousarray(np.rot90(picture, frame.declared.turns - frame.geometry.turns)))


def _softened(thumbnail: Image, bounds: Region, least_cell: float, faces: list[Floats]) -> Image:
    long_side = max(bounds.width, bounds.height)
    cell = max(long_side / MOST_CELLS, least_cell, 4)
    cells = cv2.resize(thumbnail, scaled_size(bounds, 1 / cell), interpolation=cv2.INTER_AREA)
    for box in faces:
        part = _scaled(bounds.around(box[:2] + box[2:] / 2, 1.1 * box[2:].max()), 1 / cell, cells).of(cells)
        if max(part.shape[:2]) > CELLS_IN_FACE + 1:
            part[:] = cv2.resize(cv2.resize(part, (2, 2), interpolation=cv2.INTER_AREA), part.shape[1::-1])
    # Enlarged in two steps, as the smooth method is slow on a large picture.
    smooth = cv2.resize(cv2.GaussianBlur(cells, (0, 0), CELL_BLUR), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    return cv2.resize(smooth, scaled_size(bounds, LONG_SIDE / long_side))


def _faces(finder: FaceFinder, image: Image, place: Region) -> list[Floats]:
    """The boxes of anything like a face in `image`, which shows `place`."""
    still, factor = Still(image), place.width / image.shape[1]
    if min(image.shape[:2]) < 8:
        return []
    return [face.box * factor + (*place[:2], 0, 0) for face in finder.find(still, [still.bounds], (), FAINT_FACE)]


def _is_of(box: Floats, face: Face) -> bool:
    return overlaps(box, face.box) and box[2] < 1.5 * face.box[2]


def _blend(behind: Image, image: Image, mask: Image, feather: float) -> None:
    side = 2 * int(feather / 2) + 1
    opacity = cv2.blur(mask, (side, side)).astype(np.float32) / 255
    enlarged = cv2.resize(image, behind.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    behind[:] = cv2.blendLinear(enlarged, np.ascontiguousarray(behind), opacity, 1 - opacity)


def _draw_path(picture: Image, points: list[Floats]) -> None:
    height, width = picture.shape[:2]
    inside = np.array([(x, y) for x, y in points if 0 <= x < width and 0 <= y < height], np.float32)
    if len(inside) < 2:
        return
    corners = cv2.approxPolyDP(inside, 6, closed=False)[:, 0]
    if len(corners) < 2 or np.ptp(inside, axis=0).max() < 12:
        return
    last = float(np.hypot(*(corners[-1] - corners[-2])))
    for colour, thickness in ((0, 0, 0), 4), (AMBER, 2):
        cv2.polylines(picture, [corners.round().astype(np.int32)], False, colour, thickness, cv2.LINE_AA)
        ends = _whole(corners[-2]), _whole(corners[-1])
        cv2.arrowedLine(picture, *ends, colour, thickness, cv2.LINE_AA, tipLength=14 / max(last, 14))


def _scaled(region: Region, scale: float, picture: Image) -> Region:
    height, width = picture.shape[:2]
    left, top = min(round(region.left * scale), width - 1), min(round(region.top * scale), height - 1)
    right, bottom = min(round(region.right * scale), width), min(round(region.bottom * scale), height)
    return Region(left, top, max(right, left + 1), max(bottom, top + 1))


def _whole(point: Floats) -> tuple[int, int]:
    return round(float(point[0])), round(float(point[1]))


def _jpeg(picture: Image) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
