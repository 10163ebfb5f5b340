"""`streamwatch train`: from a folder of people to a model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.photos import Portraits
from streamwatch.faces.quality import BAND_EDGES, band_name
from streamwatch.matching import mds
from streamwatch.matching.model import Model
from streamwatch.matching.search import Probe
from streamwatch.tracklet import View
from streamwatch.training import bands
from streamwatch.training.people import Faces, Say, Split, load_strangers, load_views
from streamwatch.training.probes import Probes, film, probe_of

SHARP_EYE_DISTANCE = BAND_EDGES[-1]
FEWEST_PEOPLE, FEWEST_REPEATED, FEWEST_IN_COHORT = 24, 8, 12
COHORT_PEOPLE = 12_000
EXTRA_TAKES = 8
MDS_ANCHOR, MDS_ITERATIONS = 1.0, 10


@dataclass(frozen=True)
class Options:
    cohort: Path | None = None
    split: Split = "all"
    takes: int = 2
    distance_weight: float = 0.9
    dimensions: int | None = None
    rbf_centres: int = 0
    seed: int = 0


def train(folder: Path, encoders: Encoders, options: Options, say: Say) -> Model:
    portraits = Portraits()
    named = load_views(folder, options.split, portraits, say)
    sharp = [(name, view) for name, view in named if view.eye_distance >= SHARP_EYE_DISTANCE]
    small = [(name, view) for name, view in named if view.eye_distance < SHARP_EYE_DISTANCE]
    cohort_names = _check_enough(sharp, small, set_cohort_aside=options.cohort is None)
    if options.cohort:
        strangers = list(load_strangers(options.cohort, COHORT_PEOPLE, portraits))
        if len(strangers) < FEWEST_IN_COHORT:
            raise InputError(f"{options.cohort}: the cohort needs {FEWEST_IN_COHORT} people, and has {len(strangers)}")
    else:
        strangers = list({name: view for name, view in sharp if name in cohort_names}.values())
        sharp = [(name, view) for name, view in sharp if name not in cohort_names]
    faces = Faces.encode(sharp, encoders)
    stranger_features = np.concatenate([encoders.encode([view.shot])[0] for view in strangers])
    cohort = bands.centroids(stranger_features)
    say(f"{len(faces.first_photos)} people in {len(sharp)} sharp and {len(small)} small photos")
    say(f"{len(strangers)} other people in the cohort")

    whitenings = bands.whitenings(np.vstack([faces.features[:, : stranger_features.shape[1]], stranger_features]))
    choices = {name: [whitening] for (name, _), whitening in zip(encoders.identities, whitenings, strict=True)}
    if len(choices) > 1:
        choices["both"] = whitenings
    settings = mds.Settings(
        options.distance_weight, options.dimensions or faces.features.shape[1], MDS_ANCHOR, MDS_ITERATIONS
    )
    real = _real_pairs(sharp, small, encoders)
    fitted = []
    for number in range(len(BAND_EDGES)):
        probes = _probes(faces, number, [pair for pair in real if pair[1].band == number], encoders, options)
        best = "bundled"
        if len(choices) > 1:
            best = min(choices, key=lambda name: bands.held_out_loss(faces, probes, choices[name], settings, cohort))
        band = bands.fit_band(faces, probes, choices[best], settings, options.rbf_centres)
        fitted.append(bands.calibrated(band, faces, probes, cohort))
        say(f"{band_name(number)}: {len(probes.origins)} pairs ({probes.real.sum()} real), encoder: {best}")
    return Model(encoders.identities, cohort, fitted)


def _probes(faces: Faces, band: int, real: list[tuple[int, Probe]], encoders: Encoders, options: Options) -> Probes:
    """The smallest faces are often missed, so a small collection is filmed again until it gives enough."""
    filmed: list[tuple[int, Probe]] = []
    for take in range(options.takes + EXTRA_TAKES):
        filmed += film(faces, band, take, encoders, options.seed)
        probes = Probes.of(band, filmed, real)
        repeated = set(faces.people[probes.origins[probes.from_other_photos(faces)]])
        enough_pairs = len(probes.origins) * len(faces.views) >= 2 * bands.FEWEST_STRANGER_PAIRS
        if take + 1 >= options.takes and len(repeated) >= FEWEST_REPEATED / 2 and enough_pairs:
            return probes
    raise InputError(f"too few of the faces could be found at {band_name(band)}; add clearer photos")


def _check_enough(sharp: list[tuple[str, View]], small: list[tuple[str, View]], set_cohort_aside: bool) -> set[str]:
    """Returns the people who are to form the cohort: a third of all, those with the fewest photos."""
    photos = dict.fromkeys((name for name, _ in sharp), 0)
    for name, _ in sharp + small:
        if name in photos:
            photos[name] += 1
    needed = FEWEST_PEOPLE + FEWEST_IN_COHORT * set_cohort_aside
    repeated = sum(count > 1 for count in photos.values())
    if len(photos) < needed or repeated < FEWEST_REPEATED:
        raise InputError(
            f"training needs {needed} people with a photo of at least {SHARP_EYE_DISTANCE:.0f} px between the eyes, "
            f"{FEWEST_REPEATED} of them with a second photo; found {len(photos)} and {repeated}"
        )
    return set(sorted(photos, key=photos.__getitem__)[: len(photos) // 3]) if set_cohort_aside else set()


def _real_pairs(
    sharp: list[tuple[str, View]], small: list[tuple[str, View]], encoders: Encoders
) -> list[tuple[int, Probe]]:
    origins = {name: index for index, (name, _) in reversed(list(enumerate(sharp)))}
    return [
        (origins[name], probe) for name, view in small if name in origins and (probe := probe_of((view,), encoders))
    ]
