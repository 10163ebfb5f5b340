"""Stored alerts and their pictures. What state they take is decided in `alerts.states`."""

import logging
import math
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Row, Select, func, or_, select

from streamwatch.errors import InputError, NotFound
from streamwatch.store import packing, scenes
from streamwatch.store.names import folded
from streamwatch.store.packing import DAMAGE, VerdictNote, pack_verdicts, unpack_verdicts
from streamwatch.store.people import on_list
from streamwatch.store.schema import alerts, people
from streamwatch.tracklet import Tracklet, View
from streamwatch.verdict import Alert, Appearance, Candidate, State, Verdict, Visit

log = logging.getLogger(__name__)
ID_LENGTH = 32
CLOCK_STEP_SECONDS = 1
_Row = Row[*tuple[Any, ...]]
_COLUMNS = [column for column in alerts.c if column is not alerts.c.evidence]
_STATE_UNINDEXED = alerts.c.state.concat("")
"""Beside a person, so that SQLite reads that person's few alerts and not all of a state."""


class Clock(NamedTuple):
    """How a worker made an alert's times."""

    run: str
    """Names one run of the worker, throughout which its monotonic clock is one and the same."""
    offset: float
    """What it added to that clock."""


class Summary(NamedTuple):
    """An alert without its pictures."""

    id: str
    state: State
    node: str
    sinks: list[str]
    person_id: int
    list: str
    reason: str
    quieted_by: str | None
    best: Verdict
    visit: Visit
    version: int
    damaged: bool
    """Its stored verdict cannot be read, so `best` holds only the person, the place and the times."""

    @property
    def cursor(self) -> str:
        """Its place in the order, which stays valid when the alert is gone."""
        return f"{self.best.start!r}_{self.id}"


@dataclass(frozen=True)
class Filter:
    person: str | None = None
    """A whole name."""
    list: str | None = None
    source: str | None = None
    state: State | None = None
    since: float | None = None
    until: float | None = None
    """A visit fits if any of it lies between `since` and this."""
    after: str | None = None
    """The `cursor` of the last alert of the page before."""
    search: str = ""
    """Words that must each be in the person's name."""
    person_id: int | None = None
    node: str | None = None

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        whose = [people.c.folded_name.contains(word, autoescape=True) for word in folded(self.search).split()]
        if self.person is not None:
            whose += people.c.folded_name == folded(self.person), func.lower(people.c.name) == func.lower(self.person)
        if self.list is not None:
            whose.append(on_list(self.list))
        if whose:
            yield alerts.c.person_id.in_(select(people.c.id).where(*whose))
        for column in "source", "state", "person_id", "node":
            if (wanted := getattr(self, column)) is not None:
                yield alerts.c[column] == wanted
        if self.since is not None:
            # The bound on the start is implied, and lets an index do the work.
            others = alerts.alias()
            earliest = select(func.min(others.c.started + 0)).where(others.c.ended >= self.since)
            yield (alerts.c.ended >= self.since) & (alerts.c.started >= earliest.scalar_subquery())
        if self.until is not None:
            yield alerts.c.started <= self.until
        if self.after is not None:
            started, last_id = _parse_cursor(self.after)
            yield (alerts.c.started <= started) & ((alerts.c.started < started) | (alerts.c.id < last_id))


def summaries(connection: Connection, wanted: Filter | None = None, limit: int | None = None) -> list[Summary]:
    """Newest first."""
    return _summaries(connection, *(wanted or Filter()).conditions(), limit=limit)


def require(connection: Connection, id_prefix: str) -> Summary:
    prefix = id_prefix.lower()
    begins = alerts.c.id == prefix if len(prefix) == ID_LENGTH else alerts.c.id.startswith(prefix)
    found = _summaries(connection, begins, limit=2) if prefix.isalnum() else []
    if len(found) != 1:
        raise NotFound(f'{"more than one" if found else "no"} alert has an id that starts with "{id_prefix}"')
    return found[0]


def by_ids(connection: Connection, alert_ids: Collection[str]) -> list[Summary]:
    return _summaries(connection, alerts.c.id.in_(alert_ids), limit=None)


def counts(connection: Connection, wanted: Filter | None = None) -> dict[State, int]:
    query = select(alerts.c.state, func.count()).where(*(wanted or Filter()).conditions())
    return dict(connection.execute(query.group_by(alerts.c.state)).all())


def cameras(connection: Connection) -> list[tuple[str, str]]:
    """The node and the source of every camera that has an alert."""
    return [(node, source) for node, source in connection.execute(select(alerts.c.node, alerts.c.source).distinct())]


