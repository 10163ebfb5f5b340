"""What the matcher concludes about a track, and the alert that a visit's verdicts add up to."""

from typing import Any, Literal

import msgspec

from streamwatch.tracklet import Box, View

Method = Literal["mds", "s2r2"]
METHODS: tuple[Method, ...] = ("mds", "s2r2")
Outcome = Literal["match", "no_match", "too_poor"]
State = Literal["open", "withdrawn", "confirmed", "rejected", "quieted"]


class Candidate(msgspec.Struct, frozen=True):
    person: str
    score: float
    """Minus log10 of the chance that a stranger would look this much like this one person."""


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    source: str
    track: int
    part: int = 0
    """Which of the track's faces, as a track may move on from one to another."""
    final: bool
    start: float
    end: float
    verdict: Outcome
    person: str | None
    candidates: tuple[Candidate, ...]
    eye_distance: float
    frames: int
    method: Method
    box: Box
    box_time: float
    views: tuple[View, ...] = ()
    """The evidence, best first. Only a match carries any: strangers are forgotten."""

    @property
    def key(self) -> str:
        return f"{self.track}.{self.part}"

    @property
    def score(self) -> float:
        return self.candidates[0].score if self.candidates else 0

    def fields(self) -> dict[str, Any]:
        """What scripts and sinks are told."""
        return {
            "source": self.source,
            "track": self.track,
            "start": round(self.start, 3),
            "end": round(self.end, 3),
            "verdict": self.verdict,
            "person": self.person,
            "candidates": [{"person": each.person, "score": round(each.score, 2)} for each in self.candidates],
            "eye_distance": round(self.eye_distance, 1),
            "frames": self.frames,
            "method": self.method,
            "box": [round(value) for value in self.box],
            "box_time": round(self.box_time, 3),
        }


class Alert(msgspec.Struct, frozen=True):
    """One visit of one enrolled person to one source."""

    id: str
    state: State
    best: Verdict
    """The strongest sighting, with `start` and `end` stretched over the whole visit."""
    sightings: tuple[Verdict, ...]
    """The matches that uphold the alert. Without any it is withdrawn."""
