"""The tables. Times are seconds since 1970. A change here needs a migration and a new `REVISION`."""

from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "2"
metadata = MetaData()

people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("list", Text, nullable=False, index=True),
    Column("reason", Text, nullable=False),
    Column("expires", Double, index=True),
    Column("enrolled", Double, nullable=False),
    sqlite_autoincrement=True,  # The audit trail outlives a person, so an id is never used again.
)
photos = Table(
    "photos",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("encoder", Text, nullable=False),
    Column("features", LargeBinary, nullable=False),
    Column("view", LargeBinary, nullable=False),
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
    Index("ix_alerts_visit", "node", "source", "ended"),
    *(Index(f"ix_alerts_by_{column}", column, "started") for column in ("person_id", "source", "state")),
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
    sqlite_autoincrement=True,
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
