"""The pages. Each shows what the API answers, and changes things only through it."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any
from urllib.parse import urlencode

import jinja2
from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from streamwatch.faces.photos import MIN_EYE_DISTANCE
from streamwatch.store import alerts as stored_alerts
from streamwatch.store import people, users
from streamwatch.web import alerts, overview, watchlist
from streamwatch.web.context import Administrator, Here, Id, Words

TABS = {
    "open": "To review",
    "confirmed": "Confirmed",
    "rejected": "Rejected",
    "quieted": "Quieted",
    "withdrawn": "Withdrawn",
    "": "All",
}
router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)
_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
)
_templates.filters["local"] = lambda iso, form="%Y-%m-%d %H:%M:%S": (
    datetime.fromisoformat(iso).astimezone().strftime(form)
)
_templates.filters["thousands"] = "{:,}".format


def render(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    def link(path: str = "", **changes: object) -> str:
        """This page's address from its start, with some of the query changed."""
        query = {key: value for key, value in request.query_params.items() if key != "after"} | changes
        return f"{path}?{urlencode(query)}"

    user, troubled = request.state.user, 0
    if user and status == 200:
        troubled = sum(
            camera["state"] != "up" for camera in overview.list_cameras(request.app.state.context)["cameras"]
        )
    shared = {
        "user": user,
        "admin": bool(user) and user.role == "administrator",
        "query": request.query_params,
        "link": link,
    }
    page = _templates.get_template(f"{template}.html").render(
        shared | values, troubled=troubled, least_eye_distance=MIN_EYE_DISTANCE
    )
    return HTMLResponse(page.encode(errors="replace"), status)


@router.get("/login")
def login(request: Request, context: Here) -> HTMLResponse:
    with context.store.reading() as connection:
        return render(request, "login", anyone=bool(users.listed(connection)))


@router.get("/")
def alert_list(request: Request, context: Here, wanted: alerts.Chosen) -> HTMLResponse:
    state = request.query_params.get("state", "open")
    found = alerts.list_alerts(context, wanted if "state" in request.query_params else replace(wanted, state="open"))
    with context.store.reading() as connection:
        found |= {
            "lists": people.lists(connection),
            "cameras": sorted({name for _, name in stored_alerts.cameras(connection)}),
        }
    filtered = any(request.query_params.get(key) for key in ("person", "list", "camera", "since", "until"))
    return render(request, "alerts", **found, state=state, tabs=TABS, filtered=filtered)


@router.get("/alerts/{alert_id}")
def one_alert(request: Request, context: Here, alert_id: str) -> HTMLResponse:
    alert = alerts.show_alert(context, alert_id)
    person, trail = watchlist.show_person(context, alert["person_id"]), overview.search_audit(context, alert["id"])
    return render(request, "alert", alert=alert, person=person, entries=trail["entries"])


@router.get("/people")
def people_list(request: Request, context: Here, search: Words = "", list: str = "", after: str = "") -> HTMLResponse:
    return render(request, "people", **watchlist.list_people(context, search, list, after))


@router.get("/people/new")
def new_person(request: Request, context: Here, _: Administrator) -> HTMLResponse:
    with context.store.reading() as connection:
        return render(request, "enrol", lists=people.lists(connection))


@router.get("/people/{person_id}")
def one_person(request: Request, context: Here, person_id: Id) -> HTMLResponse:
    with context.store.reading() as connection:
        lists = people.lists(connection)
    return render(request, "person", person=watchlist.show_person(context, person_id), lists=lists)


@router.get("/cameras")
def cameras(request: Request, context: Here) -> HTMLResponse:
    return render(request, "cameras", **overview.list_cameras(context))


@router.get("/audit")
def audit(
    request: Request, context: Here, search: Words = "", after: Annotated[int | None, Query(ge=0, lt=1 << 31)] = None
) -> HTMLResponse:
    return render(request, "audit", **overview.search_audit(context, search, after))
