import cv2
import numpy as np
import orl
import pytest

from streamwatch.faces.alignment import align, rescale
from streamwatch.matching import reconstruction, s2r2
from streamwatch.matching.imaging import differences, register, shifted_formation
from streamwatch.research.evaluation import mds_paper, s2r2_paper
from streamwatch.research.evaluation.datasets import Controlled
from streamwatch.research.evaluation.protocol import resized, standardised
from streamwatch.research.evaluation.tables import Table


def literal_residuals(cameras, seen, smoothness, features, weights, entry):
    """One least-squares solve for one gallery entry, as the paper has it."""
    terms = [*cameras, smoothness, *features]
    targets = [*seen, np.zeros(len(smoothness)), *np.split(entry, np.cumsum([len(f) for f in features])[:-1])]
    scales = [*weights.cameras, weights.smoothness, *weights.features]
    system = np.vstack([scale * term for scale, term in zip(scales, terms, strict=True)])
    template = np.linalg.lstsq(system, np.concatenate([s * t for s, t in zip(scales, targets, strict=True)]))[0]
    return [np.linalg.norm(term @ template - target) for term, target in zip(terms, targets, strict=True)]


@pytest.mark.parametrize(
    ("frames", "second_camera", "low_features"), [(1, False, False), (4, False, True), (3, True, True)]
)
def test_the_closed_form_equals_the_literal_solve(frames, second_camera, low_features):
    random, template = np.random.default_rng(0), (12, 12)
    stills = [shifted_formation(template, (4, 4), random.uniform(-0.5, 0.5, 2), 0.4) for _ in range(frames)]
    cameras = [np.vstack(stills) / np.sqrt(frames)] + [shifted_formation(template, (6, 6), (0, 0), 0.7)] * second_camera
    features = [random.normal(size=(7, 144))] + [random.normal(size=(5, 16)) @ stills[0]] * low_features
    weights = s2r2.Weights((1, 0.6)[: len(cameras)], 0.2, (0.5, 0.8)[: len(features)])
    seen = [random.normal(size=(2, len(camera))) for camera in cameras]
    gallery, smoothness = random.normal(size=(3, sum(map(len, features)))), differences(template).toarray()
    fast = s2r2.Solver(cameras, smoothness, features, weights).residuals(seen, gallery)
    for probe in range(2):
        for number, entry in enumerate(gallery):
            expected = literal_residuals(cameras, [y[probe] for y in seen], smoothness, features, weights, entry)
            assert fast[:, probe, number] == pytest.approx(expected, abs=1e-6)


def shifted_frames(picture, shifts, factor, blur=0.3):
    blurred = cv2.GaussianBlur(picture, (0, 0), blur * factor)
    for shift in shifts:
        moved = cv2.warpAffine(
            blurred, np.c_[np.eye(2), shift * factor], picture.shape[1::-1], borderMode=cv2.BORDER_REPLICATE
        )
        yield cv2.resize(moved, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def test_the_frame_model_predicts_a_shifted_frame():
    picture, shift = orl.photo(1, 1)[10:106, :, 0].astype(np.float32)[:92], np.array([0.4, -0.3])
    template = cv2.resize(picture, (46, 46), interpolation=cv2.INTER_AREA)
    [frame] = shifted_frames(picture, [shift], 4)
    errors = [
        np.abs(shifted_formation((46, 46), (23, 23), s, 0.3) @ template.ravel() - frame.ravel()).mean()
        for s in (shift, -shift)
    ]
    assert errors[0] < 1 < 5 < errors[1]


def test_sub_pixel_motion_is_estimated():
    shifts = np.random.default_rng(0).uniform(-0.5, 0.5, (5, 2))
    estimated = register(list(shifted_frames(orl.photo(1, 1)[..., 0], shifts, 4)))
    assert estimated - estimated[0] == pytest.approx(shifts - shifts[0], abs=0.08)


def test_the_reconstruction_is_closer_to_the_face_than_any_frame():
    image, points = orl.shot(5, 1)
    shifts = np.random.default_rng(0).uniform(-0.5, 0.5, (8, 2))
    shots = [
        (frame, rescale(points, 1 / 4) + shift)
        for frame, shift in zip(shifted_frames(image, shifts, 4), shifts, strict=True)
    ]

    def error(shot):
        chips = [
            align(*each, reconstruction.POINTS, reconstruction.SIZE).astype(float) for each in (shot, (image, points))
        ]
        return np.abs(chips[0] - chips[1])[4:-4, 4:-4].mean()

    assert error(reconstruction.reconstruct(shots, np.ones(8))) < 0.8 * min(map(error, shots))


@pytest.fixture(scope="module")
def controlled():
    people = np.repeat(orl.PEOPLE, 6)
    faces = [cv2.resize(orl.photo(person, n)[..., 0], (96, 96)) for person in orl.PEOPLE for n in range(1, 7)]
    return Controlled("ORL", np.array(faces, np.float32), people, people <= 28)


def test_more_frames_and_a_second_camera_find_more_people_in_noise(controlled):
    random, template = np.random.default_rng(0), (12, 12)
    faces = standardised(resized(controlled.pictures, template))

    def camera(side, frames):
        rows = np.vstack(
            [shifted_formation(template, (side, side), random.uniform(-0.4, 0.4, 2), 0.3) for _ in range(frames)]
        )
        return rows / frames**0.5, (faces @ rows.T + random.normal(0, 1, (len(faces), len(rows)))) / frames**0.5

    def rank_1(*cameras):
        formations, seen = zip(*cameras, strict=True)
        weights = s2r2.Weights((1,) * len(cameras), 0.01, (5,))
        residuals = s2r2.Solver(formations, differences(template).toarray(), [np.eye(144)], weights).residuals(
            seen, faces
        )
        return np.mean(np.square(residuals[: len(cameras)]).sum(0).argmin(1) == np.arange(len(faces)))

    first, second = camera(6, 1), camera(8, 1)
    assert rank_1(camera(6, 5)) > rank_1(first) + 0.2
    assert rank_1(first, second) > max(rank_1(first), rank_1(second)) + 0.05


def test_the_s2r2_protocol_estimates_shifts_and_beats_upsampling(controlled):
    experiment = s2r2_paper.Experiment(controlled)
    footage = experiment.film(s2r2_paper.Camera(6, frames=3))
    upsampled = resized(footage.frames[:, 0].reshape(-1, 6, 6), s2r2_paper.TEMPLATE, cv2.INTER_CUBIC)
    bicubic = experiment.trial.nearest(experiment.sharp(upsampled), experiment.sharp(experiment.templates))
    assert footage.shift_error < 0.1
    assert experiment.s2r2([footage]).rank_1 > bicubic.rank_1


def test_the_mds_protocol_runs_beside_its_baselines(controlled):
    first = next(result for result in mds_paper.run(controlled) if isinstance(result, Table))
    rank_1 = {row[0]: float(row[1]) for row in first.rows}
    assert {"LR-vs-LR", "Bicubic", "Tikhonov", "SVM, RBF kernel", "LR Fisherfaces", "HR-vs-HR"} < set(rank_1)
    assert rank_1["MDS, paper's settings"] > 50
