"""Groups verdicts into visits: finds the alerts that a verdict upholds or contradicts, or raises a new one."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from msgspec.structs import replace

from streamwatch.alerts import states
from streamwatch.config import Visits
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Alert, Verdict


class AlertRepository(Protocol):
    timing: Visits

    def current(self, verdict: Verdict) -> Verdict:
        """The verdict under its person's present name, as they may have been renamed since the gallery was loaded."""
        ...

    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        """The alerts of the verdict's source in a span of time, oldest first. It may leave out those of other
        people that the verdict's track does not uphold."""
        ...

    def same_face(self, first: Verdict, second: Verdict) -> bool: ...

    def resembled_rejection(self, match: Verdict) -> str | None:
        """The id of a rejected alert whose face the match is closer to than to the enrolled person's."""
        ...

    def save(self, alert: Alert, before: Alert | None) -> None: ...


def record(verdict: Verdict, repository: AlertRepository) -> None:
    """Apply `verdict` to the alerts in `repository`. Applying it a second time changes nothing."""
    verdict, timing, resembles = repository.current(verdict), repository.timing, repository.resembled_rejection
    alerts = repository.related(verdict, verdict.start - timing.gap_seconds, verdict.end + timing.gap_seconds)
    joined = _visit_of(verdict, [alert for alert in alerts if alert.best.person == verdict.person], repository)
    for alert in alerts:
        if alert is joined:
            revised = states.sighted(alert, verdict, resembles, timing.remind_after_seconds)
        elif any(sighting.key == verdict.key for sighting in alert.sightings):
            revised = states.contradicted(alert, verdict.key)
        else:
            continue
        if revised != alert:
            repository.save(revised, alert)
    if verdict.person is not None and joined is None:
        repository.save(states.raised(verdict, resembles), None)


def _visit_of(match: Verdict, alerts: list[Alert], repository: AlertRepository) -> Alert | None:
    """A decision was about one face. Another face must not vanish into it, whether it was confirmed or rejected."""
    for alert in alerts:
        if match.key in {each.key for each in alert.sightings} | {each.key for each in alert.visit.appearances}:
            return alert
    for alert in reversed(alerts):
        if alert.state in states.DECIDED and repository.same_face(match, alert.best):
            return alert
    return next((alert for alert in reversed(alerts) if alert.state not in states.DECIDED), None)


class AlertsInMemory:
    """For a replay, where nobody reviews."""

    def __init__(self, pictures: bool = True, timing: Visits | None = None) -> None:
        """Without `pictures`, the views of finished tracks are let go."""
        self._pictures, self.timing = pictures, timing or Visits()
        self._alerts: dict[str, dict[str, Alert]] = defaultdict(dict)

    def sightings(self, tracklet: Tracklet) -> list[Verdict]:
        alerts = self._alerts[tracklet.source].values()
        return [each for alert in alerts for each in alert.sightings if each.track == tracklet.track]

    def current(self, verdict: Verdict) -> Verdict:
        return verdict

    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        return [
            alert
            for alert in self._alerts[verdict.source].values()
            if alert.best.end > start and alert.best.start < end
        ]

    def same_face(self, first: Verdict, second: Verdict) -> bool:
        return first.key == second.key

    def resembled_rejection(self, match: Verdict) -> str | None:
        return None

    def save(self, alert: Alert, before: Alert | None) -> None:
        if not self._pictures:
            sightings = tuple(replace(each, views=()) if each.final else each for each in alert.sightings)
            alert = replace(alert, best=replace(alert.best, views=()), sightings=sightings)
        self._alerts[alert.best.source][alert.id] = alert

    def transaction(self) -> AbstractContextManager[AlertRepository]:
        return nullcontext(self)

    def standing(self) -> list[Alert]:
        """The alerts that were not withdrawn, in order of their start."""
        alerts = (alert for source in self._alerts.values() for alert in source.values() if alert.sightings)
        return sorted(alerts, key=lambda alert: (alert.best.start, alert.best.track))
