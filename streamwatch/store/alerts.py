"""Stored alerts and their evidence."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, func, or_, select

from streamwatch.errors import NotFound
from streamwatch.store import audit, outbox
from streamwatch.store.packing import ViewNote, best_view_notes, pack_verdicts, unpack_verdicts
from streamwatch.store.schema import alerts, people
from streamwatch.tracklet import Tracklet, View
from streamwatch.verdict import Alert, State, Verdict

ID_LENGTH = 32
Decision = Literal["confirmed", "rejected", "open"]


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


@dataclass(frozen=True)
class Filter:
    person: str | None = None
    list: str | None = None
    source: str | None = None
    state: State | None = None
    since: float | None = None
    until: float | None = None
    after: str | None = None
    """The id of the last alert of the page before."""

    def conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.person is not None:
            yield alerts.c.person_id.in_(
                select(people.c.id).where(func.lower(people.c.name) == func.lower(self.person))
            )
        if self.list is not None:
            yield alerts.c.person_id.in_(select(people.c.id).where(people.c.list == self.list))
        for column, wanted in (alerts.c.source, self.source), (alerts.c.state, self.state):
            if wanted is not None:
                yield column == wanted
        if self.since is not None:
            yield alerts.c.started >= self.since
        if self.until is not None:
            yield alerts.c.started <= self.until
        if self.after is not None:
            last = alerts.alias()
            started = select(last.c.started).where(last.c.id == self.after).scalar_subquery()
            yield (alerts.c.started <= started) & ((alerts.c.started < started) | (alerts.c.id < self.after))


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


def counts(connection: Connection, person_id: int | None = None) -> dict[State, int]:
    query = select(alerts.c.state, func.count()).group_by(alerts.c.state)
    return dict(connection.execute(query if person_id is None else query.where(alerts.c.person_id == person_id)).all())


def sources(connection: Connection) -> list[str]:
    return list(connection.scalars(select(alerts.c.source).distinct().order_by(alerts.c.source)))


def view_notes(connection: Connection, alert_ids: list[str]) -> dict[str, list[ViewNote]]:
    rows = connection.execute(select(alerts.c.id, alerts.c.evidence).where(alerts.c.id.in_(alert_ids)))
    return {alert_id: best_view_notes(evidence) for alert_id, evidence in rows}


def rejected_views(connection: Connection, person_id: int, limit: int) -> dict[str, tuple[View, ...]]:
    query = select(alerts.c.id, alerts.c.evidence).where(alerts.c.person_id == person_id, alerts.c.state == "rejected")
    rows = connection.execute(query.order_by(alerts.c.started.desc()).limit(limit))
    return {alert_id: views for alert_id, evidence in rows if (views := unpack_verdicts(evidence, 1)[0].views)}


def load(connection: Connection, alert_id: str) -> Alert:
    return _alerts(connection, alerts.c.id == alert_id)[0]


def related(connection: Connection, node: str, verdict: Verdict, start: float, end: float) -> list[Alert]:
    """The alerts in a span of time that are of the verdict's person, or that its track upholds."""
    concerned = or_(people.c.name == verdict.person, alerts.c.tracks.contains(f" {verdict.key} "))
    place = alerts.c.node == node, alerts.c.source == verdict.source
    return _alerts(connection, *place, alerts.c.ended > start, alerts.c.started < end, concerned)


def upheld_by(connection: Connection, node: str, tracklet: Tracklet, since: float) -> list[Alert]:
    """The alerts that went on past `since`, and that a face of the tracklet's track upholds."""
    place = alerts.c.node == node, alerts.c.source == tracklet.source
    return _alerts(connection, *place, alerts.c.ended > since, alerts.c.tracks.contains(f" {tracklet.track}."))


