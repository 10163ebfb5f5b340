"""Visits, scenes, pauses, deliveries and pending scrubs; searchable names; photo ids that are never used again."""

from contextlib import suppress

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, LargeBinary, Text, false, text

from streamwatch.store import names, packing

revision = "3"
down_revision = "2"


def upgrade() -> None:
    _create_tables()
    _make_people_searchable()
    _mark_camera_views()
    op.add_column("alerts", Column("version", Integer, nullable=False, server_default="0"))
    op.add_column("alerts", Column("visit", LargeBinary))
    op.add_column("alerts", Column("clock", Text))
    op.add_column("alerts", Column("clock_offset", Double))
    op.create_index("ix_alerts_clock", "alerts", ["clock", "clock_offset"])
    op.create_index("ix_alerts_span", "alerts", ["ended", "started"])
    op.add_column("outbox", Column("refused", Text))
    op.add_column("outbox", Column("queued", Double))
    op.create_index("ix_audit_by_person", "audit", ["person_id", "id"])
    op.execute("INSERT INTO counters SELECT 'gallery', count(*) FROM people HAVING count(*) > 0")
    if op.get_bind().dialect.name == "postgresql":  # Its statistics would keep samples of names past an erasure.
        for table, columns in {
            "people": ("folded_name", "folded_reason", "former_name"),
            "changes": ("old", "new"),
            "scenes": ("data",),
        }.items():
            op.execute(f"ALTER TABLE {table} " + ", ".join(f'ALTER "{each}" SET STATISTICS 0' for each in columns))


def _create_tables() -> None:
    op.create_table(
        "deliveries",
        Column("alert_id", Text, ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True),
        Column("sink", Text, primary_key=True),
        Column("outcome", Text, nullable=False),
        Column("detail", Text, nullable=False),
        Column("time", Double, nullable=False),
    )
    op.create_table(
        "failing_sinks",
        Column("name", Text, primary_key=True),
        Column("trouble", Text, nullable=False),
        Column("since", Double, nullable=False),
    )
    op.create_table(
        "scrubs",
        Column("id", Integer, primary_key=True),
        Column("time", Double, nullable=False),
        Column("obstacle", Text),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "scenes",
        Column("alert_id", Text, ForeignKey("alerts.id", ondelete="CASCADE"), primary_key=True),
        Column("track", BigInteger, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("time", Double, nullable=False),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "pauses",
        Column("id", Integer, primary_key=True),
        Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE")),
        Column("list", Text),
        Column("camera", Text),
        Column("node", Text),
        Column("until", Double, nullable=False),
        Column("actor", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "changes",
        Column("audit_id", Integer, ForeignKey("audit.id"), primary_key=True),
        Column("field", Text, primary_key=True),
        Column("person_id", Integer, ForeignKey("people.id", ondelete="CASCADE"), nullable=False, index=True),
        Column("old", Text),
        Column("new", Text),
    )
    op.create_table(
        "counters",
        Column("name", Text, primary_key=True),
        Column("value", BigInteger, nullable=False),
    )


def _make_people_searchable() -> None:
    """A stored name loses its invisible characters as a typed one does, or nobody could type it to erase it."""
    op.add_column("people", Column("folded_name", Text, nullable=False, server_default=""))
    op.add_column("people", Column("folded_reason", Text, nullable=False, server_default=""))
    op.add_column("people", Column("former_name", Text))
    connection = op.get_bind()
    rows = connection.execute(text("SELECT id, name, list, reason, expires FROM people ORDER BY id")).all()
    taken, values = {row.name for row in rows}, []
    for row in rows:
        name = names.one_line(row.name)
        if name != row.name and (not name or name in taken):
            name = f"{name} ({row.id})".lstrip()
        taken.add(name)
        reason = names.without_controls(row.reason)
        values.append(
            {"id": row.id, "name": name, "list": names.one_line(row.list) or "default", "reason": reason}
            | {"folded_name": names.folded(name), "folded_reason": names.folded(reason)}
            | {"expires": _showable(row.expires)}
        )
    if values:
        assignments = ", ".join(f"{column} = :{column}" for column in values[0] if column != "id")
        connection.execute(text(f"UPDATE people SET {assignments} WHERE id = :id"), values)
    op.create_index("ix_people_by_name", "people", ["folded_name", "name"])
    op.create_index("ix_people_former_name", "people", ["former_name"])


def _showable(expires: float | None) -> float | None:
    """An import could store an expiry past the year 9999, which cannot be shown, and acts as none."""
    return None if expires is None or not expires < 253_402_000_000 else max(expires, 86_400)


def _mark_camera_views() -> None:
    """A camera view among a person's photos raises their false alerts, so it is kept but not matched against."""
    connection = op.get_bind()
    column = Column("from_camera", Boolean, nullable=False, server_default=false())
    if connection.dialect.name == "sqlite":
        with op.batch_alter_table("photos", recreate="always", table_kwargs={"sqlite_autoincrement": True}) as photos:
            photos.add_column(column, insert_before="view")  # So that it is read without reading past the picture.
    else:
        op.add_column("photos", column)
    found = []
    for row in connection.execute(text("SELECT id, view FROM photos"), execution_options={"yield_per": 500}):
        with suppress(*packing.DAMAGE):
            found += [{"id": row.id}] * packing.is_from_camera(row.view)
    if found:
        connection.execute(text("UPDATE photos SET from_camera = true WHERE id = :id"), found)
