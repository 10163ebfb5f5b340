"""Makes the low-resolution side of the training pairs, by filming the photos or from real small ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamwatch.arrays import Floats, Ints
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.encoders import Encoders
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.quality import BAND_EDGES, ENOUGH_EYE_DISTANCE
from streamwatch.matching.search import Probe
from streamwatch.matching.template import TrackTemplate
from streamwatch.simulation.filming import FACES_PER_CLIP, Camera, Clip
from streamwatch.simulation.studio import follow
from streamwatch.tracklet import View
from streamwatch.training.people import Faces

CLIP_SECONDS = (0.1, 0.3, 0.8)
"""Tracks of one, three and eight views, as the false-alert rate must hold for each."""


@dataclass(frozen=True)
class Probes:
    band: int
    observations: list[Floats]
    origins: Ints
    """The sharp photo that each probe is paired with."""
    grey: Floats
    real: Floats

    @classmethod
    def of(cls, band: int, filmed: list[tuple[int, Probe]], real: list[tuple[int, Probe]]) -> "Probes":
        paired = filmed + real
        observations = [np.array(rows) for rows in zip(*(probe.observations for _, probe in paired), strict=True)]
        origins, grey = np.array([origin for origin, _ in paired], int), np.array([probe.grey for _, probe in paired])
        return cls(band, observations, origins, grey, np.arange(len(paired)) >= len(filmed))

    def from_other_photos(self, faces: Faces) -> Floats:
        """True for the probes that do not show their person's first photo, which stands for the enrolled one."""
        other: Floats = self.real | ~np.isin(self.origins, faces.first_photos)
        return other

    def __getitem__(self, chosen: Ints) -> "Probes":
        observations = [rows[chosen] for rows in self.observations]
        return Probes(self.band, observations, self.origins[chosen], self.grey[chosen], self.real[chosen])


def probe_of(views: tuple[View, ...], encoders: Encoders) -> Probe | None:
    """What the matcher would make of `views`, with the observations of both methods."""
    evidence = TrackTemplate(encoders)
    evidence.add(views)
    part = max(evidence.parts(), key=lambda part: part.added, default=None)
    return part.probe("s2r2", encoders) if part else None


def film(faces: Faces, band: int, take: int, encoders: Encoders, seed: int) -> Iterator[tuple[int, Probe]]:
    """Each photo once, through a random camera of the band: in grey in every second take."""
    random, finder, aligner = np.random.default_rng([seed, band, take]), FaceFinder(), Aligner()
    least, most = (*BAND_EDGES, ENOUGH_EYE_DISTANCE)[band : band + 2]
    order = np.random.default_rng([seed, band]).permutation(len(faces.views))
    groups = np.array_split(order, max(-(-len(order) // FACES_PER_CLIP), 2))
    for number, group in enumerate(groups):
        camera = Camera(
            eye_distance=random.uniform(least, most),
            grey=(take + number) % 2 == 1,
            seconds=CLIP_SECONDS[(take + number) % len(CLIP_SECONDS)],
            blur=random.uniform(0.3, 0.7),
            noise=random.uniform(1, 5),
            crf=int(random.integers(16, 27)),
        )
        for face, updates in follow(
            Clip([faces.views[i].shot for i in group], camera, random), finder, aligner
        ).items():
            if face < len(group) and (probe := probe_of(updates[-1].views, encoders)):
                yield int(group[face]), probe
