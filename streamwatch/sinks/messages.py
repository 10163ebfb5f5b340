"""What sinks are told."""

from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import Connection

from streamwatch.alerts.pictures import side_by_side
from streamwatch.store import alerts, people
from streamwatch.store.alerts import Summary
from streamwatch.times import iso


@dataclass(frozen=True)
class Message:
    fields: dict[str, Any]
    picture: bytes | None = None
    """The faces beside the enrolled photo."""
    scene: bytes | None = None

    @property
    def is_alert(self) -> bool:
        return bool(self.fields["type"] == "alert")


class Sink(Protocol):
    name: str
    attach_picture: bool

    def start(self) -> None:
        """Begin to keep a connection, if this kind of sink has one."""

    def send(self, message: Message) -> None:
        """Return only once the receiver has taken the message, or raise `SinkError`."""

    def check(self, message: Message | None = None) -> None:
        """Raise `SinkError` unless the receiver can be reached, and takes `message` if any. Needs no `start`."""

    def close(self) -> None: ...


def alert_fields(alert: Summary, page: str | None) -> dict[str, Any]:
    """`page` is where the review page is, if one is served."""
    fields = alert.best.fields()
    del fields["candidates"]  # They would name other listed people.
    return fields | {
        "type": "alert",
        "id": alert.id,
        "state": alert.state,
        "score": round(alert.best.score, 2),
        "seen_at": iso(alert.best.start),
        "last_seen_at": iso(alert.best.end),
        "sightings": alert.visit.count,
        "reminder": 0,
        "node": alert.node,
        "list": alert.list,
        "reason": alert.reason,
        "url": page and f"{page}/alerts/{alert.id}",
    }


def alert_picture(connection: Connection, alert: Summary) -> bytes:
    photo = people.first_photo(connection, alert.best.person or "")
    return side_by_side(photo, alerts.load(connection, alert.id).best.views)
