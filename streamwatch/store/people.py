"""The watchlist: people and their photos."""

import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypedDict

import msgspec
from sqlalchemy import ColumnElement, Connection, Text, and_, case, exists, func, literal, or_, select, tuple_

from streamwatch.arrays import Floats
from streamwatch.errors import Conflict, InputError, NotFound
from streamwatch.store import audit, names
from streamwatch.store.audit import Change
from streamwatch.store.names import folded, tidy
from streamwatch.store.packing import is_from_camera, pack_features, unpack_features, unpack_photo
from streamwatch.store.schema import counters, people, photos
from streamwatch.times import iso, parse_expiry
from streamwatch.tracklet import View

DEFAULT_LIST = "default"
EXPIRY_RANGE = 0, 253_402_000_000
"""From 1970 to the year 9999."""
_GALLERY_COUNTER = "gallery"


class Details(TypedDict, total=False):
    name: str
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


def parse_details(list_name: str | None, reason: str | None, expires: str | None, name: str | None = None) -> Details:
    """From the text that a user typed. What is None is left out."""
    given: dict[str, Any] = {"name": name, "list": list_name, "reason": reason}
    details: Any = {key: text for key, text in given.items() if text is not None}
    return checked(details if expires is None else details | {"expires": parse_expiry(expires)})


def checked(details: Details) -> Details:
    """As they are stored. Whatever way they come in, they pass through here."""
    tidied = details.copy()
    if "name" in details:
        tidied["name"] = tidy(details["name"])
    if "list" in details:
        tidied["list"] = tidy(details["list"])
    if "reason" in details:
        tidied["reason"] = names.tidy_reason(details["reason"])
    if (expires := details.get("expires")) is not None and not EXPIRY_RANGE[0] < expires < EXPIRY_RANGE[1]:
        raise InputError("the expiry must lie between the years 1970 and 9999; as a number, it counts seconds")
    return tidied


def listed(connection: Connection, *conditions: ColumnElement[bool]) -> list[Person]:
    return _people(connection, conditions, (people.c.folded_name, people.c.name))


def page(connection: Connection, search: str, list_name: str | None, after: str | None, limit: int) -> list[Person]:
    """From the one after the name `after`. Each word of `search` must be in the name or the reason.

    First come those in whose name the words begin a word, then those whose name holds them, then the rest.
    """
    words = folded(search).split()
    conditions = [
        or_(*(column.contains(word, autoescape=True) for column in (people.c.folded_name, people.c.folded_reason)))
        for word in words
    ]

    def order(folded_name: ColumnElement[str], name: ColumnElement[str]) -> list[ColumnElement[Any]]:
        begin = [(" " + folded_name).contains(f" {word}", autoescape=True) for word in words]
        within = [folded_name.contains(word, autoescape=True) for word in words]
        return [*([case((and_(*begin), 0), (and_(*within), 1), else_=2)] if words else []), folded_name, name]

    places = order(people.c.folded_name, people.c.name)
    if list_name is not None:
        conditions.append(on_list(list_name))
    if after is not None:
        conditions.append(tuple_(*places) > tuple_(*order(literal(folded(after), Text), literal(after, Text))))
    return _people(connection, conditions, places, limit)


def on_list(name: str) -> ColumnElement[bool]:
    """In whatever case. Only the few distinct names are put into lower case, and not every person's."""
    others = people.alias()
    spellings = select(others.c.list).group_by(others.c.list)
    return people.c.list.in_(spellings.having(func.lower(func.min(others.c.list)) == func.lower(name)))


def lists(connection: Connection) -> dict[str, int]:
    sizes = connection.execute(select(people.c.list, func.count()).group_by(people.c.list))
    return dict(sorted(sizes, key=lambda row: folded(row[0])))


def count(connection: Connection) -> int:
    return connection.scalar(select(func.count()).select_from(people)) or 0


def list_called(connection: Connection, name: str, ignoring: int | None = None) -> str | None:
    """The list's name as it is stored, in whatever case `name` was typed. The person `ignoring` does not count."""
    others = [] if ignoring is None else [people.c.id != ignoring]
    if connection.scalar(select(exists().where(people.c.list == name, *others))):
        return name
    stored = connection.scalars(select(people.c.list).where(*others).distinct().order_by(people.c.list))
    return next((each for each in stored if names.same(each, name)), None)


