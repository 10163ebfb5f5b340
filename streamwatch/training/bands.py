"""Fits one resolution band of the model."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats
from streamwatch.faces.embeddings import BUNDLED_WIDTH
from streamwatch.matching import mds, s2r2
from streamwatch.matching.basis import RadialBasis
from streamwatch.matching.calibration import Calibration
from streamwatch.matching.comparison import MdsComparison, S2R2Comparison
from streamwatch.matching.model import Band, Space, Whitening
from streamwatch.matching.normalisation import Normaliser
from streamwatch.training.cohort import centroids
from streamwatch.training.people import Faces
from streamwatch.training.probes import RECONSTRUCTED, Probes
from streamwatch.verdict import METHODS

SMALL_SHARES = (0.5, 0.5, 0.3, 0, 0)
"""For each band. From 10 px on, a photo's small copy only blurs the comparison."""
WHITENING_POWER = 0.15
MDS_GROUP = 1000
BLUR_RIDGE = 1.0
S2R2_START = s2r2.Weights(cameras=(1.0, 1.0), smoothness=0.8, features=(1.0,))
S2R2_ENTRIES, S2R2_TRIALS = 300, 15
FEWEST_STRANGER_PAIRS = 1000
MOST_RBF_CANDIDATES = 3000


def whitenings(features: Floats) -> list[Whitening]:
    """One for each encoder, with the strongest direction first."""
    fitted = []
    for first, block in zip((0, BUNDLED_WIDTH), np.split(features, [BUNDLED_WIDTH], axis=1), strict=True):
        if block.size:
            energy, directions = np.linalg.eigh(np.cov(block.T))
            matrix = directions * (energy / energy.mean() + 0.5) ** -WHITENING_POWER
            fitted.append(Whitening(first, matrix[:, ::-1].astype(np.float32)))
    return fitted


def space_for(band: int, faces: Faces, probes: Probes, used: list[Whitening]) -> Space:
    frames, reconstructions = probes.observations
    shift = (reconstructions - frames)[:RECONSTRUCTED].mean(0)
    return Space(used, SMALL_SHARES[band], faces.features.mean(0), [frames.mean(0), frames.mean(0) + shift])


def open_set_loss(space: Space, faces: Faces, probes: Probes) -> float:
    """The mean log count of strangers' pairs that outscore a right pair: what one threshold for all must beat."""
    tried = np.flatnonzero(probes.from_other_photos(faces))[: 2 * RECONSTRUCTED]
    entries = faces.first_photos[np.isin(faces.people[faces.first_photos], faces.people[probes.origins[tried]])]
    cosines = space.observations([probes.observations[0][tried]])[0] @ space.photos(faces.features[entries]).T
    genuine = faces.people[probes.origins[tried], None] == faces.people[entries]
    strangers = np.sort(cosines[~genuine])
    return float(np.log1p(len(strangers) - np.searchsorted(strangers, cosines[genuine])).mean())


def fit_band(space: Space, faces: Faces, probes: Probes, settings: mds.Settings, rbf_centres: int) -> Band:
    photos, observations = space.photos(faces.features), space.observations(probes.observations)
    # The centres go into the model file, so they are means of several people and not anybody's own features.
    one_each = np.unique(faces.people[probes.origins], return_index=True)[1][
        : MOST_RBF_CANDIDATES if rbf_centres else 3
    ]
    basis = RadialBasis.fit(centroids(observations[0][one_each]), rbf_centres)
    sized = dataclasses.replace(
        settings, dimensions=min(settings.dimensions, photos.shape[1]), groups=-(-len(photos) // MDS_GROUP)
    )
    projection = mds.fit(mds.Pairs(basis(observations[0]), photos, probes.origins, faces.people), sized)
    projected = MdsComparison(basis, projection.low.astype(np.float32), projection.high.astype(np.float32))
    return Band(space, projected, _fit_s2r2(faces, probes, photos, observations), {})


def _fit_s2r2(faces: Faces, probes: Probes, photos: Floats, observations: list[Floats]) -> S2R2Comparison:
    # Both observations lose the same detail, and only the frames are there for every pair.
    blurs = [_blur(photos[probes.origins], observations[0])]
    # Weights are learned as they will be used: against another photo of the person.
    others = np.flatnonzero(probes.from_other_photos(faces))[:RECONSTRUCTED]
    people = faces.people[probes.origins[others]]
    first = faces.first_photos
    entries = first[np.argsort(~np.isin(faces.people[first], people), kind="stable")][
        : max(S2R2_ENTRIES, len(set(people)))
    ]
    seen, gallery = [rows[others] for rows in observations], photos[entries]

    def residuals(weights: s2r2.Weights) -> Floats:
        return S2R2Comparison(blurs, weights, ()).solver.residuals(seen, gallery)

    weights, direction = s2r2.learn(residuals, people[:, None] == faces.people[entries], S2R2_START, S2R2_TRIALS)
    # Normalisation expects the spread of a cosine.
    scale = (seen[0] @ gallery.T).std(1).mean() / np.tensordot(direction, residuals(weights), 1).std(1).mean()
    return S2R2Comparison(blurs, weights, tuple((direction * scale).tolist()))


def _blur(sharp: Floats, observed: Floats) -> Floats:
    """The linear map from sharp to observed features, held near a multiple of the identity where data is short."""
    gram = sharp.T @ sharp
    ridge = BLUR_RIDGE * gram.diagonal().mean() * np.eye(len(gram))
    blur: Floats = np.linalg.solve(gram + ridge, sharp.T @ observed + ridge * (sharp * observed).sum(1).mean())
    return blur.astype(np.float32)


def calibrated(band: Band, faces: Faces, probes: Probes, cohort: Floats, standardised: bool) -> Band:
    """`faces` must be of other people than those who fitted `band`, who would seem easier to tell apart."""
    strangers = faces.strangers()[probes.origins]
    calibrations = {}
    for method in METHODS:
        normaliser = Normaliser(band, method, cohort, standardised)
        similarity = normaliser.similarity(probes.observations, normaliser.prepare(faces.features))
        colour, grey = (similarity[strangers & (probes.grey == kind)[:, None]] for kind in (False, True))
        # Photos that are all grey give no colour pairs, and real pairs may give no grey ones.
        both = similarity[strangers]
        calibrations[method] = (
            Calibration.fit(colour if len(colour) >= FEWEST_STRANGER_PAIRS else both),
            Calibration.fit(grey if len(grey) >= FEWEST_STRANGER_PAIRS else both),
        )
    return replace(band, calibrations=calibrations)
