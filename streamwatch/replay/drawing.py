"""Draws boxes and labels on frames, and writes them as a video that any browser plays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from streamwatch.arrays import Floats, Image
from streamwatch.files import replacing
from streamwatch.outputs import MARK, VIDEO
from streamwatch.video.frame import Frame

AMBER = 0, 170, 255
SMALLEST_WIDTH, LARGEST_WIDTH = 800, 1920
TICKS_PER_SECOND = 1000
HOLD_SECONDS = 0.3


class Mark(NamedTuple):
    box: Floats
    colour: tuple[int, int, int]
    thickness: int
    label: str = ""


class MarkedVideo:
    """It has the shape of its first frame."""

    def __init__(self, container: av.container.OutputContainer) -> None:
        container.metadata["comment"] = MARK
        stream = container.add_stream("libx264", options={"crf": "21", "preset": "superfast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.time_base = Fraction(1, TICKS_PER_SECOND)
        self._container, self._stream, self._tick = container, stream, -1

    def add(self, frame: Frame, time: float, marks: Sequence[Mark], caption: str) -> None:
        stream = self._stream.codec_context
        if self._tick < 0:
            width = min(max(frame.bounds.width, SMALLEST_WIDTH), LARGEST_WIDTH)
            stream.width = width // 2 * 2
            stream.height = max(round(width * frame.bounds.height / frame.bounds.width / 2), 1) * 2
        picture = _drawn(frame, marks, (stream.width, stream.height))
        _label(picture, caption, (4, stream.height - 6), (30, 30, 30), (255,) * 3)
        encoded = av.VideoFrame.from_ndarray(picture, "bgr24")
        encoded.pts = self._tick = max(round(time * TICKS_PER_SECOND), self._tick + 1)
        self._container.mux(self._stream.encode(encoded))

    def flush(self) -> None:
        self._container.mux(self._stream.encode())


@contextmanager
def marked_video(path: Path) -> Iterator[MarkedVideo]:
    with replacing(path, VIDEO) as temporary, av.open(temporary, "w", format="mp4") as container:
        video = MarkedVideo(container)
        yield video
        video.flush()


def box_at(trail: Floats, time: float) -> Floats | None:
    """None while the face is out of sight."""
    times, *sides = trail.reshape(-1, 5).T
    if not len(times) or np.abs(times - time).min() >= HOLD_SECONDS:
        return None
    return np.array([np.interp(time, times, side) for side in sides])


def _drawn(frame: Frame, marks: Sequence[Mark], size: tuple[int, int]) -> Image:
    scale = min(size[0] / frame.bounds.width, size[1] / frame.bounds.height)
    width, height = (max(int(side * scale), 1) for side in (frame.bounds.width, frame.bounds.height))
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[:height, :width] = frame.cut(frame.bounds, (width, height))
    for box, colour, thickness, label in marks:
        x, y, box_width, box_height = (box * width / frame.shown_size[0]).round().astype(int).tolist()
        cv2.rectangle(picture, (x - 2, y - 2), (x + box_width + 2, y + box_height + 2), colour, thickness)
        if label:
            _label(picture, label, (x, max(y - 9, 16)), colour, (0, 0, 0))
    return picture


def _label(picture: Image, text: str, origin: tuple[int, int], paper: Sequence[int], ink: Sequence[int]) -> None:
    font, size = cv2.FontFace("sans"), max(picture.shape[1] // 70, 14)
    x, y, width, height = cv2.getTextSize((0, 0), text, origin, font, size)
    cv2.rectangle(picture, (x - 3, y - 1), (x + width + 3, y + height + 1), paper, cv2.FILLED)
    cv2.putText(picture, text, origin, ink, font, size)
