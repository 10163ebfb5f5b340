"""The API for alerts."""

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel
from sqlalchemy import Connection

from streamwatch.alerts import reviewing
from streamwatch.alerts.pictures import caption, jpeg, strength, tile
from streamwatch.errors import NotFound
from streamwatch.sinks.messages import alert_fields
from streamwatch.store import alerts, audit, people
from streamwatch.store.names import tidy
from streamwatch.times import parse_time
from streamwatch.tracklet import View
from streamwatch.verdict import State
from streamwatch.web.context import Caller, Context, Here, Id, Limit
from streamwatch.web.words import face_size

COLUMNS = (
    "id",
    "seen_at",
    "state",
    "person",
    "list",
    "reason",
    "node",
    "source",
    "score",
    "eye_distance",
    "frames",
    "method",
    "url",
)
EXPORT_BATCH = 2000
router = APIRouter(prefix="/api", tags=["alerts"])


class Review(BaseModel):
    state: reviewing.Review


async def chosen(
    person: str = "",
    list: str = "",
    camera: str = "",
    state: State | Literal[""] = "",
    since: str = "",
    until: str = "",
    after: str = "",
) -> alerts.Filter:
    """An empty value does not filter. `after` is the `next` of the page before."""
    return alerts.Filter(
        tidy(person) if person.strip() else None,
        list or None,
        camera or None,
        state or None,
        parse_time(since) if since else None,
        parse_time(until, end_of_day=True) if until else None,
        after or None,
    )


Chosen = Annotated[alerts.Filter, Depends(chosen)]


@router.get("/alerts")
def list_alerts(context: Here, wanted: Chosen, limit: Limit = 25) -> dict[str, Any]:
    """Newest first."""
    with context.store.reading() as connection:
        found = alerts.summaries(connection, wanted, limit + 1)
        return {
            "alerts": _described(connection, found[:limit], context),
            "next": found[limit - 1].cursor if len(found) > limit else None,
            "counts": alerts.counts(connection),
        }


@router.get("/alerts.csv")
def export_alerts(context: Here, wanted: Chosen, user: Caller) -> Response:
    with context.store.writing() as connection:
        audit.note(connection, user.name, "exported alerts", None)
    headers = {"Content-Disposition": 'attachment; filename="alerts.csv"'}
    return StreamingResponse(_csv(context, wanted), media_type="text/csv; charset=utf-8", headers=headers)


@router.get("/alerts/{alert_id}")
def show_alert(context: Here, alert_id: str) -> dict[str, Any]:
    with context.store.reading() as connection:
        return _described(connection, [alerts.require(connection, alert_id)], context)[0]


@router.put("/alerts/{alert_id}/state")
def review_alert(context: Here, alert_id: str, review: Review, user: Caller) -> dict[str, Any]:
    """`open` takes a decision back."""
    with context.store.writing() as connection:
        reviewed = reviewing.review(connection, context.routing(), alert_id, review.state, user.name)
        return _described(connection, [reviewed], context)[0]


@router.get("/alerts/{alert_id}/views/{number}")
def show_view(context: Here, alert_id: str, number: Id) -> Response:
    with context.store.reading() as connection:
        view = _view(connection, alerts.require(connection, alert_id), number)
    return Response(jpeg(tile(view.shot)), media_type="image/jpeg")


def _view(connection: Connection, alert: alerts.Summary, number: int) -> View:
    views = alerts.load(connection, alert.id).best.views
    if number >= len(views):
        raise NotFound("the alert has no such view")
    return views[number]


def _described(connection: Connection, found: list[alerts.Summary], context: Context) -> list[dict[str, Any]]:
    notes = alerts.picture_notes(connection, [alert.id for alert in found])
    photos = people.photo_ids(connection, {alert.person_id for alert in found})
    enrolled = sum(people.lists(connection).values())
    return [
        alert_fields(alert, context.page)
        | {
            "person_id": alert.person_id,
            "quieted_by": alert.quieted_by if alert.state == "quieted" else None,
            "strength": strength(alert.best.score, enrolled),
            "face_size": face_size(alert.best.eye_distance).name,
            "photo": f"/api/people/{alert.person_id}/photos/{next(iter(photos[alert.person_id]))}",
            "views": [
                {
                    "picture": f"/api/alerts/{alert.id}/views/{number}",
                    "caption": caption(note.camera, note.eye_distance),
                    "eye_distance": round(note.eye_distance, 1),
                }
                for number, note in enumerate(notes[alert.id][0].views if notes[alert.id] else ())
            ],
        }
        for alert in found
    ]


def _csv(context: Context, wanted: alerts.Filter) -> Iterator[str]:
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"  # The mark tells a spreadsheet that it is UTF-8.
    while True:
        with context.store.reading() as connection:
            found = alerts.summaries(connection, wanted, EXPORT_BATCH)
        if not found:
            return
        rows = (alert_fields(alert, context.page) for alert in found)
        csv.writer(text := io.StringIO()).writerows([_inert(row[column]) for column in COLUMNS] for row in rows)
        yield text.getvalue()
        wanted = replace(wanted, after=found[-1].cursor)


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
