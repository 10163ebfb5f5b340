"""The API for the watchlist."""

import base64
import io
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, HTTPException, Response
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from streamwatch.alerts.pictures import jpeg, tile
from streamwatch.arrays import Floats
from streamwatch.errors import InputError, NotFound
from streamwatch.faces.enrolment import DIFFERENT_PERSON, Portrait, belong_together
from streamwatch.faces.photos import check_size, subject_among
from streamwatch.store import alerts, people
from streamwatch.store.names import tidy
from streamwatch.store.packing import pack_photo
from streamwatch.web.context import Administrator, Context, Here, Id, Limit, Words

MOST_FACES, MOST_PHOTOS = 12, 20
router = APIRouter(prefix="/api", tags=["watchlist"])


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Photo(Body):
    image: Base64Bytes
    face: Annotated[int, Field(ge=0)] | None = Field(
        None, description="A number from /api/faces, if there are several."
    )


class Photos(Body):
    photos: list[Photo] = Field(min_length=1, max_length=MOST_PHOTOS)
    force: bool = Field(False, description="Take a photo although it seems to be of someone else.")


class Details(Body):
    list: str | None = None
    reason: str | None = None
    expires: str | None = Field(None, description='A date, a date and time, or "never".')

    def parsed(self) -> people.Details:
        return people.parse_details(self.list, self.reason, self.expires)


class NewPerson(Photos, Details):
    name: str


@router.get("/people")
def list_people(
    context: Here, search: Words = "", list: str = "", after: str = "", limit: Limit = 48
) -> dict[str, Any]:
    """By name."""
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
        person = people.by_id(connection, person_id)
        counts = alerts.counts(connection, alerts.Filter(person_id=person_id))
        return _described(person, people.photo_ids(connection, [person_id])[person_id]) | {"alerts": counts}


@router.get("/people/{person_id}/photos/{photo_id}")
def show_photo(context: Here, person_id: Id, photo_id: Id) -> Response:
    with context.store.reading() as connection:
        if photo_id not in people.photo_ids(connection, [person_id])[person_id]:
            raise NotFound("this person has no such photo")
        return Response(jpeg(tile(people.photo(connection, photo_id).shot)), media_type="image/jpeg")


@router.post("/faces")
def find_faces(context: Here, photo: Photo, _: Administrator) -> dict[str, Any]:
    """The faces in a photo, largest first, and which of them it is clearly of. Nothing is stored."""
    portraits, described = context.enroller().portraits, []
    with context.reading_photo:
        views = portraits.find(io.BytesIO(photo.image))[:MOST_FACES]
    for number, view in enumerate(views):
        try:
            usable, flaw = True, context.enroller().from_view(check_size(view)).flaw
        except InputError as error:
            usable, flaw = False, str(error)
        picture = base64.b64encode(jpeg(tile(view.shot))).decode()
        described.append(
            {
                "face": number,
                "usable": usable,
                "flaw": flaw,
                "eye_distance": round(view.eye_distance),
                "picture": picture,
            }
        )
    return {"faces": described, "subject": 0 if subject_among(views) else None}


@router.post("/people", status_code=201)
def enrol_person(context: Here, new: NewPerson, user: Administrator) -> dict[str, Any]:
    name, details, portraits = tidy(new.name), new.parsed(), _portraits(context, new, [])
    with context.store.writing() as connection:
        if people.find(connection, name):
            raise HTTPException(
                409, "someone of this name is enrolled already; add the photos to them, or choose another name"
            )
        person_id = people.put(connection, name, details, user.name)
        people.add_photos(connection, person_id, _packed(portraits), context.enroller().encoders.key, user.name)
    return show_person(context, person_id) | {"flaws": [portrait.flaw for portrait in portraits]}


@router.post("/people/{person_id}/photos")
def add_photos(context: Here, person_id: Id, new: Photos, user: Administrator) -> dict[str, Any]:
    key = context.enroller().encoders.key
    with context.store.reading() as connection:
        known = people.features_of(connection, person_id, key)
    portraits = _portraits(context, new, known)
    with context.store.writing() as connection:
        people.add_photos(connection, people.by_id(connection, person_id).id, _packed(portraits), key, user.name)
    return show_person(context, person_id) | {"flaws": [portrait.flaw for portrait in portraits]}


@router.patch("/people/{person_id}")
def change_person(context: Here, person_id: Id, details: Details, user: Administrator) -> dict[str, Any]:
    with context.store.writing() as connection:
        people.put(connection, people.by_id(connection, person_id).name, details.parsed(), user.name)
    return show_person(context, person_id)


@router.delete("/people/{person_id}/photos/{photo_id}", status_code=204)
def remove_photo(context: Here, person_id: Id, photo_id: Id, user: Administrator) -> None:
    people.remove_photo(context.store, person_id, photo_id, user.name)


@router.delete("/people/{person_id}", status_code=204)
def erase_person(context: Here, person_id: Id, user: Administrator) -> None:
    """With their photos and alerts, for good."""
    with context.store.reading() as connection:
        name = people.by_id(connection, person_id).name
    people.erase(context.store, [name], user.name)


def _described(person: people.Person, photo_ids: dict[int, bool]) -> dict[str, Any]:
    return person.fields() | {
        "expired": person.expired,
        "photos": [f"/api/people/{person.id}/photos/{n}" for n in photo_ids],
    }


def _packed(portraits: list[Portrait]) -> list[tuple[bytes, Floats]]:
    return [(pack_photo(portrait.view), portrait.features) for portrait in portraits]


def _portraits(context: Context, new: Photos, known: list[Floats]) -> list[Portrait]:
    """All of them, or an error that names the first that cannot be used."""
    portraits = []
    for number, photo in enumerate(new.photos, 1):
        try:
            with context.reading_photo:
                portraits.append(context.enroller().portrait(io.BytesIO(photo.image), photo.face))
        except InputError as error:
            raise InputError(f"photo {number}: {error}") from None
    fits = belong_together(np.array([*known, *(portrait.features for portrait in portraits)]), len(known))
    if not (new.force or all(fits)):
        raise HTTPException(422, f"photo {fits.index(False) + 1}: {DIFFERENT_PERSON}")
    return portraits
