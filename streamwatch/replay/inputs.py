"""Finds the video among the files and folders that were named, and reads what the user says of it."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from streamwatch.config.cameras import Framing
from streamwatch.errors import InputError
from streamwatch.faces.folders import as_typed, is_out_of_reach, walk
from streamwatch.times import parse_time
from streamwatch.video.footage import Footage

VIDEO_SUFFIXES = frozenset(
    {".264", ".265", ".3gp", ".asf", ".avi", ".dav", ".flv", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg"}
    | {".mjpg", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
LISTED_SKIPS = 5


def footage_in(paths: Sequence[Path], warn: Callable[[str], None]) -> list[Path]:
    """Each file once. What may be video but cannot be read stays in the list, to be reported by name, and so does
    a folder without any video. `warn` is told of what is skipped."""
    found: dict[Path, Path] = {}
    skipped: list[Path] = []
    for path in paths:
        files: list[Path] = []
        for entry in walk(path, skipped) if not is_out_of_reach(path) and path.is_dir() else ():
            (files if _may_be_video(entry) else skipped).append(entry)
        for file in files or [path]:
            found.setdefault(file.absolute() if is_out_of_reach(file) else file.resolve(), file)
    if skipped:
        # The largest are the likeliest to be a recorder's own format.
        largest = sorted(skipped, key=lambda path: 0 if is_out_of_reach(path) else -path.stat().st_size)[:LISTED_SKIPS]
        more = f", and {len(skipped) - len(largest)} smaller" * (len(skipped) > len(largest))
        warn(f"Skipped {len(skipped)} as hidden or not video: {', '.join(map(as_typed, largest))}{more}")
    return list(found.values())


def parse_start(given: datetime | str | None) -> datetime | None:
    """In local time, unless it has a zone."""
    if not isinstance(given, str):
        return given and given.astimezone()
    try:
        return datetime.fromtimestamp(parse_time(given)).astimezone()
    except InputError as error:
        raise InputError(f"--start-time: {error}") from None


def parse_framing(rotate: int | None, aspect: str | None) -> Framing:
    if rotate is not None and rotate % 90:
        raise InputError("--rotate must be 0, 90, 180 or 270")
    try:
        return Framing(rotate=rotate and rotate % 360, aspect=aspect)  # type: ignore[arg-type]
    except ValueError as error:
        raise InputError(f"--{error}") from None


def _may_be_video(path: Path) -> bool:
    """A file of an unfamiliar name is judged by what it holds."""
    if path.suffix.lower() in VIDEO_SUFFIXES or is_out_of_reach(path) or path.is_dir():
        return True
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            if file.read(8)[4:] == b"ftyp" and file.read(4) not in (b"heic", b"heix", b"mif1", b"avif", b"M4A "):
                return True  # Even if it was cut short.
        with Footage(path) as footage:
            return footage.holds_moving_pictures()
    except OSError:
        return True
    except InputError:
        return False
