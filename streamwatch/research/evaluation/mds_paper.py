"""The experiments of the MDS paper, beside its baselines."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from sklearn.svm import SVC

from streamwatch.arrays import Floats
from streamwatch.matching import mds
from streamwatch.matching.basis import RadialBasis
from streamwatch.matching.imaging import Shape, shifted_formation
from streamwatch.research.evaluation import features
from streamwatch.research.evaluation.datasets import Controlled
from streamwatch.research.evaluation.measures import Identification, identification
from streamwatch.research.evaluation.protocol import Trial, resized, standardised, tikhonov
from streamwatch.research.evaluation.tables import Plot, Result, Table, percent

HIGH, LOW = (36, 30), (12, 10)
SWEEP_HIGH, SWEEP = (48, 40), ((15, 12), (12, 10), (10, 8), (8, 6))
PAPER = mds.Settings(distance_weight=0.5, dimensions=30, iterations=25)
TUNING = [replace(PAPER, distance_weight=weight, dimensions=size) for weight in (0.5, 0.1, 0.02) for size in (30, 60)]
FISHERFACES, RBF_CENTRES, SVM_PAIRS = 40, 100, 1000


class Experiment:
    def __init__(self, data: Controlled) -> None:
        self.data = data
        self.trial = Trial.among(data.people, ~data.training)
        self.pixels = cache(lambda shape: standardised(resized(data.pictures, shape)))
        self.features = cache(lambda kind, shape: self.extractor(kind, shape)(self.pixels(shape)))

    def extractor(self, kind: str, shape: Shape) -> Callable[[Floats], Floats]:
        training = self.data.training
        pictures, people = self.pixels(shape)[training], self.data.people[training]
        if kind == "PCA":
            return features.pca(pictures)
        if kind == "Fisherfaces":
            return features.fisherfaces(pictures, people, FISHERFACES)
        if kind == "LBP":
            # Its 531 bins are too many for MDS to fit on a few hundred pictures.
            patterns = features.LocalBinaryPatterns(shape)
            reduce = features.pca(patterns(pictures), energy=0.6, drop=0)
            return lambda rows: reduce(patterns(rows))
        if kind == "Random projection":
            return features.random_projection(pictures.shape[1])
        assert self.data.lights is not None
        # Shading is linear in the pixels as they were taken, and not once their mean is removed.
        taken = resized(self.data.pictures, shape)
        subspace = features.LambertianSubspace.fit(taken[training], people, self.data.lights[training])
        return lambda _: subspace(taken)

    def project(
        self, low: Floats, high: Floats, settings: mds.Settings, fit_on: Floats | None = None
    ) -> tuple[Floats, Floats]:
        fit_on = self.data.training if fit_on is None else fit_on
        people = np.unique(self.data.people[fit_on], return_inverse=True)[1]
        projection = mds.fit(mds.Pairs(low[fit_on], high[fit_on], np.arange(len(people)), people), settings)
        return low @ projection.low, high @ projection.high

    def tuned(self, low: Floats, high: Floats) -> mds.Settings:
        """The settings that do best on a third of the training people, when fitted on the others."""
        held = self.data.training & (self.data.people // 2 % 3 == 0)
        check, rest = Trial.among(self.data.people, held), self.data.training & ~held
        return max(TUNING, key=lambda settings: check.nearest(*self.project(low, high, settings, rest)).d_prime)

    def svm(self, low: Floats) -> Identification:
        """Classifies the difference of two pictures as one person or two."""
        random, training = np.random.default_rng(0), np.flatnonzero(self.data.training)
        same = self.data.people[training, None] == self.data.people[training]
        kinds = np.argwhere(np.triu(same, 1)), np.argwhere(~same)
        pairs = training[np.vstack([random.permutation(kind)[:SVM_PAIRS] for kind in kinds])]
        scaled: Floats = low / low[training].std(0)
        labels = self.data.people[pairs[:, 0]] == self.data.people[pairs[:, 1]]
        machine = SVC().fit(np.abs(scaled[pairs[:, 0]] - scaled[pairs[:, 1]]), labels)
        differences = np.abs(scaled[self.trial.probes, None] - scaled[self.trial.gallery]).reshape(-1, low.shape[1])
        return identification(
            machine.decision_function(differences).reshape(self.trial.genuine.shape), self.trial.genuine
        )


def run(data: Controlled) -> Iterator[Result]:
    experiment = Experiment(data)
    tuned = experiment.tuned(experiment.features("PCA", LOW), experiment.features("PCA", HIGH))
    yield from _against_baselines(experiment, tuned)
    yield _by_feature(experiment, tuned)
    yield _by_resolution(experiment, tuned)
    yield _more_views(experiment, tuned)


def _against_baselines(experiment: Experiment, tuned: mds.Settings) -> Iterator[Result]:
    trial, name = experiment.trial, experiment.data.name
    low, high, fisher = (
        experiment.features("PCA", LOW),
        experiment.features("PCA", HIGH),
        experiment.features("Fisherfaces", LOW),
    )
    sharp, small = experiment.extractor("PCA", HIGH), experiment.pixels(LOW)
    bicubic = resized(small.reshape(-1, *LOW), HIGH, cv2.INTER_CUBIC)
    regularised = tikhonov(small, shifted_formation(HIGH, LOW, (0, 0), blur=0), HIGH)
    basis = RadialBasis.fit(low[experiment.data.training], RBF_CENTRES)
    results = {
        "LR-vs-LR": trial.nearest(low, low),
        "Bicubic": trial.nearest(sharp(standardised(bicubic)), high),
        "Tikhonov": trial.nearest(sharp(standardised(regularised)), high),
        "SVM, RBF kernel": experiment.svm(low),
        "LR Fisherfaces": trial.nearest(fisher, fisher),
        "MDS, paper's settings": trial.nearest(*experiment.project(low, high, PAPER)),
        f"MDS, λ = {tuned.distance_weight}, m = {tuned.dimensions}": trial.nearest(
            *experiment.project(low, high, tuned)
        ),
        "The same, RBF basis": trial.nearest(*experiment.project(basis(low), high, tuned)),
        "HR-vs-HR": trial.nearest(high, high),
    }
    title = f"MDS on {name}: PCA, 12×10 against 36×30, {len(trial.gallery)} enrolled, {len(trial.probes)} probes"
    yield Table(
        title, ["Method", "Rank-1", "d′"], [(n, percent(r.rank_1), f"{r.d_prime:.2f}") for n, r in results.items()]
    )
    plot = Plot(f"mds-{name.lower().replace(' ', '')}", "Rank", "Identified")
    for line, result in results.items():
        plot.add_cmc(f"MDS on {name}", line, result.cmc)
    yield plot


def _row(experiment: Experiment, label: str, low: Floats, high: Floats, tuned: mds.Settings) -> list[str]:
    pairs = (low, low), experiment.project(low, high, PAPER), experiment.project(low, high, tuned), (high, high)
    return [label, *(percent(experiment.trial.nearest(*pair).rank_1) for pair in pairs)]


COLUMNS = ("LR-vs-LR", "MDS, paper's settings", "MDS, tuned", "HR-vs-HR")


def _by_feature(experiment: Experiment, tuned: mds.Settings) -> Table:
    kinds = ["Fisherfaces", "LBP", "Random projection"] + ["Lambertian subspace"] * (experiment.data.lights is not None)
    table = Table(f"MDS on {experiment.data.name}: rank-1 with other features", ["Features", *COLUMNS])
    for kind in kinds:
        table.rows.append(
            _row(experiment, kind, experiment.features(kind, LOW), experiment.features(kind, HIGH), tuned)
        )
    return table


def _by_resolution(experiment: Experiment, tuned: mds.Settings) -> Table:
    table = Table(f"MDS on {experiment.data.name}: rank-1 by probe size, PCA, against 48×40", ["Probe", *COLUMNS])
    for shape in SWEEP:
        low, high = experiment.features("PCA", shape), experiment.features("PCA", SWEEP_HIGH)
        table.rows.append(_row(experiment, f"{shape[0]}×{shape[1]}", low, high, tuned))
    return table


def _more_views(experiment: Experiment, tuned: mds.Settings) -> Table:
    """Frames are averaged after projection, and cameras add their squared distances."""
    trial, random = experiment.trial, np.random.default_rng(0)
    high = experiment.features("PCA", HIGH)

    def distances(shape: Shape, frames: int) -> Floats:
        extract = experiment.extractor("PCA", shape)
        clean = experiment.pixels(shape)
        low = np.mean(
            [extract(standardised(clean + random.normal(0, 0.25, clean.shape))) for _ in range(frames)], axis=0
        )
        squares = trial.distances(*experiment.project(low, high, tuned)) ** 2
        scaled: Floats = squares / squares.std()
        return scaled

    first, second = distances(LOW, 1), distances(SWEEP[2], 1)
    results = {
        "12×10, 1 frame": first,
        "12×10, 4 frames": distances(LOW, 4),
        "10×8, 1 frame": second,
        "Both cameras, 1 frame each": first + second,
    }
    rows = [(label, percent(identification(-scores, trial.genuine).rank_1)) for label, scores in results.items()]
    return Table(
        f"MDS on {experiment.data.name}: more frames and cameras, with sensor noise", ["Probe", "Rank-1"], [*rows]
    )
