"""A lead: a track that resembles a person sought, for someone to review."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from streamwatch.arrays import Image
from streamwatch.replay.chance import Compared
from streamwatch.replay.ranking import Illustration, Ranked
from streamwatch.replay.results import FileResult
from streamwatch.tracklet import Box
from streamwatch.verdict import Verdict


@dataclass(frozen=True, repr=False, eq=False)
class Lead:
    person: str
    """Who was sought."""
    rank: int
    """Among that person's leads, from 1. It is 0 until a feed is finished."""
    score: float
    """Minus log10 of the chance that a stranger looks this much like the person."""
    chance: float
    """That one stranger in this footage scores as high."""
    expected_strangers: float
    """How many of the faces that were compared would score this high by chance, were they all strangers'."""
    file: FileResult
    verdict: Verdict
    illustration: Illustration

    @property
    def passed(self) -> bool:
        """Whether the track is a match for the person, as an alert is."""
        return self.verdict.person == self.person

    @property
    def standing(self) -> str:
        if self.verdict.person is None:
            return "under the threshold"
        return "passes the threshold" if self.passed else f"matches {self.verdict.person} better"

    @property
    def source(self) -> str:
        return self.file.source

    @property
    def video_track(self) -> int | None:
        return self.file.video_track(self.verdict)

    @property
    def start(self) -> float:
        return self.verdict.start

    @property
    def end(self) -> float:
        return self.verdict.end

    @property
    def seen_at(self) -> datetime | None:
        return self.file.time_of_day(self.start)

    @property
    def eye_distance(self) -> float:
        return self.verdict.eye_distance

    @property
    def box(self) -> Box:
        return self.verdict.box

    @property
    def box_time(self) -> float:
        return self.verdict.box_time

    @property
    def faces(self) -> list[Image]:
        """The camera's own pixels around the face, in RGB, best first."""
        return [np.ascontiguousarray(view.image[..., ::-1]) for view in self.verdict.views]

    @property
    def scene(self) -> bytes | None:
        """The whole picture as JPEG, with everyone else softened."""
        return self.illustration.scene

    def fields(self) -> dict[str, Any]:
        """As `replay --best N --json` prints it."""
        return self.file.fields(self.verdict) | {
            "sought": self.person,
            "rank": self.rank,
            "score": round(self.score, 2),
            "passed": self.passed,
            "expected_strangers": float(f"{self.expected_strangers:.2g}"),
        }

    def __repr__(self) -> str:
        place = f"{self.file.span(self.verdict)} in {self.file.path.name!r}"
        return f"<Lead {self.rank} for {self.person!r}: {place}, score {self.score:.1f}, {self.standing}>"


def alerts_of(results: Iterable[FileResult]) -> list[Ranked]:
    return [
        Ranked(best.person or "", best.score, best, result.illustrations.get(best.key, Illustration()))
        for result in results
        for best in (alert.best for alert in result.alerts)
    ]


def leads_from(entries: Iterable[Ranked], results: Sequence[FileResult]) -> list[Lead]:
    """Each person's together and strongest first, beginning with the person who has the strongest."""
    files = {result.source_of(number): result for result in results for number in (None, *result.video_tracks)}
    compared = Compared.together(*(result.compared for result in results))
    people: dict[str, list[Lead]] = defaultdict(list)
    for person, score, verdict, illustration in sorted(entries, key=lambda entry: -entry.score):
        rank, chance, file = len(people[person]) + 1, compared.chance(score), files[verdict.source]
        people[person].append(Lead(person, rank, score, chance, compared.faces * chance, file, verdict, illustration))
    return [lead for leads in people.values() for lead in leads]


def by_chance(expected: float) -> str:
    """`Lead.expected_strangers` for a table."""
    return "under 0.001" if expected < 0.001 else f"{expected:.1g}" if expected < 0.95 else f"{expected:,.0f}"
