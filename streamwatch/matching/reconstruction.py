"""One sharper picture from the views of a track, by S2R2's frame model and smoothness term."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from scipy import sparse

from streamwatch.arrays import Floats, Image, Shot, unit
from streamwatch.faces.alignment import align, eye_distance, framed, similarity, transform
from streamwatch.matching.imaging import differences, formation, pixel_centres, register

SIZE = 44
POINTS = framed(SIZE, span=1.1)
FACE = slice(8, 36)
SAME_POSE = 0.9
"""The least correlation of a view with the best one."""
LENS_BLUR = 0.3
SMOOTHNESS = 0.15
ITERATIONS = 12


def reconstruct(shots: Sequence[Shot], weights: Floats) -> Shot:
    """`shots` come best first. Those in another pose than the first cannot share its template, and are left out."""
    chips = np.array([align(*shot, POINTS, SIZE) for shot in shots])
    greys = np.array([cv2.cvtColor(chip, cv2.COLOR_BGR2GRAY) for chip in chips])
    inner = greys[:, FACE, FACE].reshape(len(greys), -1)
    patterns = unit(inner - inner.mean(1, keepdims=True))
    kept = [0, *(1 + np.flatnonzero(patterns[1:] @ patterns[0] >= SAME_POSE))]
    shares = weights[kept] / weights[kept].sum()
    colours, start = (np.tensordot(shares, each[kept], 1).astype(np.float32) for each in (chips, greys))
    rows, seen = [], []
    for index, shift, share in zip(kept, register(list(greys[kept])), shares, strict=True):
        finer_than_template = eye_distance(shots[index][1]) > eye_distance(POINTS)
        image, points = (chips[index], POINTS) if finer_than_template else shots[index]
        motion = similarity(points, POINTS - shift)
        centres = transform(pixel_centres((image.shape[0], image.shape[1])), motion)
        inside = ((centres > -0.5) & (centres < SIZE - 0.5)).all(1)
        pitch = float(np.hypot(*motion[0, :2]))
        if inside.any() and pitch < SIZE / 4:
            # A frame counts by its share, however many pixels it has, and at the common exposure.
            strength = np.sqrt(share) * pitch
            grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
            rows.append(formation((SIZE, SIZE), centres[inside], pitch, LENS_BLUR) * strength)
            seen.append(grey.ravel()[inside] * (strength * start.mean() / max(greys[index].mean(), 1)))
    system = sparse.vstack([*rows, SMOOTHNESS * _differences()], format="csr", dtype=np.float32)
    target = np.concatenate([*seen, np.zeros(_differences().shape[0])], dtype=np.float32)
    # Video keeps little detail of colour, so only the brightness is solved for.
    detail = _least_squares(system, target, start.ravel()).reshape(start.shape) - start
    picture: Image = (colours + detail[..., None]).clip(0, 255).round().astype(np.uint8)
    return picture, POINTS


@cache
def _differences() -> sparse.csr_array:
    return differences((SIZE, SIZE))


def _least_squares(system: sparse.csr_array, target: Floats, start: Floats) -> Floats:
    """Conjugate gradients on the normal equations."""
    solution, transposed = start.copy(), system.T
    direction = gradient = transposed @ (target - system @ solution)
    for _ in range(ITERATIONS):
        energy = np.square(gradient).sum() + 1e-12
        moved = system @ direction
        step = energy / (np.square(moved).sum() + 1e-12)
        solution += step * direction
        gradient = gradient - step * (transposed @ moved)
        direction = gradient + np.square(gradient).sum() / energy * direction
    return solution
