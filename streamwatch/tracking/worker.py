"""The camera's half of the pipeline: frames in, tracklets out."""

import math
from collections.abc import Iterator

from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.picture import Region
from streamwatch.tracking.moments import Moments
from streamwatch.tracking.selection import Selection
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.tracker import Track, Tracker
from streamwatch.tracklet import MAX_VIEWS, Tracklet
from streamwatch.video.frame import Frame
from streamwatch.video.motion import MotionGate
from streamwatch.video.skipping import Need
from streamwatch.video.zones import NamedZones, Zones

FOLLOW_INTERVAL = 0.095
CROWD = 4
SEARCH_INTERVALS = (0.19, 0.39)
"""The least and most seconds between searches for new faces. The more that moves, the longer the wait, but whoever is
in view for half a second is met by a search."""
SEARCH_PIXELS_PER_SECOND = 2.5e6


class Worker:
    def __init__(
        self,
        source: str,
        finder: FaceFinder,
        aligner: Aligner,
        zones: Zones | None = None,
        track_ids: Iterator[int] | None = None,
        until: float = math.inf,
        straightener: Straightener | None = None,
    ) -> None:
        """From the time `until`, tracks are only followed to their end. Without a `straightener`, frames are taken
        to be as they are declared."""
        self.straightener = straightener
        self.named_zones = NamedZones()
        self.moments: Moments | None = None
        """Give it one to have scenes. Both must be set before the first frame."""
        self.frame: Frame | None = None
        """The last frame that was analysed, as it was seen."""
        self._until = until
        self._source, self._finder, self._aligner = source, finder, aligner
        self._declared_zones = zones or Zones()
        self._gate = MotionGate(self._declared_zones)
        self.bounds: Region | None = None
        self.time, self.search_intervals = 0.0, SEARCH_INTERVALS
        self._stirring = False
        self.frames_analysed = self.faces_seen = 0
        self._tracker = Tracker(track_ids)
        self._followed_at: dict[Track, float] = {}
        self._selections: dict[Track, Selection] = {}
        self._next_follow = self._next_search = -math.inf
        self.seen: list[Track] = []
        """The tracks that were seen in the last frame."""

    @property
    def tracks(self) -> list[Track]:
        return self._tracker.tracks

    def need(self) -> Need:
        return Need.EVERY_FRAME if self._tracker.tracks or self._stirring else Need.CHANGES

    def process(self, frame: Frame) -> list[Tracklet]:
        self.seen = []
        time = self.time = frame.time
        if not self._stirring and not self.tracks and self._gate.jumped(frame.planes[0]):
            self._next_follow = self._next_search = time  # In a time-lapse, this may be the visitor's only frame.
        if time < self._next_follow or (time < self._next_search and not self._tracker.tracks):
            return []
        self._next_follow = time + FOLLOW_INTERVAL
        self.frames_analysed += 1
        frame = self.straightener.straightened(frame) if self.straightener else frame
        # A change of resolution or geometry moves every box.
        new_view = self.frame is None or (frame.bounds, frame.geometry) != (self.bounds, self.frame.geometry)
        tracklets = self._close(self._tracker.end_all()) if new_view else []
        if new_view:
            self._gate = MotionGate(self._declared_zones.turned(frame.geometry.turns - frame.declared.turns))
            self._next_search = -math.inf
        self.frame, self.bounds, regions = frame, frame.bounds, []
        if self._next_search <= time < self._until:
            regions = self._gate.changed(frame.luma)
            self._stirring = bool(regions) and not new_view
            wait = sum(region.area for region in regions) / SEARCH_PIXELS_PER_SECOND
            self._next_search = time + min(max(wait, self.search_intervals[0]), self.search_intervals[1])
        # After a hole in the footage, whoever stands in the same place need not be the same person.
        tracklets += self._close(self._tracker.update([], time)[1])
        followed = [track for track in self.tracks if regions or self._due(track, time)]
        self._followed_at = {track: time if track in followed else self._followed_at[track] for track in self.tracks}
        found, doubts = self._finder.find_with_doubts(frame, regions, [track.expected_box(time) for track in followed])
        faces = [face for face in found if not self._gate.zones.cover(face.centre, frame.bounds)]
        self.seen, ended = self._tracker.update(faces, time, begin=time < self._until)
        self.faces_seen += len(self.seen)
        if self.straightener:
            doubts = [face for face in doubts if not self._gate.zones.cover(face.centre, frame.bounds)]
            self.straightener.observe(frame, [] if new_view else regions, self.seen, doubts)
        tracklets += self._close(ended)
        for track in self.seen:
            if track not in self._selections:
                self._selections[track] = Selection(self._source, track, self._aligner, self.named_zones, self.moments)
            self._selections[track].offer(frame, found)
            if update := self._selections[track].update():
                tracklets.append(update)
        missed = (self._selections[track] for track in followed if track in self._selections)
        return tracklets + [paused for selection in missed if (paused := selection.pause(time))]

    def finish(self) -> list[Tracklet]:
        """End every track, as the footage has ended or its clock has jumped."""
        self._next_follow = self._next_search = -math.inf
        return self._close(self._tracker.end_all())

    def _due(self, track: Track, time: float) -> bool:
        """In a crowd, a face that has given its first views is followed half as often."""
        relaxed = len(self.tracks) >= CROWD and (
            track.detections >= MAX_VIEWS or track.end < self._followed_at.get(track, 0)
        )
        return not relaxed or time - self._followed_at.get(track, -math.inf) >= 2 * FOLLOW_INTERVAL

    def _close(self, tracks: list[Track]) -> list[Tracklet]:
        return [last for track in tracks if (last := self._selections.pop(track).finish())]
