"""Turns verdicts into alerts: one for each visit, updated by later views and withdrawn by those that contradict it."""

import uuid
from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from msgspec.structs import replace

from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Alert, Verdict

VISIT_GAP = 30.0
FINISHED_SIGHTINGS = 3
"""A finished track cannot be contradicted, so the best few are all that an alert needs."""


class AlertRepository(Protocol):
    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        """The alerts of the verdict's source in a span of time, oldest first. It may leave out those of other
        people that the verdict's track does not uphold."""
        ...

    def save(self, alert: Alert, before: Alert | None) -> None: ...


def record(verdict: Verdict, repository: AlertRepository) -> None:
    """Apply `verdict` to the alerts in `repository`. Applying it a second time changes nothing."""
    alerts = repository.related(verdict, verdict.start - VISIT_GAP, verdict.end + VISIT_GAP)
    own = [alert for alert in alerts if alert.best.person == verdict.person]
    visit = next((alert for alert in own if _upheld_by(alert, verdict)), own[-1] if own else None)
    for alert in alerts:
        if alert is visit or _upheld_by(alert, verdict):
            others = [sighting for sighting in alert.sightings if sighting.key != verdict.key]
            revised = _revised(alert, [*others, verdict] if alert is visit else others)
            if revised != alert:
                repository.save(revised, alert)
    if verdict.person is not None and visit is None:
        repository.save(Alert(uuid.uuid4().hex, "open", verdict, (verdict,)), None)


def _upheld_by(alert: Alert, verdict: Verdict) -> bool:
    return any(sighting.key == verdict.key for sighting in alert.sightings)


def _revised(alert: Alert, sightings: list[Verdict]) -> Alert:
    reviewed = alert.state in ("confirmed", "rejected")
    if not sightings:
        return replace(alert, state=alert.state if reviewed else "withdrawn", sightings=())
    sightings.sort(key=lambda sighting: (-sighting.score, sighting.key))
    # The span of finished sightings that are no longer kept lives on in `best`.
    spans = [*sightings, alert.best] if sum(each.final for each in alert.sightings) >= FINISHED_SIGHTINGS else sightings
    best = replace(sightings[0], start=min(span.start for span in spans), end=max(span.end for span in spans))
    spare = [sighting for sighting in sightings if sighting.final][FINISHED_SIGHTINGS:]
    kept = tuple(sighting for sighting in sightings if sighting not in spare)
    return Alert(alert.id, alert.state if reviewed else "open", best, kept)


class AlertsInMemory:
    def __init__(self, pictures: bool = True) -> None:
        """Without `pictures`, the views of finished tracks are let go."""
        self._pictures = pictures
        self._alerts: dict[str, dict[str, Alert]] = defaultdict(dict)

    def sightings(self, tracklet: Tracklet) -> list[Verdict]:
        alerts = self._alerts[tracklet.source].values()
        return [each for alert in alerts for each in alert.sightings if each.track == tracklet.track]

    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        return [
            alert
            for alert in self._alerts[verdict.source].values()
            if alert.best.end > start and alert.best.start < end
        ]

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
