"""What a search covered, and whom it could have missed."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from streamwatch.replay.miss_rates import SMALLEST_EYE_DISTANCE, share_missed
from streamwatch.replay.results import FileResult, TimeSource, position

SIZE_EDGES = (4, 6, 8, 12, 24, None)


class FaceSize(NamedTuple):
    """The compared tracks with at least `least` pixels between the eyes, and fewer than `below`."""

    least: int
    below: int | None
    tracks: int
    share_missed: float

    @property
    def label(self) -> str:
        return f"{self.least} to {self.below} px" if self.below else f"{self.least} px or more"


@dataclass(frozen=True, repr=False)
class SearchedFile:
    source: str
    path: Path | None
    """None for frames that were fed."""
    seconds: float
    """Without the stretches that were not covered."""
    started: datetime | None
    time_source: TimeSource | None
    problems: tuple[str, ...]

    @cached_property
    def sha256(self) -> str | None:
        """The file is read again for this."""
        if self.path is None or not self.path.is_file():
            return None
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def __repr__(self) -> str:
        return f"<SearchedFile {self.source!r}, {position(self.seconds)}>"


@dataclass(frozen=True, repr=False)
class Coverage:
    files: tuple[SearchedFile, ...]
    sizes: tuple[FaceSize, ...]
    too_small: int
    """Tracks of faces that were too small to compare."""
    unclear: int
    """Tracks of faces that were turned away, smeared or covered."""
    complete: bool
    """Every file was read to its end, without damage."""

    @classmethod
    def of(cls, results: Sequence[FileResult]) -> Coverage:
        sizes, too_poor = Counter[int](), Counter[int]()
        for result in results:
            sizes.update(result.sizes)
            too_poor.update(result.too_poor_sizes)
        too_small = sum(count for size, count in too_poor.items() if size < SMALLEST_EYE_DISTANCE)
        complete = not any(result.incomplete for result in results)
        return cls(tuple(map(_searched, results)), _grouped(sizes), too_small, too_poor.total() - too_small, complete)

    @property
    def seconds(self) -> float:
        return sum(file.seconds for file in self.files)

    @property
    def compared(self) -> int:
        return sum(size.tracks for size in self.sizes)

    @property
    def tracks(self) -> int:
        return self.compared + self.too_small + self.unclear

    @property
    def share_missed(self) -> float | None:
        """How often the default threshold would miss someone whose track is like one of these. None without any."""
        missed = sum(size.tracks * size.share_missed for size in self.sizes) + self.too_small + self.unclear
        return missed / self.tracks if self.tracks else None

    @property
    def problems(self) -> list[str]:
        return [f"{file.source}: {problem}" for file in self.files for problem in file.problems]

    def __repr__(self) -> str:
        missed = "" if self.share_missed is None else f", {self.share_missed:.0%} would be missed"
        tracks = f"{self.compared} of {self.tracks} tracks compared"
        return f"<Coverage {position(self.seconds)}, {tracks}{missed}{'' if self.complete else ', incomplete'}>"


def _searched(result: FileResult) -> SearchedFile:
    # A gap in one of several video tracks leaves the others covered.
    lost = sum(max(min(gap.end, result.seconds) - gap.start, 0) for gap in result.gaps)
    seconds = max(result.seconds - lost / max(len(result.video_tracks), 1), 0)
    location = None if result.error else result.location
    return SearchedFile(result.source, location, seconds, result.started, result.time_source, tuple(result.problems))


def _grouped(sizes: Counter[int]) -> tuple[FaceSize, ...]:
    groups = []
    for least, below in pairwise(SIZE_EDGES):
        assert least is not None
        within = Counter({size: count for size, count in sizes.items() if least <= size < (below or size + 1)})
        if within:
            missed = sum(count * share_missed(size + 0.5) for size, count in within.items())
            groups.append(FaceSize(least, below, within.total(), missed / within.total()))
    return tuple(groups)
