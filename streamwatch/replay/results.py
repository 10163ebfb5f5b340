"""What a replay finds in one file."""

from array import array
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal, NamedTuple

from streamwatch.faces.folders import as_typed
from streamwatch.replay.chance import Compared
from streamwatch.replay.ranking import Illustration, Ranked
from streamwatch.times import iso
from streamwatch.verdict import Alert, Verdict
from streamwatch.video.footage import Gap

LISTED_GAPS = 10
VIDEO_TRACK = ", video track "
TIME_LAPSE = "faces come and go within a second, as in a time-lapse, so every frame was searched"
TimeSource = Literal["given", "name", "metadata", "consecutive"]


@dataclass(frozen=True)
class Keep:
    """What to keep besides the alerts. `tracks`, `trails` and `stranger_scores` grow with the footage."""

    pictures: bool = False
    """Of the alerts."""
    best: int = 0
    """How many of each person's strongest tracks, with their pictures."""
    illustrations: bool = False
    """For whatever has pictures."""
    tracks: bool = False
    trails: bool = False
    stranger_scores: bool = False


class Finished(NamedTuple):
    """A track's last verdicts."""

    verdicts: list[Verdict]
    stranger_scores: list[float]
    trail: array[float]
    compared: Compared
    ranked: list[Ranked]
    illustrations: dict[str, Illustration]
    """By the verdicts' keys."""


@dataclass
class FileResult:
    path: Path
    error: str | None = None
    """Why the file could not be read at all."""
    seconds: float = 0
    started: datetime | None = None
    time_source: TimeSource | None = None
    location: Path | None = None
    """The absolute path, if it is a file."""
    times_estimated: bool = False
    gaps: list[Gap] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    """What was done to the picture although neither the file nor the user asked for it."""
    video_tracks: list[int] = field(default_factory=list)
    """The numbers of those searched, if the file has more than one."""
    unread_tracks: list[str] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=lambda: {"match": 0, "no_match": 0, "too_poor": 0})
    sizes: dict[int, int] = field(default_factory=dict)
    too_poor_sizes: dict[int, int] = field(default_factory=dict)
    """How many tracks had each whole number of pixels between the eyes."""
    compared: Compared = field(default_factory=Compared)
    illustrations: dict[str, Illustration] = field(default_factory=dict)
    """For each alert, when asked for, by the key of its best verdict."""
    ranked: list[Ranked] = field(default_factory=list)
    tracks: list[Verdict] = field(default_factory=list)
    """Every finished track, when asked for."""
    trails: dict[int, array[float]] = field(default_factory=dict)
    """For each track, when asked for: time, x, y, width and height at each detection."""
    stranger_scores: array[float] = field(default_factory=lambda: array("f"))
    """When asked for: each stranger's best score."""

    @property
    def source(self) -> str:
        return as_typed(self.path)

    def source_of(self, video_track: int | None) -> str:
        """Each video track is a camera of its own, with its own visits."""
        return self.source + (f"{VIDEO_TRACK}{video_track}" if video_track else "")

    def video_track(self, verdict: Verdict) -> int | None:
        return int(verdict.source.rpartition(VIDEO_TRACK)[2]) if self.video_tracks else None

    @property
    def problems(self) -> list[str]:
        if self.error:
            return [self.error]
        listed, rest = self.gaps[:LISTED_GAPS], self.gaps[LISTED_GAPS:]
        lines = self.unread_tracks + [
            in_track(gap.video_track, f"{position(gap.start)} to {position(gap.end)} not covered: {gap.cause}")
            for gap in listed
        ]
        if rest:
            lines.append(
                f"{len(rest)} more stretches not covered, {position(sum(g.end - g.start for g in rest))} in all"
            )
        return lines

    @property
    def incomplete(self) -> bool:
        return bool(self.error or self.unread_tracks) or any(gap.is_damage for gap in self.gaps)

    def time_of_day(self, seconds: float) -> datetime | None:
        return self.started and (self.started + timedelta(seconds=seconds)).astimezone()

    @property
    def time_assumptions(self) -> list[str]:
        """What must be true for its times of day to be right."""
        assumed = {
            "the file's metadata holds the time of recording, not of export": self.time_source == "metadata",
            "the files follow each other without a pause": self.time_source == "consecutive",
            "the file is not a time-lapse": any(TIME_LAPSE in each for each in self.assumed),
        }
        return [text for text, applies in assumed.items() if applies and self.started]

    def span(self, verdict: Verdict) -> str:
        return f"{'~' * self.times_estimated}{position(verdict.start)}–{position(verdict.end)}"

    def fields(self, verdict: Verdict) -> dict[str, Any]:
        seen = self.time_of_day(verdict.start)
        place = {"source": self.source, "video_track": self.video_track(verdict)} if self.video_tracks else {}
        times = {"seen_at": seen and iso(seen.timestamp()), "times_estimated": self.times_estimated}
        return verdict.fields() | place | times | {"time_source": self.time_source}


def in_track(video_track: int | None, text: str) -> str:
    return f"video track {video_track}: {text}" if video_track else text


def position(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"
