"""The API for alerts."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Query, Response
from pydantic import BaseModel, Field

from streamwatch.alerts import reviewing
from streamwatch.alerts.pictures import jpeg, tile
from streamwatch.errors import Conflict, NotFound
from streamwatch.store import alerts, scenes
from streamwatch.store.names import tidy
from streamwatch.times import parse_time
from streamwatch.verdict import State
from streamwatch.web.alert_fields import described
from streamwatch.web.context import Caller, Context, Here, Id, Limit, OptionalId, Words
from streamwatch.web.errors import Refusal

Track = Annotated[int | None, Query(ge=0, lt=1 << 63, description="By default, that of the shown sighting.")]
router = APIRouter(prefix="/api", tags=["alerts"])


class Review(BaseModel):
    state: reviewing.Review
    expected: State | None = Field(None, description="Refuse if the alert is no longer in this state.")
    version: int | None = Field(None, description="Refuse if the alert's state or pictures have changed since.")


async def chosen(
    person: str = "",
    search: Words = "",
    person_id: OptionalId = None,
    list: str = "",
    camera: str = "",
    node: str = "",
    state: Literal[State, ""] = "",
    since: str = "",
    until: str = "",
    after: str = "",
) -> alerts.Filter:
    """An empty value does not filter. `after` is the `next` of the page before."""
    return alerts.Filter(
        person=tidy(person) if person.strip() else None,
        search=search,
        person_id=person_id,
        list=list or None,
        source=camera or None,
        node=node or None,
        state=state or None,
        since=parse_time(since) if since else None,
        until=parse_time(until, end_of_day=True) if until else None,
        after=after or None,
    )


Chosen = Annotated[alerts.Filter, Depends(chosen)]


@router.get("/alerts")
def list_alerts(context: Here, wanted: Chosen, limit: Limit = 25) -> dict[str, Any]:
    """Newest first."""
    with context.store.reading() as connection:
        found = alerts.summaries(connection, wanted, limit + 1)
        return {
            "alerts": described(connection, found[:limit], context.page),
            "next": found[limit - 1].cursor if len(found) > limit else None,
            "counts": alerts.counts(connection),
        }


@router.get("/alerts/{alert_id}")
def show_alert(context: Here, alert_id: str) -> dict[str, Any]:
    with context.store.reading() as connection:
        return described(connection, [alerts.require(connection, alert_id)], context.page)[0]


@router.put("/alerts/{alert_id}/state")
def review_alert(context: Here, alert_id: str, review: Review, user: Caller) -> dict[str, Any]:
    """`open` takes a decision back."""
    seen = reviewing.Seen(review.expected, review.version)
    try:
        with context.store.writing() as connection:
            reviewed = reviewing.review(connection, context.routing(), alert_id, review.state, user.name, seen)
            return described(connection, [reviewed], context.page)[0]
    except Conflict as conflict:
        raise Refusal(409, str(conflict), alert=show_alert(context, alert_id)) from None


@router.get("/alerts/{alert_id}/views/{number}")
def show_view(context: Here, alert_id: str, number: Id, track: Track = None) -> Response:
    with context.store.reading() as connection:
        alert = alerts.load(connection, alerts.require(connection, alert_id).id)
    views = next((each.views for each in alert.pictured if track in (None, each.track)), ())
    if number >= len(views):
        raise NotFound("the alert has no such view")
    return Response(jpeg(tile(views[number].shot)), media_type="image/jpeg")


@router.get("/alerts/{alert_id}/scene")
def show_scene(context: Here, alert_id: str, track: Track = None) -> Response:
    return Response(_scene(context, alert_id, track, "picture"), media_type="image/jpeg")


@router.get("/alerts/{alert_id}/clip")
def show_clip(context: Here, alert_id: str, track: Track = None) -> Response:
    return Response(_scene(context, alert_id, track, "clip"), media_type="video/mp4")


def _scene(context: Context, alert_id: str, track: int | None, kind: scenes.Kind) -> bytes:
    with context.store.reading() as connection:
        alert = alerts.require(connection, alert_id)
        data = scenes.of(connection, alert.id, alert.best.track if track is None else track, kind)
    if data is None:
        raise NotFound(f"the alert has no such {'scene' if kind == 'picture' else kind}")
    return data
