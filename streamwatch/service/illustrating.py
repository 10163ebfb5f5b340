"""In a camera's process: makes the scene and the clip of a track that has matched, and snapshots for the page."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streamwatch.config.cameras import Camera
from streamwatch.faces.finder import FaceFinder
from streamwatch.tracking.moments import Moments
from streamwatch.tracking.scenes import snapshot
from streamwatch.tracklet import Clip, Scene, Snapshot
from streamwatch.video.clips import Order, Recorder
from streamwatch.video.frame import Frame

CLIP_SECONDS = 4
"""On either side of the view that matched."""
REMEMBERED_MATCHES = 1000


class Answer(NamedTuple):
    """What the matcher made of one update of a track."""

    track: int
    last: bool
    matched_views: Sequence[float]
    """Their times on the monotonic clock, best first."""


class Missing(NamedTuple):
    """A match's scene or clip that could not be made."""

    why: str


class Illustrator:
    def __init__(self, camera: Camera, finder: FaceFinder) -> None:
        self._source, self._finder = camera.name, finder
        self.moments, self.recorder = Moments(finder), Recorder() if camera.clips else None
        self._matched: dict[int, None] = {}

    def hear(self, answer: Answer, turns: int) -> Iterator[Scene | Missing]:
        """A scene goes out at the first match, for the notification, and again at the end, with the whole path."""
        track, times = answer.track, answer.matched_views
        first = bool(times) and track not in self._matched
        if first or (times and answer.last):
            if jpeg := self.moments.scene(track, times):
                yield Scene(self._source, track, jpeg)
            elif first:
                yield Missing("a scene was no longer in memory when the matcher answered")
        if first:
            self._matched[track] = None
            if len(self._matched) > REMEMBERED_MATCHES:
                del self._matched[next(iter(self._matched))]
            if self.recorder:
                self.recorder.order(Order(track, times[0] - CLIP_SECONDS, times[0] + CLIP_SECONDS, turns))
        if answer.last:
            self.moments.forget(track)

    def clips(self) -> Iterator[Clip | Missing]:
        while self.recorder and not self.recorder.finished.empty():
            track, mp4 = self.recorder.finished.get()
            why = "a clip could not be cut: no keyframe was near enough, or MP4 cannot hold this camera's video"
            yield Clip(self._source, track, mp4) if mp4 else Missing(why)

    def snapshot(self, camera: Camera, frame: Frame) -> Snapshot:
        return Snapshot(camera.name, snapshot(frame, self._finder), camera.ignore, camera.zones)
