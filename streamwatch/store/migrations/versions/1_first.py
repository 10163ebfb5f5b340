"""The first tables."""

from alembic import op
from sqlalchemy import JSON, Column, Double, ForeignKey, Index, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "people",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("list", Text, nullable=False),
        Column("reason", Text, nullable=False),
        Column("expires", Double),
        Column("enrolled", Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "photos",
        Column("id", Integer, primary_key=True),
        Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
        Column("encoder", Text, nullable=False),
        Column("features", LargeBinary, nullable=False),
        Column("view", LargeBinary, nullable=False),
    )
    op.create_table(
        "alerts",
        Column("id", Text, primary_key=True),
        Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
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
    op.create_table(
        "outbox",
        Column("id", Integer, primary_key=True),
        Column("sink", Text, nullable=False, index=True),
        Column("subject", Text, nullable=False, index=True),
        Column("alert_id", Text, ForeignKey("alerts.id", ondelete="CASCADE"), index=True),
        Column("fields", JSON, nullable=False),
        Column("caused", Double),
        Column("attempts", Integer, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "audit",
        Column("id", Integer, primary_key=True),
        Column("time", Double, nullable=False),
        Column("actor", Text, nullable=False),
        Column("action", Text, nullable=False),
        Column("person_id", Integer),
        Column("alert_id", Text),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "nodes",
        Column("name", Text, primary_key=True),
        Column("cameras", JSON, nullable=False),
        Column("silent", JSON, nullable=False),
    )