def by_id(connection: Connection, person_id: int) -> Person:
    if found := listed(connection, people.c.id == person_id):
        return found[0]
    raise NotFound("this person is not enrolled, or has been erased")


def find(connection: Connection, name: str) -> Person | None:
    """In whatever case. Of two people from an older store whose names differ only in that, the exact one."""
    name = tidy(name)
    found = [each for each in listed(connection, people.c.folded_name == folded(name)) if names.same(each.name, name)]
    return min(found, key=lambda each: each.name != name, default=None)


def matched_as(connection: Connection, name: str) -> Person | None:
    """The person whom a matcher's gallery calls `name`, even if they have just been renamed."""
    found = listed(connection, people.c.name == name) or listed(connection, people.c.former_name == name)
    return next(iter(found), None)


def require(connection: Connection, name: str) -> Person:
    person = find(connection, name)
    if person is None:
        raise NotFound(f'nobody called "{name}" is enrolled')
    return person


def put(connection: Connection, name: str, details: Details, actor: str) -> int:
    """Add a person, or change the details that are given. Returns the id."""
    if person := find(connection, name):
        change(connection, person, details, actor)
        return person.id
    return add(connection, name, details, actor)


def add(connection: Connection, name: str, details: Details, actor: str) -> int:
    values = checked(Details(name=name, list=DEFAULT_LIST, reason="") | details)
    values["list"] = list_called(connection, values["list"]) or values["list"]
    _take_name(connection, values["name"])
    adding = people.insert().returning(people.c.id)
    person_id: int = connection.execute(adding, {**values, "enrolled": time.time()}).scalar_one()
    audit.note(connection, actor, "enrolled", person_id)
    return person_id


def change(connection: Connection, person: Person, details: Details, actor: str) -> list[Change]:
    """Change the details that are given, the name among them. Returns those that were different."""
    details = checked(details)
    if "list" in details:
        details["list"] = list_called(connection, details["list"], ignoring=person.id) or details["list"]
    values: dict[str, Any] = {key: value for key, value in details.items() if getattr(person, key) != value}
    if not values:
        return []
    changed = person._replace(**values)
    differences = [Change(key, person.fields()[key], changed.fields()[key]) for key in values]
    if "name" in values:
        if (holder := find(connection, changed.name)) and holder.id != person.id:
            raise Conflict(f'someone else is enrolled as "{holder.name}"')
        _take_name(connection, changed.name)
        values["former_name"] = person.name
    values |= {"folded_name": folded(changed.name), "folded_reason": folded(changed.reason)}
    connection.execute(people.update().where(people.c.id == person.id).values(values))
    if (changed.name, changed.expired) != (person.name, person.expired):
        _gallery_changed(connection)
    audit.note(connection, actor, "changed", person.id, changed=differences)
    return differences


def add_photos(
    connection: Connection, person_id: int, new: Sequence[tuple[bytes, Floats]], encoder: str, actor: str
) -> int:
    """Takes packed photos with their features. Returns how many were not there already."""
    have = set(connection.scalars(select(photos.c.view).where(photos.c.person_id == person_id)))
    fresh = {packed: features for packed, features in new if packed not in have}
    for packed, features in fresh.items():
        values = {"person_id": person_id, "encoder": encoder, "features": pack_features(features), "view": packed}
        connection.execute(photos.insert(), values | {"from_camera": is_from_camera(packed)})
    if fresh:
        _gallery_changed(connection)
        audit.note(connection, actor, "photos added", person_id)
    return len(fresh)


def stored_photos(connection: Connection, person_id: int) -> list[dict[str, Any]]:
    """Each photo's measurements, with its JPEG under `picture`."""
    query = select(photos.c.view).where(photos.c.person_id == person_id).order_by(photos.c.id)
    return [msgspec.msgpack.decode(data) for data in connection.scalars(query)]


def first_photo(connection: Connection, name: str) -> View:
    query = select(photos.c.view).join(people).where(people.c.name == name).order_by(photos.c.from_camera, photos.c.id)
    return unpack_photo(connection.execute(query.limit(1)).scalar_one())


def photo(connection: Connection, photo_id: int) -> View:
    return unpack_photo(connection.execute(select(photos.c.view).where(photos.c.id == photo_id)).scalar_one())


def photos_by_id(connection: Connection, photo_ids: Collection[int]) -> dict[int, View]:
    rows = connection.execute(select(photos.c.id, photos.c.view).where(photos.c.id.in_(photo_ids)))
    return {photo_id: unpack_photo(data) for photo_id, data in rows}


