"""The pages. Each shows what the API answers, and changes things only through it."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from streamwatch.errors import NotFound
from streamwatch.store import alerts as stored_alerts
from streamwatch.store import audit as trail
from streamwatch.store import people, users
from streamwatch.store.names import folded
from streamwatch.web import alerts, audit, cameras, watchlist
from streamwatch.web.alert_fields import described
from streamwatch.web.context import Administrator, Context, Here, Id, Words
from streamwatch.web.rendering import render

TABS = {
    "open": "To review",
    "confirmed": "Confirmed",
    "rejected": "Rejected",
    "quieted": "Quieted",
    "withdrawn": "Withdrawn",
    "": "All",
}
Kept = Annotated[str, Query(max_length=2000)]
router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)


@router.get("/login")
def login(request: Request, context: Here) -> HTMLResponse:
    with context.store.reading() as connection:
        return render(request, "login", anyone=bool(users.listed(connection)))


@router.get("/frame")
def frame(request: Request) -> HTMLResponse:
    """What the pages that have nothing else to keep up to date ask for."""
    return render(request, "base")


@router.get("/")
def alert_list(request: Request, context: Here, wanted: alerts.Chosen, keep: Kept = "") -> HTMLResponse:
    """`keep` names the alerts on the screen. Those that have left the list are sent too, to be updated in place."""
    state, narrowing = request.query_params.get("state", "open"), replace(wanted, state=None, after=None)
    found = alerts.list_alerts(context, wanted if "state" in request.query_params else replace(wanted, state="open"))
    filtered, left = narrowing != stored_alerts.Filter(), {*keep.split(",")} - {each["id"] for each in found["alerts"]}
    with context.store.reading() as connection:
        places = stored_alerts.cameras(connection)
        found |= {
            "kept": described(connection, stored_alerts.by_ids(connection, left), context.page) if keep else [],
            "fitting": stored_alerts.counts(connection, narrowing) if filtered else found["counts"],
            "lists": people.lists(connection),
            "nodes": sorted({node for node, _ in places}, key=folded),
            "cameras": sorted({name for _, name in places}, key=folded),
        }
    whose = _narrowed_to(context, wanted.person_id)
    return render(request, "alerts", **found, state=state, tabs=TABS, filtered=filtered, whose=whose)


@router.get("/alerts/{alert_id}")
def one_alert(request: Request, context: Here, alert_id: str) -> HTMLResponse:
    alert = alerts.show_alert(context, alert_id)
    entries = audit.search_audit(context, trail.Filter(alert_id=alert["id"]))["entries"]
    return render(
        request, "alert", alert=alert, person=watchlist.show_person(context, alert["person_id"]), entries=entries
    )


@router.get("/people")
def people_list(request: Request, context: Here, search: Words = "", list: str = "", after: str = "") -> HTMLResponse:
    return render(request, "people", **watchlist.list_people(context, search, list, after))


@router.get("/people/new")
def new_person(request: Request, context: Here, _: Administrator) -> HTMLResponse:
    return render(request, "enrol", lists=_lists(context))


@router.get("/people/{person_id}")
def one_person(request: Request, context: Here, person_id: Id) -> HTMLResponse:
    return render(request, "person", person=watchlist.show_person(context, person_id), lists=_lists(context))


@router.get("/cameras")
def camera_list(request: Request, context: Here) -> HTMLResponse:
    return render(request, "cameras", **cameras.list_cameras(context))


@router.get("/cameras/picture")
def camera_picture(request: Request, context: Here, _: Administrator, node: str, camera: str) -> HTMLResponse:
    cameras.require(context, node, camera)
    return render(request, "camera", node=node, camera=camera)


@router.get("/pauses")
def pause_list(request: Request, context: Here) -> HTMLResponse:
    return render(request, "pauses", lists=_lists(context), **cameras.list_cameras(context))


@router.get("/audit")
def audit_trail(request: Request, context: Here, wanted: audit.Chosen) -> HTMLResponse:
    return render(
        request, "audit", **audit.search_audit(context, wanted), whose=_narrowed_to(context, wanted.person_id)
    )


def _lists(context: Context) -> dict[str, int]:
    with context.store.reading() as connection:
        return people.lists(connection)


def _narrowed_to(context: Context, person_id: int | None) -> dict[str, Any] | None:
    if person_id is None:
        return None
    with suppress(NotFound), context.store.reading() as connection:
        return {"id": person_id, "name": people.by_id(connection, person_id).name}
    return {"id": person_id, "name": f"Erased person {person_id}"}
