"""The experiments of the S2R2 paper, beside its baselines. The frames' shifts are estimated, not given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from streamwatch.arrays import Floats
from streamwatch.matching import s2r2
from streamwatch.matching.imaging import differences, register, shifted_formation
from streamwatch.research.evaluation.datasets import FACE_SIZE, Controlled
from streamwatch.research.evaluation.features import Linear, fisherfaces
from streamwatch.research.evaluation.measures import Identification, identification
from streamwatch.research.evaluation.protocol import Trial, resized, standardised, tikhonov
from streamwatch.research.evaluation.tables import Plot, Result, Table, percent

TEMPLATE = (24, 24)
FISHERFACES = 25
NOISE = 0.1
"""Of the picture's own contrast."""
LARGEST_SHIFT = 0.4


@dataclass(frozen=True)
class Camera:
    side: int
    frames: int = 1
    blur: float = 0.3


@dataclass(frozen=True)
class Footage:
    """What one camera saw of every picture."""

    frames: Floats
    """pictures × frames × pixels. The first frame is not shifted."""
    formation: Floats
    """B for all frames, from their estimated shifts."""
    still: Floats
    """B for the first frame."""
    shift_error: float


class Experiment:
    def __init__(self, data: Controlled) -> None:
        self.data = data
        # As in the paper, the people who give the Fisherfaces are not those who give the weights.
        held = data.training & (data.people // 2 % 3 == 0)
        self._for_features = data.training & ~held
        self.tuning, self.trial = Trial.among(data.people, held), Trial.among(data.people, ~data.training)
        self.templates = standardised(resized(data.pictures, TEMPLATE))
        self.sharp = self.fisherfaces(self.templates)
        self._smoothness = differences(TEMPLATE).toarray()

    def fisherfaces(self, rows: Floats) -> Linear:
        fitted = fisherfaces(rows[self._for_features], self.data.people[self._for_features], FISHERFACES)
        # S2R2 needs plain matrices, and of one size so that its weights start near their best.
        return Linear(np.zeros(rows.shape[1]), fitted.matrix / np.linalg.norm(fitted.matrix, axis=1).mean())

    def film(self, camera: Camera) -> Footage:
        random, shape = np.random.default_rng(camera.side), (camera.side, camera.side)
        pitch = FACE_SIZE / camera.side
        shifts = np.vstack([(0, 0), random.uniform(-LARGEST_SHIFT, LARGEST_SHIFT, (camera.frames - 1, 2))])
        blurred = [cv2.GaussianBlur(picture, (0, 0), camera.blur * pitch) for picture in self.data.pictures]
        frames = []
        for shift in shifts:
            motion = np.c_[np.eye(2), shift * pitch]
            moved = [
                cv2.warpAffine(picture, motion, picture.shape, borderMode=cv2.BORDER_REPLICATE) for picture in blurred
            ]
            clean = standardised(resized(np.array(moved), shape))
            frames.append(clean + random.normal(0, NOISE, clean.shape))
        stacked = np.stack(frames, axis=1)
        # The camera moves alike for every picture, so one estimate serves them all and so does one factorisation.
        estimates = np.array([register(list(each.reshape(-1, *shape))) for each in stacked[self._for_features][:50]])
        estimated = np.median(estimates - estimates[:, :1], axis=0)
        formations = [shifted_formation(TEMPLATE, shape, shift, camera.blur) for shift in estimated]
        return Footage(stacked, np.vstack(formations), formations[0], float(np.abs(estimated - shifts).max()))

    def s2r2(self, cameras: Sequence[Footage]) -> Identification:
        """The low-resolution features are the last camera's."""
        small = self.templates @ cameras[-1].still.T
        low = self.fisherfaces(cameras[-1].frames[:, 0])
        matrices = [self.sharp.matrix, low.matrix @ cameras[-1].still]
        gallery = np.hstack([self.sharp(self.templates), low(small)])
        shares = [camera.frames.shape[1] ** -0.5 for camera in cameras]
        formations = [camera.formation * share for camera, share in zip(cameras, shares, strict=True)]
        seen = [camera.frames.reshape(len(gallery), -1) * share for camera, share in zip(cameras, shares, strict=True)]

        def residuals(weights: s2r2.Weights, trial: Trial) -> Floats:
            solver = s2r2.Solver(formations, self._smoothness, matrices, weights)
            return solver.residuals([rows[trial.probes] for rows in seen], gallery[trial.gallery])

        start = s2r2.Weights((1.0,) * len(cameras), 0.1, (0.5, 0.5))
        weights, direction = s2r2.learn(lambda w: residuals(w, self.tuning), self.tuning.genuine, start, trials=35)
        scores = np.tensordot(direction, residuals(weights, self.trial), 1)
        # The discriminant leaves each probe an offset of its own, which would swamp d′.
        return identification(scores - scores.mean(1, keepdims=True), self.trial.genuine)


def run(data: Controlled) -> Iterator[Result]:
    experiment = Experiment(data)
    trial, sharp = experiment.trial, experiment.sharp
    enrolled = sharp(experiment.templates)
    columns: dict[str, dict[str, Identification]] = {}
    alone, shift_error = {}, 0.0
    for side in 12, 6:
        alone[side] = one = experiment.film(Camera(side))
        small = one.frames[:, 0]
        low = experiment.fisherfaces(small)
        bicubic = resized(small.reshape(-1, side, side), TEMPLATE, cv2.INTER_CUBIC)
        results = {
            "LR Fisherfaces": trial.nearest(low(small), low(standardised(experiment.templates @ one.still.T))),
            "Bicubic": trial.nearest(sharp(bicubic), enrolled),
            "Tikhonov": trial.nearest(sharp(tikhonov(small, one.still, TEMPLATE)), enrolled),
            "S2R2, 1 frame": experiment.s2r2([one]),
        }
        for frames in 3, 5:
            several = experiment.film(Camera(side, frames))
            shift_error = max(shift_error, several.shift_error)
            results[f"S2R2, {frames} frames"] = experiment.s2r2([several])
        columns[f"{side}×{side}"] = results | {"HR-vs-HR": trial.nearest(enrolled, enrolled)}

    title = f"S2R2 on {data.name}: rank-1 (d′), {len(trial.gallery)} enrolled, {len(trial.probes)} probes"
    table, plot = (
        Table(title, ["Method", *columns]),
        Plot(f"s2r2-{data.name.lower().replace(' ', '')}", "Rank", "Identified"),
    )
    for method in columns["6×6"]:
        table.rows.append(
            [method, *(f"{percent(c[method].rank_1)} ({c[method].d_prime:.2f})" for c in columns.values())]
        )
        for size, results in columns.items():
            plot.add_cmc(f"S2R2 on {data.name}, {size}", method, results[method].cmc)
    table.rows.append(["Largest error of an estimated shift", f"{shift_error:.2f} px", ""])
    yield from (table, plot)

    table = Table(f"S2R2 on {data.name}: rank-1 with two cameras", ["Cameras", "First alone", "Second alone", "Both"])
    for first, second in (Camera(24, blur=0.5), 12), (Camera(24, blur=0.5), 6), (Camera(8, blur=0.5), 6):
        footage = experiment.film(first)
        rates = (
            experiment.s2r2([footage]),
            columns[f"{second}×{second}"]["S2R2, 1 frame"],
            experiment.s2r2([footage, alone[second]]),
        )
        table.rows.append(
            [f"{first.side}×{first.side} and {second}×{second}", *(percent(rate.rank_1) for rate in rates)]
        )
    yield table