def photo_ids(connection: Connection, person_ids: Collection[int]) -> dict[int, dict[int, bool]]:
    """For each person and each of their photos, whether it is matched against. Those that are come first."""
    found: dict[int, dict[int, bool]] = defaultdict(dict)
    query = select(photos.c.person_id, photos.c.id, photos.c.from_camera).where(photos.c.person_id.in_(person_ids))
    for person_id, photo_id, from_camera in connection.execute(query.order_by(photos.c.from_camera, photos.c.id)):
        found[person_id][photo_id] = not from_camera
    return found


def without_usable_photo(connection: Connection) -> list[Person]:
    """Those who cannot be found, as they have only camera views."""
    return listed(connection, ~exists().where(photos.c.person_id == people.c.id, ~photos.c.from_camera))


def remove_photo(connection: Connection, person_id: int, photo_id: int, actor: str) -> None:
    own = photo_ids(connection, [person_id])[person_id]
    if photo_id not in own:
        raise NotFound("this person has no such photo; it may have been removed already")
    if len(own) == 1 or (own[photo_id] and sum(own.values()) == 1):
        raise InputError("this is the person's only photo; add another first, or erase the person")
    connection.execute(photos.delete().where(photos.c.id == photo_id))
    _gallery_changed(connection)
    audit.note(connection, actor, "photo removed", person_id)


def features_of(connection: Connection, person_id: int, encoder: str) -> list[Floats]:
    own = photos.c.person_id == person_id, photos.c.encoder == encoder, ~photos.c.from_camera
    return [unpack_features([row])[0] for row in connection.scalars(select(photos.c.features).where(*own))]


def templates(connection: Connection, current_at: float | None) -> list[Template]:
    """Each photo's features, a person's together. With a time, only of those who have not expired by then.

    Camera views are left out: strangers on that camera share its blur and light, and would match them.
    """
    query = select(photos.c.id, people.c.name, photos.c.encoder, photos.c.features).join(people)
    if current_at is not None:
        query = query.where(or_(people.c.expires.is_(None), people.c.expires > current_at))
    query = query.where(~photos.c.from_camera).order_by(photos.c.person_id, photos.c.id)
    # Decoding all rows in one call would hold Python's interpreter lock, and so the matching, for seconds.
    return [Template(*row) for row in connection.execute(query, execution_options={"yield_per": 200})]


def set_features(connection: Connection, photo_id: int, encoder: str, features: Floats) -> None:
    connection.execute(
        photos.update().where(photos.c.id == photo_id).values(encoder=encoder, features=pack_features(features))
    )


def gallery_version(connection: Connection) -> tuple[int, float | None]:
    """Changes when the names or photos to search do, and not with a list, a reason or an expiry that lies ahead.

    `set_features` leaves it alone, or two matchers with different encoders would make each other reload for ever.
    """
    changes = connection.scalar(select(counters.c.value).where(counters.c.name == _GALLERY_COUNTER)) or 0
    return changes, connection.scalar(select(func.max(people.c.expires)).where(people.c.expires <= time.time()))


def remove(connection: Connection, person_id: int, actor: str) -> None:
    """Every row that is theirs goes with them."""
    if connection.execute(people.delete().where(people.c.id == person_id)).rowcount:
        _gallery_changed(connection)
        audit.note(connection, actor, "erased", person_id)


def _take_name(connection: Connection, name: str) -> None:
    """From now on, a match under it is no longer of someone who once had it."""
    connection.execute(people.update().where(people.c.former_name == name).values(former_name=None))


def _gallery_changed(connection: Connection) -> None:
    counting = counters.update().where(counters.c.name == _GALLERY_COUNTER).values(value=counters.c.value + 1)
    if not connection.execute(counting).rowcount:
        connection.execute(counters.insert(), {"name": _GALLERY_COUNTER, "value": 1})


def _people(
    connection: Connection,
    conditions: Sequence[ColumnElement[bool]],
    order: Sequence[ColumnElement[Any]],
    limit: int | None = None,
) -> list[Person]:
    own = select(func.count()).where(photos.c.person_id == people.c.id).scalar_subquery()
    query = select(*(people.c[field] for field in Person._fields[:-1]), own).where(*conditions)
    return [Person._make(row) for row in connection.execute(query.order_by(*order).limit(limit))]
