"""Films the photos of people who were held out from all fitting, and puts their tracks to the product's decision."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamwatch.alerts.decision import decide
from streamwatch.alerts.visits import AlertsInMemory
from streamwatch.arrays import Floats, Ints, Shot, unit
from streamwatch.config import Matching
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.embeddings import Embeddings
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.finder import FaceFinder
from streamwatch.machine import in_threads
from streamwatch.matching.matcher import Matcher
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery, Scorer, Search
from streamwatch.research.evaluation.peer import Peer
from streamwatch.simulation.filming import FACES_PER_CLIP, Camera, Clip
from streamwatch.simulation.studio import follow
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import METHODS, Method

Tracks = dict[int, list[Tracklet]]
"""Each filmed shot's updates, by its place among the shots. A face that was not found has no entry."""


class _RememberingEncoders(Encoders):
    """A study judges each track many times, and encodes its views once."""

    def __init__(self, encoders: Encoders) -> None:
        vars(self).update(vars(encoders))
        self._rows: dict[int, Floats] = {}

    def encode(self, shots: Sequence[Shot]) -> Embeddings:
        keys = [hash((image.tobytes(), points.tobytes())) for image, points in shots]
        for key, shot in zip(keys, shots, strict=True):
            if key not in self._rows:
                [self._rows[key]] = super().encode([shot]).features
        return Embeddings(np.array([self._rows[key] for key in keys]))


@dataclass(frozen=True)
class Decided:
    named: set[str]
    """Whom the track ever raised an alert for."""
    standing: set[str]
    """The same, without the alerts that were withdrawn."""
    too_poor: bool


class Product:
    """The matcher under test."""

    def __init__(self, settings: Matching) -> None:
        recogniser = Recogniser(settings)
        self.settings, self.model, self.encoders = settings, recogniser.model, _RememberingEncoders(recogniser.encoders)
        self.scorers = {method: Scorer(self.model, method, self.encoders) for method in METHODS}

    def search(self, features: Floats, photos: Ints, method: Method | None = None) -> Search:
        """Each of `photos` is enrolled, with its number as its name."""
        gallery = Gallery([str(photo) for photo in photos], features[photos])
        return Search(self.scorers[method or self.settings.method], gallery)


def decided(updates: Sequence[Tracklet], search: Search, false_alert_rate: float) -> Decided:
    matcher, alerts = Matcher(search, false_alert_rate), AlertsInMemory()
    verdicts = [verdict for update in updates for verdict in decide(update, matcher, alerts)]
    return Decided(
        {verdict.person for verdict in verdicts if verdict.person},
        {alert.best.person for alert in alerts.standing() if alert.best.person},
        all(verdict.verdict == "too_poor" for verdict in verdicts if verdict.final or verdict.person),
    )


def clips(shots: Sequence[Shot], camera: Camera) -> dict[int, Clip]:
    """The clips that show all of `shots`, by the place of each one's first."""

    def film(first: int) -> Clip:
        random = np.random.default_rng([round(camera.eye_distance * 10), camera.grey, first])
        return Clip(shots[first : first + FACES_PER_CLIP], camera, random)

    firsts = range(0, len(shots), FACES_PER_CLIP)
    return dict(zip(firsts, in_threads(film, firsts), strict=True))


def tracks_in(filmed: dict[int, Clip]) -> Tracks:
    finder, aligner = FaceFinder(), Aligner()
    followed = in_threads(lambda clip: follow(clip, finder, aligner), filmed.values())
    return {first + face: each for first, faces in zip(filmed, followed, strict=True) for face, each in faces.items()}


def peer_embeddings(filmed: dict[int, Clip], peers: Path) -> dict[int, Floats]:
    """Of each face's longest track."""

    def follow_all(clip: Clip) -> dict[int, Floats]:
        tracks = sorted(Peer(peers).follow(clip.frames()), key=lambda track: track.detections)
        return {face: unit(track.total) for track in tracks if (face := clip.face_at(track.box)) is not None}

    followed = in_threads(follow_all, filmed.values())
    return {first + face: each for first, faces in zip(filmed, followed, strict=True) for face, each in faces.items()}
