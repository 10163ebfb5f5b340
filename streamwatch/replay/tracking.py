"""Follows the faces through one piece of a file, and says when it has learnt enough to do better from the start."""

import math
from array import array
from collections.abc import Callable, Iterator
from dataclasses import replace as changed

import numpy as np
from msgspec.structs import replace

from streamwatch.config.cameras import Framing, Speed
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.replay.clock import start_time
from streamwatch.replay.pieces import LONGEST_OVERRUN, SEAM_SECONDS, Piece
from streamwatch.replay.results import TIME_LAPSE, FileResult, Keep, in_track
from streamwatch.tracking.moments import Moments
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.worker import FOLLOW_INTERVAL, SEARCH_INTERVALS, Worker
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Verdict
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame

Progress = Callable[[float], None]
MOST_FRESH_STARTS = 3
CLEAR_VIEW = 0.7
FLEETING_SECONDS, FLEETING_SHARE = 0.9, 0.75
"""Footage is taken for a time-lapse if this share of the clear faces is gone within this time."""
TIME_LAPSE_STEP = 0.2
"""The seconds that are then taken to pass from frame to frame."""
FEW_FRAMES, LONG_LAPSE_STEP = 3.5, 1.0
"""If faces last only a few frames, the one in the same place in the next frame may well be someone else's."""
LONGEST_STAMPED_STEP = 0.11


class PieceTracking:
    def __init__(self, piece: Piece, finder: FaceFinder, aligner: Aligner, speed: Speed, framing: Framing) -> None:
        self._piece, self._finder, self._aligner, self._speed, self._framing = piece, finder, aligner, speed, framing
        self._straightener = Straightener.within(framing, finder)
        self._fresh_starts = 0
        self._step = math.inf
        """The mean time from frame to frame."""
        self._pace = 1.0
        """How many seconds are taken to pass in each of the file's."""
        self.again = True
        """Whether `tracklets` is to be run from the start, and what it gave before thrown away."""
        self.matched = False
        """Set this once someone has matched: the picture was then right, up to there."""
        self.mixed = False
        """Set this if the tracklet given last mixes people: each of them was then gone at once."""
        self.trails: dict[int, array[float]] = {}
        self._moments = Moments(finder)

    def scene(self, verdict: Verdict) -> bytes | None:
        """For the tracklet that was given last."""
        return self._moments.scene(verdict.track, [view.time * self._pace for view in verdict.views])

    def tracklets(self, result: FileResult, keep: Keep, on_progress: Progress) -> Iterator[Tracklet]:
        """Also notes in `result` what was covered."""
        piece, pace, durations = self._piece, self._pace, []
        self.again, self.matched, self.trails = False, False, {}
        source = result.source_of(piece.video_track)
        worker = Worker(source, self._finder, self._aligner, until=piece.until * pace, straightener=self._straightener)
        self._moments = Moments(self._finder)
        worker.moments = self._moments if keep.illustrations else None
        if pace > 1:
            worker.search_intervals = SEARCH_INTERVALS[0], SEARCH_INTERVALS[0]
        for tracklet in self._followed(worker, result, keep.trails or keep.illustrations, on_progress):
            self.mixed = False
            yield tracklet if pace == 1 else _faster(tracklet, pace)
            if tracklet.final:
                self._moments.forget(tracklet.track)
                # A face that stays until the footage ends has not been seen to go.
                cut_off = not worker.tracks and worker.time - tracklet.end < 2 * FOLLOW_INTERVAL and not self.mixed
                if max(view.confidence for view in tracklet.views) >= CLEAR_VIEW and not cut_off:
                    durations.append(0 if self.mixed else tracklet.end - tracklet.start)
        said = self._straightener.assumptions + [TIME_LAPSE] * (pace > 1)
        result.assumed = [in_track(piece.video_track, each) for each in said]
        if durations and not self.again and self._step < LONGEST_STAMPED_STEP:
            in_view = np.quantile(durations, FLEETING_SHARE)
            if pace == 1 and in_view < FLEETING_SECONDS:
                self.again, self._pace = True, TIME_LAPSE_STEP / self._step
            elif math.isclose(pace * self._step, TIME_LAPSE_STEP) and in_view < FEW_FRAMES * TIME_LAPSE_STEP:
                self.again, self._pace = True, LONG_LAPSE_STEP / self._step

    def _followed(
        self, worker: Worker, result: FileResult, all_trails: bool, on_progress: Progress
    ) -> Iterator[Tracklet]:
        piece, corrections, self._step = self._piece, self._straightener.corrections, math.inf
        seam_ends = piece.since.time + SEAM_SECONDS if piece.since else 0
        try:
            with Footage(piece.location, self._speed, self._framing, piece.video_track) as footage:
                for count, moment in enumerate(footage.moments(worker.need, piece.since)):
                    time = moment.time if isinstance(moment, Frame) else moment
                    if time > piece.until + LONGEST_OVERRUN * bool(worker.tracks):
                        break
                    if count:
                        self._step = (time - (piece.since.time if piece.since else 0)) / count
                    if isinstance(moment, Frame):
                        moment.time *= self._pace
                        tracklets = worker.process(moment)
                        for track in worker.seen:
                            if worker.frame and (
                                all_trails or track.start / self._pace < seam_ends or time >= piece.until
                            ):
                                box = worker.frame.as_shown(track.face.box)
                                self.trails.setdefault(track.id, array("d")).extend([time, *box])
                        yield from tracklets
                        # A flicker ends without a tracklet.
                        self.trails = {
                            each.id: self.trails[each.id] for each in worker.tracks if each.id in self.trails
                        }
                    corrected = self._straightener.corrections > corrections
                    if corrected and not self.matched and self._fresh_starts < MOST_FRESH_STARTS:
                        self.again, self._fresh_starts = True, self._fresh_starts + 1
                        return
                    on_progress(footage.progress)
        except InputError as error:
            result.error = str(error)
        else:
            result.seconds, result.times_estimated = footage.seconds, footage.times_estimated
            gaps = (gap for gap in footage.gaps if gap.start < piece.until - 1e-3)
            result.gaps = [changed(gap, video_track=piece.video_track) for gap in gaps]
            result.video_tracks = [piece.video_track] if piece.video_track else []
            result.location, result.started = piece.location, start_time(piece.location, footage.recorded)
            if result.started:
                result.time_source = "name" if start_time(piece.location, None) else "metadata"
        yield from worker.finish()


def _faster(tracklet: Tracklet, pace: float) -> Tracklet:
    views = tuple(replace(view, time=view.time / pace) for view in tracklet.views)
    return replace(tracklet, start=tracklet.start / pace, end=tracklet.end / pace, views=views)
