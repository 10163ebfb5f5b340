"""The days and hours of a rule, as the site's wall clock shows them."""

import re
from collections.abc import Sequence
from datetime import datetime

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY_MINUTES = 24 * 60


class Hours:
    def __init__(self, days: Sequence[str] | None, spans: str | Sequence[str] | None) -> None:
        self._days = set(range(7)) if days is None else {day for text in days for day in _days(text)}
        self._spans = (
            [(0, DAY_MINUTES)] if spans is None else [*map(_span, [spans] if isinstance(spans, str) else spans)]
        )

    def include(self, moment: datetime) -> bool:
        """A span that crosses midnight belongs to the day on which it begins."""
        minute = 60 * moment.hour + moment.minute
        return any(
            (moment.weekday() - days_ago) % 7 in self._days and start <= minute + days_ago * DAY_MINUTES < end
            for start, end in self._spans
            for days_ago in (0, 1)
        )


def _days(text: str) -> list[int]:
    """One day, or a range such as `mon-fri`."""
    words = re.split(r"\s*[-–]\s*", text.strip().lower())
    ends = [number for word in words for number, day in enumerate(DAYS) if len(word) >= 3 and day.startswith(word)]
    if len(ends) != len(words) or len(ends) > 2:
        raise ValueError(f'days: "{text}" is not a day such as "sat", or a range such as "mon-fri"')
    return [(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)]


def _span(text: str) -> tuple[int, int]:
    """In minutes from the midnight before its start."""
    if found := re.fullmatch(r"(\d\d?):([0-5]\d)\s*[-–]\s*(\d\d?):([0-5]\d)", text.strip()):
        start, end = (60 * int(found[group]) + int(found[group + 1]) for group in (1, 3))
        if start < DAY_MINUTES and end <= DAY_MINUTES:
            return start, end + DAY_MINUTES * (end <= start)
    raise ValueError(f'hours: "{text}" is not a span such as "22:00-06:00"')
