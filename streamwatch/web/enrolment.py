"""The API for enrolling people from uploaded photos."""

import base64
import io
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Base64Bytes, Field

from streamwatch.alerts.pictures import jpeg, tile
from streamwatch.errors import InputError
from streamwatch.faces.photos import check_size, subject_among
from streamwatch.store import people
from streamwatch.store.names import tidy
from streamwatch.store.users import User
from streamwatch.watchlist.enrolling import Registrar, Request
from streamwatch.watchlist.examining import NO_MAJORITY, Upload
from streamwatch.web.context import Administrator, Body, Context, Here, Id
from streamwatch.web.errors import Refusal
from streamwatch.web.watchlist import Details, show_person

MOST_FACES, MOST_PHOTOS = 100, 20
router = APIRouter(prefix="/api", tags=["watchlist"])


class Photo(Body):
    image: Base64Bytes
    face: Annotated[int, Field(ge=0)] | None = Field(
        None, description="A number from /api/faces, if there are several."
    )


class Photos(Body):
    photos: list[Photo] = Field(min_length=1, max_length=MOST_PHOTOS)
    force: bool = Field(False, description="Take a photo although it seems to be of someone else.")

    def uploads(self) -> list[Upload]:
        return [Upload(f"photo {number}", each.image, each.face) for number, each in enumerate(self.photos, 1)]


class NewPerson(Photos, Details):
    name: str


@router.post("/faces")
def find_faces(context: Here, photo: Photo, _: Administrator) -> dict[str, Any]:
    """The faces in a photo, largest first, and which of them it is clearly of. Nothing is stored."""
    with context.reading_photo:
        views = context.enroller().portraits.find(io.BytesIO(photo.image))
    faces = []
    for number, view in enumerate(views[:MOST_FACES]):
        try:
            usable, flaw = True, context.enroller().from_view(check_size(view)).flaw
        except InputError as error:
            usable, flaw = False, str(error)
        picture = base64.b64encode(jpeg(tile(view.shot))).decode()
        size = round(view.eye_distance)
        faces.append({"face": number, "usable": usable, "flaw": flaw, "eye_distance": size, "picture": picture})
    return {"faces": faces, "found": len(views), "subject": 0 if subject_among(views) else None}


@router.post("/people", status_code=201)
def enrol_person(context: Here, new: NewPerson, user: Administrator) -> dict[str, Any]:
    details = people.parse_details(new.list, new.reason, new.expires)
    return _enrol(context, Request(tidy(new.name), new.uploads(), details, new=True), user, new.force)


@router.post("/people/{person_id}/photos")
def add_photos(context: Here, person_id: Id, new: Photos, user: Administrator) -> dict[str, Any]:
    return _enrol(context, Request("", new.uploads(), people.Details(), person_id=person_id), user, new.force)


def _enrol(context: Context, request: Request, user: User, force: bool) -> dict[str, Any]:
    """With all of the photos, or not at all."""
    with context.reading_photo:
        registrar = Registrar(context.store, context.enroller(), user.name, force)
        examined = registrar.examine(request)
    if refused := examined.unusable or examined.doubted:
        place, reason = min(refused.items())
        faults = [examined.refused.get(place) for place in range(len(request.photos))]
        blamed = reason if reason == NO_MAJORITY else f"photo {place + 1}: {reason}"
        raise Refusal(400 if examined.unusable else 422, blamed, faults=faults)
    outcome = registrar.store(request, examined)
    assert outcome.person_id is not None
    flaws = [portrait.flaw for portrait in examined.accepted.values()]
    return show_person(context, outcome.person_id) | {"flaws": flaws, "warnings": outcome.warnings}
