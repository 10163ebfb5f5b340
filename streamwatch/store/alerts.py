"""Stored alerts and their evidence."""

import time
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, or_, select

from streamwatch.errors import InputError
from streamwatch.store import audit, outbox
from streamwatch.store.packing import pack_verdicts, unpack_verdicts
from streamwatch.store.schema import alerts, people
from streamwatch.verdict import Alert, State, Verdict


class Summary(NamedTuple):
    """An alert without its pictures."""

    id: str
    state: State
    node: str
    sinks: list[str]
    person_id: int
    list: str
    reason: str
    best: Verdict


def summaries(
    connection: Connection,
    person: str | None = None,
    source: str | None = None,
    state: State | None = None,
    id_prefix: str | None = None,
    limit: int | None = None,
) -> list[Summary]:
    """Newest first."""
    columns = alerts.c.id, alerts.c.state, alerts.c.node, alerts.c.sinks, people.c.id, people.c.list, people.c.reason
    query = select(*columns, alerts.c.best).join(people).order_by(alerts.c.started.desc()).limit(limit)
    for column, wanted in (people.c.name, person), (alerts.c.source, source), (alerts.c.state, state):
        if wanted is not None:
            query = query.where(column == wanted)
    if id_prefix is not None:
        query = query.where(alerts.c.id.between(id_prefix, id_prefix + "g"))
    return [Summary._make([*row[:-1], *unpack_verdicts(row.best)]) for row in connection.execute(query)]


def require(connection: Connection, id_prefix: str) -> Summary:
    found = summaries(connection, id_prefix=id_prefix.lower(), limit=2) if id_prefix else []
    if len(found) != 1:
        raise InputError(f'{"more than one" if found else "no"} alert has an id that starts with "{id_prefix}"')
    return found[0]


def load(connection: Connection, alert_id: str) -> Alert:
    return _alerts(connection, alerts.c.id == alert_id)[0]


def related(connection: Connection, node: str, verdict: Verdict, start: float, end: float) -> list[Alert]:
    """The alerts in a span of time that are of the verdict's person, or that its track upholds."""
    concerned = or_(people.c.name == verdict.person, alerts.c.tracks.contains(f" {verdict.key} "))
    place = alerts.c.node == node, alerts.c.source == verdict.source
    return _alerts(connection, *place, alerts.c.ended > start, alerts.c.started < end, concerned)


def save(connection: Connection, alert: Alert, node: str, person_id: int, new: bool) -> None:
    # The best sighting's pictures stand once, unless the alert was withdrawn and no sighting is left.
    evidence = pack_verdicts(alert.sightings or [alert.best])
    values = {
        "state": alert.state,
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


def review(connection: Connection, id_prefix: str, state: State, actor: str) -> Summary:
    """Record a person's decision, and pass it on to the sinks that were told of the alert."""
    alert = require(connection, id_prefix)
    if alert.state != state:
        connection.execute(alerts.update().where(alerts.c.id == alert.id).values(state=state))
        audit.note(connection, actor, state, alert.person_id, alert.id)
        for sink in alert.sinks:
            outbox.add_alert(connection, sink, alert.id, state)
    return alert._replace(state=state)


def _alerts(connection: Connection, *conditions: ColumnElement[bool]) -> list[Alert]:
    columns = alerts.c.id, alerts.c.state, alerts.c.tracks, alerts.c.best, alerts.c.evidence
    found = []
    for row in connection.execute(select(*columns).join(people).where(*conditions).order_by(alerts.c.started)):
        [best], sightings = unpack_verdicts(row.best), unpack_verdicts(row.evidence)
        found.append(
            Alert(row.id, row.state, replace(best, views=sightings[0].views), tuple(sightings) if row.tracks else ())
        )
    return found
