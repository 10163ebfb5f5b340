"""Keeps each finished file's alerts and counts in a folder, so that an interrupted replay need not redo them."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from pathlib import Path

import msgspec

from streamwatch.errors import InputError
from streamwatch.files import write_atomically
from streamwatch.outputs import PROGRESS
from streamwatch.replay.archive import Job
from streamwatch.replay.chance import Compared
from streamwatch.replay.ranking import Illustration
from streamwatch.replay.results import FileResult, TimeSource
from streamwatch.verdict import Alert
from streamwatch.video.footage import Gap

SUFFIX = ".replayed"


class _Kept(msgspec.Struct):
    seconds: float
    started: datetime | None
    time_source: TimeSource | None
    times_estimated: bool
    gaps: list[Gap]
    assumed: list[str]
    unread_tracks: list[str]
    video_tracks: list[int]
    alerts: list[Alert]
    illustrations: dict[str, Illustration]
    counts: dict[str, int]
    sizes: dict[int, int]
    too_poor_sizes: dict[int, int]
    compared: Compared


class Journal:
    def __init__(self, folder: Path, job: Job) -> None:
        """What was kept for another gallery, model or settings is deleted."""
        settings: tuple[object, ...] = (
            job.fingerprint,
            job.matching.method,
            job.matching.false_alert_rate,
            job.speed,
            job.keep,
        )
        settings += job.framing, job.visits
        self._folder, self._job = folder, _digest(settings, job.gallery.names, job.gallery.features.tobytes())
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--resume: {folder}: {error.strerror}") from None
        for entry in folder.glob(f"*{SUFFIX}"):
            if not entry.name.startswith(self._job):
                entry.unlink()

    def resume(
        self, files: Sequence[Path], replay: Callable[[Sequence[Path]], Iterator[FileResult]]
    ) -> Iterator[FileResult]:
        """All results in order. `replay` is given the files that are still to do."""
        entries = {path: self._entry(path) for path in files}
        kept = {path: result for path, entry in entries.items() if entry and (result := _read(path, entry))}
        fresh = replay([path for path in files if path not in kept])
        for path, entry in entries.items():
            result = kept.get(path) or next(fresh)
            if entry and path not in kept and not result.error:
                fields = {name: getattr(result, name) for name in _Kept.__struct_fields__}
                write_atomically(entry, msgspec.msgpack.encode(_Kept(**fields)), PROGRESS)
            yield result
        yield from fresh if len(kept) < len(files) else ()

    def clear(self) -> None:
        for entry in self._folder.glob(f"*{SUFFIX}"):
            entry.unlink()

    def _entry(self, path: Path) -> Path | None:
        try:
            status = path.stat()
        except OSError:
            return None
        file = _digest(bytes(path), bytes(path.resolve()), status.st_size, status.st_mtime_ns)
        return self._folder / f"{self._job}-{file}{SUFFIX}"


def _read(path: Path, entry: Path) -> FileResult | None:
    try:
        kept = msgspec.msgpack.decode(entry.read_bytes(), type=_Kept)
    except FileNotFoundError, msgspec.DecodeError:
        return None
    kept.started = kept.started and kept.started.astimezone()
    return FileResult(path, location=path.absolute(), **msgspec.structs.asdict(kept))


def _digest(*values: object) -> str:
    return hashlib.sha256(msgspec.msgpack.encode(values)).hexdigest()[:24]
