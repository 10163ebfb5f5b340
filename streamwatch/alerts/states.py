"""An alert's life, as a state machine. Each function takes an alert and returns the next; none does any I/O.

    event           open          withdrawn     quieted       confirmed, rejected
    sighted         open          open [1]      open [1]      unchanged
    contradicted    withdrawn [2] withdrawn     withdrawn [2] unchanged
    decided         the decision  the decision  the decision  the decision
    undone          open          withdrawn     quieted       what it would be without the decision
    released        open          withdrawn     open          unchanged

[1] Quieted, if it has never been open and every sighting resembles a rejected alert. A new alert begins likewise.
[2] If no sighting is left.
"""

import math
import uuid
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from streamwatch.verdict import Alert, Appearance, State, Verdict, Visit

Decision = Literal["confirmed", "rejected"]
Resemblance = Callable[[Verdict], str | None]
"""Gives the id of the rejected alert that a sighting resembles, if there is one."""
DECIDED: tuple[State, ...] = ("confirmed", "rejected")
FINISHED_SIGHTINGS = 3
"""A finished track cannot be contradicted, so the best few are all that an alert needs."""
LISTED_APPEARANCES = 100


def raised(match: Verdict, resembles: Resemblance) -> Alert:
    visit = Visit((Appearance(match.key, match.start, match.end),), announced=match.end)
    cause = resembles(match)
    return Alert(uuid.uuid4().hex, "quieted" if cause else "open", match, (match,), visit, cause)


def sighted(alert: Alert, match: Verdict, resembles: Resemblance, remind_after: float) -> Alert:
    """A track that matches the alert's person has joined the visit, or has been updated.

    A reminder is due when a confirmed person is first sighted anew, and every `remind_after` seconds (0 for never).
    """
    sightings = _strongest([*_without(alert.sightings, match.key), match])
    visit = _with_appearance(alert.visit, match, keep={each.key for each in sightings})
    after = _settled(alert, _requieted(replace(alert, sightings=sightings, visit=visit), resembles))
    returned = visit.remind_on_return and visit.count > alert.visit.count
    lingered = after.best.end - visit.announced >= (remind_after or math.inf)
    if after.state == alert.state and alert.state in ("open", "confirmed") and (returned or lingered):
        still_awaited = visit.remind_on_return and not returned
        visit = replace(visit, announced=after.best.end, reminders=visit.reminders + 1, remind_on_return=still_awaited)
        return replace(after, visit=visit)
    return after


def contradicted(alert: Alert, key: str) -> Alert:
    """Later views of a track no longer match the alert's person."""
    visit = replace(alert.visit, appearances=tuple(each for each in alert.visit.appearances if each.key != key))
    return _settled(alert, replace(alert, sightings=_without(alert.sightings, key), visit=visit))


def decided(alert: Alert, decision: Decision) -> Alert:
    """From here on the alert keeps the pictures that the reviewer saw."""
    return _settled(alert, replace(alert, state=decision))


def undone(alert: Alert) -> Alert:
    return _settled(alert, replace(alert, state="open"))


def released(alert: Alert) -> Alert:
    """The rejection that quieted the alert has been taken back."""
    return _settled(alert, replace(alert, quieted_by=None))


def later_by(alert: Alert, seconds: float) -> Alert:
    """The same alert by a clock that has been stepped."""

    def moved(each: Verdict) -> Verdict:
        return replace(each, start=each.start + seconds, end=each.end + seconds, box_time=each.box_time + seconds)

    appearances = tuple(Appearance(a.key, a.start + seconds, a.end + seconds) for a in alert.visit.appearances)
    visit = replace(alert.visit, appearances=appearances, announced=alert.visit.announced + seconds)
    return replace(alert, best=moved(alert.best), sightings=tuple(map(moved, alert.sightings)), visit=visit)


def _settled(before: Alert, alert: Alert) -> Alert:
    """Works out all that follows from an alert's sightings, its decision and what quieted it."""
    state, best = alert.state, alert.best
    if state not in DECIDED:
        state = "withdrawn" if not alert.sightings else "quieted" if alert.quieted_by else "open"
        best = alert.sightings[0] if alert.sightings else best
    if spans := alert.visit.appearances:
        best = replace(best, start=min(each.start for each in spans), end=max(each.end for each in spans))
    visit = alert.visit
    if state != before.state:
        visit = replace(visit, announced=best.end, remind_on_return=state == "confirmed")
    changed = (state, best.key, best.views) != (before.state, before.best.key, before.best.views)
    return replace(alert, state=state, best=best, visit=visit, version=before.version + changed)


def _requieted(alert: Alert, resembles: Resemblance) -> Alert:
    """What a reviewer may have seen as open is never quieted behind their back."""
    if alert.quieted_by is None:
        return alert
    causes = [resembles(each) for each in alert.sightings]
    return replace(alert, quieted_by=causes[0] if all(causes) else None)


def _without(sightings: Sequence[Verdict], key: str) -> tuple[Verdict, ...]:
    return tuple(each for each in sightings if each.key != key)


def _strongest(sightings: Sequence[Verdict]) -> tuple[Verdict, ...]:
    ranked = sorted(sightings, key=lambda each: (-each.score, each.key))
    spare = {each.key for each in [each for each in ranked if each.final][FINISHED_SIGHTINGS:]}
    return tuple(each for each in ranked if each.key not in spare)


def _with_appearance(visit: Visit, match: Verdict, keep: set[str]) -> Visit:
    others = [each for each in visit.appearances if each.key != match.key]
    listed = sorted([*others, Appearance(match.key, match.start, match.end)], key=lambda each: (each.start, each.key))
    spare = [each for each in listed[1:-1] if each.key not in keep][: max(len(listed) - LISTED_APPEARANCES, 0)]
    appearances = tuple(each for each in listed if each not in spare)
    return replace(visit, appearances=appearances, unlisted=visit.unlisted + len(spare))
