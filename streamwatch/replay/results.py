"""What a replay finds in one file."""

from array import array
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from streamwatch.faces.folders import as_typed
from streamwatch.ingest.footage import Gap
from streamwatch.times import iso
from streamwatch.verdict import Alert, Verdict

LISTED_GAPS = 10


@dataclass
class FileResult:
    path: Path
    error: str | None = None
    """Why the file could not be read at all."""
    seconds: float = 0
    started: datetime | None = None
    times_estimated: bool = False
    gaps: list[Gap] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=lambda: {"match": 0, "no_match": 0, "too_poor": 0})
    tracks: list[Verdict] = field(default_factory=list)
    """Every finished track, when asked for."""
    trails: "dict[int, array[float]]" = field(default_factory=dict)
    """For each track, when asked for: time, x, y, width and height at each detection."""
    stranger_scores: "array[float]" = field(default_factory=lambda: array("f"))
    """When asked for: each stranger's best score."""

    @property
    def source(self) -> str:
        return as_typed(self.path)

    @property
    def problems(self) -> list[str]:
        if self.error:
            return [self.error]
        listed, rest = self.gaps[:LISTED_GAPS], self.gaps[LISTED_GAPS:]
        lines = [f"{position(gap.start)} to {position(gap.end)} not covered: {gap.cause}" for gap in listed]
        if rest:
            lines.append(
                f"{len(rest)} more stretches not covered, {position(sum(g.end - g.start for g in rest))} in all"
            )
        return lines

    @property
    def incomplete(self) -> bool:
        return self.error is not None or any(gap.is_damage for gap in self.gaps)

    def time_of_day(self, seconds: float) -> datetime | None:
        return self.started and self.started + timedelta(seconds=seconds)

    def span(self, verdict: Verdict) -> str:
        return f"{'~' * self.times_estimated}{position(verdict.start)}–{position(verdict.end)}"

    def fields(self, verdict: Verdict) -> dict[str, Any]:
        seen = self.time_of_day(verdict.start)
        return verdict.fields() | {"seen_at": seen and iso(seen.timestamp()), "times_estimated": self.times_estimated}


def position(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"
