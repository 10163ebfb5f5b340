"""Removes alerts that are too old, or for which there is no room, with any of their messages that no sink has taken."""

import logging
import time
from collections import Counter
from collections.abc import Iterable

from sqlalchemy import Connection, case, exists, func, select

from streamwatch import metrics
from streamwatch.config import Retention
from streamwatch.store.database import Store
from streamwatch.store.schema import alerts, outbox, receipts

log = logging.getLogger(__name__)
DAY = 86_400
FIRST_TO_GO = {"rejected": 0, "withdrawn": 1, "quieted": 2, "open": 3, "confirmed": 4}
BATCH = 20
LEAP_SECONDS = 600


class WaryClock:
    """A clock that leaps ahead by mistake must not take every alert with it, so a leap is believed only after a day."""

    def __init__(self) -> None:
        self._offset, self._agreed = time.time() - time.monotonic(), time.monotonic()

    def trusted_time(self) -> float:
        now, offset = time.monotonic(), time.time() - time.monotonic()
        if offset < self._offset + LEAP_SECONDS or now - self._agreed > DAY:
            self._offset, self._agreed = offset, now
        return now + self._offset


def expire(store: Store, settings: Retention, now: float) -> int:
    """Returns how many alerts went."""
    oldest = now - settings.days * DAY
    with store.writing() as connection:
        connection.execute(receipts.delete().where(receipts.c.time < oldest))
    with store.reading() as connection:
        old = list(connection.scalars(select(alerts.c.id).where(alerts.c.stored < oldest).order_by(alerts.c.stored)))
    _remove(store, old, "age")
    with store.reading() as connection:
        surplus = _surplus(connection, settings.megabytes * 1e6)
    _remove(store, surplus, "size")
    return len(old) + len(surplus)


def _surplus(connection: Connection, room: float) -> list[str]:
    excess, chosen = (connection.scalar(select(func.sum(alerts.c.size))) or 0) - room, []
    waiting = exists().where(outbox.c.alert_id == alerts.c.id, outbox.c.refused.is_(None))
    order = waiting, case(FIRST_TO_GO, value=alerts.c.state), alerts.c.stored
    for alert_id, size in (
        connection.execute(select(alerts.c.id, alerts.c.size).order_by(*order)).all() if excess > 0 else ()
    ):
        if excess <= 0:
            break
        chosen.append(alert_id)
        excess -= size
    return chosen


def _remove(store: Store, alert_ids: list[str], reason: str) -> None:
    undelivered: Counter[str] = Counter()

    def remove(connection: Connection, batch: Iterable[str]) -> None:
        undelivered.update(connection.scalars(select(outbox.c.sink).where(outbox.c.alert_id.in_(batch))))
        removed = connection.execute(alerts.delete().where(alerts.c.id.in_(batch))).rowcount
        metrics.ALERTS_EXPIRED.labels(reason).inc(removed)

    store.write_in_turns((alert_ids[first : first + BATCH] for first in range(0, len(alert_ids), BATCH)), remove)
    for sink, count in undelivered.items():
        metrics.OUTBOX_EXPIRED.labels(sink).inc(count)
        log.warning("Sink %s: retention removed alerts with %d messages that it never took", sink, count)
