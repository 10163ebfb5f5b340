"""The stored alerts, as the decision sees them while it judges one worker's message."""

from collections.abc import Iterator
from contextlib import contextmanager

from streamwatch import metrics
from streamwatch.alerts.repository import StoredAlerts
from streamwatch.alerts.routing import Routing
from streamwatch.alerts.suppression import Suppressor
from streamwatch.config import Config
from streamwatch.store import alerts, receipts
from streamwatch.store.database import Store
from streamwatch.tracklet import Tracklet
from streamwatch.transport.wire import Message
from streamwatch.verdict import Verdict


class Recorder:
    def __init__(self, store: Store, message: Message, config: Config, suppressor: Suppressor) -> None:
        self._store, self._message, self._config, self._suppressor = store, message, config, suppressor
        self.written = False

    def sightings(self, tracklet: Tracklet) -> list[Verdict]:
        with self._store.reading() as connection:
            found = alerts.upheld_by(connection, self._message.node, tracklet)
        return [each for alert in found for each in alert.sightings if each.track == tracklet.track]

    @contextmanager
    def transaction(self) -> Iterator[StoredAlerts | None]:
        message, timing = self._message, self._config.visits
        assert isinstance(message.body, Tracklet)
        routing = Routing.of(self._config, message.body.zones)
        clock = alerts.Clock(message.sender, message.body.clock_offset)
        with self._store.writing() as connection:
            stored = StoredAlerts(connection, message.node, routing, self._suppressor, timing, clock)
            yield stored if receipts.is_news(connection, f"{message.node} {message.sender}", message.sequence) else None
        self.written = True
        for alert in stored.changed:
            metrics.ALERTS.labels(alert.best.source, alert.state).inc()
