"""Carries one sink's messages out of the outbox, until the sink has taken each."""

import logging
import threading
import time

from streamwatch import metrics
from streamwatch.errors import StoreError
from streamwatch.sinks.messages import Message, Sink, SinkError, alert_fields, alert_picture
from streamwatch.store import alerts, outbox
from streamwatch.store.database import Store

log = logging.getLogger(__name__)
IDLE_SECONDS = 1
"""How soon a message that another process queued is noticed."""
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 10


class Dispatcher(threading.Thread):
    def __init__(self, store: Store, sink: Sink, page: str | None = None) -> None:
        super().__init__(name=f"sink {sink.name}", daemon=True)
        self._store, self._sink, self._page = store, sink, page
        self._work, self._stopping = threading.Event(), threading.Event()
        self._delivered: int | None = None
        for metric in metrics.DELIVERIES, metrics.SINK_FAILURES, metrics.ALERT_DELAY, metrics.ALERTS_HELD:
            metric.labels(sink.name)

    def wake(self) -> None:
        self._work.set()

    def stop(self) -> None:
        self._stopping.set()
        self._work.set()

    def run(self) -> None:
        self._sink.start()
        pause, trouble = FIRST_RETRY_SECONDS, None
        while not self._stopping.is_set():
            self._work.clear()
            try:
                with self._store.claiming(f"sink {self._sink.name}") as ours:
                    delivered = ours and self._deliver_one()
                if not delivered:
                    self._work.wait(IDLE_SECONDS)
                pause, trouble = FIRST_RETRY_SECONDS, None
            except (SinkError, StoreError) as error:
                if str(error) != trouble:
                    log.error("Sink %s: %s; it will be tried again", self._sink.name, error)
                self._stopping.wait(pause)
                pause, trouble = min(2 * pause, LONGEST_RETRY_SECONDS), str(error)
        self._sink.close()

    def _deliver_one(self) -> bool:
        with self._store.reading() as connection:
            pending = outbox.next_for(connection, self._sink.name)
            if pending is None:
                return False
            message = Message(pending.fields)
            if pending.alert_id:
                summary = alerts.require(connection, pending.alert_id)
                picture = alert_picture(connection, summary) if self._sink.attach_picture else None
                message = Message(alert_fields(summary, self._page) | pending.fields, picture)
        # On a full disk the delivery cannot be recorded, and must not be repeated for that.
        if pending.id != self._delivered:
            self._send(pending, message)
        with self._store.writing() as connection:
            outbox.delivered(connection, pending.id)
        return True

    def _send(self, pending: outbox.Pending, message: Message) -> None:
        try:
            self._sink.send(message)
        except SinkError:
            metrics.SINK_FAILURES.labels(self._sink.name).inc()
            with self._store.writing() as connection:
                outbox.failed(connection, pending.id)
            raise
        self._delivered = pending.id
        metrics.DELIVERIES.labels(self._sink.name).inc()
        if pending.caused:
            metrics.ALERT_DELAY.labels(self._sink.name).observe(max(time.time() - pending.caused, 0))
