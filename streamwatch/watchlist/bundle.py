"""The watchlist as one ZIP file, to keep or to take to another store: `people.json` and the faces as JPEG."""

import zipfile
import zlib
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
from sqlalchemy import Connection

from streamwatch.arrays import Floats
from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.files import replacing
from streamwatch.machine import in_threads
from streamwatch.outputs import EXPORT
from streamwatch.store import audit, packing, people
from streamwatch.store.database import Store

INDEX = "people.json"
MAX_INDEX_BYTES, MAX_PICTURE_BYTES = 512 << 20, 1 << 20


class _Person(msgspec.Struct):
    name: str
    list: str
    reason: str
    expires: float | None
    photos: tuple[dict[str, Any], ...]


class _Index(msgspec.Struct):
    version: Literal[1]
    people: list[_Person]


def export(store: Store, path: Path, actor: str) -> int:
    listed = []
    with (
        replacing(path, EXPORT) as temporary,
        store.reading() as connection,
        zipfile.ZipFile(temporary, "w") as archive,
    ):
        for person in people.listed(connection):
            photos = people.stored_photos(connection, person.id)
            for number, fields in enumerate(photos, 1):
                archive.writestr(name := f"photos/{person.id}-{number}.jpg", fields["picture"])
                fields["picture"] = name
            listed.append(_Person(person.name, person.list, person.reason, person.expires, tuple(photos)))
        archive.writestr(INDEX, msgspec.json.format(msgspec.json.encode(_Index(1, listed))), zipfile.ZIP_DEFLATED)
    with store.writing() as connection:
        audit.note(connection, actor, "exported", None)
    return len(listed)


class Imported(NamedTuple):
    added: list[str]
    taken: list[str]
    """Enrolled already, and left as they are."""


def restore(
    store: Store, encoders: Encoders, path: Path, actor: str, on_progress: Callable[[float], None] = lambda _: None
) -> Imported:
    """Add everyone in the file. A fault anywhere in it refuses the whole, before anything is stored.

    People are committed a few at a time, so that alerts go on. Importing again completes an import that was cut short.
    """
    try:
        with zipfile.ZipFile(path) as archive:
            index = msgspec.json.decode(_member(archive, INDEX, MAX_INDEX_BYTES), type=_Index)
            details = [_checked(person, number) for number, person in enumerate(index.people, 1)]
            photos = [[_photo(archive, fields) for fields in person.photos] for person in index.people]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (zipfile.BadZipFile, zlib.error, *packing.DAMAGE) as error:
        raise InputError(f"{path}: not a whole export of this release's `people export` ({error})") from None
    imported, own_ids, done = Imported([], []), set[int](), count(1)

    def encoded(own: list[bytes]) -> list[tuple[bytes, Floats]]:
        pairs = [(photo, encoders.enrol(packing.unpack_photo(photo).shot)) for photo in own]
        on_progress(next(done) / len(photos))
        return pairs

    enrolled = in_threads(encoded, photos)

    def add(connection: Connection, number: int) -> None:
        name = details[number]["name"]
        # An older store could hold two people whose names differ only in case, and both must arrive.
        if (holder := people.find(connection, name)) and (holder.name == name or holder.id not in own_ids):
            imported.taken.append(name)
            return
        own_ids.add(person_id := people.add(connection, name, details[number], actor))
        people.add_photos(connection, person_id, enrolled[number], encoders.key, actor)
        imported.added.append(name)

    store.write_in_turns(range(len(details)), add)
    return imported


def _checked(person: _Person, number: int) -> people.Details:
    try:
        if not person.photos:
            raise InputError("there is no photo")
        # An earlier release took a year of two digits as it stood. Such a person has expired either way.
        expires = None if person.expires is None else max(person.expires, 86_400)
        return people.checked(people.Details(name=person.name, list=person.list, reason=person.reason, expires=expires))
    except InputError as error:
        raise InputError(f"person {number}: {error}") from None


def _photo(archive: zipfile.ZipFile, fields: dict[str, Any]) -> bytes:
    fields = fields | {"picture": _member(archive, fields["picture"], MAX_PICTURE_BYTES)}
    packing.view_from(fields)  # A damaged file is refused in seconds, and not after minutes of encoding.
    return msgspec.msgpack.encode(fields)


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if archive.getinfo(name).file_size > limit:
        raise ValueError(f"{name} is too large")
    return archive.read(name)
