"""Queues an alert's messages for the sinks, and notes which sinks it was held back from and why."""

import logging

from sqlalchemy import Connection

from streamwatch import metrics
from streamwatch.alerts.routing import Route, Routing
from streamwatch.store import alerts, deliveries, outbox, pauses
from streamwatch.store.people import Person
from streamwatch.verdict import Alert

log = logging.getLogger(__name__)
UNROUTED = "no rule covers this list and camera"


class Announcer:
    """For the alerts of one person on one node, in one transaction."""

    def __init__(self, connection: Connection, routing: Routing, person: Person, node: str) -> None:
        self._connection, self._routing, self._person, self._node = connection, routing, person, node

    def announce(self, alert: Alert) -> None:
        """To each sink that has yet to hear of the alert, unless something holds it back."""
        connection, routes = self._connection, self._routing.routes(self._person.list, alert.best)
        told, due = alerts.sinks_told(connection, alert.id), []
        if not routes and not told and deliveries.note(connection, alert.id, deliveries.NO_SINK, "held", UNROUTED):
            metrics.ALERTS_UNROUTED.labels(alert.best.source).inc()
            log.warning("Alert %s on %s reaches no sink: %s", alert.id, alert.best.source, UNROUTED)
        for sink, route in routes.items():
            if sink in told:
                continue
            if not (why := self._obstacle(alert, route) or self._cooling(alert, sink, route)):
                due.append(sink)
                outbox.add_alert(connection, sink, alert.id, alert.state, caused=alert.best.end)
                deliveries.note(connection, alert.id, sink, "waiting")
            elif deliveries.note(connection, alert.id, sink, "held", why):
                metrics.ALERTS_HELD.labels(sink).inc()
        if due:
            alerts.set_sinks_told(connection, alert.id, told + due)
            deliveries.forget(connection, alert.id, deliveries.NO_SINK)

    def remind(self, alert: Alert) -> None:
        """Tell the sinks that know of the alert that its visit goes on."""
        routes = self._routing.routes(self._person.list, alert.best)
        for sink in alerts.sinks_told(self._connection, alert.id):
            if sink in routes and not self._obstacle(alert, routes[sink]):
                outbox.add_alert(self._connection, sink, alert.id, alert.state, reminder=alert.visit.reminders)

    def _obstacle(self, alert: Alert, route: Route) -> str | None:
        person, camera = self._person, alert.best.source
        return route.held or pauses.holding(self._connection, person.id, person.list, self._node, camera)

    def _cooling(self, alert: Alert, sink: str, route: Route) -> str | None:
        place, start = (self._person.id, self._node, alert.best.source), alert.best.start
        if route.cooldown and sink in alerts.told_since(self._connection, *place, start - route.cooldown, start):
            return "it was told of this person within its rule's cooldown"
        return None
