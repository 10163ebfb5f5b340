"""The alerts as a CSV file."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from streamwatch.sinks.messages import alert_fields
from streamwatch.store import alerts, audit
from streamwatch.web.alerts import Chosen
from streamwatch.web.context import Caller, Context, Here

COLUMNS = (
    *("id", "seen_at", "state", "person", "list", "reason", "node", "source"),
    *("score", "eye_distance", "frames", "method", "url", "last_seen_at", "sightings"),
)
TIMES = "seen_at", "last_seen_at"
BATCH = 2000
router = APIRouter(prefix="/api", tags=["alerts"])


@router.get("/alerts.csv")
def export_alerts(context: Here, wanted: Chosen, user: Caller) -> Response:
    with context.store.reading() as connection:
        alerts.summaries(connection, wanted, 1)  # A bad filter must fail before the file begins.
    with context.store.writing() as connection:
        audit.note(connection, user.name, "exported alerts", None)
    headers = {"Content-Disposition": 'attachment; filename="alerts.csv"'}
    return StreamingResponse(_csv(context, wanted), media_type="text/csv; charset=utf-8", headers=headers)


def _csv(context: Context, wanted: alerts.Filter) -> Iterator[str]:
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"  # The mark tells a spreadsheet that it is UTF-8.
    while True:
        with context.store.reading() as connection:
            found = alerts.summaries(connection, wanted, BATCH)
        if not found:
            return
        rows = (alert_fields(alert, context.page) for alert in found)
        csv.writer(text := io.StringIO()).writerows([_cell(column, row[column]) for column in COLUMNS] for row in rows)
        yield text.getvalue()
        wanted = replace(wanted, after=found[-1].cursor)


def _cell(column: str, value: object) -> object:
    """Times are in the page's time zone. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if column in TIMES:
        return datetime.fromisoformat(str(value)).astimezone().isoformat(timespec="milliseconds")
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
