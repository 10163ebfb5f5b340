"""Gives each of several consecutive files its start, from that of the first."""

import re
from datetime import datetime, timedelta
from pathlib import Path

from streamwatch.errors import InputError
from streamwatch.faces.folders import as_typed
from streamwatch.replay.results import FileResult


def in_recording_order(files: list[Path]) -> list[Path]:
    """A folder, or a shell's pattern, lists `10.mp4` before `9.mp4`. Any other order was chosen, and stays."""
    folders = list(dict.fromkeys(path.absolute().parent for path in files))
    if len(folders) > 1:
        raise InputError(
            f"--start-time fits one camera's consecutive files, in one folder, and these are in {len(folders)}: "
            f"{as_typed(folders[0])}, {as_typed(folders[1])}{', …' * (len(folders) > 2)}; search each by itself"
        )
    return sorted(files, key=_with_numbers) if files == sorted(files) else files


def _with_numbers(path: Path) -> list[str | int]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", path.name))]


class Starts:
    def __init__(self, first: datetime) -> None:
        self._next: datetime | None = first
        self._is_first = True
        self._clock_error: timedelta | None = None

    def assign(self, result: FileResult) -> None:
        """Call for each file in order. Where the names hold times, those keep their distances, pauses and all."""
        named = result.started if result.time_source == "name" else None
        if self._is_first and named and self._next:
            self._clock_error = self._next - named
        if named and self._clock_error is not None:
            result.started, result.time_source = named + self._clock_error, "given"
        elif self._next:
            result.started, result.time_source = self._next, "given" if self._is_first else "consecutive"
        else:
            result.started = result.time_source = None
        # Nobody knows how long an unreadable file was.
        length = max([result.seconds, *(gap.end for gap in result.gaps)])
        self._next, self._is_first = None if result.error else result.time_of_day(length), False