def picture_notes(connection: Connection, alert_ids: list[str]) -> dict[str, list[VerdictNote]]:
    """For each alert, the sightings that it has pictures of, the shown one first. A damaged alert has none."""
    notes: dict[str, list[VerdictNote]] = {alert_id: [] for alert_id in alert_ids}
    for row in connection.execute(select(alerts.c.id, alerts.c.evidence).where(alerts.c.id.in_(alert_ids))):
        with suppress(*DAMAGE):
            notes[row.id] = packing.verdict_notes(row.evidence)
    return notes


def rejected_views(connection: Connection, person_id: int, limit: int) -> dict[str, tuple[View, ...]]:
    query = select(alerts.c.id, alerts.c.evidence).where(
        alerts.c.person_id == person_id, _STATE_UNINDEXED == "rejected"
    )
    found = {}
    for row in connection.execute(query.order_by(alerts.c.started.desc()).limit(limit)):
        with suppress(*DAMAGE):
            found[row.id] = unpack_verdicts(row.evidence, 1)[0].views
    return {alert_id: views for alert_id, views in found.items() if views}


def load(connection: Connection, alert_id: str) -> Alert:
    """A damaged alert comes without pictures or sightings."""
    row = connection.execute(_whole(alerts.c.id == alert_id)).one()
    best = _best(row) or _outline(row)
    return _alert(row) or Alert(row.id, row.state, best, (), _visit(row, best), row.quieted_by, row.version)


def related(connection: Connection, node: str, verdict: Verdict, start: float, end: float) -> list[Alert]:
    """The alerts in a span of time that are of the verdict's person, or that its track upholds."""
    concerned = or_(people.c.name == verdict.person, alerts.c.tracks.contains(f" {verdict.key} "))
    place = alerts.c.node == node, alerts.c.source == verdict.source
    return _alerts(connection, *place, alerts.c.ended > start, alerts.c.started < end, concerned)


def across_clock_step(
    connection: Connection, node: str, verdict: Verdict, start: float, end: float, clock: Clock
) -> list[tuple[Alert, float]]:
    """The alerts of the verdict's person that would lie in the span if the worker's clock had not been stepped since.

    Each comes with the size of the step.
    """
    offset, step = alerts.c.clock_offset, clock.offset - alerts.c.clock_offset
    found = []
    for stepped in offset < clock.offset - CLOCK_STEP_SECONDS, offset > clock.offset + CLOCK_STEP_SECONDS:
        candidates = select(alerts.c.id).where(alerts.c.clock == clock.run, stepped).correlate(None)
        if connection.scalar(candidates.limit(1)):
            place = alerts.c.node == node, alerts.c.source == verdict.source, people.c.name == verdict.person
            span = alerts.c.ended + step > start, alerts.c.started + step < end
            rows = connection.execute(_whole(alerts.c.clock == clock.run, stepped, *place, *span))
            found += [(alert, clock.offset - row.clock_offset) for row in rows if (alert := _alert(row))]
    return found


def upheld_by(connection: Connection, node: str, tracklet: Tracklet) -> list[Alert]:
    """The alerts that a face of the tracklet's track upholds."""
    place = alerts.c.node == node, alerts.c.source == tracklet.source
    # Such an alert spans the track so far. The second allows for rounding.
    recent = alerts.c.ended >= tracklet.start - 1
    return _alerts(connection, *place, recent, alerts.c.tracks.contains(f" {tracklet.track}."))


def quieted_by(connection: Connection, rejected: Summary) -> list[Alert]:
    return _alerts(connection, alerts.c.person_id == rejected.person_id, alerts.c.quieted_by == rejected.id)


def add(connection: Connection, alert: Alert, node: str, person_id: int, clock: Clock | None = None) -> None:
    fixed = {"id": alert.id, "person_id": person_id, "node": node, "source": alert.best.source, "stored": time.time()}
    values: dict[str, Any] = fixed | _state_values(alert, clock) | _sighting_values(alert)
    connection.execute(alerts.insert(), values | {"sinks": [], "size": len(values["evidence"])})


def update(connection: Connection, alert: Alert, before: Alert, clock: Clock | None = None) -> None:
    values = _state_values(alert, clock)
    if (alert.best, alert.sightings) != (before.best, before.sightings):
        values |= _sighting_values(alert)
        scene_bytes = scenes.keep_only(connection, alert.id, {each.track for each in alert.pictured})
        values["size"] = len(values["evidence"]) + scene_bytes
    connection.execute(alerts.update().where(alerts.c.id == alert.id).values(values))


def ids_of(connection: Connection, person_ids: Collection[int]) -> list[str]:
    return list(connection.scalars(select(alerts.c.id).where(alerts.c.person_id.in_(person_ids))))


def remove(connection: Connection, alert_id: str) -> None:
    connection.execute(alerts.delete().where(alerts.c.id == alert_id))


def sinks_told(connection: Connection, alert_id: str) -> list[str]:
    told: list[str] = connection.execute(select(alerts.c.sinks).where(alerts.c.id == alert_id)).scalar_one()
    return told