def save(connection: Connection, alert: Alert, node: str, person_id: int, new: bool, quieted_by: str | None) -> None:
    # The best sighting's pictures stand once, unless the alert was withdrawn and no sighting is left.
    evidence = pack_verdicts(alert.sightings or [alert.best])
    values = {
        "state": alert.state,
        "quieted_by": quieted_by,
        "started": alert.best.start,
        "ended": alert.best.end,
        "tracks": "".join(f" {sighting.key} " for sighting in alert.sightings),
        "size": len(evidence),
        "best": pack_verdicts([replace(alert.best, views=())]),
        "evidence": evidence,
    }
    if new:
        fixed = {"id": alert.id, "person_id": person_id, "node": node, "source": alert.best.source}
        connection.execute(alerts.insert(), values | fixed | {"stored": time.time(), "sinks": []})
    else:
        connection.execute(alerts.update().where(alerts.c.id == alert.id).values(values))


def sinks_told(connection: Connection, alert_id: str) -> list[str]:
    told: list[str] = connection.execute(select(alerts.c.sinks).where(alerts.c.id == alert_id)).scalar_one()
    return told


def set_sinks_told(connection: Connection, alert_id: str, sinks: list[str]) -> None:
    connection.execute(alerts.update().where(alerts.c.id == alert_id).values(sinks=sinks))


def told_since(connection: Connection, person_id: int, node: str, source: str, since: float, until: float) -> set[str]:
    """The sinks that were told of this person on this camera by an alert that began in a span and still stands."""
    place = alerts.c.person_id == person_id, alerts.c.node == node, alerts.c.source == source
    recent = alerts.c.started > since, alerts.c.started < until, alerts.c.state.in_(("open", "confirmed"))
    return {sink for sinks in connection.scalars(select(alerts.c.sinks).where(*place, *recent)) for sink in sinks}


def review(connection: Connection, id_prefix: str, state: Decision, actor: str) -> Summary:
    """Record a person's decision, and pass it on to the sinks that were told of the alert. `open` takes one back."""
    alert = require(connection, id_prefix)
    upheld = connection.scalar(select(alerts.c.tracks).where(alerts.c.id == alert.id))
    new: State = "withdrawn" if state == "open" and not upheld else state
    if alert.state != new:
        connection.execute(alerts.update().where(alerts.c.id == alert.id).values(state=new, quieted_by=None))
        quieted = alerts.c.person_id == alert.person_id, alerts.c.state == "quieted", alerts.c.quieted_by == alert.id
        connection.execute(alerts.update().where(*quieted).values(state="open", quieted_by=None))
        audit.note(connection, actor, "reopened" if state == "open" else state, alert.person_id, alert.id)
        for sink in alert.sinks:
            outbox.add_alert(connection, sink, alert.id, new)
    return alert._replace(state=new, quieted_by=None)


def _summaries(connection: Connection, *conditions: ColumnElement[bool], limit: int | None) -> list[Summary]:
    order = alerts.c.started.desc(), alerts.c.id.desc()
    # Sorting only the ids keeps the wide rows out of it.
    chosen = select(alerts.c.id).where(*conditions).order_by(*order).limit(limit).correlate(None)
    columns = alerts.c.id, alerts.c.state, alerts.c.node, alerts.c.sinks, people.c.id, people.c.list, people.c.reason
    query = select(*columns, alerts.c.quieted_by, alerts.c.best).join(people).where(alerts.c.id.in_(chosen))
    return [
        Summary._make([*row[:-1], *unpack_verdicts(row.best)]) for row in connection.execute(query.order_by(*order))
    ]


def _alerts(connection: Connection, *conditions: ColumnElement[bool]) -> list[Alert]:
    columns = alerts.c.id, alerts.c.state, alerts.c.tracks, alerts.c.best, alerts.c.evidence
    found = []
    for row in connection.execute(select(*columns).join(people).where(*conditions).order_by(alerts.c.started)):
        [best], sightings = unpack_verdicts(row.best), unpack_verdicts(row.evidence)
        found.append(
            Alert(row.id, row.state, replace(best, views=sightings[0].views), tuple(sightings) if row.tracks else ())
        )
    return found
