"""`streamwatch train`: from a folder of people to a model.

Some people fit the projections and form the cohort. Others, whom the fit has never seen, calibrate the scores.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from streamwatch.errors import InputError
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.other_encoders import DlibEncoder
from streamwatch.faces.photos import Portraits
from streamwatch.faces.quality import BAND_EDGES, band_name
from streamwatch.matching import mds
from streamwatch.matching.model import Model
from streamwatch.matching.normalisation import FEWEST_TO_STANDARDISE
from streamwatch.matching.search import Probe
from streamwatch.training import bands
from streamwatch.training.cohort import fit_cohort
from streamwatch.training.people import Faces, Named, Say, Split, load_collection, load_views
from streamwatch.training.probes import Probes, paired, probe_of, tracked
from streamwatch.training.scaling import measure_scaling

SHARP_EYE_DISTANCE = BAND_EDGES[-1]
FEWEST_PEOPLE, FEWEST_REPEATED, FEWEST_IN_COHORT = 24, 8, 12
EXTRA_TAKES = 8
MDS_ANCHOR, MDS_ITERATIONS = 2.0, 5


@dataclass(frozen=True)
class Options:
    cohorts: Sequence[Path] = ()
    split: Split = "all"
    takes: int = 2
    pairs: int = 40_000
    distance_weight: float = 0.3
    dimensions: int | None = None
    rbf_centres: int = 0
    encoder_alone: bool = False
    seed: int = 0


def train(folder: Path, encoder: str | None, options: Options, say: Say) -> Model:
    portraits = Portraits()
    named = load_views(folder, options.split, portraits, say)
    sharp = [(name, view) for name, view in named if view.eye_distance >= SHARP_EYE_DISTANCE]
    small = [(name, view) for name, view in named if view.eye_distance < SHARP_EYE_DISTANCE]
    _check_enough(sharp, small, own_cohort=not options.cohorts)
    encoders = Encoders(encoder)
    if encoder and encoder != DlibEncoder.name:
        encoders = Encoders(encoder, measure_scaling(Path(encoder), sharp))
        say(f"{encoder} works best on pixel values of {encoders.scaling}")
    fitting_faces, calibrating_faces = _divided(sharp, small, _collections(options, portraits))
    fitting, calibrating = (Faces.encode(each, encoders) for each in (fitting_faces, calibrating_faces))
    cohort = fit_cohort(fitting, encoders, options.seed)
    standardised = len(cohort) >= FEWEST_TO_STANDARDISE
    say(f"{len(fitting.first_photos)} people to fit and for the cohort, {len(calibrating.first_photos)} to calibrate")

    whitenings = bands.whitenings(fitting.sharp_features)
    choices = {name: [whitening] for (name, _), whitening in zip(encoders.identities, whitenings, strict=True)}
    if encoder:
        choices = dict([choices.popitem()]) if options.encoder_alone else choices | {"both": whitenings}
    settings = mds.Settings(
        options.distance_weight, options.dimensions or fitting.features.shape[1], MDS_ANCHOR, MDS_ITERATIONS
    )
    real_fitting, real_calibrating = (_real_pairs(each, small, encoders) for each in (fitting_faces, calibrating_faces))
    count = min(max(options.pairs // len(BAND_EDGES), FEWEST_PEOPLE), options.takes * len(fitting.views))
    fitted = []
    for number in range(len(BAND_EDGES)):
        pairs = Probes.of(paired(fitting, number, count, encoders, options.seed), _in_band(real_fitting, number))
        spaces = {name: bands.space_for(number, fitting, pairs, used) for name, used in choices.items()}
        best = min(spaces, key=lambda name: bands.open_set_loss(spaces[name], fitting, pairs))
        band = bands.fit_band(spaces[best], fitting, pairs, settings, options.rbf_centres)
        tracks = _tracks(calibrating, number, _in_band(real_calibrating, number), encoders, options)
        fitted.append(bands.calibrated(band, calibrating, tracks, cohort, standardised))
        counts = f"{len(pairs.origins)} pairs ({pairs.real.sum()} real), {len(tracks.origins)} tracks to calibrate"
        say(f"{band_name(number)}: {counts}, encoder: {best}")
    return Model(encoders.identities, cohort, fitted, standardised=standardised, scaling=encoders.scaling)


def _collections(options: Options, portraits: Portraits) -> list[Named]:
    """Each photo serves about three bands."""
    faces = []
    for source in options.cohorts:
        found = list(load_collection(source, max(options.pairs // 3 // len(options.cohorts), 100), portraits))
        if (people := len({name for name, _ in found})) < FEWEST_IN_COHORT:
            raise InputError(f"{source}: the cohort needs {FEWEST_IN_COHORT} people, and has {people}")
        faces += found
    return faces


def _divided(sharp: list[Named], small: list[Named], others: list[Named]) -> tuple[list[Named], list[Named]]:
    """Into those to fit and those to calibrate. Without `others` to fit on, every second person goes to each."""
    photos, seen_small = Counter(name for name, _ in sharp + small), {name for name, _ in small}
    names = sorted({name for name, _ in sharp}, key=lambda name: (name not in seen_small, -photos[name], name))
    if not others:
        fitting = set(names[::2])
    elif len(others) - len({name for name, _ in others}) < FEWEST_REPEATED:
        fitting = {name for name in names[::2] if photos[name] > 1}  # The fit needs people with two photos.
    else:
        fitting = set(names[::2]) & seen_small
    return others + [each for each in sharp if each[0] in fitting], [each for each in sharp if each[0] not in fitting]


def _tracks(faces: Faces, band: int, real: list[tuple[int, Probe]], encoders: Encoders, options: Options) -> Probes:
    """The smallest faces are often missed, so a small collection is filmed again until it gives enough."""
    filmed: list[tuple[int, Probe]] = []
    for take in range(options.takes + EXTRA_TAKES):
        filmed += tracked(faces, band, take, encoders, options.seed)
        if take + 1 >= options.takes and len(filmed) * len(faces.views) >= 2 * bands.FEWEST_STRANGER_PAIRS:
            return Probes.of(filmed, real)
    raise InputError(f"too few of the faces could be found at {band_name(band)}; add clearer photos")


def _check_enough(sharp: list[Named], small: list[Named], own_cohort: bool) -> None:
    people, photos = {name for name, _ in sharp}, Counter(name for name, _ in sharp + small)
    needed, repeated = FEWEST_PEOPLE + FEWEST_IN_COHORT * own_cohort, sum(photos[name] > 1 for name in people)
    if len(people) < needed or repeated < FEWEST_REPEATED:
        raise InputError(
            f"training needs {needed} people with a photo of at least {SHARP_EYE_DISTANCE:.0f} px between the eyes, "
            f"{FEWEST_REPEATED} of them with a second photo; found {len(people)} and {repeated}"
        )


def _real_pairs(sharp: list[Named], small: list[Named], encoders: Encoders) -> list[tuple[int, Probe]]:
    origins = {name: index for index, (name, _) in reversed(list(enumerate(sharp)))}
    return [
        (origins[name], probe) for name, view in small if name in origins and (probe := probe_of((view,), encoders))
    ]


def _in_band(pairs: list[tuple[int, Probe]], band: int) -> list[tuple[int, Probe]]:
    return [pair for pair in pairs if pair[1].band == band]
