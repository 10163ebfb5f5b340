"""A reviewer's decision on a stored alert, from the page, the API or the command line."""

from typing import Literal, NamedTuple

from sqlalchemy import Connection

from streamwatch.alerts import repository, states
from streamwatch.alerts.announcing import Announcer
from streamwatch.alerts.routing import Routing
from streamwatch.errors import Conflict
from streamwatch.store import alerts, audit, deliveries, people
from streamwatch.store.alerts import Summary
from streamwatch.times import local
from streamwatch.verdict import State

Review = Literal["confirmed", "rejected", "open"]
"""`open` takes a decision back."""
REPLAY_NODE = "replay"
"""The node of the alerts that a replay stores. No sink ever hears of them."""


class Seen(NamedTuple):
    """The alert as the reviewer saw it. What is None is not checked."""

    state: State | None = None
    version: int | None = None


def review(
    connection: Connection, routing: Routing, id_prefix: str, choice: Review, actor: str, seen: Seen | None = None
) -> Summary:
    summary = alerts.require(connection, id_prefix)
    if seen and (seen.state not in (None, summary.state) or seen.version not in (None, summary.version)):
        raise Conflict(_what_happened(connection, summary, seen))
    before = alerts.load(connection, summary.id)
    if choice == before.state or (choice == "open" and before.state not in states.DECIDED):
        return summary
    alert = states.undone(before) if choice == "open" else states.decided(before, choice)
    repository.update(connection, alert, before)
    audit.note(connection, actor, "reopened" if choice == "open" else choice, summary.person_id, alert.id)
    if before.state == "rejected":
        for quieted in alerts.quieted_by(connection, summary):
            repository.update(connection, states.released(quieted), quieted)
    # A quieted alert has not been put to the rules yet. What they or a pause have held back stays so.
    offered = summary.sinks or deliveries.of(connection, [alert.id])
    if choice == "confirmed" and not offered and summary.node != REPLAY_NODE:
        Announcer(connection, routing, people.by_id(connection, summary.person_id), summary.node).announce(alert)
    return alerts.require(connection, alert.id)


def _what_happened(connection: Connection, alert: Summary, seen: Seen) -> str:
    last = audit.last_reviews(connection, [alert.id]).get(alert.id)
    if last and (alert.state in states.DECIDED or seen.state in states.DECIDED):
        return f"{last.actor} {last.action} this alert at {local(last.time)}"
    if seen.state not in (None, alert.state):
        return f"this alert is {alert.state} now"
    return "this alert has changed since it was shown"
