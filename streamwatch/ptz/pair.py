"""The worker loop of a pair: the master's tracks steer the slave, whose views then join them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from msgspec.structs import replace

from streamwatch.config.cameras import Pair
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.picture import Region
from streamwatch.faces.quality import EYES_IN_FACE
from streamwatch.ptz.geometry import Calibration, Sight
from streamwatch.ptz.joining import Spot, join
from streamwatch.ptz.mount import Mount
from streamwatch.ptz.steering import Steering
from streamwatch.tracking.selection import EARLY_VIEWS
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import MAX_VIEWS, SLAVE, Tracklet, View
from streamwatch.video.frame import Frame
from streamwatch.video.skipping import Need
from streamwatch.video.zones import Zones

VOTES = 2
ENOUGH_DETECTIONS = 4
"""To know a walker's pace, and to count as a close-up."""
UNDECIDED_SECONDS = 1.0
RECENT_SECONDS = 0.5
USUAL_SLAVE_WIDTH = 1280
NUMBERS_PER_TRACK = 1 << 24


def _best(views: Iterable[View], most: int) -> list[View]:
    return sorted(views, key=lambda view: -view.confidence * view.eye_distance)[:most]


@dataclass
class _CloseUp:
    """One of the slave's tracks."""

    sight: Sight
    first_number: int
    votes: Counter[int] = field(default_factory=Counter)
    alone: bool = False
    unsent: Tracklet | None = None

    @property
    def master_track(self) -> int | None:
        """One frame that points to someone else is doubt enough."""
        sure = not self.alone and len(self.votes) == 1 and self.votes.total() >= VOTES
        return next(iter(self.votes)) if sure else None


@dataclass
class _Joint:
    """One of the master's tracks, with the slave's views of it."""

    latest: Tracklet
    close: list[View] = field(default_factory=list)
    updates: int = 0
    paused: bool = False

    def merged(self, update: Tracklet, final: bool, paused: bool) -> Tracklet:
        views = (*self.close, *_best(self.latest.views, MAX_VIEWS - len(self.close)))
        self.updates += 1
        paused, self.paused = paused and not self.paused, paused or self.paused
        end = max(self.latest.end, update.end)
        return replace(self.latest, update=self.updates, final=final, paused=paused, end=end, views=views)


