"""Pauses: until a time, the alerts of one person, list or camera are stored, but no sink hears of them."""

import time
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from streamwatch.errors import InputError, NotFound
from streamwatch.store import alerts, audit, names, nodes, people
from streamwatch.store.schema import pauses
from streamwatch.store.schema import people as people_table
from streamwatch.times import iso, local, parse_time

MOST_MINUTES = 366 * 24 * 60


class Subject(NamedTuple):
    """One of a person, a list and a camera."""

    person_id: int | None = None
    list: str | None = None
    camera: str | None = None
    node: str | None = None
    """Narrows `camera` to one node's."""

    def covers(self, person_id: int, list_name: str, node: str, camera: str) -> bool:
        if self.camera is not None:
            return self.camera == camera and self.node in (None, node)
        return self.person_id == person_id if self.list is None else names.same(self.list, list_name)

    @property
    def words(self) -> str:
        """Without a person's name, so that it may stand in the audit trail."""
        if self.camera is not None:
            return f"the camera {self.camera}" + (f" on {self.node}" if self.node else "")
        return "this person" if self.list is None else f"the list {self.list}"


class Pause(NamedTuple):
    id: int
    subject: Subject
    until: float
    actor: str
    person: str | None

    @property
    def title(self) -> str:
        return self.person or self.subject.words

    def fields(self) -> dict[str, Any]:
        timing = {"until": iso(self.until), "by": self.actor}
        return {"id": self.id, "title": self.title, "person": self.person} | self.subject._asdict() | timing


def current(connection: Connection) -> list[Pause]:
    """The one that ends last comes first."""
    query = select(pauses, people_table.c.name).outerjoin(people_table).where(pauses.c.until > time.time())
    return [
        Pause(row.id, Subject(row.person_id, row.list, row.camera, row.node), row.until, row.actor, row.name)
        for row in connection.execute(query.order_by(pauses.c.until.desc(), pauses.c.id))
    ]


def holding(connection: Connection, person_id: int, list_name: str, node: str, camera: str) -> str | None:
    """Why such an alert is held back, if a pause does that."""
    for pause in current(connection):
        if pause.subject.covers(person_id, list_name, node, camera):
            return f"{pause.actor} paused {pause.subject.words} until {local(pause.until)}"
    return None


def ending(until: str | None, minutes: int | None) -> float:
    """When a pause ends, from either way of saying it. A date alone lasts to the end of that day."""
    if until is not None and minutes is None:
        return parse_time(until, end_of_day=True)
    if minutes is not None and until is None:
        return time.time() + 60 * minutes
    raise InputError("say when the pause ends, with either until or minutes")


def begin(connection: Connection, subject: Subject, until: float, actor: str) -> Pause:
    """It replaces a pause of the same subject."""
    subject, now = _existing(connection, subject), time.time()
    if until <= now:
        raise InputError(f"the end of the pause, {local(until)}, has passed")
    same = [pause.id for pause in current(connection) if pause.subject == subject]
    connection.execute(pauses.delete().where((pauses.c.until <= now) | pauses.c.id.in_(same)))
    values = subject._asdict() | {"until": until, "actor": actor}
    pause_id = connection.execute(pauses.insert().returning(pauses.c.id), values).scalar_one()
    audit.note(connection, actor, f"paused {subject.words} until {local(until)}", subject.person_id)
    return next(pause for pause in current(connection) if pause.id == pause_id)


def end(connection: Connection, pause_id: int, actor: str) -> Pause:
    pause = next((each for each in current(connection) if each.id == pause_id), None)
    if pause is None:
        raise NotFound("there is no such pause, or it has ended")
    connection.execute(pauses.delete().where(pauses.c.id == pause_id))
    audit.note(connection, actor, f"resumed {pause.subject.words}", pause.subject.person_id)
    return pause


def _existing(connection: Connection, subject: Subject) -> Subject:
    """Under its stored names. A pause of something misspelt would hold nothing back, and nobody would notice."""
    if sum(each is not None for each in subject[:3]) != 1 or (subject.node is not None and subject.camera is None):
        raise InputError("name one person, one list or one camera to pause")
    if subject.person_id is not None:
        return Subject(people.by_id(connection, subject.person_id).id)
    if subject.list is not None:
        if found := people.list_called(connection, names.tidy(subject.list)):
            return Subject(list=found)
        raise NotFound(f'there is no list called "{subject.list}"')
    known = [(node.name, name) for node in nodes.known(connection) for name in node.cameras] + alerts.cameras(
        connection
    )
    for node, name in sorted(known, key=lambda place: place[1] != subject.camera):
        if names.same(name, subject.camera or "") and subject.node in (None, node):
            return subject._replace(camera=name)
    raise NotFound(f"{subject.words} has never reported")
