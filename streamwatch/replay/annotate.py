"""Plays the footage again with each track's box and final verdict drawn in."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.config.cameras import Framing
from streamwatch.faces.folders import as_typed
from streamwatch.files import replacing
from streamwatch.outputs import MARK, VIDEO
from streamwatch.replay.results import FileResult, position
from streamwatch.verdict import Verdict
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame

COLOURS = {"match": (0, 170, 255), "no_match": (200, 200, 200), "too_poor": (150, 110, 70)}
SMALLEST_WIDTH, LARGEST_WIDTH = 800, 1920
TICKS_PER_SECOND = 1000
HOLD_SECONDS = 0.3


def write_annotated(path: Path, results: Sequence[FileResult], framing: Framing | None = None) -> None:
    """The readable files and their video tracks one after another, at the first one's shape."""
    with replacing(path, VIDEO) as temporary, av.open(temporary, "w", format="mp4") as container:
        container.metadata["comment"] = MARK
        stream = container.add_stream("libx264", options={"crf": "21", "preset": "veryfast"})
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.time_base = Fraction(1, TICKS_PER_SECOND)
        size, elapsed, tick = None, 0.0, -1
        for result, video_track in ((each, number) for each in results for number in each.video_tracks or [0]):
            for frame, boxes in _frames_with_boxes(result, video_track or None, framing):
                if size is None:
                    width = min(max(frame.bounds.width, SMALLEST_WIDTH), LARGEST_WIDTH)
                    size = width // 2 * 2, max(round(width * frame.bounds.height / frame.bounds.width / 2), 1) * 2
                    stream.codec_context.width, stream.codec_context.height = size
                picture = _drawn(frame, boxes, size)
                _label(
                    picture,
                    f"{as_typed(result.path.name)}  {position(frame.time)}",
                    (4, size[1] - 6),
                    (30, 30, 30),
                    (255,) * 3,
                )
                encoded = av.VideoFrame.from_ndarray(picture, "bgr24")
                encoded.pts = tick = max(round((elapsed + frame.time) * TICKS_PER_SECOND), tick + 1)
                container.mux(stream.encode(encoded))
            elapsed += result.seconds
        container.mux(stream.encode())


def _frames_with_boxes(
    result: FileResult, video_track: int | None, framing: Framing | None
) -> Iterator[tuple[Frame, list[tuple[Verdict, Image]]]]:
    tracks = (verdict for verdict in result.tracks if result.video_track(verdict) == video_track)
    waiting = sorted(tracks, key=lambda verdict: -verdict.start)
    current: list[Verdict] = []
    with Footage(result.path, framing=framing, video_track=video_track) as footage:
        for frame in footage.frames():
            while waiting and waiting[-1].start <= frame.time:
                current.append(waiting.pop())
            current = [verdict for verdict in current if frame.time <= verdict.end + HOLD_SECONDS / 3]
            boxes = []
            for verdict in current:
                times, *sides = np.frombuffer(result.trails[verdict.track]).reshape(-1, 5).T
                if np.abs(times - frame.time).min() < HOLD_SECONDS:
                    boxes.append((verdict, np.array([np.interp(frame.time, times, side) for side in sides])))
            yield frame, boxes


def _drawn(frame: Frame, boxes: list[tuple[Verdict, Image]], size: tuple[int, int]) -> Image:
    scale = min(size[0] / frame.bounds.width, size[1] / frame.bounds.height)
    width, height = (max(int(side * scale), 1) for side in (frame.bounds.width, frame.bounds.height))
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[:height, :width] = frame.cut(frame.bounds, (width, height))
    for verdict, box in boxes:
        x, y, box_width, box_height = (box * width / frame.shown_size[0]).round().astype(int).tolist()
        colour = COLOURS[verdict.verdict]
        cv2.rectangle(
            picture, (x - 2, y - 2), (x + box_width + 2, y + box_height + 2), colour, 2 if verdict.person else 1
        )
        if verdict.verdict != "no_match":
            _label(
                picture, f"{verdict.person}?" if verdict.person else "too poor", (x, max(y - 9, 16)), colour, (0, 0, 0)
            )
    return picture


def _label(picture: Image, text: str, origin: tuple[int, int], paper: Sequence[int], ink: Sequence[int]) -> None:
    font, size = cv2.FontFace("sans"), max(picture.shape[1] // 70, 14)
    x, y, width, height = cv2.getTextSize((0, 0), text, origin, font, size)
    cv2.rectangle(picture, (x - 3, y - 1), (x + width + 3, y + height + 1), paper, cv2.FILLED)
    cv2.putText(picture, text, origin, ink, font, size)
