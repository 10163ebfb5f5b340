"""The matcher's half of the service: verdicts into the store, and from there to the sinks."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import get_args

import msgspec

from streamwatch import metrics
from streamwatch.alerts.decision import decide
from streamwatch.alerts.suppression import Suppressor
from streamwatch.config import Config
from streamwatch.config.sinks import LOG_SINK
from streamwatch.errors import StoreError
from streamwatch.matching.matcher import Matcher
from streamwatch.matching.recogniser import Recogniser
from streamwatch.service.recorder import Recorder
from streamwatch.service.role import Role
from streamwatch.service.silence import Silence
from streamwatch.sinks.configured import open_sinks
from streamwatch.sinks.dispatcher import Dispatcher
from streamwatch.store import outbox, retention
from streamwatch.store.database import Store
from streamwatch.tracklet import Tracklet
from streamwatch.transport.receiver import Receiver
from streamwatch.transport.wire import Message, Status
from streamwatch.verdict import Outcome
from streamwatch.watchlist.reloading import GalleryReloader

log = logging.getLogger(__name__)
CHORE_SECONDS, RETENTION_SECONDS = 1, 60
TROUBLE_SECONDS = 5
"""A failed write counts against readiness for longer than a worker waits to send again."""
ORPHAN_SECONDS = 3600
"""On a shared store, a sink that this matcher does not know may be another's, in the middle of a change of settings."""
DISPATCHER_STOP_SECONDS = 6


@dataclass
class _Setup:
    """All that depends on the settings, so that a reload replaces it as one."""

    config: Config
    reloader: GalleryReloader
    dispatchers: list[Dispatcher]
    suppressor: Suppressor
    matchers: dict[str, Matcher] = field(default_factory=dict)

    @property
    def threads(self) -> list[GalleryReloader | Dispatcher]:
        return [self.reloader, *self.dispatchers]

    def stop(self) -> None:
        for thread in self.threads:
            thread.stop()
        deadline = time.monotonic() + DISPATCHER_STOP_SECONDS
        for dispatcher in self.dispatchers:
            dispatcher.join(max(deadline - time.monotonic(), 0))


class MatcherRole(Role):
    registry = metrics.MATCHER

    def __init__(self, config: Config, receiver: Receiver, page: str | None) -> None:
        super().__init__()
        self._store, self._receiver, self._page = Store.of(config), receiver, page
        self._orphans_since, self._clock = math.inf, retention.WaryClock()
        self._silence = Silence(self._store)
        self._trouble, self._trouble_until = "", 0.0
        self._chores_due = self._retention_due = 0.0
        self._setup: _Setup | None = None
        self._wanted: _Setup
        self.prepare(config)()

    def prepare(self, config: Config) -> Callable[[], None]:
        dispatchers = [Dispatcher(self._store, sink, self._page) for sink in open_sinks(config)]
        recogniser = Recogniser(config.matching, config.speed.provider)
        setup = _Setup(config, GalleryReloader(self._store, recogniser), dispatchers, Suppressor(recogniser.encoders))
        return lambda: setattr(self, "_wanted", setup)

    def step(self) -> None:
        setup = self._take_on(self._wanted)
        try:
            self._receiver.serve(lambda message: self._handle(message, setup), 0.2)
            if time.monotonic() >= self._chores_due:
                self._chores_due = time.monotonic() + CHORE_SECONDS
                self._do_chores(setup)
        except StoreError as error:
            metrics.STORE_FAILURES.inc()
            if time.monotonic() > self._trouble_until:
                log.error("Withholding acknowledgements: %s", error)
            self._trouble, self._trouble_until = str(error), time.monotonic() + TROUBLE_SECONDS

    def close(self) -> None:
        self._receiver.close()
        if self._setup:
            self._setup.stop()
        self._store.close()

    def not_ready(self) -> str | None:
        return self._store.backend.trouble() or (self._trouble if time.monotonic() < self._trouble_until else None)

    def _take_on(self, wanted: _Setup) -> _Setup:
        if wanted is not self._setup:
            if self._setup:
                self._setup.stop()
            metrics.OUTBOX.clear()
            for thread in wanted.threads:
                thread.start()
            self._setup, self._retention_due = wanted, 0
            if self._receiver.allowed:
                self._receiver.allowed.refresh()
        return wanted

    def _handle(self, message: Message, setup: _Setup) -> None:
        body = message.body
        self._silence.hear(message.node)
        if isinstance(body, Status):
            self._silence.hear(message.node, body.cameras, msgspec.to_builtins(body.details))
            for camera in body.cameras:
                for metric, values in (
                    (metrics.VERDICTS, get_args(Outcome)),
                    (metrics.ALERTS, ("open", "withdrawn", "quieted")),
                ):
                    for value in values:
                        metric.labels(camera, value)
            return
        try:
            with metrics.MATCH_TIME.time():
                self._judge(message, body, setup)
        except StoreError:
            raise
        except Exception:  # Sent again, it would fail again and block all that follows.
            metrics.MESSAGES_DROPPED.labels("failed").inc()
            log.exception("Dropped a tracklet of %r that could not be judged", body.source)

    def _judge(self, message: Message, tracklet: Tracklet, setup: _Setup) -> None:
        node = message.node
        if node not in setup.matchers:
            setup.matchers[node] = setup.reloader.recogniser.matcher(setup.reloader.search)
        matcher = setup.matchers[node]
        matcher.search = setup.reloader.search
        recorder = Recorder(self._store, message, setup.config, setup.suppressor)
        verdicts = decide(tracklet, matcher, recorder)
        for dispatcher in setup.dispatchers if recorder.written else ():
            dispatcher.wake()
        for verdict in verdicts if tracklet.final else ():
            metrics.VERDICTS.labels(tracklet.source, verdict.verdict).inc()

    def _do_chores(self, setup: _Setup) -> None:
        config = setup.config
        if dead := [thread.name for thread in setup.threads if not thread.is_alive()]:
            raise RuntimeError(f"the thread of the {dead[0]} has ended")
        with self._store.reading() as connection:
            waiting = outbox.sizes(connection)
        for sink in config.sink_names:
            metrics.OUTBOX.labels(sink).set(waiting.pop(sink, 0))
        self._orphans_since = min(self._orphans_since, time.monotonic()) if waiting else math.inf
        if time.monotonic() >= self._orphans_since + ORPHAN_SECONDS * self._store.shared:
            with self._store.writing() as connection:
                metrics.OUTBOX_DROPPED.inc(outbox.drop_other_than(connection, config.sink_names))
            log.warning("Dropped the messages for sinks that are no longer configured: %s", waiting)
        listeners = [LOG_SINK, *(sink.name for sink in config.sinks if sink.report_silence)]
        self._silence.review(time.monotonic(), config.silent_after_seconds, listeners)
        if time.monotonic() >= self._retention_due:
            self._retention_due = time.monotonic() + RETENTION_SECONDS
            retention.expire(self._store, config.retention, self._clock.trusted_time())
