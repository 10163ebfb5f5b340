"""Searches frames that the caller hands over one at a time."""

import math
from array import array
from datetime import datetime
from pathlib import Path

import av
import PIL.Image

from streamwatch.arrays import Image
from streamwatch.config import Config
from streamwatch.config.cameras import Framing
from streamwatch.errors import InputError
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.matching.recogniser import Recogniser
from streamwatch.replay.findings import Result
from streamwatch.replay.judging import Judge
from streamwatch.replay.leads import Lead
from streamwatch.replay.ranking import Illustration
from streamwatch.replay.results import FileResult, Keep
from streamwatch.replay.tally import Grouping, Tally
from streamwatch.tracking.moments import Moments
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import LATEST_TIME, Tracklet
from streamwatch.verdict import Verdict
from streamwatch.video.footage import Gap
from streamwatch.video.frame import Frame
from streamwatch.video.timestamps import LONGEST_PAUSE
from streamwatch.watchlist.from_photos import as_rgb
from streamwatch.watchlist.sought import Sought


class Feed:
    def __init__(
        self,
        source: str,
        settings: Config,
        recogniser: Recogniser,
        sought: Sought,
        keep: Keep,
        started: datetime | None,
    ) -> None:
        self._settings, self._sought, self._keep = settings, sought, keep
        self._file = FileResult(Path(source), started=started, time_source="given" if started else None)
        self._tally = Tally(self._file, keep, Grouping.for_gallery(len(sought.gallery.names), settings.visits))
        self._judge = Judge(recogniser.matcher(recogniser.search(sought.gallery)), keep, self._tally.ranking)
        finder = FaceFinder(settings.speed.provider)
        self._straightener = Straightener.within(Framing(), finder)
        self._worker = Worker(self._file.source, finder, Aligner(), straightener=self._straightener)
        self._worker.moments = self._moments = Moments(finder)
        self._origin: float | None = None
        self._time = self._step = 0.0
        self._announced: dict[int, set[str]] = {}
        """For each track in view, the people whom it has been returned for."""
        self._result: Result | None = None

    def add(self, frame: Image | PIL.Image.Image, seconds: float) -> list[Lead]:
        """Takes an RGB or grey frame, and its time on any clock. Positions count from the first frame's.

        Returns the tracks that have just passed the threshold for the first time. Later views may overturn them.
        """
        if self._result:
            raise InputError("this feed is finished; begin another")
        decoded = av.VideoFrame.from_ndarray(as_rgb(frame).copy(), "rgb24")
        time = float(seconds) - (seconds if self._origin is None else self._origin)
        if not math.isfinite(time) or time >= LATEST_TIME or (self._origin is not None and time <= self._time):
            raise InputError(f"each frame's time must be in seconds and after the one before, and {seconds} is not")
        if self._origin is None:
            self._origin = float(seconds)
        elif time - self._time > LONGEST_PAUSE:
            self._file.gaps.append(Gap(self._time, time, "no frames"))
        else:
            self._step = time - self._time
        self._time = time
        return [lead for tracklet in self._worker.process(Frame(decoded, time)) for lead in self._judged(tracklet)]

    def finish(self) -> Result:
        if self._result is None:
            for tracklet in self._worker.finish():
                self._judged(tracklet)
            self._file.seconds, self._file.assumed = self._time + self._step, self._straightener.assumptions
            file = self._tally.close()
            self._result = Result([file], self._sought, self._settings.matching, self._keep.best, file.ranked)
        return self._result

    def _judged(self, tracklet: Tracklet) -> list[Lead]:
        verdicts, leads = self._judge.judge(tracklet), []
        announced = self._announced.setdefault(tracklet.track, set())
        for verdict in verdicts:
            if verdict.person and verdict.person not in announced:
                announced.add(verdict.person)
                chance, scene = self._file.compared.chance(verdict.score), Illustration(self._scene(verdict))
                expected = (self._file.compared.faces + 1) * chance
                leads.append(Lead(verdict.person, 0, verdict.score, chance, expected, self._file, verdict, scene))
        if tracklet.final:
            self._tally.add(self._judge.finished(verdicts, array("d"), self._scene))
            self._moments.forget(tracklet.track)
            del self._announced[tracklet.track]
        return leads

    def _scene(self, verdict: Verdict) -> bytes | None:
        return self._moments.scene(verdict.track, [view.time for view in verdict.views])

    def __repr__(self) -> str:
        return f"<Feed {self._file.source!r}, {self._time:.1f} s>"
