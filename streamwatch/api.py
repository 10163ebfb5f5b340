"""The Python API, which the command line uses too. docs/python.md describes it."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import chain
from pathlib import Path
from typing import cast

import msgspec
import numpy as np

from streamwatch import config as settings_file
from streamwatch.arrays import Image
from streamwatch.config import Config, Matching
from streamwatch.config.cameras import Framing
from streamwatch.errors import InputError
from streamwatch.faces.embeddings import PROBABLY_SAME, Embeddings
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.photos import Portraits
from streamwatch.matching.recogniser import Recogniser
from streamwatch.replay.archive import Job
from streamwatch.replay.coverage import Coverage
from streamwatch.replay.feeding import Feed
from streamwatch.replay.findings import Result
from streamwatch.replay.inputs import footage_in, parse_framing, parse_start
from streamwatch.replay.leads import Lead
from streamwatch.replay.miss_rates import SMALLEST_EYE_DISTANCE
from streamwatch.replay.ranking import MOST_RANKED, Ranking
from streamwatch.replay.results import FileResult, Keep
from streamwatch.replay.running import replayed
from streamwatch.replay.starts import Starts, in_recording_order
from streamwatch.times import use_time_zone
from streamwatch.verdict import Method
from streamwatch.watchlist.from_folder import from_folder
from streamwatch.watchlist.from_photos import Photo, Picture, SeveralFaces, as_photo, face_in, from_photos

__all__ = [
    "Comparison",
    "Coverage",
    "Feed",
    "InputError",
    "Lead",
    "Photo",
    "Result",
    "Searcher",
    "SeveralFaces",
    "compare",
    "search",
]

type Location = str | os.PathLike[str]
type Photos = Picture | Photo | Iterable[Picture | Photo]
type Footage = Location | Iterable[Location] | Iterable[Image]


def _warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)


class Searcher:
    """Opens the model and reads the photos once, for any number of searches."""

    def __init__(
        self,
        photos: Photos | None = None,
        *,
        name: str | None = None,
        gallery: Location | None = None,
        method: Method | None = None,
        false_alert_rate: float | None = None,
        config: Location | Config | None = None,
        warn: Callable[[str], None] = _warn,
    ) -> None:
        """`photos` are all of one person, and a `gallery` is a folder of people. With neither, the enrolled
        watchlist is sought. `warn` is told of whatever is skipped, assumed or doubtful."""
        if photos is not None and gallery is not None:
            raise InputError("give photos of one person or a gallery of people, not both")
        if name is not None and photos is None:
            raise InputError("a name goes with photos of one person; a gallery's people are named by their files")
        self._settings, self._warn = _settings(config, method=method, false_alert_rate=false_alert_rate), warn
        self.recogniser = Recogniser(self._settings.matching, self._settings.speed.provider)
        if photos is not None:
            self.sought = from_photos(photos, name, self.recogniser.encoders, warn)
        elif gallery is not None:
            self.sought = from_folder(Path(gallery), self.recogniser.encoders, warn)
        else:
            from streamwatch.watchlist.from_store import from_store

            self.sought = from_store(self._settings, self.recogniser.encoders)

    def search(
        self,
        footage: Footage,
        *,
        best: int | None = None,
        start_time: datetime | str | None = None,
        fps: float | None = None,
        rotate: int | None = None,
        aspect: str | None = None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> Result:
        """`footage` is files and folders, or else RGB frames at `fps`. `on_progress` is told the share that is done."""
        items = iter([footage] if isinstance(footage, str | os.PathLike) else footage)
        if (first := next(items, None)) is None:
            raise InputError("there is no footage to search")
        if not isinstance(first, str | os.PathLike):
            if not (fps and fps > 0) or rotate or aspect:
                raise InputError("frames need `fps`, their number in each second, and take no `rotate` or `aspect`")
            feed = self.feed(best=best, start_time=start_time)
            for number, frame in enumerate(chain([first], items)):
                feed.add(cast(Image, frame), number / fps)
            return feed.finish()
        skipped: list[str] = []
        files = footage_in([Path(cast(Location, each)) for each in (first, *items)], skipped.append)
        started, framing = parse_start(start_time), parse_framing(rotate, aspect)
        result = self.replay(files, _keep(best), started, framing, skipped, on_progress=on_progress)
        if all(file.error for file in result.files):
            raise InputError(result.coverage.problems[0])
        return result

    def feed(
        self, source: str = "frames", *, best: int | None = None, start_time: datetime | str | None = None
    ) -> Feed:
        """For frames from a source of your own."""
        return Feed(source, self._settings, self.recogniser, self.sought, _keep(best), parse_start(start_time))

    def replay(
        self,
        files: list[Path],
        keep: Keep,
        started: datetime | None = None,
        framing: Framing | None = None,
        skipped: Sequence[str] = (),
        cluster: str | None = None,
        resume: Path | None = None,
        on_file: Callable[[FileResult], None] = lambda _: None,
        on_progress: Callable[[float], None] = lambda _: None,
    ) -> Result:
        """What `search` and the commands share. It is not part of the documented API."""
        settings, recogniser, framing = self._settings, self.recogniser, framing or Framing()
        files = in_recording_order(files) if started else files
        for remark in skipped:
            self._warn(remark)
        gallery, fingerprint = self.sought.gallery, recogniser.fingerprint
        job = Job(settings.matching, settings.speed, gallery, keep, fingerprint, framing, settings.visits)
        results, ranking, starts = [], Ranking(keep.best), started and Starts(started)
        for result in replayed(files, job, recogniser, cluster, resume, self._warn, on_progress):
            ranking.add(result.ranked)
            result.ranked = []
            if starts:
                starts.assign(result)
            results.append(result)
            on_file(result)
        return Result(results, self.sought, settings.matching, keep.best, ranking.entries, framing, skipped)

    def __repr__(self) -> str:
        names = self.sought.gallery.names
        return f"<Searcher for {repr(names[0]) if len(names) == 1 else f'{len(names)} people'}>"


def search(
    footage: Footage,
    photos: Photos,
    *,
    best: int | None = None,
    name: str | None = None,
    start_time: datetime | str | None = None,
    fps: float | None = None,
    method: Method | None = None,
    false_alert_rate: float | None = None,
) -> Result:
    """Look for the one person whom the `photos` show. `Searcher` has more options, and takes a gallery of people."""
    searcher = Searcher(photos, name=name, method=method, false_alert_rate=false_alert_rate)
    return searcher.search(footage, best=best, start_time=start_time, fps=fps)


@dataclass(frozen=True, repr=False)
class Comparison:
    score: float
    """Minus log10 of the chance that two different people look this much alike."""
    eye_distances: tuple[float, float]

    @property
    def alike(self) -> bool:
        """At most one pair of different people in 1,000 is."""
        return self.score >= PROBABLY_SAME

    def __bool__(self) -> bool:
        return self.alike

    def __repr__(self) -> str:
        return f"<Comparison: {'alike' if self.alike else 'not alike'}, score {self.score:.1f}>"


def compare(a: Picture | Photo, b: Picture | Photo) -> Comparison:
    """How alike the faces in two pictures are. It is a resemblance, not an identification."""
    portraits, encoders = _networks()
    views = [
        face_in(as_photo(picture), portraits, f"the {place} picture", SMALLEST_EYE_DISTANCE)
        for picture, place in ((a, "first"), (b, "second"))
    ]
    first, second = (Embeddings(encoders.encode_photo(view.shot)) for view in views)
    return Comparison(float(first.likeness(second)), (views[0].eye_distance, views[1].eye_distance))


@cache
def _networks() -> tuple[Portraits, Encoders]:
    return Portraits(), Encoders()


def _settings(config: Location | Config | None, **matching: object) -> Config:
    settings = config if isinstance(config, Config) else settings_file.load(None if config is None else Path(config))
    use_time_zone(settings.time_zone)
    given = {key: value.item() if isinstance(value, np.generic) else value for key, value in matching.items()}
    given = {key: value for key, value in given.items() if value is not None}
    try:
        msgspec.convert(given, Matching)
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("$.", "")) from None
    return msgspec.structs.replace(settings, matching=msgspec.structs.replace(settings.matching, **given))


def _keep(best: int | None) -> Keep:
    if best is not None and best not in range(1, MOST_RANKED + 1):
        raise InputError(f"best must be a whole number from 1 to {MOST_RANKED}")
    return Keep(pictures=not best, best=int(best or 0), illustrations=True)
