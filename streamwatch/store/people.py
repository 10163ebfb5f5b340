"""The watchlist: people and their photos."""

import time
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypedDict

import msgspec
from sqlalchemy import ColumnElement, Connection, func, or_, select

from streamwatch.arrays import Floats
from streamwatch.errors import InputError, NotFound
from streamwatch.store import audit
from streamwatch.store.database import Store
from streamwatch.store.packing import pack_features, unpack_features, unpack_photo
from streamwatch.store.schema import people, photos
from streamwatch.times import iso, parse_expiry
from streamwatch.tracklet import View

DEFAULT_LIST = "default"
MAX_NAME, MAX_REASON = 200, 2000


class Details(TypedDict, total=False):
    list: str
    reason: str
    expires: float | None


class Person(NamedTuple):
    id: int
    name: str
    list: str
    reason: str
    expires: float | None
    enrolled: float
    photos: int

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires <= time.time()

    def fields(self) -> dict[str, Any]:
        return self._asdict() | {"expires": self.expires and iso(self.expires), "enrolled": iso(self.enrolled)}


class Template(NamedTuple):
    photo_id: int
    name: str
    encoder: str
    features: bytes


def tidy(name: str) -> str:
    """As typed, but for its kind and amount of spaces, and how its accents are encoded."""
    tidied = unicodedata.normalize("NFC", " ".join(name.replace("\0", " ").split())).encode(errors="replace").decode()
    if not 0 < len(tidied) <= MAX_NAME:
        raise InputError(f"a name takes 1 to {MAX_NAME} characters")
    return tidied


def parse_details(list_name: str | None, reason: str | None, expires: str | None) -> Details:
    """From the text that a user typed. What is None is left out."""
    details = Details()
    if list_name is not None:
        details["list"] = tidy(list_name)
    if reason is not None:
        details["reason"] = _checked_reason(reason)
    if expires is not None:
        details["expires"] = parse_expiry(expires)
    return details


def _checked_reason(reason: str) -> str:
    if len(reason) > MAX_REASON:
        raise InputError(f"a reason takes up to {MAX_REASON} characters")
    return reason.replace("\0", " ").encode(errors="replace").decode()


def listed(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Person]:
    count = select(func.count()).where(photos.c.person_id == people.c.id).scalar_subquery()
    return [
        Person(*row)
        for row in connection.execute(select(people, count).where(*conditions).order_by(people.c.name).limit(limit))
    ]


def page(connection: Connection, search: str, list_name: str | None, after: str | None, limit: int) -> list[Person]:
    """By name, from the one after `after`. Each word of `search` must be in the name or the reason."""
    conditions = [
        or_(*(column.icontains(word, autoescape=True) for column in (people.c.name, people.c.reason)))
        for word in unicodedata.normalize("NFC", search).split()
    ]
    if list_name is not None:
        conditions.append(people.c.list == list_name)
    if after is not None:
        conditions.append(people.c.name > after)
    return listed(connection, *conditions, limit=limit)


def lists(connection: Connection) -> dict[str, int]:
    return dict(
        connection.execute(select(people.c.list, func.count()).group_by(people.c.list).order_by(people.c.list)).all()
    )


def by_id(connection: Connection, person_id: int) -> Person:
    if found := listed(connection, people.c.id == person_id):
        return found[0]
    raise NotFound("this person is not enrolled, or has been erased")


def find(connection: Connection, name: str) -> Person | None:
    return next(iter(listed(connection, people.c.name == tidy(name))), None)


def require(connection: Connection, name: str) -> Person:
    person = find(connection, name)
    if person is None:
        raise NotFound(f'nobody called "{name}" is enrolled')
    return person


def put(connection: Connection, name: str, details: Details, actor: str) -> int:
    """Add a person, or change the details that are given. Returns the id."""
    if person := find(connection, name):
        if any(getattr(person, key) != value for key, value in details.items()):
            connection.execute(people.update().where(people.c.id == person.id).values(dict(details)))
            audit.note(connection, actor, "changed", person.id)
        return person.id
    values = {"name": tidy(name), "list": DEFAULT_LIST, "reason": "", "enrolled": time.time()} | dict(details)
    person_id: int = connection.execute(people.insert().returning(people.c.id), values).scalar_one()
    audit.note(connection, actor, "enrolled", person_id)
    return person_id


