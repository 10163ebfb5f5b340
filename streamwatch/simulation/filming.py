"""Films still photos: a sheet of faces drifts before a camera with a soft lens, a noisy sensor and H.264."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import av
import cv2
import numpy as np
from numpy.random import Generator

from streamwatch.arrays import Floats, Image, Shot
from streamwatch.faces.alignment import eye_distance, rescale
from streamwatch.simulation.video import write_video
from streamwatch.video.frame import Frame

COLUMNS, ROWS = 5, 4
FACES_PER_CLIP = COLUMNS * ROWS
RATE = 10
CELL_SPAN = 5.5
"""The side of each face's cell, in eye distances."""
OVERSAMPLE = 2


@dataclass(frozen=True)
class Camera:
    eye_distance: float = 8
    """Of every face on a filmed sheet."""
    grey: bool = False
    seconds: float = 1.5
    blur: float = 0.5
    """The lens's Gaussian, in pixels."""
    noise: float = 3
    crf: int = 20


class Clip:
    """Up to `FACES_PER_CLIP` faces, each in a cell of its own, filmed together."""

    def __init__(self, shots: Sequence[Shot], camera: Camera, random: Generator) -> None:
        self._cell = 2 * round(CELL_SPAN * camera.eye_distance / 2)
        self._points: list[Floats] = []
        file = io.BytesIO()
        write_video(file, self._pictures(shots, camera, random), RATE, camera.crf)
        self.mp4 = file.getvalue()

    def frames(self) -> Iterator[Frame]:
        with av.open(io.BytesIO(self.mp4), "r") as container:
            for number, decoded in enumerate(container.decode(video=0)):
                yield Frame(decoded, number / RATE)

    def shots(self) -> Iterator[list[Shot]]:
        """For each frame, each face's cell with the points where the face truly is."""
        for frame, points in zip(self.frames(), self._points, strict=True):
            picture = frame.cut(frame.bounds, (frame.bounds.width, frame.bounds.height))
            cells = (cell for row in np.split(picture, ROWS) for cell in np.split(row, COLUMNS, axis=1))
            yield [(cell.copy(), each) for cell, each in zip(cells, points, strict=False)]

    def face_at(self, box: Sequence[float] | Floats) -> int | None:
        """Which shot a box is on. None for a box off the middle of its cell, such as a bystander's."""
        (column, row), within = np.divmod(np.add(box[:2], np.divide(box[2:], 2)) / self._cell, 1)
        return int(row * COLUMNS + column) if np.abs(within - 0.5).max() < 0.24 else None

    def _pictures(self, shots: Sequence[Shot], camera: Camera, random: Generator) -> Iterator[Image]:
        side = self._cell * OVERSAMPLE
        fine = camera.eye_distance * OVERSAMPLE
        faces = [_shrunk(shot, fine) for shot in shots]
        drifts = random.uniform(-0.5, 0.5, (len(faces), 2)) * fine
        for moment in np.linspace(-1, 1, max(round(camera.seconds * RATE), 1)):
            sheet = np.full((ROWS * side, COLUMNS * side, 3), 110, np.uint8)
            placed = []
            for index, (image, points) in enumerate(faces):
                shift = np.c_[np.eye(2), side / 2 - points.mean(0) + drifts[index] * moment]
                placed.append(points + shift[:, 2])
                top, left = index // COLUMNS * side, index % COLUMNS * side
                cell = cv2.warpAffine(image, shift, (side, side), flags=cv2.INTER_CUBIC, borderValue=(110,) * 3)
                sheet[top : top + side, left : left + side] = cell
            self._points.append(rescale(np.array(placed), 1 / OVERSAMPLE))
            yield expose(sheet, camera, random)


def expose(scene: Image, camera: Camera, random: Generator) -> Image:
    """The camera's picture of a scene that is drawn `OVERSAMPLE` times as fine."""
    blurred = cv2.GaussianBlur(scene, (0, 0), camera.blur * OVERSAMPLE)
    picture = cv2.resize(blurred, None, fx=1 / OVERSAMPLE, fy=1 / OVERSAMPLE, interpolation=cv2.INTER_AREA)
    if camera.grey:
        picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
    noise = random.standard_normal(picture.shape[:2], np.float32) * camera.noise
    return cv2.add(picture, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


def _shrunk(shot: Shot, wanted_eye_distance: float) -> Shot:
    image, points = shot
    scale = wanted_eye_distance / eye_distance(points)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=method), rescale(points, scale)
