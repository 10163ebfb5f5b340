"""The tables. Times are seconds since 1970. A change here needs a migration and a new `REVISION`."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, LargeBinary, MetaData, Table, Text

REVISION = "1"
metadata = MetaData()

people = Table(
    "people",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("list", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("expires", Double),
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
    Column("person_id", ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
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
    Index("ix_alerts_visit", "node", "source", "ended"),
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
    sqlite_autoincrement=True,
)
nodes = Table(
    "nodes",
    metadata,
    Column("name", Text, primary_key=True),
    Column("cameras", JSON, nullable=False),
    Column("silent", JSON, nullable=False),
)