class PairWorker:
    def __init__(
        self,
        pair: Pair,
        calibration: Calibration,
        mount: Mount | None,
        finder: FaceFinder,
        aligner: Aligner,
        zones: tuple[Zones, Zones] | None = None,
        track_ids: Iterator[int] | None = None,
    ) -> None:
        self._pair, self._error = pair, calibration.error
        self._zones, slave_zones = zones or (Zones(), Zones())
        track_ids = track_ids or count(1)
        # The calibration holds for the pictures as they are declared, so they are neither turned nor stretched.
        self.master, self.slave = (
            Worker(
                pair.master,
                finder,
                aligner,
                each,
                track_ids,
                straightener=Straightener(finder, may_turn=False, may_stretch=False),
            )
            for each in (self._zones, None if mount else slave_zones)
        )
        self.steering = Steering(pair, calibration, mount)
        self._sight = self.steering.sight
        self._slave_width = USUAL_SLAVE_WIDTH
        self._close_ups: dict[int, _CloseUp] = {}
        self._joints: dict[int, _Joint] = {}
        self._numbers = count(NUMBERS_PER_TRACK, NUMBERS_PER_TRACK)

    def master_need(self) -> Need:
        # Held packets would show a walker too late to aim at.
        return Need.EVERY_FRAME if self.steering.mount else self.master.need()

    def slave_need(self) -> Need:
        if self.steering.mount:
            return Need.EVERY_FRAME if self.steering.awake else Need.NOTHING
        return Need.EVERY_FRAME if self.master.tracks else self.slave.need()

    def process_master(self, frame: Frame) -> list[Tracklet]:
        return self._from_master(self.master.process(frame))

    def steer(self, time: float) -> list[Tracklet]:
        """Call often, with the present time."""
        if bounds := self.master.bounds:
            self.steering.direct(
                time, self._known(time, ENOUGH_DETECTIONS), (bounds.width, bounds.height), self._slave_width
            )
        return self._follow_sight()

    def process_slave(self, frame: Frame) -> list[Tracklet]:
        self.steering.watch(frame.time, frame.luma)
        tracklets = self._follow_sight()
        if frame.bounds.width != self._slave_width:
            tracklets += self._from_slave(self.slave.finish())
            self._slave_width = frame.bounds.width
        if self._sight is None or self.master.bounds is None:
            return tracklets
        updates = self.slave.process(frame)
        self._vote(frame.time, self._sight)
        return tracklets + self._from_slave(updates)

    def finish(self) -> list[Tracklet]:
        return self._from_slave(self.slave.finish()) + self._from_master(self.master.finish())

    def _follow_sight(self) -> list[Tracklet]:
        """A move ends the slave's tracks."""
        if self.steering.sight is self._sight:
            return []
        self._sight = self.steering.sight
        return self._from_slave(self.slave.finish())

    def _known(self, time: float, detections: int = 2) -> list[Spot]:
        width = self.master.bounds.width if self.master.bounds else 1
        spots = []
        for track in self.master.tracks:
            if track.detections >= detections and time - track.end < RECENT_SECONDS:
                box = track.expected_box(time) / width
                spots.append(
                    Spot(track.id, box[:2] + box[2:] / 2, EYES_IN_FACE * track.face.size / width, track.pace / width)
                )
        return spots

    def _vote(self, time: float, sight: Sight) -> None:
        seen, scale = [], sight.span / self._slave_width
        for track in self.slave.seen:
            if track.id not in self._close_ups:
                self._close_ups[track.id] = _CloseUp(sight, next(self._numbers))
            centre = sight.to_master(track.face.centre / self._slave_width)
            seen.append(Spot(track.id, centre, EYES_IN_FACE * track.face.size * scale, np.zeros(2)))
        detections = {track.id: track.detections for track in self.slave.seen}
        for face, known in join(seen, self._known(time), sight, self._pair.apart_metres, self._error).items():
            close_up = self._close_ups[face.track]
            close_up.votes[known.track] += 1
            if close_up.master_track in self._joints:
                self.steering.aiming.found(face.centre - known.centre)
                if detections[face.track] >= ENOUGH_DETECTIONS:
                    self.steering.capture(known.track)

    def _from_master(self, updates: list[Tracklet]) -> list[Tracklet]:
        tracklets = []
        for update in updates:
            joint = self._joints.setdefault(update.track, _Joint(update))
            joint.latest = update
            tracklets.append(joint.merged(update, update.final, update.paused))
            if update.final:
                del self._joints[update.track]
        for track in {*self.steering.aiming.attempts, *self.steering.aiming.captured} - {
            t.id for t in self.master.tracks
        }:
            self.steering.forget(track)
        return tracklets

    def _from_slave(self, updates: list[Tracklet]) -> list[Tracklet]:
        for update in updates:
            self._close_ups[update.track].unsent = update
        tracklets, live = [], {track.id for track in self.slave.tracks}
        for track, close_up in list(self._close_ups.items()):
            if close_up.unsent and (tracklet := self._placed(close_up, close_up.unsent)):
                tracklets.append(tracklet)
            if track not in live:
                del self._close_ups[track]
        return tracklets

    def _placed(self, close_up: _CloseUp, update: Tracklet) -> Tracklet | None:
        """The slave's update as part of a master's track or, once it is clear that it will not be, alone."""
        joint, ending = self._joints.get(close_up.master_track or 0), update.final or update.paused
        if not (joint or ending or close_up.alone or self.slave.time - update.start > UNDECIDED_SECONDS):
            return None
        close_up.unsent = None
        views = [self._in_master(view, close_up) for view in update.views]
        if joint:
            others = [
                view for view in joint.close if view.number // NUMBERS_PER_TRACK != views[0].number // NUMBERS_PER_TRACK
            ]
            joint.close = _best(views + others, MAX_VIEWS - EARLY_VIEWS)
            return joint.merged(update, final=False, paused=ending)
        close_up.alone = True
        box = np.array(views[0].box)
        assert self.master.frame is not None
        ignored = self._zones.cover(box[:2] + box[2:] / 2, Region(0, 0, *self.master.frame.shown_size))
        zones = set[str]().union(*(self.master.named_zones.around(v.box, self.master.frame.shown_size) for v in views))
        return None if ignored else replace(update, views=tuple(views), zones=tuple(sorted(zones)))

    def _in_master(self, view: View, close_up: _CloseUp) -> View:
        assert self.master.frame is not None and self.slave.frame is not None
        width, box = self.master.frame.shown_size[0], np.array(view.box) / self.slave.frame.shown_size[0]
        size = box[2:] * close_up.sight.span * width
        corner = close_up.sight.to_master(box[:2] + box[2:] / 2) * width - size / 2
        placed = tuple(np.r_[corner, size].tolist())
        return replace(view, camera=SLAVE, number=close_up.first_number + view.number, box=placed)