def set_sinks_told(connection: Connection, alert_id: str, sinks: list[str]) -> None:
    connection.execute(alerts.update().where(alerts.c.id == alert_id).values(sinks=sinks))


def told_since(connection: Connection, person_id: int, node: str, source: str, since: float, until: float) -> set[str]:
    """The sinks that were told of this person on this camera by an alert that began in a span and still stands."""
    place = alerts.c.person_id == person_id, alerts.c.node == node, alerts.c.source == source
    recent = alerts.c.started > since, alerts.c.started < until, _STATE_UNINDEXED.in_(("open", "confirmed"))
    return {sink for sinks in connection.scalars(select(alerts.c.sinks).where(*place, *recent)) for sink in sinks}


def _state_values(alert: Alert, clock: Clock | None) -> dict[str, Any]:
    values = {"state": alert.state, "quieted_by": alert.quieted_by, "version": alert.version}
    timed = {"clock": clock.run, "clock_offset": clock.offset} if clock else {}
    return values | timed | {"visit": msgspec.msgpack.encode(alert.visit)}


def _sighting_values(alert: Alert) -> dict[str, Any]:
    """`evidence` begins with the shown sighting, and `tracks` says which of its sightings uphold the alert."""
    return {
        "started": alert.best.start,
        "ended": alert.best.end,
        "tracks": "".join(f" {sighting.key} " for sighting in alert.sightings),
        "best": pack_verdicts([replace(alert.best, views=())]),
        "evidence": pack_verdicts(alert.pictured),
    }


def _summaries(connection: Connection, *conditions: ColumnElement[bool], limit: int | None) -> list[Summary]:
    order = alerts.c.started.desc(), alerts.c.id.desc()
    # Sorting only the ids keeps the wide rows out of it.
    chosen = select(alerts.c.id).where(*conditions).order_by(*order).limit(limit).correlate(None)
    query = select(*_COLUMNS, people.c.name, people.c.list, people.c.reason).join(people).where(alerts.c.id.in_(chosen))
    return [_summary(row) for row in connection.execute(query.order_by(*order))]


def _summary(row: _Row) -> Summary:
    stored = _best(row)
    best = stored or _outline(row)
    whose = row.person_id, row.list, row.reason
    return Summary(
        row.id, row.state, row.node, row.sinks, *whose, row.quieted_by, best, _visit(row, best), row.version, not stored
    )


def _whole(*conditions: ColumnElement[bool]) -> Select[Any]:
    return select(alerts, people.c.name).join(people).where(*conditions).order_by(alerts.c.started)


def _alerts(connection: Connection, *conditions: ColumnElement[bool]) -> list[Alert]:
    """Without the damaged ones, so that their visits get sound alerts."""
    return [alert for row in connection.execute(_whole(*conditions)) if (alert := _alert(row))]


def _alert(row: _Row) -> Alert | None:
    try:
        pictured = [each.of(row.name) for each in unpack_verdicts(row.evidence)]
    except DAMAGE:
        _report_damage(row.id)
        return None
    if (best := _best(row)) is None:
        return None
    sightings = tuple(pictured[len(pictured) - len(row.tracks.split()) :])
    best = replace(best, views=pictured[0].views)
    return Alert(row.id, row.state, best, sightings, _visit(row, best), row.quieted_by, row.version)


def _best(row: _Row) -> Verdict | None:
    try:
        return unpack_verdicts(row.best)[0].of(row.name)
    except DAMAGE:
        _report_damage(row.id)
        return None


def _outline(row: _Row) -> Verdict:
    """What a damaged alert's other columns still tell."""
    known = {"source": row.source, "start": row.started, "end": row.ended, "person": row.name, "box_time": row.started}
    lost: dict[str, Any] = {"track": 0, "eye_distance": 0, "frames": 0, "method": "mds", "box": (0, 0, 0, 0)}
    return Verdict(final=True, verdict="match", candidates=(Candidate(row.name, 0),), **known, **lost)


def _visit(row: _Row, best: Verdict) -> Visit:
    """An alert from before visits were recorded has one appearance, which spans it."""
    with suppress(*DAMAGE):
        return msgspec.msgpack.decode(row.visit, type=Visit)
    return Visit((Appearance(best.key, best.start, best.end),), announced=best.end)


@lru_cache(1024)
def _report_damage(alert_id: str) -> None:
    """Once for each alert."""
    log.error("The stored alert %s is damaged: its pictures cannot be shown", alert_id)


def _parse_cursor(cursor: str) -> tuple[float, str]:
    started, separator, last_id = cursor.partition("_")
    with suppress(ValueError):
        if separator and math.isfinite(float(started)):
            return float(started), last_id
    raise InputError("after must be the next of the page before")
