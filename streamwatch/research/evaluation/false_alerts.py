"""Counts false alerts against real galleries: by face size, by the gallery's size, and within groups of people."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from streamwatch.arrays import Floats, Ints
from streamwatch.config import Matching
from streamwatch.errors import InputError
from streamwatch.faces.photos import Portraits
from streamwatch.machine import in_threads
from streamwatch.matching.search import Search
from streamwatch.research.evaluation import measures
from streamwatch.research.evaluation.accuracy import SIZES
from streamwatch.research.evaluation.datasets import read_image, read_table
from streamwatch.research.evaluation.filmed import Product, Tracks, clips, decided, tracks_in
from streamwatch.research.evaluation.study import Study, describe
from streamwatch.research.evaluation.tables import Result, Table
from streamwatch.simulation.filming import Camera
from streamwatch.training.people import Faces, Named

GALLERY_SIZES, RATES = (10, 100, 450), (0.01, 0.001)
GALLERIES_EACH = 2
GROUP_GALLERY, GROUP_SIZES = 100, (6, 12, 24)
REPEATED_PERSON = 8
"""FairFace has no names, and shows some people in several photos. Two faces this alike are taken for one person."""
AGES = {"0-2": "Under 10", "3-9": "Under 10", "60-69": "60 and over", "more than 70": "60 and over"}


@dataclass
class Count:
    """A track that is too poor to judge is not counted."""

    trials: int = 0
    alerts: dict[float, int] = field(default_factory=lambda: dict.fromkeys(RATES, 0))

    def __add__(self, other: Count) -> Count:
        return Count(self.trials + other.trials, {rate: self.alerts[rate] + other.alerts[rate] for rate in RATES})

    def ratio(self, rate: float) -> str:
        """The measured rate over the configured one, with its 95% interval."""
        if not self.trials:
            return "no tracks"
        expected, (low, high) = self.trials * rate, measures.interval(self.alerts[rate])
        return f"{self.alerts[rate] / expected:.1f} ({low / expected:.1f}–{high / expected:.1f})"


class Galleries:
    """Some photos dealt into galleries of one size. A track meets a few that do not hold its person."""

    def __init__(self, product: Product, faces: Faces, different: Floats, photos: Ints, size: int) -> None:
        dealt = np.random.default_rng(size).permutation(photos)
        self._members = np.split(dealt[: len(dealt) // size * size], len(dealt) // size)
        self._searches = [product.search(faces.features, members) for members in self._members]
        self._different = different

    def count(self, tracks: Tracks, photos: Sequence[int] | Ints) -> Count:
        """`photos` says whose each track is."""

        def trials(place: int) -> Count:
            total = Count()
            for search in self._strange_to(int(photos[place])):
                if not (lenient := decided(tracks[place], search, RATES[0])).too_poor:
                    alerts = [bool(lenient.named and decided(tracks[place], search, rate).named) for rate in RATES]
                    total += Count(1, dict(zip(RATES, alerts, strict=True)))
            return total

        return sum(in_threads(trials, [place for place in tracks if place < len(photos)]), Count())

    def _strange_to(self, photo: int) -> list[Search]:
        order = np.roll(np.arange(len(self._members)), -photo)
        return [self._searches[n] for n in order if self._different[photo, self._members[n]].all()][:GALLERIES_EACH]


def by_size(study: Study) -> Iterator[Result]:
    everyone = study.faces.first_photos
    sizes = sorted({min(size, len(everyone) // 2) for size in GALLERY_SIZES})
    galleries = [Galleries(study.product, study.faces, study.different, everyone, size) for size in sizes]
    cameras = [Camera(size, grey) for grey in (False, True) for size in SIZES]
    counts = {describe(c): [each.count(study.take(c)[1], study.photos) for each in galleries] for c in cameras}
    counts["All"] = [sum(column, Count()) for column in zip(*counts.values(), strict=True)]
    table = Table(
        f"False alerts over the configured rate, {study.product.settings.method}, {len(study.photos)} people",
        ["Camera", "Trials", *(f"0.01, gallery of {size}" for size in sizes), "0.01, all", "0.001, all"],
    )
    for label, row in counts.items():
        pooled = sum(row, Count())
        table.rows.append(
            [label, str(pooled.trials), *(each.ratio(RATES[0]) for each in row), *map(pooled.ratio, RATES)]
        )
    yield table


def by_group(data: Path, settings: Matching) -> Iterator[Result]:
    """The gallery and the strangers are from one group, as at many real sites. The labels are FairFace's own."""
    product, portraits, folder = Product(settings), Portraits(), data / "fairface"
    paths = {path.name: path for path in folder.rglob("*.jpg")}
    named: list[Named] = []
    groups = defaultdict(list)
    for row in read_table(folder / "labels.csv"):
        with suppress(InputError):
            view = portraits.central(read_image(paths[row["file"]]))
            for kind, group in enumerate((row["race"].replace("_", " or "), row["gender"], AGES.get(row["age"]))):
                groups[kind, group or "10 to 59"].append(len(named))
            named.append((row["file"], view))
    faces = Faces.encode(named, product.encoders)
    pairs, shots = (faces.strangers(REPEATED_PERSON), faces.strangers()), [view.shot for view in faces.views]
    takes = [tracks_in(clips(shots, Camera(size))) for size in GROUP_SIZES]
    table = Table(
        f"False alerts over the configured rate within a group, {settings.method}",
        [
            "Group",
            "People",
            "Gallery",
            "Trials",
            *(f"At {rate:g}" for rate in RATES),
            *(f"With repeats, {rate:g}" for rate in RATES),
        ],
    )
    for (_, group), members in sorted(groups.items()):
        size = min(GROUP_GALLERY, len(members) // 2)
        own = [{photo: tracks[photo] for photo in members if photo in tracks} for tracks in takes]
        galleries = (Galleries(product, faces, different, np.array(members), size) for different in pairs)
        counts = [sum((each.count(tracks, range(len(shots))) for tracks in own), Count()) for each in galleries]
        ratios = (count.ratio(rate) for count in counts for rate in RATES)
        table.rows.append([group, str(len(members)), str(size), str(counts[0].trials), *ratios])
    yield table
