"""The matcher's half of the service: verdicts into the store, and from there to the sinks."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import get_args

import msgspec

from streamwatch import metrics
from streamwatch.alerts.decision import decide
from streamwatch.config import Config
from streamwatch.config.sinks import LOG_SINK
from streamwatch.errors import InputError, StoreError
from streamwatch.service.housekeeping import Housekeeper
from streamwatch.service.judging import Judging
from streamwatch.service.recorder import Recorder
from streamwatch.service.role import Role
from streamwatch.service.silence import Silence
from streamwatch.service.snapshots import Snapshots
from streamwatch.sinks.configured import open_sinks
from streamwatch.sinks.dispatcher import Dispatcher
from streamwatch.store import outbox, scenes
from streamwatch.store.database import Store
from streamwatch.tracklet import Clip, Scene, Snapshot, Tracklet
from streamwatch.transport.receiver import Receiver
from streamwatch.transport.wire import Acknowledgement, Message, Status
from streamwatch.verdict import Outcome
from streamwatch.watchlist.reloading import GalleryReloader

log = logging.getLogger(__name__)
CHORE_SECONDS = 1
TROUBLE_SECONDS = 5
"""A failed write counts against readiness for longer than a worker waits to send again."""
ORPHAN_SECONDS = 3600
"""On a shared store, a sink that this matcher does not know may be another's, in the middle of a change of settings."""
DISPATCHER_STOP_SECONDS = 6


@dataclass
class _Setup:
    """All that depends on the settings, so that a reload replaces it as one."""

    config: Config
    judging: Judging
    dispatchers: list[Dispatcher]

    @property
    def threads(self) -> set[GalleryReloader | Dispatcher]:
        return {self.judging.reloader, *self.dispatchers}


