"""Messages that a sink has yet to accept. They are written with their alert, in one transaction."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, select

from streamwatch.store.schema import outbox
from streamwatch.verdict import State


class Pending(NamedTuple):
    id: int
    alert_id: str | None
    fields: dict[str, Any]
    """An alert's state at the time, or the whole of a notice."""
    caused: float | None
    """When the frame was captured that raised a new alert."""


def add_alert(
    connection: Connection, sink: str, alert_id: str, state: State, caused: float | None = None, reminder: int = 0
) -> None:
    fields = {"state": state, "reminder": reminder}
    values = {"sink": sink, "subject": alert_id, "alert_id": alert_id, "fields": fields, "caused": caused}
    connection.execute(outbox.insert(), values | {"attempts": 0})


def add_notice(connection: Connection, sink: str, subject: str, fields: dict[str, Any]) -> None:
    """It replaces a waiting notice on the same subject, so a flapping camera cannot fill the outbox."""
    connection.execute(outbox.delete().where(outbox.c.sink == sink, outbox.c.subject == subject))
    connection.execute(outbox.insert(), {"sink": sink, "subject": subject, "fields": fields, "attempts": 0})


def next_for(connection: Connection, sink: str) -> Pending | None:
    """One alert's messages keep their order, and a message that always fails does not block the others."""
    earlier = outbox.alias()
    blocked = exists().where(earlier.c.sink == sink, earlier.c.subject == outbox.c.subject, earlier.c.id < outbox.c.id)
    columns = outbox.c.id, outbox.c.alert_id, outbox.c.fields, outbox.c.caused
    query = select(*columns).where(outbox.c.sink == sink, ~blocked).order_by(outbox.c.attempts, outbox.c.id).limit(1)
    row = connection.execute(query).first()
    return Pending(*row) if row else None


def delivered(connection: Connection, message_id: int) -> None:
    connection.execute(outbox.delete().where(outbox.c.id == message_id))


def failed(connection: Connection, message_id: int) -> None:
    connection.execute(outbox.update().where(outbox.c.id == message_id).values(attempts=outbox.c.attempts + 1))


def sizes(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(outbox.c.sink, func.count()).group_by(outbox.c.sink)).all())


def drop_other_than(connection: Connection, sinks: Collection[str]) -> int:
    return connection.execute(outbox.delete().where(outbox.c.sink.not_in(sinks))).rowcount