def add_photos(
    connection: Connection, person_id: int, new: Sequence[tuple[bytes, Floats]], encoder: str, actor: str
) -> int:
    """Takes packed photos with their features. Returns how many were not there already."""
    have = set(connection.scalars(select(photos.c.view).where(photos.c.person_id == person_id)))
    fresh = {packed: features for packed, features in new if packed not in have}
    for packed, features in fresh.items():
        values = {"person_id": person_id, "encoder": encoder, "features": pack_features(features), "view": packed}
        connection.execute(photos.insert(), values)
    if fresh:
        audit.note(connection, actor, "photos added", person_id)
    return len(fresh)


def stored_photos(connection: Connection, person_id: int) -> list[dict[str, Any]]:
    """Each photo's measurements, with its JPEG under `picture`."""
    query = select(photos.c.view).where(photos.c.person_id == person_id).order_by(photos.c.id)
    return [msgspec.msgpack.decode(data) for data in connection.scalars(query)]


def first_photo(connection: Connection, name: str) -> View:
    query = select(photos.c.view).join(people).where(people.c.name == name).order_by(photos.c.id).limit(1)
    return unpack_photo(connection.execute(query).scalar_one())


def photo(connection: Connection, photo_id: int) -> View:
    return unpack_photo(connection.execute(select(photos.c.view).where(photos.c.id == photo_id)).scalar_one())


def photo_ids(connection: Connection, person_ids: Collection[int]) -> dict[int, list[int]]:
    found = defaultdict(list)
    query = select(photos.c.person_id, photos.c.id).where(photos.c.person_id.in_(person_ids)).order_by(photos.c.id)
    for person_id, photo_id in connection.execute(query):
        found[person_id].append(photo_id)
    return found


def remove_photo(store: Store, person_id: int, photo_id: int, actor: str) -> None:
    with store.writing() as connection:
        own = photo_ids(connection, [person_id])[person_id]
        if photo_id not in own:
            raise NotFound("this person has no such photo")
        if len(own) == 1:
            raise InputError("this is the person's only photo; add another first, or erase the person")
        connection.execute(photos.delete().where(photos.c.id == photo_id))
        audit.note(connection, actor, "photo removed", person_id)
    store.scrub(rewrite=False)


def features_of(connection: Connection, person_id: int, encoder: str) -> list[Floats]:
    query = select(photos.c.features).where(photos.c.person_id == person_id, photos.c.encoder == encoder)
    return [unpack_features([row])[0] for row in connection.scalars(query)]


def templates(connection: Connection, current_at: float | None) -> list[Template]:
    """Each photo's features, a person's together. With a time, only of those who have not expired by then."""
    query = select(photos.c.id, people.c.name, photos.c.encoder, photos.c.features).join(people)
    if current_at is not None:
        query = query.where(or_(people.c.expires.is_(None), people.c.expires > current_at))
    return [Template(*row) for row in connection.execute(query.order_by(photos.c.person_id, photos.c.id)).all()]


def set_features(connection: Connection, photo_id: int, encoder: str, features: Floats) -> None:
    connection.execute(
        photos.update().where(photos.c.id == photo_id).values(encoder=encoder, features=pack_features(features))
    )


def next_expiry(connection: Connection, after: float) -> float | None:
    soonest: float | None = connection.scalar(select(func.min(people.c.expires)).where(people.c.expires > after))
    return soonest


def erase(store: Store, names: Sequence[str], actor: str) -> None:
    """Remove people with their photos, alerts and undelivered messages, down to the bytes on disk."""
    with store.writing() as connection:
        for person in {require(connection, name) for name in names}:
            connection.execute(people.delete().where(people.c.id == person.id))
            audit.note(connection, actor, "erased", person.id)
    store.scrub(rewrite=True)
