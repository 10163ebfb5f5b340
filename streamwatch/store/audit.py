"""Who did what. It holds enrolled people's ids and not their names, so an erasure leaves nothing in it."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from streamwatch.store.schema import audit, people


class Entry(NamedTuple):
    id: int
    time: float
    actor: str
    action: str
    person_id: int | None
    alert_id: str | None
    person: str | None


def note(connection: Connection, actor: str, action: str, person_id: int | None, alert_id: str | None = None) -> None:
    values = {"time": time.time(), "actor": actor, "action": action, "person_id": person_id, "alert_id": alert_id}
    connection.execute(audit.insert(), values)


def trail(connection: Connection, limit: int, search: str = "", before: int | None = None) -> list[Entry]:
    """Newest first. Each word of `search` must be in the actor, the action, the person's name or the alert's id."""
    query = select(audit, people.c.name).outerjoin(people, people.c.id == audit.c.person_id)
    for word in search.split():
        # People are few beside entries, so their names are searched apart.
        named = select(people.c.id).where(people.c.name.icontains(word, autoescape=True)).correlate(None)
        columns = audit.c.actor, audit.c.action, audit.c.alert_id
        plain = (column.contains(word.lower(), autoescape=True) for column in columns)
        query = query.where(or_(*plain, audit.c.person_id.in_(named)))
    if before is not None:
        query = query.where(audit.c.id < before)
    return [Entry(*row) for row in connection.execute(query.order_by(audit.c.id.desc()).limit(limit))]


def last_watchlist_change(connection: Connection) -> int:
    query = select(audit.c.id).where(audit.c.alert_id.is_(None), audit.c.person_id.is_not(None))
    return connection.scalar(query.order_by(audit.c.id.desc()).limit(1)) or 0
