"""Users of the page, quieted alerts, and what matchers that share a store tell each other."""

from alembic import op
from sqlalchemy import JSON, BigInteger, Column, Double, ForeignKey, Text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "users",
        Column("name", Text, primary_key=True),
        Column("role", Text, nullable=False),
        Column("password", Text),
    )
    op.create_table(
        "credentials",
        Column("digest", Text, primary_key=True),
        Column("user", Text, ForeignKey("users.name", ondelete="CASCADE"), nullable=False),
        Column("kind", Text, nullable=False),
        Column("label", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("expires", Double),
    )
    op.create_table(
        "receipts",
        Column("sender", Text, primary_key=True),
        Column("sequence", BigInteger, nullable=False),
        Column("time", Double, nullable=False),
    )
    op.add_column("alerts", Column("quieted_by", Text))
    op.add_column("nodes", Column("beats", JSON, nullable=False, server_default="{}"))
    op.add_column("nodes", Column("details", JSON, nullable=False, server_default="{}"))
    op.add_column("nodes", Column("heard", Double))
    op.drop_index("ix_alerts_person_id", "alerts")
    for column in "person_id", "source", "state":
        op.create_index(f"ix_alerts_by_{column}", "alerts", [column, "started"])
    op.create_index("ix_people_list", "people", ["list"])
    op.create_index("ix_people_expires", "people", ["expires"])
    op.create_index("ix_audit_changes", "audit", ["alert_id", "id"])
    if op.get_bind().dialect.name == "postgresql":  # Its statistics would keep samples of names past an erasure.
        op.execute("ALTER TABLE people ALTER name SET STATISTICS 0, ALTER reason SET STATISTICS 0")
        op.execute("ALTER TABLE photos ALTER features SET STATISTICS 0, ALTER view SET STATISTICS 0")
        op.execute("ALTER TABLE alerts ALTER best SET STATISTICS 0, ALTER evidence SET STATISTICS 0")
