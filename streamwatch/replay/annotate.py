"""Plays the footage again with each track's box and final verdict drawn in."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from streamwatch.config.cameras import Framing
from streamwatch.faces.folders import as_typed
from streamwatch.replay.drawing import AMBER, HOLD_SECONDS, Mark, box_at, marked_video
from streamwatch.replay.results import FileResult, position
from streamwatch.verdict import Verdict
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame

COLOURS = {"match": AMBER, "no_match": (200, 200, 200), "too_poor": (150, 110, 70)}


def write_annotated(path: Path, results: Sequence[FileResult], framing: Framing | None = None) -> None:
    """The readable files and their video tracks one after another, at the first one's shape."""
    with marked_video(path) as video:
        elapsed = 0.0
        for result, video_track in ((each, number) for each in results for number in each.video_tracks or [0]):
            for frame, marks in _frames_with_marks(result, video_track or None, framing):
                video.add(frame, elapsed + frame.time, marks, f"{as_typed(result.path.name)}  {position(frame.time)}")
            elapsed += result.seconds


def _frames_with_marks(
    result: FileResult, video_track: int | None, framing: Framing | None
) -> Iterator[tuple[Frame, list[Mark]]]:
    tracks = (verdict for verdict in result.tracks if result.video_track(verdict) == video_track)
    waiting = sorted(tracks, key=lambda verdict: -verdict.start)
    current: list[Verdict] = []
    with Footage(result.path, framing=framing, video_track=video_track) as footage:
        for frame in footage.frames():
            while waiting and waiting[-1].start <= frame.time:
                current.append(waiting.pop())
            current = [verdict for verdict in current if frame.time <= verdict.end + HOLD_SECONDS / 3]
            marks = []
            for verdict in current:
                if (box := box_at(np.frombuffer(result.trails[verdict.track]), frame.time)) is not None:
                    label = f"{verdict.person}?" if verdict.person else "too poor" * (verdict.verdict == "too_poor")
                    marks.append(Mark(box, COLOURS[verdict.verdict], 2 if verdict.person else 1, label))
            yield frame, marks
