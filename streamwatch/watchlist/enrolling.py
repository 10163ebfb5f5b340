"""Enrols people in the store from their photos. The command line, the page and the API all come through here."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
from sqlalchemy import Connection

from streamwatch.errors import Conflict
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.enrolment import Enroller, Lookalikes
from streamwatch.machine import cores
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.store.names import tidy
from streamwatch.store.packing import pack_photo
from streamwatch.watchlist.examining import Examined, Photo, examine, label
from streamwatch.watchlist.gallery import encode_again, gallery_of

MOST_STALE_PHOTOS = 300
"""After a change of encoder, the search for a look-alike waits for this many photos. The service renews the rest."""


@dataclass(frozen=True)
class Request:
    name: str
    photos: Sequence[Photo]
    details: people.Details
    new: bool = False
    """The name must not be enrolled yet."""
    person_id: int | None = None
    """The photos are for this person, whatever they are called by the time that they are stored."""


@dataclass
class Outcome:
    request: Request
    examined: Examined
    person_id: int | None = None
    """None if none of these photos was stored."""
    added: int = 0
    warnings: list[str] = field(default_factory=list)
    """About the person, and not about one photo."""

    @property
    def enrolled(self) -> bool:
        return self.person_id is not None

    @property
    def remarks(self) -> list[str]:
        photos, examined = self.request.photos, self.examined
        refused = [f"{label(photos[place])}: not enrolled: {reason}" for place, reason in examined.refused.items()]
        poor = [f"{label(photos[n])}: poor photo: {each.flaw}" for n, each in examined.accepted.items() if each.flaw]
        return refused + poor + self.warnings


class Registrar:
    """Adds people to one store, and knows the faces that are in it."""

    def __init__(self, store: Store, enroller: Enroller, actor: str, force: bool, room: int = 1) -> None:
        """With `force`, a face is not questioned for differing from the others. `room` is how many may be added."""
        self._store, self._enroller, self._actor, self._force = store, enroller, actor, force
        with store.reading() as connection:
            templates = people.templates(connection, None)
        key = enroller.encoders.key
        stale = [each for each in templates if each.encoder != key][: MOST_STALE_PHOTOS + room]
        renewed = encode_again(store, enroller.encoders, stale)
        gallery = gallery_of([each for each in templates if each.encoder == key or each.photo_id in renewed], renewed)
        self._lookalikes = Lookalikes(dict(zip(gallery.names, gallery.features, strict=True)), room)

    def examine(self, request: Request) -> Examined:
        with self._store.reading() as connection:
            person = _addressee(connection, request)
            own = people.photo_ids(connection, [person.id])[person.id] if person else {}
            earlier = people.photos_by_id(connection, [photo_id for photo_id, used in own.items() if used])
        known = [self._enroller.encoders.enrol(view.shot) for view in earlier.values()]
        return examine(self._enroller, request.photos, known, self._force)

    def store(self, request: Request, examined: Examined) -> Outcome:
        """The accepted photos and the details are committed as a whole."""
        new = [(pack_photo(portrait.view), portrait.features) for portrait in examined.accepted.values()]
        if not new:
            return Outcome(request, examined)
        with self._store.writing() as connection:
            before = _addressee(connection, request)
            person_id = people.put(connection, before.name if before else request.name, request.details, self._actor)
            added = people.add_photos(connection, person_id, new, self._enroller.encoders.key, self._actor)
            person = people.by_id(connection, person_id)
        warnings = []
        if before and before.list != person.list:
            warnings.append(f"{person.name} was moved from the list {before.list} to the list {person.list}")
        if other := self._lookalikes.add(person.name, np.mean([features for _, features in new], axis=0)):
            warnings.append(f"{person.name} looks like {other}, who is already enrolled")
        if person.expired:
            warnings.append(f"{person.name} has expired already, and will not be looked for")
        return Outcome(request, examined, person_id, added, warnings)


def enrol(store: Store, encoders: Encoders, requests: Iterable[Request], actor: str, force: bool) -> Iterator[Outcome]:
    """Many people, on all cores. One person's unusable photos do not hold up their others."""
    merged = _merged(requests)
    registrar = Registrar(store, Enroller(encoders), actor, force, room=len(merged))
    pool = ThreadPoolExecutor(cores())
    try:
        for request, examined in zip(merged, pool.map(registrar.examine, merged), strict=True):
            yield registrar.store(request, examined)
    finally:
        pool.shutdown(cancel_futures=True)


def _addressee(connection: Connection, request: Request) -> people.Person | None:
    if request.person_id is not None:
        return people.by_id(connection, request.person_id)
    person = people.find(connection, request.name)
    if person and request.new:
        raise Conflict(f'"{person.name}" is enrolled already; add the photos to them, or choose another name')
    return person


def _merged(requests: Iterable[Request]) -> list[Request]:
    """Two spellings of one name are one request, so that their photos are held against each other."""
    merged: dict[str, Request] = {}
    for request in requests:
        name = tidy(request.name)
        earlier = merged.get(name.casefold(), Request(name, [], people.Details()))
        photos = [*earlier.photos, *request.photos]
        merged[name.casefold()] = Request(earlier.name, photos, earlier.details | request.details)
    return list(merged.values())
