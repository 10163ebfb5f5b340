"""The API for the people who are enrolled."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse
from pydantic import Field
from sqlalchemy import Connection

from streamwatch.alerts.pictures import jpeg, tile
from streamwatch.errors import NotFound
from streamwatch.store import alerts, audit, people, scrubbing
from streamwatch.times import iso, local
from streamwatch.watchlist import erasing
from streamwatch.web.context import Administrator, Body, Here, Id, Limit, Words
from streamwatch.web.errors import Refusal

Detail = Literal["name", "list", "reason", "expires"]
router = APIRouter(prefix="/api", tags=["watchlist"])


class Details(Body):
    list: str | None = None
    reason: str | None = None
    expires: str | None = Field(None, description='A date, a date and time, or "never".')


class Changes(Details):
    name: str | None = None
    expected: dict[Detail, str | None] = Field({}, description="Refuse if any of these details is no longer so.")


@router.get("/people")
def list_people(
    context: Here, search: Words = "", list: str = "", after: str = "", limit: Limit = 48
) -> dict[str, Any]:
    """By name. In a search, those found by their name come first."""
    with context.store.reading() as connection:
        found = people.page(connection, search, list or None, after or None, limit + 1)
        photos = people.photo_ids(connection, [person.id for person in found])
        return {
            "people": [_described(person, photos[person.id]) for person in found[:limit]],
            "next": found[limit - 1].name if len(found) > limit else None,
            "lists": people.lists(connection),
        }


@router.get("/people/{person_id}")
def show_person(context: Here, person_id: Id) -> dict[str, Any]:
    with context.store.reading() as connection:
        return _in_full(connection, person_id)


@router.get("/people/{person_id}/photos/{photo_id}")
def show_photo(context: Here, person_id: Id, photo_id: Id) -> Response:
    with context.store.reading() as connection:
        if photo_id not in people.photo_ids(connection, [person_id])[person_id]:
            raise NotFound("this person has no such photo")
        return Response(jpeg(tile(people.photo(connection, photo_id).shot)), media_type="image/jpeg")


@router.patch("/people/{person_id}")
def change_person(context: Here, person_id: Id, changes: Changes, user: Administrator) -> dict[str, Any]:
    details = people.parse_details(changes.list, changes.reason, changes.expires, changes.name)
    with context.store.writing() as connection:
        person = people.by_id(connection, person_id)
        if stale := [detail for detail, value in changes.expected.items() if person.fields()[detail] != value]:
            last = audit.latest_change(connection, person_id, stale[0])
            who = f"{last.actor}, at {local(last.time)}," if last else "someone"
            what = "expiry" if stale[0] == "expires" else stale[0]
            raise Refusal(409, f"{who} changed the {what}", person=_in_full(connection, person_id))
        people.change(connection, person, details, user.name)
        return _in_full(connection, person_id)


@router.delete("/people/{person_id}/photos/{photo_id}", status_code=204)
def remove_photo(context: Here, person_id: Id, photo_id: Id, user: Administrator) -> Response:
    return _erased(erasing.erase_photo(context.store, person_id, photo_id, user.name))


@router.delete("/people/{person_id}", status_code=204)
def erase_person(context: Here, person_id: Id, user: Administrator) -> Response:
    """With their photos and alerts, for good."""
    with context.store.reading() as connection:
        people.by_id(connection, person_id)
    return _erased(erasing.erase(context.store, [person_id], user.name))


@router.get("/erasure")
def pending_erasure(context: Here) -> dict[str, Any]:
    """Whether anything that was erased is still on the disk."""
    with context.store.reading() as connection:
        pending = scrubbing.pending(connection)
    return {"pending": bool(pending), "since": pending and iso(pending.since), "obstacle": pending and pending.obstacle}


def _erased(obstacle: str | None) -> Response:
    return Response(status_code=204) if obstacle is None else JSONResponse({"obstacle": obstacle}, 202)


def _in_full(connection: Connection, person_id: int) -> dict[str, Any]:
    person, enrolment = people.by_id(connection, person_id), audit.latest(connection, person_id, "enrolled")
    return _described(person, people.photo_ids(connection, [person_id])[person_id]) | {
        "enrolled_by": enrolment and enrolment.actor,
        "alerts": alerts.counts(connection, alerts.Filter(person_id=person_id)),
    }


def _described(person: people.Person, photos: dict[int, bool]) -> dict[str, Any]:
    addresses = {f"/api/people/{person.id}/photos/{number}": used for number, used in photos.items()}
    unused = [address for address, used in addresses.items() if not used]
    expiry = {"expired": person.expired, "last_day": person.expires and local(person.expires).partition(" ")[0]}
    return person.fields() | expiry | {"photos": list(addresses), "unused_photos": unused}
