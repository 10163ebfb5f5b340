"""Who changed the watchlist or reviewed an alert. It holds ids and no names, so an erasure leaves nothing in it."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, select

from streamwatch.store.schema import audit, people


class Entry(NamedTuple):
    time: float
    actor: str
    action: str
    person_id: int | None
    alert_id: str | None
    person: str | None


def note(connection: Connection, actor: str, action: str, person_id: int | None, alert_id: str | None = None) -> None:
    values = {"time": time.time(), "actor": actor, "action": action, "person_id": person_id, "alert_id": alert_id}
    connection.execute(audit.insert(), values)


def trail(connection: Connection, limit: int) -> list[Entry]:
    """The newest `limit` entries, oldest first."""
    columns = audit.c.time, audit.c.actor, audit.c.action, audit.c.person_id, audit.c.alert_id, people.c.name
    query = (
        select(*columns).outerjoin(people, people.c.id == audit.c.person_id).order_by(audit.c.id.desc()).limit(limit)
    )
    return [Entry(*row) for row in connection.execute(query)][::-1]


def last_watchlist_change(connection: Connection) -> int:
    query = select(audit.c.id).where(audit.c.alert_id.is_(None)).order_by(audit.c.id.desc()).limit(1)
    return connection.scalar(query) or 0
