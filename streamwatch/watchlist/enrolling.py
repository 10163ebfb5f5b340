"""Enrols people in the store from their photos."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streamwatch.faces.encoders import Encoders
from streamwatch.faces.enrolment import Enroller, Enrolment, Lookalikes
from streamwatch.faces.folders import as_typed
from streamwatch.machine import cores
from streamwatch.store import people
from streamwatch.store.database import Store
from streamwatch.store.names import tidy
from streamwatch.store.packing import pack_photo
from streamwatch.watchlist.gallery import load_gallery


@dataclass(frozen=True)
class Request:
    name: str
    photos: list[Path]
    details: people.Details


@dataclass
class Outcome:
    name: str
    added: int = 0
    enrolled: bool = False
    """Whether the person is on the watchlist with any of these photos."""
    remarks: list[str] = field(default_factory=list)


def enrol(store: Store, encoders: Encoders, requests: Iterable[Request], actor: str, force: bool) -> Iterator[Outcome]:
    """Each person is committed as a whole. With `force`, a face is not questioned for differing from the others."""
    gallery, enroller = load_gallery(store, encoders, None, save=True), Enroller(encoders)
    known = dict(zip(gallery.names, gallery.features, strict=True))
    requests = [Request(tidy(request.name), request.photos, request.details) for request in requests]
    lookalikes = Lookalikes(known, room=len(requests))

    def read(request: Request) -> Enrolment:
        return enroller.person(request.photos, [known[request.name]] if request.name in known else [], not force)

    pool = ThreadPoolExecutor(cores())
    try:
        for request, enrolment in zip(requests, pool.map(read, requests), strict=True):
            outcome = Outcome(request.name)
            outcome.remarks += [f"{as_typed(path)}: not enrolled: {reason}" for path, reason in enrolment.refused]
            outcome.remarks += [
                f"{as_typed(path)}: poor photo: {each.flaw}" for path, each in enrolment.accepted if each.flaw
            ]
            if new := [(pack_photo(portrait.view), portrait.features) for _, portrait in enrolment.accepted]:
                with store.writing() as connection:
                    person_id = people.put(connection, request.name, request.details, actor)
                    outcome.added = people.add_photos(connection, person_id, new, encoders.key, actor)
                outcome.enrolled = True
                if other := lookalikes.add(request.name, np.mean([features for _, features in new], axis=0)):
                    outcome.remarks.append(f"{request.name} looks like {other}, who is already enrolled")
                if (request.details.get("expires") or float("inf")) < time.time():
                    outcome.remarks.append(f"{request.name} has expired already, and will not be looked for")
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)
