"""Lists a folder of people: `NAME/*.jpg` or `NAME.jpg`."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from streamwatch.errors import InputError
from streamwatch.faces.photos import SUFFIXES

SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def people_in(folder: Path) -> dict[str, list[Path]]:
    """Each person's photos. A person whose folder holds none is listed with none."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    people: dict[str, list[Path]] = defaultdict(list)
    for entry in _entries(folder):
        if entry.is_dir():
            people[as_typed(entry.name)] += files_under(entry, SUFFIXES)
        elif entry.suffix.lower() in SUFFIXES:
            people[as_typed(entry.stem)].append(entry)
    return dict(people)


def files_under(folder: Path, suffixes: Collection[str], _above: frozenset[Path] = frozenset()) -> list[Path]:
    """The files with one of `suffixes` at any depth, in order, less what operating systems leave about."""
    if folder.resolve() in _above:
        return []
    files = []
    for entry in _entries(folder):
        if entry.is_dir():
            files += files_under(entry, suffixes, _above | {folder.resolve()})
        elif entry.suffix.lower() in suffixes:
            files.append(entry)
    return files


def as_typed(name: str | Path) -> str:
    """A name as valid text, with the accents that macOS splits off put back on their letters."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="replace"))


def _entries(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name not in SYSTEM_FOLDERS]
