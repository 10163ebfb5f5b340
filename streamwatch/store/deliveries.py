"""What became of each alert at each sink."""

import time
from collections import defaultdict
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, exists, select, tuple_

from streamwatch.store.schema import alerts, deliveries
from streamwatch.times import iso

Outcome = Literal["waiting", "delivered", "held", "refused", "dropped"]
NO_SINK = ""
"""Stands for the sink of an alert that no rule covers."""


class Delivery(NamedTuple):
    sink: str
    outcome: Outcome
    detail: str
    """Why it was not delivered."""
    time: float

    def fields(self) -> dict[str, Any]:
        return self._asdict() | {"sink": self.sink or None, "time": iso(self.time)}


def note(connection: Connection, alert_id: str, sink: str, outcome: Outcome, detail: str = "") -> bool:
    """Returns whether this is the first note of the alert at that sink. An alert that is gone gets none."""
    same = deliveries.c.alert_id == alert_id, deliveries.c.sink == sink
    values = {"outcome": outcome, "detail": detail, "time": time.time()}
    if earlier := connection.execute(select(deliveries.c.outcome, deliveries.c.detail).where(*same)).first():
        if tuple(earlier) != (outcome, detail):
            connection.execute(deliveries.update().where(*same).values(values))
    elif connection.scalar(select(exists().where(alerts.c.id == alert_id))):
        connection.execute(deliveries.insert(), values | {"alert_id": alert_id, "sink": sink})
    return earlier is None


def note_all(connection: Connection, chosen: Select[str, str], outcome: Outcome, detail: str = "") -> None:
    """`chosen` selects pairs of an alert's id and a sink."""
    among = tuple_(deliveries.c.alert_id, deliveries.c.sink).in_(chosen)
    connection.execute(deliveries.update().where(among).values(outcome=outcome, detail=detail, time=time.time()))


def forget(connection: Connection, alert_id: str, sink: str) -> None:
    connection.execute(deliveries.delete().where(deliveries.c.alert_id == alert_id, deliveries.c.sink == sink))


def of(connection: Connection, alert_ids: Collection[str]) -> dict[str, list[Delivery]]:
    found = defaultdict(list)
    query = select(deliveries).where(deliveries.c.alert_id.in_(alert_ids)).order_by(deliveries.c.sink)
    for row in connection.execute(query):
        found[row.alert_id].append(Delivery(row.sink, row.outcome, row.detail, row.time))
    return found
