"""People in masks or dark glasses. All wear the very same ones, which are not drawn as those in training are."""

from collections import Counter
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats, Image, Shot
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.alignment import TEMPLATE, similarity, transform
from streamwatch.faces.enrolment import Enroller
from streamwatch.machine import in_threads
from streamwatch.research.evaluation.filmed import clips, decided, tracks_in
from streamwatch.research.evaluation.study import Study
from streamwatch.research.evaluation.tables import Result, Table
from streamwatch.simulation.filming import Camera

PEOPLE, SIZES = 96, (12, 24)


def _draw(image: Image, points: Floats, corners: list[tuple[float, float]], colour: tuple[int, int, int]) -> None:
    """`corners` are in the standard chip."""
    placed = transform(np.array(corners, float), similarity(TEMPLATE, points))
    cv2.fillPoly(image, [np.round(16 * placed).astype(np.int32)], colour, cv2.LINE_AA, shift=4)


def masked(shot: Shot) -> Image:
    image, points = shot[0].copy(), shot[1]
    _draw(image, points, [(10, 35), (37.5, 31), (65, 35), (62, 58), (48, 72), (27, 72), (13, 58)], (225, 200, 150))
    for y in 43, 51, 59:
        _draw(image, points, [(15, y), (60, y), (60, y + 1.2), (15, y + 1.2)], (195, 168, 120))
    return image


def in_dark_glasses(shot: Shot) -> Image:
    image, points = shot[0].copy(), shot[1]
    _draw(image, points, [(8, 18), (67, 18), (67, 21), (8, 21)], (15, 15, 15))
    for left in 13, 40:
        _draw(image, points, [(left, 17), (left + 22, 17), (left + 20, 32), (left + 3, 32)], (25, 22, 20))
    return image


COVERINGS: dict[str, Callable[[Shot], Image]] = {"Mask": masked, "Dark glasses": in_dark_glasses}


def run(study: Study) -> Iterator[Result]:
    product, aligner = study.product, Aligner()
    photos = [study.faces.views[photo] for photo in study.enrolled[:PEOPLE]]
    filmed = [study.faces.views[photo].shot for photo in study.filmed[:PEOPLE]]
    table = Table(
        f"Covered faces: {len(photos)} enrolled people at the default setting",
        ["Covering", "Eye distance", "Photos called poor", "Found", "Wrong name", "Too poor", "No match", "Not seen"],
    )
    for name, covering in COVERINGS.items():
        covered = [replace(view, bgr=covering(view.shot).tobytes()) for view in photos]
        covered = [replace(view, points=tuple(map(tuple, aligner.refine(*view.shot).tolist()))) for view in covered]
        takes = {size: tracks_in(clips([(covering(each), each[1]) for each in filmed], Camera(size))) for size in SIZES}
        for where, views in ("in the footage", photos), ("in both", covered):
            portraits = in_threads(Enroller(product.encoders).from_view, views)
            search = product.search(np.array([each.features for each in portraits]), np.arange(len(photos)))
            poor = sum(each.flaw is not None for each in portraits)
            for size, tracks in takes.items():
                counts = Counter[str]()
                for place in set(tracks) & set(range(len(photos))):
                    result = decided(tracks[place], search, product.settings.false_alert_rate)
                    outcome = "found" if result.standing else "poor" if result.too_poor else "no match"
                    counts["wrong" if result.named - {str(place)} else outcome] += 1
                figures = [counts[outcome] for outcome in ("found", "wrong", "poor", "no match")]
                table.rows.append(
                    [f"{name} {where}", f"{size} px", *map(str, (poor, *figures, len(photos) - counts.total()))]
                )
    yield table
