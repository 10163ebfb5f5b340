"""People walk through the simulated hall: how often the slave gets them, joins them rightly, and adds a find."""

import multiprocessing
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats, Shot
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.embeddings import SURELY_SAME
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.finder import FaceFinder
from streamwatch.machine import cores
from streamwatch.research.evaluation.filmed import decided
from streamwatch.research.evaluation.study import Study
from streamwatch.research.evaluation.tables import Result, Table
from streamwatch.simulation.cameras import MASTER
from streamwatch.simulation.corridor import EYE_HEIGHT, Walker
from streamwatch.simulation.onvif_device import KINDS
from streamwatch.simulation.rig import Rig
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import MASTER as FROM_MASTER
from streamwatch.tracklet import SLAVE, Tracklet, View
from streamwatch.verdict import METHODS

ENROLLED_PASSES, STRANGER_PASSES, SIDE_BY_SIDE, LIMITED_PASSES = 120, 80, 30, 20
RATES = (0.001, 0.01)
SPEEDS, SHOULDERS = (1.0, 1.5), (0.5, 0.7)
PAUSE_SECONDS = 5
CLOSE_UP_EYE_DISTANCE = 12


@dataclass(frozen=True)
class Outcome:
    captured: int
    """Walkers of whom the slave sent a close-up."""
    joined: int
    misjoined: int
    alone: list[Tracklet]
    paired: list[Tracklet]


def run(study: Study) -> Iterator[Result]:
    enrolled, strangers = ([study.faces.views[i].shot for i in photos] for photos in (study.filmed, study.strangers))
    lone, others = [[shot] for shot in enrolled[:ENROLLED_PASSES]], [[shot] for shot in strangers[:STRANGER_PASSES]]
    couples = [strangers[::-1][first : first + 2] for first in range(0, min(2 * SIDE_BY_SIDE, len(strangers) - 1), 2)]
    sessions = [("absolute", lone), ("absolute", others), ("absolute", couples)]
    sessions += [(kind, passes[:LIMITED_PASSES]) for kind in list(KINDS)[1:] for passes in (lone, couples)]
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn")) as pool:
        own, stranger, together, *limited = pool.map(film, *zip(*sessions, strict=True))

    headings = "Camera's moves", "Lone walkers captured", "Side by side: both joined", "Joined to the wrong person"
    table = Table("Hand-offs on the simulator", headings)
    for kind, singles, pairs in zip(KINDS, [own + stranger, *limited[::2]], [together, *limited[1::2]], strict=True):
        captured, joined = sum(each.captured for each in singles), sum(each.joined == 2 for each in pairs)
        wrong = sum(each.misjoined for each in singles + pairs)
        table.rows.append((kind, f"{captured} of {len(singles)}", f"{joined} of {len(pairs)}", str(wrong)))
    yield table

    title = f"Found of {len(own)} walkers (false alerts in {len(stranger)} strangers), {len(study.enrolled)} enrolled"
    table = Table(title, ("Method", "False-alert rate", "Master alone", "Pair"))
    for method in METHODS:
        search = study.product.search(study.faces.features, study.enrolled, method)
        for rate in RATES:
            cells = []
            for side in "alone", "paired":
                passes = [decided(getattr(each, side), search, rate) for each in own + stranger]
                found = sum(
                    str(photo) in each.standing for photo, each in zip(study.enrolled, passes[: len(own)], strict=False)
                )
                cells.append(f"{found} ({sum(bool(each.named) for each in passes[len(own) :])})")
            table.rows.append((method, f"{rate:g}", *cells))
    yield table


def film(kind: str, passes: Sequence[Sequence[Shot]]) -> list[Outcome]:
    random, encoders, outcomes = np.random.default_rng(len(passes)), Encoders(), []
    with Rig(KINDS[kind]) as rig:
        pair, master = rig.worker(rig.calibrate().calibration), Worker("hall", FaceFinder(), Aligner())
        for shots in passes:
            walkers = _walkers(shots, rig.time + 1, random)
            alone, paired = [], []
            for frame, tracklets in rig.watch(pair, walkers, walkers[0].end + PAUSE_SECONDS):
                alone += master.process(frame)
                paired += tracklets
            outcomes.append(Outcome(*_hand_offs(paired, walkers, encoders), alone, paired))
    return outcomes


def _walkers(shots: Sequence[Shot], start: float, random: np.random.Generator) -> list[Walker]:
    """From 4 px between the eyes to 6, slantwise across the hall."""
    side, gap = random.choice((-1, 1)), random.uniform(*SHOULDERS)
    sideways, depth = side * np.array([-random.uniform(1.5, 3.5), random.uniform(1, 2.4)]), np.array([8.7, 5.9])
    end = start + float(np.hypot(np.ptp(sideways), np.ptp(depth)) / random.uniform(*SPEEDS))
    walkers = []
    for number, shot in enumerate(shots):
        across, away = sideways + gap * (number - (len(shots) - 1) / 2), depth + number * random.uniform(-0.2, 0.2)
        walkers.append(Walker(shot, start, end, (across[0], across[1]), (away[0], away[1])))
    return walkers


def _hand_offs(tracklets: list[Tracklet], walkers: list[Walker], encoders: Encoders) -> tuple[int, int, int]:
    photos = encoders.encode([walker.face for walker in walkers])
    captured, joins = set(), set()
    for tracklet in tracklets:
        wide = Counter(_at(view, walkers) for view in tracklet.views if view.camera == FROM_MASTER)
        for view in tracklet.views:
            if view.camera == SLAVE:
                # A close-up shows the very photo that its walker wears.
                likeness = encoders.encode([view.shot]).likeness(photos)[0]
                if likeness.max() >= SURELY_SAME:
                    captured |= {int(likeness.argmax())} if view.eye_distance >= CLOSE_UP_EYE_DISTANCE else set()
                    joins |= {(int(likeness.argmax()), walker) for walker, _ in wide.most_common(1)}
    right = sum(first == second for first, second in joins)
    return len(captured), right, len(joins) - right


def _at(view: View, walkers: list[Walker]) -> int | None:
    """Which walker the master's view is of."""
    box: Floats = np.array(view.box)
    places = [MASTER.project(x, EYE_HEIGHT, depth) for x, depth in (walker.place(view.time) for walker in walkers)]
    distances = np.linalg.norm(places - (box[:2] + box[2:] / 2), axis=1)
    return int(distances.argmin()) if distances.min() < box[3] else None
