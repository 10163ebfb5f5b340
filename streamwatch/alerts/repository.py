"""Keeps visits in the store, and queues each new alert or change of state for the sinks that the rules name."""

from collections.abc import Sequence

from msgspec.structs import replace
from sqlalchemy import Connection

from streamwatch import metrics
from streamwatch.alerts.suppression import Suppressor
from streamwatch.config.sinks import Rule
from streamwatch.store import alerts, outbox, people
from streamwatch.verdict import Alert, Verdict


class Routing:
    def __init__(self, rules: Sequence[Rule], sinks: Sequence[str]) -> None:
        self._rules, self._sinks = rules or [Rule()], sinks

    def cooldowns(self, list_name: str, camera: str) -> dict[str, float]:
        """The sinks that are to hear of such an alert, each with the shortest cooldown of its rules."""
        found: dict[str, float] = {}
        for rule in self._rules:
            if rule.covers_list(list_name) and rule.covers_camera(camera):
                for sink in self._sinks if rule.sinks is None else rule.sinks:
                    found[sink] = min(found.get(sink, rule.cooldown_seconds), rule.cooldown_seconds)
        return found


class StoredAlerts:
    """For one transaction."""

    def __init__(
        self, connection: Connection, node: str, routing: Routing, suppressor: Suppressor | None = None
    ) -> None:
        self._suppressor = suppressor
        self._connection, self._node, self._routing = connection, node, routing
        self.changed: list[Alert] = []
        """The alerts that are new or in a new state."""

    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        found = alerts.related(self._connection, self._node, verdict, start, end)
        return [alert for alert in found if not self._rejected_someone_else(alert, verdict)]

    def _rejected_someone_else(self, alert: Alert, verdict: Verdict) -> bool:
        """The real person, just behind a rejected look-alike, must not vanish into that alert."""
        if alert.state != "rejected" or any(sighting.key == verdict.key for sighting in alert.sightings):
            return False
        return bool(
            self._suppressor and verdict.views and not self._suppressor.same_face(verdict.views, alert.best.views)
        )

    def save(self, alert: Alert, before: Alert | None) -> None:
        person = people.find(self._connection, alert.best.person or "")
        if person is None:  # Erased a moment ago.
            return
        told, quieted_by = alerts.sinks_told(self._connection, alert.id) if before else [], None
        # What an operator may have seen as open is never quieted behind their back.
        if self._suppressor and alert.state == "open" and not told and (before is None or before.state != "open"):
            causes = [
                self._suppressor.rejection_for(self._connection, person.id, each.views) for each in alert.sightings
            ]
            quieted_by = causes[0] if all(causes) else None
            alert = replace(alert, state="quieted") if quieted_by else alert
        alerts.save(self._connection, alert, self._node, person.id, before is None, quieted_by)
        if before is None or before.state != alert.state:
            self.changed.append(alert)
            for sink in told:
                outbox.add_alert(self._connection, sink, alert.id, alert.state)
        if alert.state == "open" and (due := self._due(alert, person, told, new=before is None)):
            alerts.set_sinks_told(self._connection, alert.id, told + due)
            for sink in due:
                outbox.add_alert(self._connection, sink, alert.id, alert.state, caused=alert.best.end)

    def _due(self, alert: Alert, person: people.Person, told: list[str], new: bool) -> list[str]:
        due, source, start = [], alert.best.source, alert.best.start
        for sink, cooldown in self._routing.cooldowns(person.list, source).items():
            if sink in told:
                continue
            if sink not in alerts.told_since(self._connection, person.id, self._node, source, start - cooldown, start):
                due.append(sink)
            elif new:
                metrics.ALERTS_HELD.labels(sink).inc()
        return due
