"""Keeps visits in the store, and queues each new alert, change of state and reminder for the sinks."""

from sqlalchemy import Connection

from streamwatch.alerts import states
from streamwatch.alerts.announcing import Announcer
from streamwatch.alerts.routing import Routing
from streamwatch.alerts.suppression import Suppressor
from streamwatch.config import Visits
from streamwatch.store import alerts, outbox, people
from streamwatch.store.alerts import Clock
from streamwatch.verdict import Alert, Verdict


class StoredAlerts:
    """One node's alerts, for one transaction."""

    def __init__(
        self,
        connection: Connection,
        node: str,
        routing: Routing | None,
        suppressor: Suppressor | None = None,
        timing: Visits | None = None,
        clock: Clock | None = None,
    ) -> None:
        """Without `routing`, no sink is told of them."""
        self._connection, self._node, self._routing = connection, node, routing
        self._suppressor, self._clock = suppressor, clock
        self.timing = timing or Visits()
        self.changed: list[Alert] = []
        """The alerts that are new or in a new state."""

    def current(self, verdict: Verdict) -> Verdict:
        person = self._person(verdict)
        return verdict.of(person.name) if person else verdict

    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        """A visit that spans a step of the worker's clock is first moved to the new time, so that it stays one."""
        connection, clock = self._connection, self._clock
        if clock and verdict.person:
            for alert, step in alerts.across_clock_step(connection, self._node, verdict, start, end, clock):
                alerts.update(connection, states.later_by(alert, step), alert, clock)
        return alerts.related(connection, self._node, verdict, start, end)

    def same_face(self, first: Verdict, second: Verdict) -> bool:
        if self._suppressor and first.views and second.views:
            return self._suppressor.same_face(first.views, second.views)
        return False

    def resembled_rejection(self, match: Verdict) -> str | None:
        if self._suppressor and (person := self._person(match)):
            return self._suppressor.rejection_for(self._connection, person.id, match.views)
        return None

    def save(self, alert: Alert, before: Alert | None) -> None:
        connection, person = self._connection, self._person(alert.best)
        if person is None:  # Erased a moment ago.
            return
        if before is None:
            alerts.add(connection, alert, self._node, person.id, self._clock)
        else:
            update(connection, alert, before, self._clock)
        if before is None or alert.state != before.state:
            self.changed.append(alert)
        if self._routing and alert.state in ("open", "confirmed"):
            announcer = Announcer(connection, self._routing, person, self._node)
            if before and alert.visit.reminders > before.visit.reminders:
                announcer.remind(alert)
            announcer.announce(alert)

    def _person(self, verdict: Verdict) -> people.Person | None:
        return people.matched_as(self._connection, verdict.person) if verdict.person else None


def update(connection: Connection, alert: Alert, before: Alert, clock: Clock | None = None) -> None:
    """Store a changed alert. The sinks that know of it hear if its state is new."""
    alerts.update(connection, alert, before, clock)
    if alert.state != before.state:
        for sink in alerts.sinks_told(connection, alert.id):
            outbox.add_alert(connection, sink, alert.id, alert.state)
