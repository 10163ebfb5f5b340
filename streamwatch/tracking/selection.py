"""Keeps the best and most different views of a track, and says when they are worth another update."""

import math
from dataclasses import dataclass

from msgspec.structs import replace

from streamwatch.arrays import Floats
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.detector import Face
from streamwatch.faces.quality import promise, turn
from streamwatch.faces.views import Crop, crop
from streamwatch.tracking.moments import Moments
from streamwatch.tracking.scenes import Moment
from streamwatch.tracking.tracker import Track
from streamwatch.tracklet import MAX_VIEWS, Box, Tracklet, View
from streamwatch.video.frame import Frame
from streamwatch.video.zones import NamedZones

EARLY_VIEWS = 3
"""Views in an update before the last. Each one costs the matcher a pass of the encoder."""
LARGE_FACE, LARGE_FACE_VIEWS = 40, 4
GROWTH = 1.5
SETTLE_SECONDS = 2.0
PAUSE_SECONDS = 0.15
REMINDER_SECONDS = 20.0
SURE_SCORE = 0.7
LIKENESS_PENALTY = 0.25
LONGEST_PATH = 200


@dataclass(eq=False)
class _Candidate:
    number: int
    time: float
    promise: float
    turn: float
    large: bool
    box: Box
    crop: Crop | None = None
    view: View | None = None
    moment: Moment | None = None

    def worth(self, others: list[_Candidate]) -> float:
        """Its promise, less what a better view of the same moment and pose already gives."""
        likeness = (
            math.exp(-abs(self.time - other.time) / 0.4 - 3 * abs(self.turn - other.turn))
            for other in others
            if (other.promise, -other.number) > (self.promise, -self.number)
        )
        # A view that was sent is already encoded, so a newcomer must be clearly better.
        return self.promise * (1 - LIKENESS_PENALTY * max(likeness, default=0)) * (1.1 if self.view else 1)


class Selection:
    def __init__(self, source: str, track: Track, aligner: Aligner, zones: NamedZones, moments: Moments | None) -> None:
        self._zones, self._moments = zones, moments
        self._entered: set[str] = set()
        self._path: list[Floats] = []
        self._source, self._track, self._aligner = source, track, aligner
        self._kept: list[_Candidate] = []
        self._sent: Tracklet | None = None
        self._sent_promise = 0.0
        self._paused = False
        self._sent_time = track.start

    def offer(self, frame: Frame, faces: list[Face]) -> None:
        """Consider the track's newest detection, which was made in `frame` among `faces`."""
        track, face = self._track, self._track.face
        large, box = face.size > LARGE_FACE, frame.as_shown(face.box)
        newcomer = _Candidate(track.detections, track.end, promise(face), turn(face.points), large, box)
        self._entered |= self._zones.around(box, frame.shown_size)
        self._path.append(face.box)
        if len(self._path) > LONGEST_PATH:
            del self._path[1::2]
        every = [*self._kept, newcomer]
        self._kept = self._best(
            every, LARGE_FACE_VIEWS if sum(each.large for each in every) >= LARGE_FACE_VIEWS else MAX_VIEWS
        )
        if newcomer in self._kept:
            newcomer.crop = crop(frame, face)
            if self._moments:
                newcomer.moment = Moment.of(frame, newcomer.crop, [other for other in faces if other is not face])

    def update(self) -> Tracklet | None:
        """A tracklet, if the views have become clearly better than those last sent."""
        if len(self._kept) < EARLY_VIEWS:
            return None
        total = sum(sorted(candidate.promise for candidate in self._kept)[-EARLY_VIEWS:])
        # Someone who stays gets one update with every view, and does not wait for the track to end.
        settled = self._track.end - self._sent_time > SETTLE_SECONDS
        if not settled and total < GROWTH * self._sent_promise:
            return self._reminder()
        self._sent_promise = max(total, self._sent_promise)
        self._sent_time = math.inf if settled else self._track.end
        return self._tracklet(self._kept if settled else self._best(self._kept, EARLY_VIEWS), final=False)

    def pause(self, time: float) -> Tracklet | None:
        """Every view, once the face is out of sight. An alert should not wait to learn whether it comes back."""
        if self._paused or self._track.detections < MAX_VIEWS or time - self._track.end < PAUSE_SECONDS:
            return None
        self._paused = True
        return replace(self._tracklet(self._kept, final=False), paused=True)

    def finish(self) -> Tracklet | None:
        """The last tracklet, unless the track was a flicker."""
        if self._track.detections < EARLY_VIEWS and self._track.face.score < SURE_SCORE:
            return None
        return self._tracklet(self._kept, final=True)

    def _reminder(self) -> Tracklet | None:
        """The last update again, so that the matcher knows that the visit goes on, or has entered another zone."""
        if self._sent is None:
            return None
        if self._track.end - self._sent.end < REMINDER_SECONDS and self._entered == set(self._sent.zones or ()):
            return None
        self._sent = replace(self._sent, end=self._track.end, zones=tuple(sorted(self._entered)))
        return self._sent

    @staticmethod
    def _best(candidates: list[_Candidate], count: int) -> list[_Candidate]:
        kept = list(candidates)
        while len(kept) > count:
            kept.remove(min(reversed(kept), key=lambda candidate: candidate.worth(kept)))
        return kept

    def _tracklet(self, chosen: list[_Candidate], final: bool) -> Tracklet:
        views = []
        for candidate in chosen:
            assert candidate.crop is not None
            if candidate.view is None:
                view = candidate.crop.measured(self._aligner, candidate.number, candidate.time)
                candidate.view = replace(view, box=candidate.box).compressed()
                if self._moments and candidate.moment:
                    self._moments.keep(self._track.id, candidate.time, candidate.moment, self._path)
            views.append(candidate.view)
        track, number = self._track, self._sent.update + 1 if self._sent else 1
        zones = tuple(sorted(self._entered))
        self._sent = Tracklet(self._source, track.id, number, final, track.start, track.end, tuple(views), zones=zones)
        return self._sent
