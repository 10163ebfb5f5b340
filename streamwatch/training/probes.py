"""Makes the low-resolution side of the training pairs, by filming the photos or from real small ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from streamwatch.arrays import Floats, Ints, Shot
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import mirrored
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.quality import BAND_EDGES, ENOUGH_EYE_DISTANCE
from streamwatch.machine import in_threads
from streamwatch.matching.reconstruction import reconstruct
from streamwatch.matching.search import Probe
from streamwatch.matching.template import TrackTemplate
from streamwatch.simulation.filming import FACES_PER_CLIP, Camera, Clip
from streamwatch.simulation.studio import follow
from streamwatch.tracklet import View
from streamwatch.training.people import Faces

CLIP_SECONDS = (0.1, 0.3, 0.8)
"""Tracks of one, three and eight views, as the false-alert rate must hold for each."""
PAIR_SECONDS, GREY_PAIRS = 0.3, 4
RECONSTRUCTED = 500
"""Pairs in a band whose frames are also reconstructed, which takes longer than all the rest."""


@dataclass(frozen=True)
class Probes:
    observations: list[Floats]
    origins: Ints
    """The sharp photo that each probe is paired with."""
    grey: Floats
    real: Floats

    @classmethod
    def of(cls, filmed: list[tuple[int, Probe]], real: list[tuple[int, Probe]]) -> Probes:
        paired = real + filmed
        observations = [np.array(rows) for rows in zip(*(probe.observations for _, probe in paired), strict=True)]
        origins, grey = np.array([origin for origin, _ in paired], int), np.array([probe.grey for _, probe in paired])
        return cls(observations, origins, grey, np.arange(len(paired)) < len(real))

    def from_other_photos(self, faces: Faces) -> Floats:
        """True for the probes that do not show their person's first photo, which stands for the enrolled one."""
        other: Floats = self.real | ~np.isin(self.origins, faces.first_photos)
        return other


def probe_of(views: tuple[View, ...], encoders: Encoders) -> Probe | None:
    """What the matcher would make of `views`, with the observations of both methods."""
    template = TrackTemplate(encoders)
    template.add(views)
    part = max(template.parts(), key=lambda part: part.added, default=None)
    return part.probe("s2r2", encoders) if part else None


def tracked(faces: Faces, band: int, take: int, encoders: Encoders, seed: int) -> list[tuple[int, Probe]]:
    """For calibrating: each photo once, through the whole worker. It is in grey in every second take."""
    finder, aligner = FaceFinder(), Aligner()
    order = np.random.default_rng([seed, band]).permutation(len(faces.views))
    groups = np.array_split(order, max(-(-len(order) // FACES_PER_CLIP), 2))

    def film(number: int) -> list[tuple[int, Probe]]:
        random, group, turn = np.random.default_rng([seed, band, take, number]), groups[number], take + number
        camera = _camera(band, turn % 2 == 1, CLIP_SECONDS[turn % len(CLIP_SECONDS)], random)
        tracks = follow(Clip([faces.views[index].shot for index in group], camera, random), finder, aligner)
        probes = {face: probe_of(updates[-1].views, encoders) for face, updates in tracks.items() if face < len(group)}
        return [(int(group[face]), probe) for face, probe in probes.items() if probe]

    return [pair for pairs in in_threads(film, range(len(groups))) for pair in pairs]


def paired(faces: Faces, band: int, count: int, encoders: Encoders, seed: int) -> list[tuple[int, Probe]]:
    """For fitting: `count` photos, aligned from where they are known to be. People's second photos come first."""
    aligner, random = Aligner(), np.random.default_rng([seed, band, 0])
    order = np.resize(random.permutation(len(faces.views)), count)
    order = order[np.argsort(np.isin(order, faces.first_photos), kind="stable")]

    def film(first: int) -> Iterator[tuple[int, Probe]]:
        random, group = np.random.default_rng([seed, band, 1, first]), order[first : first + FACES_PER_CLIP].tolist()
        camera = _camera(band, first // FACES_PER_CLIP % GREY_PAIRS == 1, PAIR_SECONDS, random)
        # The first frame is a keyframe, which is better than most.
        _, *frames = Clip([faces.views[index].shot for index in group], camera, random).shots()
        for origin, *seen in zip(group, *frames, strict=True):
            shots: list[Shot] = [(image, aligner.refine(image, points)) for image, points in seen]
            fused = reconstructed = encoders.encode([shots[0], *map(mirrored, shots[1:])]).features.mean(0)
            if first < RECONSTRUCTED:
                reconstructed = encoders.encode_photo(reconstruct(shots, np.ones(len(shots))))
            yield origin, Probe([fused, reconstructed], band, camera.grey)

    clips = in_threads(lambda first: list(film(first)), range(0, count, FACES_PER_CLIP))
    return [pair for pairs in clips for pair in pairs]


def _camera(band: int, grey: bool, seconds: float, random: Generator) -> Camera:
    least, most = (*BAND_EDGES, ENOUGH_EYE_DISTANCE)[band : band + 2]
    return Camera(
        eye_distance=random.uniform(least, most),
        grey=grey,
        seconds=seconds,
        blur=random.uniform(0.3, 0.7),
        noise=random.uniform(1, 5),
        crf=int(random.integers(16, 27)),
    )
