"""Lays the searched files along one line: by time of day if every file's is known, and otherwise end to end."""

from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from streamwatch.replay.leads import Lead
from streamwatch.replay.results import FileResult, position

MARK_WIDTH, MOST_ROWS = 4.5, 6
"""The per cent of the line that a lead's mark takes, and how many rows of marks there are at most."""


class Stretch(NamedTuple):
    """In per cent of the line."""

    left: float
    width: float


class Timeline:
    def __init__(self, files: Sequence[FileResult]) -> None:
        self._files = [file for file in files if not file.error]
        starts = [file.started.timestamp() for file in self._files if file.started]
        self.by_time_of_day = len(starts) == len(self._files) > 0
        if not self.by_time_of_day:
            starts = list(accumulate((file.seconds for file in self._files), initial=0.0))[:-1]
        self._starts = {id(file): start for file, start in zip(self._files, starts, strict=True)}
        self._first = min(starts, default=0)
        self._last = max((self._starts[id(file)] + file.seconds for file in self._files), default=0)

    @property
    def ends(self) -> list[str]:
        if self.by_time_of_day:
            return [f"{datetime.fromtimestamp(end):%Y-%m-%d %H:%M:%S}" for end in (self._first, self._last)]
        return [position(self._first), position(self._last)]

    @property
    def searched(self) -> list[Stretch]:
        return [self._stretch(file, 0, file.seconds) for file in self._files]

    @property
    def gaps(self) -> list[Stretch]:
        return [
            self._stretch(file, gap.start, min(gap.end, file.seconds))
            for file in self._files
            for gap in file.gaps
            if gap.start < file.seconds
        ]

    def marks(self, leads: Sequence[Lead]) -> list[tuple[Lead, float, int]]:
        """In order of time: each lead, its place in per cent, and a row in which it covers no other."""
        marks, rows = [], [-MARK_WIDTH] * MOST_ROWS
        for lead in sorted(leads, key=lambda lead: self._starts[id(lead.file)] + lead.start):
            left = self._stretch(lead.file, lead.start, lead.start).left
            row = next((row for row, last in enumerate(rows) if left - last >= MARK_WIDTH), rows.index(min(rows)))
            rows[row] = left
            marks.append((lead, left, row))
        return marks

    def _stretch(self, file: FileResult, start: float, end: float) -> Stretch:
        scale = 100 / (self._last - self._first or 1)
        return Stretch(
            round((self._starts[id(file)] + start - self._first) * scale, 2), round((end - start) * scale, 2)
        )
