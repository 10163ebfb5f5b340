"""Messages that a sink has yet to accept. They are written with their alert, in one transaction.

One that a sink refuses is set aside: it is not tried again until an operator asks for that.
"""

import time
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, select

from streamwatch.store import deliveries
from streamwatch.store.schema import failing_sinks, outbox
from streamwatch.verdict import State

_WAITING = outbox.c.refused.is_(None)


class Pending(NamedTuple):
    id: int
    sink: str
    subject: str
    alert_id: str | None
    caused: float | None
    """When the frame was captured that raised a new alert."""
    queued: float | None
    refused: str | None
    """Why it is set aside, if it is."""


class Trouble(NamedTuple):
    sink: str
    waiting: int
    refused: int
    error: str
    since: float


_PENDING = [outbox.c[name] for name in Pending._fields]


def add_alert(
    connection: Connection, sink: str, alert_id: str, state: State, caused: float | None = None, reminder: int = 0
) -> None:
    fields = {"state": state, "reminder": reminder}
    _add(connection, sink=sink, subject=alert_id, alert_id=alert_id, fields=fields, caused=caused)


def add_notice(connection: Connection, sink: str, subject: str, fields: dict[str, Any]) -> None:
    """It replaces a waiting notice on the same subject, so a flapping camera cannot fill the outbox."""
    connection.execute(outbox.delete().where(outbox.c.sink == sink, outbox.c.subject == subject))
    _add(connection, sink=sink, subject=subject, fields=fields)


def _add(connection: Connection, **values: object) -> None:
    connection.execute(outbox.insert(), values | {"attempts": 0, "queued": time.time()})


def next_for(connection: Connection, sink: str, retry: bool = True) -> Pending | None:
    """One alert's messages keep their order. Those that have failed come last, and only with `retry`."""
    earlier = outbox.alias()
    same = earlier.c.sink == sink, earlier.c.subject == outbox.c.subject
    blocked = exists().where(*same, earlier.c.id < outbox.c.id, earlier.c.refused.is_(None))
    query = select(*_PENDING).where(outbox.c.sink == sink, _WAITING, ~blocked)
    query = query if retry else query.where(outbox.c.attempts == 0)
    row = connection.execute(query.order_by(outbox.c.attempts, outbox.c.id).limit(1)).first()
    return Pending(*row) if row else None


def fields_of(connection: Connection, message: Pending) -> dict[str, Any]:
    """An alert's state at the time, or the whole of a notice."""
    return dict(connection.execute(select(outbox.c.fields).where(outbox.c.id == message.id)).scalar_one())


def delivered(connection: Connection, message: Pending) -> None:
    """Earlier messages on its subject that were set aside go too: sent now, they would tell of an old state."""
    same = outbox.c.sink == message.sink, outbox.c.subject == message.subject
    connection.execute(outbox.delete().where(*same, outbox.c.id <= message.id))
    connection.execute(failing_sinks.delete().where(failing_sinks.c.name == message.sink))
    if message.alert_id:
        deliveries.note(connection, message.alert_id, message.sink, "delivered")


def failed(connection: Connection, message: Pending, why: str, refused: bool) -> None:
    changes = {"attempts": outbox.c.attempts + 1, "refused": why if refused else None}
    connection.execute(outbox.update().where(outbox.c.id == message.id).values(changes))
    if not connection.execute(
        failing_sinks.update().where(failing_sinks.c.name == message.sink).values(trouble=why)
    ).rowcount:
        connection.execute(failing_sinks.insert(), {"name": message.sink, "trouble": why, "since": time.time()})
    if message.alert_id:
        deliveries.note(connection, message.alert_id, message.sink, "refused" if refused else "waiting", why)


def set_aside(connection: Connection, sink: str | None = None) -> list[Pending]:
    query = select(*_PENDING).where(~_WAITING).order_by(outbox.c.id)
    return [Pending(*row) for row in connection.execute(query if sink is None else query.where(outbox.c.sink == sink))]


def send_again(connection: Connection, sink: str | None = None) -> int:
    """Queue what one sink, or any, has refused. Returns how many messages that is."""
    chosen = [~_WAITING] if sink is None else [~_WAITING, outbox.c.sink == sink]
    deliveries.note_all(connection, select(outbox.c.alert_id, outbox.c.sink).where(*chosen), "waiting")
    return connection.execute(outbox.update().where(*chosen).values(refused=None, attempts=0, caused=None)).rowcount


def sizes(connection: Connection, refused: bool = False) -> dict[str, int]:
    """How many messages wait for each sink, or else are set aside."""
    query = select(outbox.c.sink, func.count()).where(~_WAITING if refused else _WAITING).group_by(outbox.c.sink)
    return dict(connection.execute(query).all())


def troubles(connection: Connection) -> list[Trouble]:
    """The sinks that are failing now, or have messages set aside."""
    waiting, refused = sizes(connection), sizes(connection, refused=True)
    oldest = select(outbox.c.sink, func.max(outbox.c.refused), func.coalesce(func.min(outbox.c.queued), time.time()))
    found = {
        sink: (why, since) for sink, why, since in connection.execute(oldest.where(~_WAITING).group_by(outbox.c.sink))
    }
    found |= {sink: (why, since) for sink, why, since in connection.execute(select(failing_sinks)) if sink in waiting}
    return [Trouble(sink, waiting.get(sink, 0), refused.get(sink, 0), *found[sink]) for sink in sorted(found)]


def drop_other_than(connection: Connection, sinks: Collection[str]) -> int:
    gone = outbox.c.sink.not_in(sinks)
    deliveries.note_all(
        connection, select(outbox.c.alert_id, outbox.c.sink).where(gone), "dropped", "the sink was removed"
    )
    connection.execute(failing_sinks.delete().where(failing_sinks.c.name.not_in(sinks)))
    return connection.execute(outbox.delete().where(gone)).rowcount
