"""Fills a page's template, with what the frame around every page shows."""

from datetime import datetime
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request
from fastapi.responses import HTMLResponse

from streamwatch.store import alerts, deliveries
from streamwatch.web import cameras, notifying, watchlist
from streamwatch.web.context import Context
from streamwatch.web.typed import address_query

NEWEST_ALERTS = 25
PASSING_KEYS = "after", "keep"
"""The parts of a query that a link from the page does not carry on."""


def _local(iso: str, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromisoformat(iso).astimezone().strftime(form)


_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
)
_templates.filters |= {
    "local": _local,
    "thousands": "{:,}".format,
    "sentence": lambda text: f"{text[:1].upper()}{text[1:]}.",
}


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    def link(path: str = "", **changes: object) -> str:
        """This page's address from its start, with some of the query changed. None takes a key out."""
        query = {key: value for key, value in address_query(request).items() if key not in PASSING_KEYS} | changes
        return f"{path}?{urlencode({key: value for key, value in query.items() if value is not None})}"

    user = request.state.user
    shared = {
        "user": user,
        "admin": bool(user) and user.role == "administrator",
        "query": request.query_params,
        "link": link,
        "time_zone": time_zone(),
        "status": _status(request.app.state.context) if user and status == 200 else None,
    }
    return HTMLResponse(
        _templates.get_template(f"{template}.html").render(shared | values).encode(errors="replace"), status
    )


def time_zone() -> str:
    now = datetime.now().astimezone()
    offset, name = f"UTC{now.isoformat()[-6:]}", now.tzname() or ""
    return "UTC" if name == "UTC" else f"{name} ({offset})" if name.isalpha() else offset


def _status(context: Context) -> dict[str, Any]:
    return {
        "troubled": sum(camera["state"] != "up" for camera in cameras.list_cameras(context)["cameras"]),
        "pauses": notifying.list_pauses(context)["pauses"],
        "failing": notifying.list_failing_sinks(context)["failing"],
        "erasure": watchlist.pending_erasure(context),
        "newest": _newest(context),
    }


def _newest(context: Context) -> list[dict[str, Any]]:
    """The alerts for which the page may sound. One that is held back from every sink is held back from this too."""
    with context.store.reading() as connection:
        found = [
            each for each in alerts.summaries(connection, None, NEWEST_ALERTS) if each.state in ("open", "confirmed")
        ]
        notes = deliveries.of(connection, [alert.id for alert in found])
    return [
        {"id": alert.id, "reminder": alert.visit.reminders, "camera": alert.best.source, "list": alert.list}
        for alert in found
        if any(note.outcome != "held" or note.sink == deliveries.NO_SINK for note in notes[alert.id])
    ]