class MatcherRole(Role):
    registry = metrics.MATCHER

    def __init__(self, config: Config, receiver: Receiver, page: str | None) -> None:
        super().__init__()
        self._resources = ExitStack()
        self._store = self._resources.enter_context(closing(Store.of(config)))
        # Each would deliver the other's alerts, and drop the messages for sinks that it does not know.
        if not self._store.shared and not self._resources.enter_context(
            self._store.claiming("matching", for_long=True)
        ):
            raise InputError(
                f"state_dir: another `run` or `matcher` is using {config.state_dir}; "
                "give each its own, or let them share a [database]"
            )
        self._receiver, self._page, self.snapshots = receiver, page, Snapshots()
        self._silence, self._housekeeper = Silence(self._store), Housekeeper(self._store, config)
        self._trouble, self._trouble_until = "", 0.0
        self._chores_due, self._orphans_since = 0.0, math.inf
        self._setup: _Setup | None = None
        self._wanted: _Setup | None = None
        self.prepare(config)()

    def start(self) -> None:
        self._housekeeper.start()
        super().start()

    def prepare(self, config: Config) -> Callable[[], None]:
        dispatchers = [Dispatcher(self._store, sink, self._page) for sink in open_sinks(config)]
        if self._wanted and self._wanted.judging.serves(config):
            judging = self._wanted.judging
        else:
            judging = Judging(self._store, config)
            if self._wanted:  # The old search goes on meanwhile. Otherwise alerts would wait for this.
                judging.reloader.search.prepare()
        return lambda: setattr(self, "_wanted", _Setup(config, judging, dispatchers))

    def step(self) -> None:
        assert self._wanted is not None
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
        self._housekeeper.stop()
        if self._setup:
            for thread in self._setup.threads:
                thread.stop()
            deadline = time.monotonic() + DISPATCHER_STOP_SECONDS
            for dispatcher in self._setup.dispatchers:
                dispatcher.join(max(deadline - time.monotonic(), 0))
        self._resources.close()

    def not_ready(self) -> str | None:
        return self._store.backend.trouble() or (self._trouble if time.monotonic() < self._trouble_until else None)

    def _take_on(self, wanted: _Setup) -> _Setup:
        if wanted is not self._setup:
            running = self._setup.threads if self._setup else set()
            # Without waiting: a delivery that is under way keeps its sink's claim until it ends.
            for thread in running - wanted.threads:
                thread.stop()
            metrics.OUTBOX.clear()
            metrics.OUTBOX_REFUSED.clear()
            for thread in wanted.threads - running:
                thread.start()
            self._setup = wanted
            self._housekeeper.use(wanted.config)
            if self._receiver.allowed:
                self._receiver.allowed.refresh()
        return wanted

    def _handle(self, message: Message, setup: _Setup) -> Acknowledgement | None:
        node, body = message.node, message.body
        self._silence.hear(node)
        if isinstance(body, Status):
            self._hear(node, body)
            return Acknowledgement(message.sequence, snapshots=self.snapshots.wanted(node))
        try:
            if isinstance(body, Tracklet):
                with metrics.MATCH_TIME.time():
                    views = self._judge(message, body, setup)
                return Acknowledgement(message.sequence, matched=bool(views), views=views)
            if isinstance(body, Snapshot):
                self.snapshots.put(node, body)
            else:
                self._attach(node, body, setup)
        except StoreError:
            raise
        except Exception:  # Sent again, it would fail again and block all that follows.
            metrics.MESSAGES_DROPPED.labels("failed").inc()
            log.exception("Dropped a %s of %r that could not be judged", type(body).__name__.lower(), body.source)
        return None

    def _hear(self, node: str, status: Status) -> None:
        self._silence.hear(node, status.cameras, msgspec.to_builtins(status.details))
        for camera in status.cameras:
            metrics.ALERTS_UNROUTED.labels(camera)
            for outcome in get_args(Outcome):
                metrics.VERDICTS.labels(camera, outcome)
            for state in "open", "withdrawn", "quieted":
                metrics.ALERTS.labels(camera, state)

    def _attach(self, node: str, body: Scene | Clip, setup: _Setup) -> None:
        with self._store.writing() as connection:
            if isinstance(body, Scene):
                scenes.attach(connection, node, body.source, body.track, "picture", body.jpeg)
            else:
                scenes.attach(connection, node, body.source, body.track, "clip", body.mp4)
        for dispatcher in setup.dispatchers:
            dispatcher.wake()

    def _judge(self, message: Message, tracklet: Tracklet, setup: _Setup) -> tuple[float, ...]:
        """Returns the times of the views that match, if any do."""
        recorder = Recorder(self._store, message, setup.config, setup.judging.suppressor)
        verdicts = decide(tracklet, setup.judging.matcher_of(message.node), recorder)
        for dispatcher in setup.dispatchers if recorder.written else ():
            dispatcher.wake()
        for verdict in verdicts if tracklet.final else ():
            metrics.VERDICTS.labels(tracklet.source, verdict.verdict).inc()
        best = max((verdict for verdict in verdicts if verdict.person), key=lambda each: each.score, default=None)
        return (tuple(view.time for view in best.views) or (best.box_time,)) if best else ()

    def _do_chores(self, setup: _Setup) -> None:
        config = setup.config
        if dead := [thread.name for thread in (*setup.threads, self._housekeeper) if not thread.is_alive()]:
            raise RuntimeError(f"the thread of the {dead[0]} has ended")
        with self._store.reading() as connection:
            waiting, refused = outbox.sizes(connection), outbox.sizes(connection, refused=True)
        for sink in config.sink_names:
            metrics.OUTBOX.labels(sink).set(waiting.pop(sink, 0))
            metrics.OUTBOX_REFUSED.labels(sink).set(refused.pop(sink, 0))
        orphans = Counter(waiting) + Counter(refused)
        self._orphans_since = min(self._orphans_since, time.monotonic()) if orphans else math.inf
        if time.monotonic() >= self._orphans_since + ORPHAN_SECONDS * self._store.shared:
            with self._store.writing() as connection:
                metrics.OUTBOX_DROPPED.inc(outbox.drop_other_than(connection, config.sink_names))
            log.warning("Dropped the messages for sinks that are no longer configured: %s", dict(orphans))
        listeners = [LOG_SINK, *(sink.name for sink in config.sinks if sink.report_silence)]
        self._silence.review(time.monotonic(), config.silent_after_seconds, listeners)
        self.snapshots.forget_stale()
