"""Who did what.

An entry holds an enrolled person's id and not their name, so an erasure leaves nothing in it. What a change replaced
is kept apart, and is erased with the person.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, or_, select

from streamwatch.store.names import folded
from streamwatch.store.schema import audit, changes, people
from streamwatch.times import iso, local, parse_time


class Change(NamedTuple):
    field: str
    old: str | None
    new: str | None

    @property
    def words(self) -> str:
        if self.field == "expires":
            old, new = (local(parse_time(each)) if each else "never" for each in (self.old, self.new))
            return f"the expiry from {old} to {new}"
        return f'the {self.field} from "{self.old}" to "{self.new}"'


class Entry(NamedTuple):
    id: int
    time: float
    actor: str
    action: str
    person_id: int | None
    alert_id: str | None
    person: str | None
    changes: Sequence[Change] = ()

    def fields(self) -> dict[str, Any]:
        changed = [each._asdict() | {"words": each.words} for each in self.changes]
        return self._asdict() | {"time": iso(self.time), "changes": changed}


@dataclass(frozen=True)
class Filter:
    search: str = ""
    """Each word must be in the actor, the action, the person's name or the alert's id."""
    person_id: int | None = None
    alert_id: str | None = None
    since: float | None = None
    until: float | None = None
    before: int | None = None
    """The id of the last entry of the page before."""

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        for word in self.search.split():
            # People are few beside entries, so their names are searched apart.
            named = select(people.c.id).where(people.c.folded_name.contains(folded(word), autoescape=True))
            columns = audit.c.actor, audit.c.action, audit.c.alert_id
            # A LIKE ignores the case of ASCII letters in SQLite, and ILIKE would call Python for every row there.
            plain = (each.contains(text, autoescape=True) for each in columns for text in {word, word.lower()})
            yield or_(*plain, audit.c.person_id.in_(named.correlate(None)))
        for column, wanted in (audit.c.person_id, self.person_id), (audit.c.alert_id, self.alert_id):
            if wanted is not None:
                yield column == wanted
        if self.since is not None:
            yield audit.c.time >= self.since
        if self.until is not None:
            yield audit.c.time <= self.until
        if self.before is not None:
            yield audit.c.id < self.before


def note(
    connection: Connection,
    actor: str,
    action: str,
    person_id: int | None,
    alert_id: str | None = None,
    changed: Sequence[Change] = (),
) -> None:
    values = {"time": time.time(), "actor": actor, "action": action, "person_id": person_id, "alert_id": alert_id}
    entry_id = connection.execute(audit.insert().returning(audit.c.id), values).scalar_one()
    for change in changed:
        connection.execute(changes.insert(), change._asdict() | {"audit_id": entry_id, "person_id": person_id})


def trail(connection: Connection, limit: int, wanted: Filter | None = None) -> list[Entry]:
    """Newest first."""
    entries = _entries(connection, *(wanted or Filter()).conditions(), limit=limit)
    found: dict[int, list[Change]] = defaultdict(list)
    if ids := [entry.id for entry in entries if entry.action == "changed"]:
        query = select(changes).where(changes.c.audit_id.between(min(ids), max(ids))).order_by(changes.c.field)
        for row in connection.execute(query):
            found[row.audit_id].append(Change(row.field, row.old, row.new))
    return [entry._replace(changes=found[entry.id]) for entry in entries]


def last_reviews(connection: Connection, alert_ids: Sequence[str]) -> Mapping[str | None, Entry]:
    """For each alert that has one, its latest decision or undoing."""
    latest = select(func.max(audit.c.id)).where(audit.c.alert_id.in_(alert_ids)).group_by(audit.c.alert_id)
    return {entry.alert_id: entry for entry in _entries(connection, audit.c.id.in_(latest.correlate(None)))}


def latest(connection: Connection, person_id: int, action: str) -> Entry | None:
    return next(iter(_entries(connection, audit.c.person_id == person_id, audit.c.action == action, limit=1)), None)


def latest_change(connection: Connection, person_id: int, field: str) -> Entry | None:
    touched = select(changes.c.audit_id).where(changes.c.person_id == person_id, changes.c.field == field)
    return next(iter(_entries(connection, audit.c.id.in_(touched), limit=1)), None)


def _entries(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Entry]:
    query = select(audit, people.c.name).outerjoin(people, people.c.id == audit.c.person_id).where(*conditions)
    return [Entry(*row) for row in connection.execute(query.order_by(audit.c.id.desc()).limit(limit))]
