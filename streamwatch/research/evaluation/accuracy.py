"""Who is found in filmed stills, beside the comparison pipeline, and what each step adds."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats, unit
from streamwatch.config import Matching
from streamwatch.machine import in_threads
from streamwatch.matching.model import Band
from streamwatch.matching.search import Probe, Scorer, Search
from streamwatch.matching.template import Part, TrackTemplate
from streamwatch.research.evaluation import measures, peer
from streamwatch.research.evaluation.filmed import Decided, decided, peer_embeddings
from streamwatch.research.evaluation.study import Study
from streamwatch.research.evaluation.tables import Plot, Result, Table, percent
from streamwatch.simulation.filming import Camera
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import METHODS, Method

SIZES = (5, 6, 8, 12, 24)
COMPARED_RATE, DEFAULT_RATE = 0.01, Matching().false_alert_rate
Rows = dict[int, Floats]
"""Each track's scores against the enrolled people."""


def run(study: Study, peers: Path | None) -> Iterator[Result]:
    searches = {method: study.product.search(study.faces.features, study.enrolled, method) for method in METHODS}
    table = Table(
        f"Filmed stills: {len(study.enrolled)} people enrolled, {len(study.strangers)} strangers",
        [
            *("Eye distance", "Pipeline", "Found at the default setting", "Found at the 1% setting"),
            *("Found at 1% false alerts", "Found at 0.1% false alerts", "Rank-1"),
        ],
    )
    cmc, by_size = Plot("cmc", "Rank", "Identified"), Plot("by-eye-distance", "Pixels between the eyes", "People")
    peer_gallery = _peer_gallery(study, peers) if peers else None
    parts: dict[int, dict[int, Part]] = {}
    complete: dict[Method, dict[int, Rows]] = {method: {} for method in METHODS}
    curves: dict[str, dict[str, list[float]]] = {}
    for size in SIZES:
        filmed, tracks = study.take(Camera(size))
        faces = dict(zip(tracks, in_threads(lambda each: _main_face(study, each), tracks.values()), strict=True))
        pipelines: dict[str, tuple[list[str], Rows]] = {}
        for method, search in searches.items():
            lenient = _decisions(tracks, search, COMPARED_RATE)
            strict = _decisions({at: tracks[at] for at in tracks if lenient[at].named}, search, DEFAULT_RATE)
            judged = {place: part for place, part in faces.items() if part and not lenient[place].too_poor}
            rows = {place: search.scores(part.probe(method, search.encoders)) for place, part in judged.items()}
            pipelines[f"streamwatch, {method}"] = [_as_set(study, strict), _as_set(study, lenient)], rows
            parts.setdefault(size, judged)
            complete[method][size] = rows
        if peers and peer_gallery is not None:
            pipelines[peer.NAME] = (
                ["", ""],
                {at: peer_gallery @ row for at, row in peer_embeddings(filmed, peers).items()},
            )
        for name, (as_set, rows) in pipelines.items():
            ranks, (found, strictly) = (
                _ranks(study, rows),
                (_found(study, rows, r) for r in (COMPARED_RATE, DEFAULT_RATE)),
            )
            table.rows.append([f"{size} px", name, *as_set, *map(percent, (found, strictly, ranks.rank_1))])
            if size in SIZES[1:-1]:
                cmc.add_cmc(f"{size} px between the eyes", name, ranks.cmc)
            for panel, share in ("Rank-1", ranks.rank_1), ("Found at 1% false alerts", found):
                curves.setdefault(panel, {}).setdefault(name, []).append(share)
    by_size.panels = {panel: {name: (SIZES, ys) for name, ys in lines.items()} for panel, lines in curves.items()}
    yield from (table, cmc, by_size, _ablations(study, searches["mds"], searches["s2r2"], parts, complete))


def _decisions(tracks: dict[int, list[Tracklet]], search: Search, rate: float) -> dict[int, Decided]:
    return dict(zip(tracks, in_threads(lambda each: decided(each, search, rate), tracks.values()), strict=True))


def _as_set(study: Study, decisions: dict[int, Decided]) -> str:
    """The share found and, in brackets, the tracks that ever got a wrong name."""
    own = {place: {str(photo)} for place, photo in enumerate(study.enrolled)}
    found = sum(bool(each.standing & own.get(place, set())) for place, each in decisions.items())
    wrong = sum(bool(each.named - own.get(place, set())) for place, each in decisions.items())
    return f"{percent(found / len(own))} ({wrong})"


def _main_face(study: Study, updates: list[Tracklet]) -> Part | None:
    template = TrackTemplate(study.product.encoders)
    for update in updates:
        template.add(update.views)
    return max(template.parts(), key=lambda part: part.added, default=None)


def _peer_gallery(study: Study, peers: Path) -> Floats:
    rival = peer.Peer(peers)
    rows = [rival.enrol(study.faces.views[photo].image) for photo in study.enrolled]
    blank = np.zeros_like(next(row for row in rows if row is not None))
    return np.array([blank if row is None else row for row in rows])


def _tables(study: Study, rows: Rows) -> list[Floats]:
    """The enrolled people's scores, and the strangers'."""
    missing = np.full(len(study.enrolled), -np.inf)
    return np.split(np.array([rows.get(place, missing) for place in range(len(study.photos))]), [len(study.enrolled)])


def _ranks(study: Study, rows: Rows) -> measures.Identification:
    return measures.identification(_tables(study, rows)[0], np.eye(len(study.enrolled), dtype=bool))


def _found(study: Study, rows: Rows, rate: float) -> float:
    own, strangers = _tables(study, rows)
    return measures.found(own, np.eye(len(own), dtype=bool), measures.threshold_for(strangers, rate))


def _ablations(
    study: Study, mds: Search, s2r2: Search, parts: dict[int, dict[int, Part]], complete: dict[Method, dict[int, Rows]]
) -> Table:
    model, encoders = study.product.model, study.product.encoders
    unprojected = replace(model, bands=[_unprojected(band) for band in model.bands])
    plain = Search(Scorer(unprojected, "mds", encoders), mds.gallery)
    columns = slice(model.bands[0].space.whitenings[0].first_column, None)
    photos = unit(study.faces.sharp_features[study.enrolled, columns])
    variants: dict[str, Callable[[Part], Floats] | dict[int, Rows]] = {
        "Cosine of the best frame": lambda part: photos @ unit(part.encoded[0].features[columns]),
        "Cosine of the fused frames": lambda part: photos @ unit(part.features[columns]),
        "With a small copy and normalisation": lambda part: plain.scores(part.probe("mds", encoders)),
        "With MDS as well": complete["mds"],
        "With S2R2 in its place": complete["s2r2"],
        "S2R2 without its reconstruction": lambda part: s2r2.scores(_frames_twice(part.probe("mds", encoders))),
    }
    table = Table("What each step adds: rank-1 / found at 1% false alerts", ["Variant", *(f"{s} px" for s in parts)])
    for name, variant in variants.items():
        scored = (
            variant[size] if isinstance(variant, dict) else {at: variant(part) for at, part in judged.items()}
            for size, judged in parts.items()
        )
        cells = [f"{percent(_ranks(study, r).rank_1)} / {percent(_found(study, r, COMPARED_RATE))}" for r in scored]
        table.rows.append([name, *cells])
    return table


def _unprojected(band: Band) -> Band:
    low, high = (np.eye(*matrix.shape, dtype=np.float32) for matrix in (band.mds.low, band.mds.high))
    return replace(band, mds=replace(band.mds, low=low, high=high))


def _frames_twice(probe: Probe) -> Probe:
    return Probe(probe.observations * 2, probe.band, probe.grey)
