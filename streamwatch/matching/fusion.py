"""Scores one face from what one camera saw of it, or both cameras of a pair."""

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.covering import is_covered
from streamwatch.faces.quality import ENOUGH_EYE_DISTANCE, turn
from streamwatch.matching.search import Search
from streamwatch.matching.template import Part, probe_from
from streamwatch.tracklet import View

SAME_POSE = 0.35
"""The most that the cameras' `turn`s of a face may differ, if they are to share a template."""


def scores(part: Part, search: Search) -> Floats:
    encoders = search.encoders
    if part.partner is None:
        return search.scores(part.probe(search.method, encoders))
    cameras, shares = _cameras(part)
    if search.method == "s2r2" and abs(_turn(cameras[0]) - _turn(cameras[1])) < SAME_POSE:
        weights = np.concatenate([share * camera.weights for camera, share in zip(cameras, shares, strict=True)])
        return search.scores(probe_from([*cameras[0].encoded, *cameras[1].encoded], weights, search.method, encoders))
    # A mean and not a sum: whoever looks like someone on one camera does so on the other too.
    fused: Floats = shares @ np.array([search.scores(camera.probe(search.method, encoders)) for camera in cameras])
    return fused


def obscured(part: Part, search: Search) -> bool:
    return all(camera.obscured(search.encoders) for camera in (part, part.partner) if camera)


def covered(part: Part, search: Search) -> bool:
    best = (_cameras(part)[0][0] if part.partner else part).encoded[0]
    return is_covered(best.shot, best.features, search.encoders)


def views(part: Part, most: int | None = None) -> list[View]:
    """Best first, and with the other camera's best among the first `most`."""
    if part.partner is None:
        return part.views[:most]
    better, other = _cameras(part)[0]
    return [*better.views[: most and most - 1], *other.views][:most]


def _cameras(part: Part) -> tuple[list[Part], Floats]:
    """The better camera first, and each one's weight: its share of the pixels on the face."""
    assert part.partner is not None

    def pixels(camera: Part) -> float:
        return float(camera.weights @ [min(view.eye_distance, ENOUGH_EYE_DISTANCE) for view in camera.views]) ** 2

    cameras = sorted([part, part.partner], key=pixels, reverse=True)
    shares = np.array([pixels(camera) for camera in cameras], np.float32)
    return cameras, shares / shares.sum()


def _turn(camera: Part) -> float:
    return float(camera.weights @ [turn(np.array(view.points)) for view in camera.views])
