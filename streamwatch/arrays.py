"""Names for the array types that the parts hand to each other."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Image = NDArray[Any]
"""Rows × columns × 3 in BGR order, or rows × columns for grey."""
type Floats = NDArray[Any]
type Ints = NDArray[Any]
type Shot = tuple[Image, Floats]
"""A picture, and the five points of a face in it."""


def unit(vectors: Floats) -> Floats:
    """Scale each vector along the last axis to length one."""
    scaled: Floats = vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors)), 1e-12)[..., None]
    return scaled


def squared_distances(first: Floats, second: Floats) -> Floats:
    """From each row of `first` to each row of `second`."""
    distances: Floats = (-2 * first) @ second.T
    distances += np.vecdot(first, first)[:, None]
    distances += np.vecdot(second, second)
    np.maximum(distances, 0, out=distances)
    return distances
