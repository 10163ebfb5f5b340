"""Keeps the few strongest tracks for each person sought, and lets the rest go."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from streamwatch.verdict import Verdict

MOST_RANKED = 1000


class Illustration(NamedTuple):
    scene: bytes | None = None
    """JPEG, with all but the one person softened."""
    trail: bytes = b""
    """Doubles: the time, x, y, width and height at each detection."""


class Ranked(NamedTuple):
    person: str
    score: float
    """For that person, whom the verdict need not name."""
    verdict: Verdict
    illustration: Illustration = Illustration()


class Ranking:
    """Of equal scores, the one that was added first stays ahead."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._best: dict[str, list[Ranked]] = defaultdict(list)

    def admits(self, person: str, score: float) -> bool:
        held = self._best.get(person, ())
        # In a large gallery, all but the nearest people get 0 without being compared.
        return score > (held[-1].score if held and len(held) == self._size else 0) and self._size > 0

    def add(self, entries: Iterable[Ranked]) -> None:
        for entry in entries:
            if self.admits(entry.person, entry.score):
                insort(self._best[entry.person], entry, key=lambda each: -each.score)
                del self._best[entry.person][self._size :]

    @property
    def entries(self) -> list[Ranked]:
        """Each person's together, best first."""
        return [entry for held in self._best.values() for entry in held]
