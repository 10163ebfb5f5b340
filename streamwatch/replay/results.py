"""What a replay finds in one file."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamwatch.alerts.decision import decide
from streamwatch.alerts.visits import AlertsInMemory
from streamwatch.faces.folders import as_typed
from streamwatch.matching.matcher import Matcher
from streamwatch.times import iso
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Alert, Verdict
from streamwatch.video.footage import Gap

LISTED_GAPS = 10
VIDEO_TRACK = ", video track "


@dataclass(frozen=True)
class Keep:
    """What to keep besides the alerts. Each of these grows with the footage."""

    pictures: bool = False
    tracks: bool = False
    trails: bool = False
    stranger_scores: bool = False


class Finished(NamedTuple):
    """A track's last verdicts."""

    verdicts: list[Verdict]
    stranger_scores: list[float]
    trail: "array[float]"


@dataclass
class FileResult:
    path: Path
    error: str | None = None
    """Why the file could not be read at all."""
    seconds: float = 0
    started: datetime | None = None
    times_estimated: bool = False
    gaps: list[Gap] = field(default_factory=list)
    assumed: list[str] = field(default_factory=list)
    """What was done to the picture although neither the file nor the user asked for it."""
    video_tracks: list[int] = field(default_factory=list)
    """The numbers of those searched, if the file has more than one."""
    unread_tracks: list[str] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=lambda: {"match": 0, "no_match": 0, "too_poor": 0})
    tracks: list[Verdict] = field(default_factory=list)
    """Every finished track, when asked for."""
    trails: "dict[int, array[float]]" = field(default_factory=dict)
    """For each track, when asked for: time, x, y, width and height at each detection."""
    stranger_scores: "array[float]" = field(default_factory=lambda: array("f"))
    """When asked for: each stranger's best score."""

    def count(self, track: Finished, keep: Keep) -> None:
        """A track is listed once, unless it passed from one enrolled person to another."""
        matches = {each.person: each for each in sorted(track.verdicts, key=lambda each: each.score) if each.person}
        for verdict in list(matches.values()) or [max(track.verdicts, key=lambda each: each.eye_distance)]:
            self.counts[verdict.verdict] += 1
            if keep.tracks:
                self.tracks.append(replace(verdict, views=()))
            if keep.trails:
                self.trails[verdict.track] = track.trail
        if keep.stranger_scores:
            self.stranger_scores.extend(track.stranger_scores)

    def close(self, repository: AlertsInMemory) -> None:
        self.alerts = repository.standing()
        self.tracks.sort(key=lambda verdict: (verdict.start, verdict.track, verdict.part))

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
        return self.started and self.started + timedelta(seconds=seconds)

    def span(self, verdict: Verdict) -> str:
        return f"{'~' * self.times_estimated}{position(verdict.start)}–{position(verdict.end)}"

    def fields(self, verdict: Verdict) -> dict[str, Any]:
        seen = self.time_of_day(verdict.start)
        place = {"source": self.source, "video_track": self.video_track(verdict)} if self.video_tracks else {}
        times = {"seen_at": seen and iso(seen.timestamp()), "times_estimated": self.times_estimated}
        return verdict.fields() | place | times


def result_of(path: Path, seconds: float, tracklets: Iterable[Tracklet], matcher: Matcher, keep: Keep) -> FileResult:
    """For tracklets that come from no file."""
    result, repository = FileResult(path, seconds=seconds), AlertsInMemory()
    for tracklet in tracklets:
        verdicts = decide(tracklet, matcher, repository)
        if tracklet.final:
            result.count(Finished(verdicts, [], array("d")), keep)
    result.close(repository)
    return result


def in_track(video_track: int | None, text: str) -> str:
    return f"video track {video_track}: {text}" if video_track else text


def position(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"
