"""The watchlist as one ZIP file, to keep or to take to another store: `people.json` and the faces as JPEG."""

import zipfile
import zlib
from pathlib import Path
from typing import Any, Literal

import msgspec

from streamwatch.arrays import Floats
from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.files import replacing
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


def restore(store: Store, encoders: Encoders, path: Path, actor: str) -> tuple[int, list[str]]:
    """Add everyone in the file, or on any fault nobody. Returns their number, and the names that were taken already."""
    try:
        with zipfile.ZipFile(path) as archive:
            index = msgspec.json.decode(_member(archive, INDEX, MAX_INDEX_BYTES), type=_Index)
            read = [
                (person, [_photo(archive, fields, encoders) for fields in person.photos]) for person in index.people
            ]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{path}: not a whole export of this release's `people export` ({error})") from None
    taken = []
    with store.writing() as connection:
        for person, photos in read:
            if people.find(connection, person.name):
                taken.append(person.name)
            elif photos:
                details = people.Details(list=person.list, reason=person.reason, expires=person.expires)
                people.add_photos(
                    connection, people.put(connection, person.name, details, actor), photos, encoders.key, actor
                )
    return len(read) - len(taken), taken


def _photo(archive: zipfile.ZipFile, fields: dict[str, Any], encoders: Encoders) -> tuple[bytes, Floats]:
    fields = fields | {"picture": _member(archive, fields["picture"], MAX_PICTURE_BYTES)}
    return msgspec.msgpack.encode(fields), encoders.enrol(packing.view_from(fields).shot)[0]


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    if archive.getinfo(name).file_size > limit:
        raise ValueError(f"{name} is too large")
    return archive.read(name)
