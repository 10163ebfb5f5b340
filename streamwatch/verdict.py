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
    """Best first. Only a match carries any: strangers are forgotten."""

    @property
    def key(self) -> str:
        return f"{self.track}.{self.part}"

    @property
    def score(self) -> float:
        return self.candidates[0].score if self.candidates else 0

    def of(self, person: str) -> Verdict:
        """The same match under another name."""
        candidates = Candidate(person, self.score), *self.candidates[1:]
        return self if person == self.person else msgspec.structs.replace(self, person=person, candidates=candidates)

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


class Appearance(msgspec.Struct, frozen=True, array_like=True):
    """When one sighting of a visit began and ended."""

    key: str
    start: float
    end: float


class Visit(msgspec.Struct, frozen=True):
    """The course of an alert's visit, and how far it has been announced."""

    appearances: tuple[Appearance, ...] = ()
    """In order of their start. Of a very long visit, the first and the latest."""
    unlisted: int = 0
    """How many more there were."""
    announced: float = 0
    """Where the visit had got to at the alert's last change of state or reminder."""
    reminders: int = 0
    remind_on_return: bool = False
    """The alert was confirmed, and the person has not been sighted anew since."""

    @property
    def count(self) -> int:
        return len(self.appearances) + self.unlisted


class Alert(msgspec.Struct, frozen=True):
    """One visit of one enrolled person to one source. Only `alerts.states` changes one."""

    id: str
    state: State
    best: Verdict
    """The sighting that is shown, with `start` and `end` stretched over the whole visit. It is the strongest one, or
    the one that was shown when a reviewer decided."""
    sightings: tuple[Verdict, ...]
    """The matches that uphold the alert, strongest first. Without any it is withdrawn."""
    visit: Visit = Visit()
    quieted_by: str | None = None
    """The rejected alert that it resembles. This outlasts a decision, so that undoing that quiets it again."""
    version: int = 0
    """Goes up whenever the state or the pictures change, so that a decision can name what it was made on."""

    @property
    def pictured(self) -> tuple[Verdict, ...]:
        """The sightings that it has pictures of, the shown one first."""
        leads = self.sightings and (self.sightings[0].key, self.sightings[0].views) == (self.best.key, self.best.views)
        return self.sightings if leads else (self.best, *self.sightings)
