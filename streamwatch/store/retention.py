"""Removes alerts that are too old, or for which there is no room. Undelivered ones always stay."""

import time

from sqlalchemy import case, exists, func, select

from streamwatch import metrics
from streamwatch.config import Retention
from streamwatch.store.database import Store
from streamwatch.store.schema import alerts, outbox, receipts

DAY = 86_400
FIRST_TO_GO = {"rejected": 0, "withdrawn": 1, "quieted": 2, "open": 3, "confirmed": 4}
BATCH = 500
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


def expire(store: Store, settings: Retention, now: float) -> None:
    delivered = ~exists().where(outbox.c.alert_id == alerts.c.id)
    with store.writing() as connection:
        old = connection.execute(alerts.delete().where(alerts.c.stored < now - settings.days * DAY, delivered)).rowcount
        connection.execute(receipts.delete().where(receipts.c.time < now - settings.days * DAY))
        excess = (connection.scalar(select(func.sum(alerts.c.size))) or 0) - settings.megabytes * 1e6
        surplus = []
        if excess > 0:
            order = case(FIRST_TO_GO, value=alerts.c.state), alerts.c.stored
            for alert_id, size in connection.execute(
                select(alerts.c.id, alerts.c.size).where(delivered).order_by(*order)
            ).all():
                if excess > 0:
                    surplus.append(alert_id)
                    excess -= size
        for first in range(0, len(surplus), BATCH):
            connection.execute(alerts.delete().where(alerts.c.id.in_(surplus[first : first + BATCH])))
    metrics.ALERTS_EXPIRED.labels("age").inc(old)
    metrics.ALERTS_EXPIRED.labels("size").inc(len(surplus))
    if old or surplus:
        store.scrub(rewrite=False)
