"""The whole result of a search."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from streamwatch.config import Matching
from streamwatch.config.cameras import Framing
from streamwatch.replay.coverage import Coverage
from streamwatch.replay.leads import Lead, alerts_of, leads_from
from streamwatch.replay.ranking import Ranked
from streamwatch.replay.results import FileResult, position
from streamwatch.watchlist.sought import Sought


@dataclass(repr=False, eq=False)
class Result:
    files: Sequence[FileResult]
    sought: Sought
    matching: Matching
    best: int = 0
    ranked: Sequence[Ranked] = ()
    framing: Framing = field(default_factory=Framing)
    skipped: Sequence[str] = ()
    """What was said of the files that were passed over."""
    finished: datetime = field(default_factory=lambda: datetime.now().astimezone())

    @cached_property
    def leads(self) -> list[Lead]:
        """With `best`, each person's strongest tracks. Otherwise one for each visit that passes the threshold."""
        return leads_from(self.ranked if self.best else alerts_of(self.files), self.files)

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.files)

    @property
    def people(self) -> list[str]:
        """Who was sought."""
        return list(self.sought.gallery.names)

    @property
    def unlisted(self) -> int:
        """How many tracks passed the threshold, but are not among the `best`."""
        matched = sum(file.counts["match"] for file in self.files)
        return max(matched - sum(lead.passed for lead in self.leads), 0) if self.best else 0

    def write_clips(self, folder: str | os.PathLike[str]) -> list[Path | None]:
        """A short video around each lead, in their order. None for a lead whose footage can no longer be read."""
        from streamwatch.replay.clips import write_clips

        return write_clips(Path(folder), self.leads, self.framing)

    def write_report(self, path: str | os.PathLike[str], clips: Sequence[Path | None] = ()) -> None:
        """One HTML page. It links the `clips` that `write_clips` gave."""
        from streamwatch.replay.report import write_report

        write_report(Path(path), self, clips)

    def __repr__(self) -> str:
        passed, problems = sum(lead.passed for lead in self.leads), len(self.coverage.problems)
        return (
            f"<Result: leads {len(self.leads)}, passed {passed}, searched {position(self.coverage.seconds)}"
            f"{f', problems {problems}' if problems else ''}>"
        )
