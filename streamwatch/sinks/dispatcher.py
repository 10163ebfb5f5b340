"""Carries one sink's messages out of the outbox, until the sink has taken or refused each."""

import logging
import threading
import time

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from streamwatch import metrics
from streamwatch.errors import StoreError
from streamwatch.sinks.failures import Refusal, SinkError
from streamwatch.sinks.messages import Message, Sink, alert_fields, alert_picture
from streamwatch.store import alerts, outbox, scenes
from streamwatch.store.database import Store

log = logging.getLogger(__name__)
IDLE_SECONDS = 1
"""How soon a message that another process queued is noticed."""
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 10
SCENE_SECONDS = 0.25
"""How long a new alert waits for its scene, which the worker sends only once it hears of the match."""


class Dispatcher(threading.Thread):
    def __init__(self, store: Store, sink: Sink, page: str | None = None) -> None:
        super().__init__(name=f"sink {sink.name}", daemon=True)
        self._store, self._sink, self._page = store, sink, page
        self._work, self._stopping = threading.Event(), threading.Event()
        self._delivered: int | None = None
        self._pause, self._retry_at = FIRST_RETRY_SECONDS, 0.0
        self._trouble: str | None = None
        for metric in metrics.OF_EACH_SINK:
            metric.labels(sink.name)

    def wake(self) -> None:
        self._work.set()

    def stop(self) -> None:
        self._stopping.set()
        self._work.set()

    def run(self) -> None:
        self._sink.start()
        while True:
            self._work.clear()
            if self._stopping.is_set():
                break
            try:
                with self._store.claiming(f"sink {self._sink.name}") as ours:
                    rest = self._deliver_one() if ours else FIRST_RETRY_SECONDS
            except StoreError as error:
                self._report(f"{error}; it will be tried again")
                rest = IDLE_SECONDS
            self._work.wait(rest)
        self._sink.close()

    def _deliver_one(self) -> float:
        """Returns how long there is nothing more to do."""
        until_retry = self._retry_at - time.monotonic()
        with self._store.reading() as connection:
            pending = outbox.next_for(connection, self._sink.name, retry=until_retry <= 0)
            if pending is None:
                return until_retry if 0 < until_retry < IDLE_SECONDS else IDLE_SECONDS
            if wait := self._wait_for_scene(connection, pending):
                return wait
            message = self._message(connection, pending)
        try:
            if message is None:
                raise Refusal("the stored message or its alert is damaged")
            # On a full disk the delivery cannot be recorded, and must not be repeated for that.
            if pending.id != self._delivered:
                self._send(pending, message)
        except SinkError as error:
            self._fail(pending, error)
        else:
            with self._store.writing() as connection:
                outbox.delivered(connection, pending)
        return 0

    def _wait_for_scene(self, connection: Connection, pending: outbox.Pending) -> float:
        left = (pending.queued or 0) + SCENE_SECONDS - time.time()
        if self._sink.attach_picture and pending.alert_id and pending.caused and 0 < left <= SCENE_SECONDS:
            return 0 if scenes.stored_times(connection, [pending.alert_id]) else left
        return 0

    def _message(self, connection: Connection, pending: outbox.Pending) -> Message | None:
        try:
            fields = outbox.fields_of(connection, pending)
            if pending.alert_id is None:
                return Message(fields) if "type" in fields else None
            alert = alerts.require(connection, pending.alert_id)
            if alert.damaged:
                return None
            fields = alert_fields(alert, self._page) | fields
            if not self._sink.attach_picture:
                return Message(fields)
            return Message(fields, alert_picture(connection, alert), scenes.of(connection, alert.id, alert.best.track))
        except DBAPIError:
            raise
        except Exception:  # Damage can take any form, and must not hold up the healthy alerts.
            return None

    def _send(self, pending: outbox.Pending, message: Message) -> None:
        try:
            self._sink.send(message)
        except SinkError:
            raise
        except Exception as error:  # It would stop the matcher at every start. Its text might hold the address.
            raise Refusal(f"the message cannot be sent ({type(error).__name__})") from None
        self._delivered, self._pause, self._retry_at, self._trouble = pending.id, FIRST_RETRY_SECONDS, 0, None
        metrics.DELIVERIES.labels(self._sink.name).inc()
        if pending.caused:
            metrics.ALERT_DELAY.labels(self._sink.name).observe(max(time.time() - pending.caused, 0))

    def _fail(self, pending: outbox.Pending, error: SinkError) -> None:
        if refused := isinstance(error, Refusal):
            metrics.SINK_REFUSALS.labels(self._sink.name).inc()
            self._report(f"{error}; the message is set aside for `streamwatch alerts resend`")
        else:
            metrics.SINK_FAILURES.labels(self._sink.name).inc()
            self._report(f"{error}; it will be tried again")
            self._retry_at, self._pause = time.monotonic() + self._pause, min(2 * self._pause, LONGEST_RETRY_SECONDS)
        with self._store.writing() as connection:
            outbox.failed(connection, pending, str(error), refused)

    def _report(self, trouble: str) -> None:
        if trouble != self._trouble:
            log.error("Sink %s: %s", self._sink.name, trouble)
        self._trouble = trouble
