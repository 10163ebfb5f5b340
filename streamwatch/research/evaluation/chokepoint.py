"""Real video: ChokePoint's door camera, shrunk, with every second person enrolled and the others as strangers."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from streamwatch.arrays import Floats, unit
from streamwatch.config import Matching
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import eye_distance
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.photos import Portraits
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery
from streamwatch.replay.one_file import Replayer
from streamwatch.replay.results import Keep
from streamwatch.research.evaluation import peer
from streamwatch.research.evaluation.datasets import read_image, read_table
from streamwatch.research.evaluation.filmed import Product, decided
from streamwatch.research.evaluation.tables import Result, Table
from streamwatch.simulation.video import write_video
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import METHODS
from streamwatch.video.footage import Footage
from streamwatch.watchlist.from_folder import from_folder

WIDTH, RATE = 800, 30
SIZES = ((400, 300), (280, 210), (200, 150))
NEARBY_FRAMES = 8
ALIGNMENTS, ALIGNMENT_ERROR = 5, 0.06


class Truth:
    def __init__(self, folder: Path) -> None:
        self._boxes = defaultdict(list)
        for row in read_table(folder / "tracks.csv"):
            self._boxes[int(row["frame"])].append(
                (row["person"], [float(row[k]) for k in ("x", "y", "width", "height")])
            )

    def person_at(self, time: float, box: Floats) -> str | None:
        """Its boxes miss some frames, so the nearest frame with a box in that place answers."""
        for offset in sorted(range(-NEARBY_FRAMES, NEARBY_FRAMES + 1), key=abs):
            if rows := self._boxes.get(round(time * RATE) + offset):
                overlaps = peer.overlap(np.array([box for _, box in rows]), box)
                if overlaps.max() > 0.2:
                    return rows[overlaps.argmax()][0]
        return None


def shrink(source: Path, size: tuple[int, int], target: Path) -> None:
    with Footage(source) as footage:
        write_video(target, (frame.cut(frame.bounds, size) for frame in footage.frames()), RATE, crf=23)


def run(data: Path, peers: Path | None, settings: Matching) -> Iterator[Result]:
    folder = data / "chokepoint"
    truth = Truth(folder)
    table = Table(
        "ChokePoint: people found of 11 (wrong names), for each half", ["Pipeline", *(f"{w}×{h}" for w, h in SIZES)]
    )
    with tempfile.TemporaryDirectory() as scratch:
        clips = {Path(scratch, f"{size[0]}.mp4"): size for size in SIZES}
        for clip, size in clips.items():
            shrink(folder / "door.mp4", size, clip)
        for method in METHODS:
            recogniser = Recogniser(Matching(method=method, model=settings.model, encoder=settings.encoder))
            everyone = from_folder(folder / "gallery", recogniser.encoders, print).gallery
            cells = [
                ", ".join(_replayed(clip, WIDTH / size[0], recogniser, everyone, half, truth) for half in (0, 1))
                for clip, size in clips.items()
            ]
            table.rows.append([f"streamwatch, {method}, default threshold", *cells])
        if peers:
            cells = [_by_peer(clip, WIDTH / size[0], peer.Peer(peers), folder, truth) for clip, size in clips.items()]
            table.rows.append([f"{peer.NAME}, threshold set after the fact", *cells])
        yield from (table, _realigned(folder, clips, settings, truth))


def _realigned(folder: Path, clips: dict[Path, tuple[int, int]], settings: Matching, truth: Truth) -> Table:
    """Two of the people look alike, and how a photo happens to be aligned must not decide between them."""
    product, random, portraits = Product(settings), np.random.default_rng(0), Portraits()
    shots = {path.stem: portraits.subject(path).shot for path in sorted((folder / "gallery").glob("*.jpg"))}
    names, everyone = list(shots), np.arange(len(shots))
    alignments = [
        np.array([product.encoders.enrol((image, _nudged(points, random))) for image, points in shots.values()])
        for _ in range(ALIGNMENTS)
    ]
    table = Table(
        f"ChokePoint, with each photo aligned in {ALIGNMENTS} ways: wrong names among strangers' tracks",
        ["Gallery", *(f"{w}×{h}" for w, h in clips.values())],
    )
    tracks = [_labelled_tracks(clip, WIDTH / size[0], truth) for clip, size in clips.items()]
    for label, galleries in ("Each half", [everyone[::2], everyone[1::2]]), ("Each person alone", everyone[:, None]):
        trials = [(photos, product.search(features, photos)) for features in alignments for photos in galleries]
        cells = []
        for labelled in tracks:
            results = [
                decided(updates, search, settings.false_alert_rate)
                for photos, search in trials
                for person, updates in labelled
                if person not in [names[photo] for photo in photos]
            ]
            judged = [each for each in results if not each.too_poor]
            cells.append(f"{sum(bool(each.named) for each in judged)} of {len(judged)}")
        table.rows.append([label, *cells])
    return table


def _nudged(points: Floats, random: np.random.Generator) -> Floats:
    nudged: Floats = points + random.normal(0, ALIGNMENT_ERROR * eye_distance(points), points.shape)
    return nudged


def _labelled_tracks(clip: Path, scale: float, truth: Truth) -> list[tuple[str, list[Tracklet]]]:
    """Those that stay on one known person."""
    worker, tracks = Worker("door", FaceFinder(), Aligner()), defaultdict(list)
    with Footage(clip) as footage:
        for update in [update for frame in footage.frames() for update in worker.process(frame)] + worker.finish():
            tracks[update.track].append(update)
    labelled = []
    for updates in tracks.values():
        people = {truth.person_at(view.time, np.array(view.box) * scale) for each in updates for view in each.views}
        if len(known := [person for person in people if person]) == 1:
            labelled.append((known[0], updates))
    return labelled


def _replayed(clip: Path, scale: float, recogniser: Recogniser, everyone: Gallery, half: int, truth: Truth) -> str:
    gallery = Gallery(everyone.names[half::2], everyone.features[half::2])
    tracks = Replayer(recogniser, gallery, Keep(tracks=True)).replay(clip).tracks
    named = [(t.person, truth.person_at(t.box_time, np.array(t.box) * scale)) for t in tracks if t.person]
    right = {name for name, actual in named if name == actual}
    return f"{len(right)} ({sum(actual not in (name, None) for name, actual in named)})"


def _by_peer(clip: Path, scale: float, pipeline: peer.Peer, folder: Path, truth: Truth) -> str:
    """Its threshold is the lowest that gives no wrong name."""
    enrolled = {path.stem: pipeline.enrol(read_image(path)) for path in sorted((folder / "gallery").glob("*.jpg"))}
    with Footage(clip) as footage:
        tracks = pipeline.follow(footage.frames())
    actual = np.array([truth.person_at(time, box * scale) or "" for time, box in (t.largest for t in tracks)])
    halves = []
    for half in 0, 1:
        usable = {name: row for name, row in list(enrolled.items())[half::2] if row is not None}
        scores = unit(np.array([track.total for track in tracks])) @ np.array(list(usable.values())).T
        names, best = np.array(list(usable))[scores.argmax(1)], scores.max(1)
        highest_wrong = best[(names != actual) & (actual != "")].max(initial=0)
        halves.append(f"{len(set(names[(names == actual) & (best > highest_wrong)]))} (0)")
    return ", ".join(halves)
