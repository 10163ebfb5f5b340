"""The product on filmed stills: accuracy beside the comparison pipeline, ablations, and false alerts."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats, Ints, unit
from streamwatch.config import Matching
from streamwatch.errors import InputError
from streamwatch.faces.encoders import BUNDLED_FEATURES
from streamwatch.faces.photos import Portraits
from streamwatch.matching.calibration import threshold
from streamwatch.matching.model import Band
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery, Probe, Search
from streamwatch.research.evaluation import measures, peer
from streamwatch.research.evaluation.filmed import Seen, Take, film_all
from streamwatch.research.evaluation.tables import Plot, Result, Table, percent
from streamwatch.simulation.filming import Camera
from streamwatch.training.people import Faces, Say, Split, load_views
from streamwatch.verdict import METHODS, Method

COMPARED_SIZES = (6, 8, 12)
BAND_SIZES = (4.7, 6, 8, 12, 18)
GALLERY_SIZES, RATES = (10, 100, 1000), (0.01, 0.001)
COMPARED_RATE = 0.01
FEWEST_ENROLLED, FEWEST_STRANGERS = 10, 10
Scorer = Callable[[Probe], Floats]


class Study:
    """Everyone with a second photo is enrolled from the first and filmed in the second. The rest are strangers."""

    def __init__(self, faces: Faces, recogniser: Recogniser) -> None:
        self.faces, self.recogniser = faces, recogniser
        first = faces.first_photos
        repeated = np.bincount(faces.people) > 1
        self.enrolled, self.filmed = first[repeated], first[repeated] + 1
        self.different = faces.strangers()
        self.strangers = np.array(
            [photo for photo in first[~repeated] if self.different[photo, self.enrolled].all()], int
        )
        if len(self.enrolled) < FEWEST_ENROLLED or len(self.strangers) < FEWEST_STRANGERS:
            raise InputError(
                f"evaluation needs {FEWEST_ENROLLED} people with two photos and {FEWEST_STRANGERS} with one; "
                f"found {len(self.enrolled)} and {len(self.strangers)}"
            )
        self.genuine = np.eye(len(self.enrolled), dtype=bool)
        self.photos = np.concatenate([self.filmed, self.strangers])

    def take(self, camera: Camera, with_peer: bool) -> Take:
        return Take(camera, self.photos, [self.faces.views[photo].shot for photo in self.photos], with_peer)

    def search(self, method: Method, photos: Ints) -> Search:
        return Search(self.recogniser.model, method, Gallery([""] * len(photos), self.faces.features[photos]))

    def scores(self, rows: dict[int, Floats]) -> tuple[Floats, Floats]:
        """For the enrolled people's tracks and the strangers'."""
        missing = np.full(len(self.enrolled), -np.inf)
        table = np.array([rows.get(photo, missing) for photo in self.photos.tolist()])
        return table[: len(self.filmed)], table[len(self.filmed) :]

    def measure(self, rows: dict[int, Floats]) -> tuple[measures.Identification, float]:
        own, strangers = self.scores(rows)
        cut = measures.threshold_for(strangers, COMPARED_RATE)
        return measures.identification(own, self.genuine), measures.found(own, self.genuine, cut)


def run(
    folder: Path, split: Split, peers: Path | None, settings: Matching, false_alerts: bool, say: Say
) -> Iterator[Result]:
    recogniser = Recogniser(settings)
    study = Study(Faces.encode(load_views(folder, split, Portraits(), say), recogniser.encoders), recogniser)
    cameras = [Camera(size) for size in COMPARED_SIZES]
    if false_alerts:
        cameras += [
            camera for size in BAND_SIZES for grey in (False, True) if (camera := Camera(size, grey)) not in cameras
        ]
    takes = [study.take(camera, with_peer=number < len(COMPARED_SIZES)) for number, camera in enumerate(cameras)]
    seen = {}
    for camera, result in zip(cameras, film_all(takes, settings, peers), strict=True):
        seen[camera] = result
        say(f"Filmed {len(study.photos)} faces at {camera.eye_distance:g} px in {'grey' if camera.grey else 'colour'}")
    compared = {size: seen[Camera(size)] for size in COMPARED_SIZES}
    yield from _accuracy(study, compared, peers)
    yield _ablations(study, compared)
    if false_alerts:
        yield from (_false_alerts(study, seen, method) for method in METHODS)


def _each(probes: dict[int, Probe], scorer: Scorer) -> dict[int, Floats]:
    return {photo: scorer(probe) for photo, probe in probes.items()}


def _accuracy(study: Study, seen: dict[int, Seen], peers: Path | None) -> Iterator[Result]:
    scored: dict[str, dict[int, dict[int, Floats]]] = {}
    for method in METHODS:
        search = study.search(method, study.enrolled)
        scored[f"streamwatch, {method}"] = {size: _each(each.last, search.evidence) for size, each in seen.items()}
    if peers:
        rival = peer.Peer(peers)
        rows = [rival.enrol(study.faces.views[photo].image) for photo in study.enrolled]
        blank = np.zeros_like(next(row for row in rows if row is not None))
        gallery = np.array([blank if row is None else row for row in rows])
        scored[peer.NAME] = {
            size: {photo: gallery @ row for photo, row in each.by_peer.items()} for size, each in seen.items()
        }

    table = Table(
        f"Filmed stills: {len(study.enrolled)} people enrolled, {len(study.strangers)} strangers",
        ["Eye distance", "Pipeline", "Rank-1", "Rank-5", "d′", "Found at 1% false alerts", "Found at the 1% setting"],
    )
    cmc, by_size = Plot("cmc", "Rank", "Identified"), Plot("by-eye-distance", "Pixels between the eyes", "People")
    measured = {(size, name): study.measure(rows[size]) for size in seen for name, rows in scored.items()}
    for (size, name), (ranks, found) in measured.items():
        own = study.scores(scored[name][size])[0]
        as_set = measures.found(own, study.genuine, threshold(COMPARED_RATE, len(study.enrolled)))
        figures = percent(ranks.rank_1), percent(ranks.cmc[4]), f"{ranks.d_prime:.2f}", percent(found)
        table.rows.append([f"{size} px", name, *figures, "" if name == peer.NAME else percent(as_set)])
        cmc.add_cmc(f"{size} px between the eyes", name, ranks.cmc)
    by_size.panels["Rank-1"] = {
        name: (list(seen), [measured[size, name][0].rank_1 for size in seen]) for name in scored
    }
    by_size.panels["Found at 1% false alerts"] = {
        name: (list(seen), [measured[size, name][1] for size in seen]) for name in scored
    }
    yield from (table, cmc, by_size)


def _ablations(study: Study, seen: dict[int, Seen]) -> Table:
    mds, s2r2 = (study.search(method, study.enrolled) for method in METHODS)
    model = study.recogniser.model
    plain = Search(replace(model, bands=[_unprojected(band) for band in model.bands]), "mds", mds.gallery)
    photos = unit(study.faces.features[study.enrolled, :BUNDLED_FEATURES])
    variants: dict[str, Callable[[Seen], dict[int, Floats]]] = {
        "Cosine of the best frame alone": lambda s: _each(
            s.one_frame, lambda p: photos @ unit(p.observations[0][:BUNDLED_FEATURES])
        ),
        "MDS, complete": lambda s: _each(s.last, mds.evidence),
        "without the projection": lambda s: _each(s.last, plain.evidence),
        "without frame fusion": lambda s: _each(s.one_frame, mds.evidence),
        "without the cohort": lambda s: _each(s.last, lambda p: mds.band(p.band).raw([p.observations[0][None]])[0]),
        "S2R2, complete": lambda s: _each(s.last, s2r2.evidence),
        "without the reconstruction": lambda s: _each(s.last, lambda p: s2r2.evidence(_frames_twice(p))),
        "with one frame": lambda s: _each(s.one_frame, lambda p: s2r2.evidence(_frames_twice(p))),
    }
    table = Table("Ablations: rank-1 / found at 1% false alerts", ["Variant", *(f"{size} px" for size in seen)])
    for name, variant in variants.items():
        results = (study.measure(variant(each)) for each in seen.values())
        table.rows.append([name, *(f"{percent(ranks.rank_1)} / {percent(found)}" for ranks, found in results)])
    return table


def _unprojected(band: Band) -> Band:
    return replace(band, mds=replace(band.mds, low=np.eye(*band.mds.low.shape), high=np.eye(*band.mds.high.shape)))


def _frames_twice(probe: Probe) -> Probe:
    return Probe([probe.observations[0]] * 2, probe.band, probe.grey)


def _false_alerts(study: Study, seen: dict[Camera, Seen], method: Method) -> Table:
    """Each track is a stranger to everyone but its own person, and is tried against all galleries of each size."""
    everyone = study.faces.first_photos
    search = study.search(method, everyone)
    sizes = sorted({min(size, len(everyone) - 2) for size in GALLERY_SIZES})
    cases = [(rate, size) for rate in RATES for size in sizes]
    table = Table(
        f"False alerts over the configured rate, {method}, {len(study.photos)} different people",
        ["Camera", "Tracks", *(f"{rate:g}, gallery {size}" for rate, size in cases)],
    )
    pooled = []
    for camera in sorted(seen, key=lambda camera: (camera.grey, camera.eye_distance)):
        photos = list(seen[camera].last)
        others = study.different[photos][:, everyone]
        # Each look is put on the last look's scale, by how much more evidence it needs.
        best = np.array([search.evidence(seen[camera].last[photo]) for photo in photos]).reshape(others.shape)
        for row, photo in zip(best, photos, strict=True):
            for look, probe in seen[camera].early[photo]:
                np.maximum(row, search.evidence(probe) - threshold(0.01, 1, look) + threshold(0.01, 1), out=row)
        alerting = [((best >= threshold(rate, size)) & others).sum(1) for rate, size in cases]
        chances = np.array(
            [measures.chance_in_gallery(n, others.sum(1), size) for n, (_, size) in zip(alerting, cases, strict=True)]
        )
        pooled.append(chances)
        label = f"{camera.eye_distance:g} px, {'grey' if camera.grey else 'colour'}"
        table.rows.append(
            [label, str(len(photos)), *(_ratio(row, rate) for row, (rate, _) in zip(chances, cases, strict=True))]
        )
    every = np.hstack(pooled)
    table.rows.append(
        ["All", str(every.shape[1]), *(_ratio(row, rate) for row, (rate, _) in zip(every, cases, strict=True))]
    )
    return table


def _ratio(chances: Floats, rate: float) -> str:
    if not len(chances):
        return "no tracks"
    low, high = measures.interval(chances)
    return f"{chances.mean() / rate:.1f} ({low / rate:.1f}–{high / rate:.1f})"
