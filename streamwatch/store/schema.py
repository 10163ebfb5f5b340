"""The tables. Times are seconds since 1970. A change here needs a migration and a new `REVISION`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
)

from streamwatch.store.names import folded

REVISION = "3"
metadata = MetaData()


def _folded_copy(of: str) -> Column[str]:
    """A column's text as it is searched and sorted. An insert fills it in; an update must set it."""
    return Column(
        f"folded_{of}",
        Text,
        nullable=False,
        server_default="",
        default=lambda context: folded(context.get_current_parameters()[of]),
    )


people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("list", Text, nullable=False, index=True),
    Column("reason", Text, nullable=False),
    Column("expires", Double, index=True),
    Column("enrolled", Double, nullable=False),
    _folded_copy("name"),
    _folded_copy("reason"),
    Column("former_name", Text, index=True),  # A matcher judges under it until it has reloaded its gallery.
    Index("ix_people_by_name", "folded_name", "name"),
    sqlite_autoincrement=True,  # The audit trail outlives a person, so an id is never used again.
)
photos = Table(
    "photos",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("encoder", Text, nullable=False),
    Column("features", LargeBinary, nullable=False),
    Column("from_camera", Boolean, nullable=False, server_default=false()),
    Column("view", LargeBinary, nullable=False),
    sqlite_autoincrement=True,  # A page that still shows a removed photo must not remove its successor.
)
alerts = Table(
    "alerts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), nullable=False),
    Column("node", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("started", Double, nullable=False, index=True),
    Column("ended", Double, nullable=False),
    Column("stored", Double, nullable=False, index=True),
    Column("tracks", Text, nullable=False),
    Column("sinks", JSON, nullable=False),
    Column("size", Integer, nullable=False),
    Column("best", LargeBinary, nullable=False),
    Column("evidence", LargeBinary, nullable=False),
    Column("quieted_by", Text),
    Column("version", Integer, nullable=False, server_default="0"),
    Column("visit", LargeBinary),
    Column("clock", Text),
    Column("clock_offset", Double),
    Index("ix_alerts_clock", "clock", "clock_offset"),
    Index("ix_alerts_span", "ended", "started"),
    Index("ix_alerts_visit", "node", "source", "ended"),
    *(Index(f"ix_alerts_by_{column}", column, "started") for column in ("person_id", "source", "state")),
)
deliveries = Table(
    "deliveries",
    metadata,
    Column("alert_id", ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True),
    Column("sink", Text, primary_key=True),
    Column("outcome", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("time", Double, nullable=False),
)
scenes = Table(
    "scenes",
    metadata,
    Column("alert_id", ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True),
    Column("track", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("time", Double, nullable=False),
    Column("data", LargeBinary, nullable=False),
)
pauses = Table(
    "pauses",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE")),
    Column("list", Text),
    Column("camera", Text),
    Column("node", Text),
    Column("until", Double, nullable=False),
    Column("actor", Text, nullable=False),
    sqlite_autoincrement=True,
)
outbox = Table(
    "outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("sink", Text, nullable=False, index=True),
    Column("subject", Text, nullable=False, index=True),
    Column("alert_id", ForeignKey("alerts.id", ondelete="CASCADE"), index=True),
    Column("fields", JSON, nullable=False),
    Column("caused", Double),
    Column("attempts", Integer, nullable=False),
    Column("refused", Text),
    Column("queued", Double),
    sqlite_autoincrement=True,
)
failing_sinks = Table(
    "failing_sinks",
    metadata,
    Column("name", Text, primary_key=True),
    Column("trouble", Text, nullable=False),
    Column("since", Double, nullable=False),
)
scrubs = Table(
    "scrubs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Double, nullable=False),
    Column("obstacle", Text),
    sqlite_autoincrement=True,
)
audit = Table(
    "audit",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("person_id", Integer),
    Column("alert_id", Text),
    Index("ix_audit_changes", "alert_id", "id"),
    Index("ix_audit_by_person", "person_id", "id"),
    sqlite_autoincrement=True,
)
changes = Table(
    "changes",
    metadata,
    Column("audit_id", ForeignKey("audit.id"), primary_key=True),
    Column("field", Text, primary_key=True),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("old", Text),
    Column("new", Text),
)
counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", BigInteger, nullable=False),
)
nodes = Table(
    "nodes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("cameras", JSON, nullable=False),
    Column("silent", JSON, nullable=False),
    Column("beats", JSON, nullable=False, server_default="{}"),
    Column("details", JSON, nullable=False, server_default="{}"),
    Column("heard", Double),
)

receipts = Table(
    "receipts",
    metadata,
    Column("sender", Text, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    Column("time", Double, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("password", Text),
)

credentials = Table(
    "credentials",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("user", ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("label", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double),
)

PERSONAL = people, photos, alerts, deliveries, scenes, pauses, outbox, changes
"""The tables that lose rows when a person is erased."""
