"""Fits one band of the model, and the cohort that all bands share."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats, unit
from streamwatch.faces.encoders import BUNDLED_FEATURES
from streamwatch.matching import mds, s2r2
from streamwatch.matching.basis import RadialBasis
from streamwatch.matching.calibration import Calibration
from streamwatch.matching.comparison import MdsComparison, S2R2Comparison
from streamwatch.matching.model import Band, Space, Whitening
from streamwatch.matching.search import BandSearch
from streamwatch.training.people import Faces
from streamwatch.training.probes import Probes
from streamwatch.verdict import METHODS

PEOPLE_PER_CENTROID = 3
SMALL_SHARES = (0.5, 0.5, 0.4, 0, 0)
"""For each band. From 10 px on, a photo's small copy only blurs the comparison."""
WHITENING_POWER = 0.15
BLUR_RIDGE = 1.0
S2R2_START = s2r2.Weights(cameras=(1.0, 1.0), smoothness=0.8, features=(1.0,))
S2R2_PROBES, S2R2_ENTRIES = 500, 300
FEWEST_STRANGER_PAIRS = 1000


def centroids(features: Floats) -> Floats:
    """Means of a few similar people each. Nobody is in two, so nobody's own features can be worked back out."""
    directions = unit(features - features.mean(0))
    likeness = directions @ directions.T
    free, means = np.ones(len(features), bool), []
    # Rare faces choose their company first, or they would be averaged with the leftovers.
    for person in np.argsort(np.partition(likeness, -PEOPLE_PER_CENTROID)[:, -PEOPLE_PER_CENTROID]):
        if free[person] and free.sum() >= PEOPLE_PER_CENTROID:
            group = np.argpartition(np.where(free, -likeness[person], np.inf), PEOPLE_PER_CENTROID - 1)[
                :PEOPLE_PER_CENTROID
            ]
            free[group] = False
            means.append(features[group].mean(0))
    return np.array(means)


def whitenings(features: Floats) -> list[Whitening]:
    """One for each encoder, with the strongest direction first."""
    fitted = []
    for first, block in zip((0, BUNDLED_FEATURES), np.split(features, [BUNDLED_FEATURES], axis=1), strict=True):
        if block.size:
            energy, directions = np.linalg.eigh(np.cov(block.T))
            matrix = directions * (energy / energy.mean() + 0.2) ** -WHITENING_POWER
            fitted.append(Whitening(first, matrix[:, ::-1].astype(np.float32)))
    return fitted


def fit_band(faces: Faces, probes: Probes, used: list[Whitening], settings: mds.Settings, rbf_centres: int) -> Band:
    space = Space(
        used, SMALL_SHARES[probes.band], faces.features.mean(0), [rows.mean(0) for rows in probes.observations]
    )
    photos, observations = space.photos(faces.features), space.observations(probes.observations)
    # The centres go into the model file, so they are means of several people and not anybody's own features.
    one_each = np.unique(faces.people[probes.origins], return_index=True)[1]
    basis = RadialBasis.fit(centroids(observations[0][one_each]), rbf_centres)
    sized = dataclasses.replace(settings, dimensions=min(settings.dimensions, photos.shape[1]))
    projection = mds.fit(mds.Pairs(basis(observations[0]), photos, probes.origins, faces.people), sized)
    projected = MdsComparison(basis, projection.low.astype(np.float32), projection.high.astype(np.float32))
    return Band(space, projected, _fit_s2r2(faces, probes, photos, observations), {})


def _fit_s2r2(faces: Faces, probes: Probes, photos: Floats, observations: list[Floats]) -> S2R2Comparison:
    blurs = [_blur(photos[probes.origins], observed) for observed in observations]
    # Weights are learned as they will be used: against another photo of the person.
    others = np.flatnonzero(probes.from_other_photos(faces))[:S2R2_PROBES]
    people = faces.people[probes.origins[others]]
    first = faces.first_photos
    entries = first[np.argsort(~np.isin(faces.people[first], people), kind="stable")][
        : max(S2R2_ENTRIES, len(set(people)))
    ]
    seen, gallery = [rows[others] for rows in observations], photos[entries]

    def residuals(weights: s2r2.Weights) -> Floats:
        return S2R2Comparison(blurs, weights, ()).solver.residuals(seen, gallery)

    weights, direction = s2r2.learn(residuals, people[:, None] == faces.people[entries], S2R2_START, trials=30)
    # The cohort's allowance expects the spread of a cosine.
    scale = (seen[0] @ gallery.T).std(1).mean() / np.tensordot(direction, residuals(weights), 1).std(1).mean()
    return S2R2Comparison(blurs, weights, tuple((direction * scale).tolist()))


def _blur(sharp: Floats, observed: Floats) -> Floats:
    """The linear map from sharp to observed features, held near a multiple of the identity where data is short."""
    gram = sharp.T @ sharp
    ridge = BLUR_RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    blur: Floats = np.linalg.solve(gram + ridge, sharp.T @ observed + ridge * (sharp * observed).sum(1).mean())
    return blur.astype(np.float32)


def calibrated(band: Band, faces: Faces, probes: Probes, cohort: Floats) -> Band:
    strangers = faces.strangers()[probes.origins]
    calibrations = {}
    for method in METHODS:
        similarity = BandSearch(band, method, cohort, faces.features).similarity(probes.observations)
        colour, grey = (similarity[strangers & (probes.grey == kind)[:, None]] for kind in (False, True))
        # Photos that are all grey give no colour pairs, and real pairs may give no grey ones.
        both = similarity[strangers]
        calibrations[method] = (
            Calibration.fit(colour if len(colour) >= FEWEST_STRANGER_PAIRS else both),
            Calibration.fit(grey if len(grey) >= FEWEST_STRANGER_PAIRS else both),
        )
    return replace(band, calibrations=calibrations)


def held_out_loss(faces: Faces, probes: Probes, used: list[Whitening], settings: mds.Settings, cohort: Floats) -> float:
    """How badly a band that uses `used` ranks people that it was not fitted on, with each half held out in turn."""
    losses = []
    other_photo = probes.from_other_photos(faces)
    people = faces.people[probes.origins]
    repeated = np.unique(people[other_photo])
    for half in 0, 1:
        held = np.isin(people, repeated[half::2])
        band = fit_band(faces, probes[~held], used, settings, 0)
        tried = probes[held & other_photo]
        similarity = BandSearch(band, "mds", cohort, faces.features[faces.first_photos]).similarity(tried.observations)
        genuine = faces.people[tried.origins, None] == faces.people[faces.first_photos]
        losses.append(_open_set_loss(similarity, genuine))
    return float(np.mean(losses))


def _open_set_loss(similarity: Floats, genuine: Floats) -> float:
    """The mean log count of strangers' pairs that outscore a right pair: what one threshold for all must beat."""
    strangers = np.sort(similarity[~genuine])
    beaten_by = len(strangers) - np.searchsorted(strangers, similarity[genuine])
    return float(np.log1p(beaten_by).mean())
