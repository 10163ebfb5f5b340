"""Lists the files under a folder, and a folder of people: `NAME/*.jpg` or `NAME.jpg`."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from itertools import filterfalse
from pathlib import Path

from streamwatch.errors import InputError
from streamwatch.faces.photos import SUFFIXES

SYSTEM_FOLDERS = frozenset(
    {"__macosx", "lost+found", "$recycle.bin", "recycler", "recycled", "system volume information"}
    | {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@tmp", "network trash folder"}
)
"""What operating systems and file servers leave about, in lower case."""


def people_in(folder: Path, warn: Callable[[str], None] | None = None) -> dict[str, list[Path]]:
    """Each person's photos. A person whose folder holds none is listed with none.

    So is one whose folder or name cannot be read, if there is `warn` to tell. Otherwise that is an error.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    people: dict[str, list[Path]] = defaultdict(list)
    for entry in filterfalse(_is_hidden, _entries(folder)):
        is_photo = entry.suffix.lower() in SUFFIXES and not _is_folder(entry)
        if not (is_photo or _is_folder(entry) or is_out_of_reach(entry)):
            continue
        photos = people[as_typed(name := entry.stem if is_photo else entry.name)]
        try:
            if as_typed(name) != unicodedata.normalize("NFC", name):
                raise InputError(f"{as_typed(entry)}: the name is not UTF-8 text; rename it")
            photos += [entry] if is_photo else files_under(entry, SUFFIXES)
        except InputError as error:
            if warn is None:
                raise
            warn(str(error))
    return dict(people)


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files with one of `suffixes` at any depth, in order. A folder that cannot be read is an error."""
    _entries(folder)
    files = []
    for path in walk(folder, []):
        if _is_folder(path):
            _entries(path)
        elif path.suffix.lower() in suffixes:
            files.append(path)
    return files


def walk(folder: Path, hidden: list[Path], _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Everything at any depth that is not a folder, in order, and each folder that cannot be read.

    What is hidden or the system's is added to `hidden` instead.
    """
    if folder.resolve() in _above:
        return
    try:
        found = _entries(folder)
    except InputError:
        yield folder
        return
    for entry in found:
        if _is_hidden(entry):
            hidden.append(entry)
        else:
            yield from walk(entry, hidden, _above | {folder.resolve()}) if _is_folder(entry) else [entry]


def is_out_of_reach(path: Path) -> bool:
    """As a link to a disk that is not mounted is."""
    return not os.path.exists(path)  # noqa: PTH110  # Path's own method raises where permission is lacking.


def as_typed(name: str | Path) -> str:
    """A name as valid text, with the accents that macOS splits off put back. Names that differ stay different."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def _is_folder(path: Path) -> bool:
    return not is_out_of_reach(path) and path.is_dir()


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in SYSTEM_FOLDERS


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{as_typed(folder)}: {error.strerror}") from None
