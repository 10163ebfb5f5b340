"""Films the photos of people who were held out from all fitting, and scores each track against everybody."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streamwatch.arrays import Floats, Ints, Shot, unit
from streamwatch.config import Matching
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.machine import cores
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Probe
from streamwatch.matching.template import Part, TrackTemplate
from streamwatch.research.evaluation import peer
from streamwatch.simulation.filming import Camera, Clip
from streamwatch.simulation.studio import clips, follow
from streamwatch.tracklet import Tracklet


@dataclass(frozen=True)
class Take:
    """One camera's pass over some of the photos."""

    camera: Camera
    photos: Ints
    shots: Sequence[Shot]
    with_peer: bool


@dataclass
class Seen:
    """What became of each photo of a take. A face that was not found, or was too poor, has no entry."""

    last: dict[int, Probe] = field(default_factory=dict)
    early: dict[int, list[tuple[int | None, Probe]]] = field(default_factory=dict)
    """The looks before the last, each with its `Tracklet.early_update`."""
    one_frame: dict[int, Probe] = field(default_factory=dict)
    by_peer: dict[int, Floats] = field(default_factory=dict)


def film_all(takes: Sequence[Take], settings: Matching, peers: Path | None) -> Iterator[Seen]:
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn")) as pool:
        yield from pool.map(film, takes, [settings] * len(takes), [peers] * len(takes))


def film(take: Take, settings: Matching, peers: Path | None) -> Seen:
    recogniser, finder, aligner, seen = Recogniser(settings), FaceFinder(), Aligner(), Seen()
    rival = peer.Peer(peers) if peers and take.with_peer else None
    random = np.random.default_rng([round(take.camera.eye_distance * 10), take.camera.grey])
    for first, clip in clips(take.shots, take.camera, random):
        photos = take.photos[first:].tolist()
        for face, updates in follow(clip, finder, aligner).items():
            if face < len(photos):
                _note(seen, photos[face], updates, recogniser)
        for face, embedding in _peer_tracks(rival, clip) if rival else ():
            if face < len(photos):
                seen.by_peer[photos[face]] = embedding
    return seen


def _note(seen: Seen, photo: int, updates: list[Tracklet], recogniser: Recogniser) -> None:
    evidence, looks = TrackTemplate(recogniser.encoders), []
    for update in updates:
        evidence.add(update.views)
        if part := max(evidence.parts(update.final), key=lambda part: part.added, default=None):
            looks.append((update.early_update, part.probe("s2r2", recogniser.encoders)))
    if part:
        seen.last[photo], seen.early[photo] = looks[-1][1], looks[:-1]
        seen.one_frame[photo] = Part(0, part.encoded[:1]).probe("mds", recogniser.encoders)


def _peer_tracks(rival: peer.Peer, clip: Clip) -> Iterator[tuple[int, Floats]]:
    for track in sorted(rival.follow(clip.frames()), key=lambda track: track.detections):
        if (face := clip.face_at(track.box)) is not None:
            yield face, unit(track.total)
