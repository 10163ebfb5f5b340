"""A wide hall with a patterned wall and floor, as any camera in it would see it."""

from collections.abc import Sequence
from functools import cache, lru_cache

import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.simulation.corridor import Lens, Walker, draw

DEPTH, HALF_WIDTH, HEIGHT = 13.0, 9.0, 6.0
FLOOR_FROM = 3.0
TEXELS_PER_METRE = 160


def picture(walkers: Sequence[Walker], lens: Lens, time: float, plain: bool = False) -> Image:
    return draw(_empty(lens, plain), walkers, lens, time)


@lru_cache(4)
def _empty(lens: Lens, plain: bool) -> Image:
    scene = np.full((lens.size[1], lens.size[0], 3), 150, np.uint8)
    if plain:
        return scene
    level = int(np.clip(np.log2(TEXELS_PER_METRE * DEPTH / lens.focal_length), 0, 3))
    planes = (
        ((-HALF_WIDTH, HEIGHT, DEPTH), (0, -1, 0), HEIGHT, cv2.BORDER_REFLECT),
        ((-HALF_WIDTH, 0, DEPTH), (0, 0, -1), DEPTH - FLOOR_FROM, cv2.BORDER_TRANSPARENT),
    )
    for seed, (corner, down, metres, border) in enumerate(planes):
        texture = _pattern(seed, metres, level)
        texel = 2 * HALF_WIDTH / texture.shape[1]
        steps = np.c_[(texel, 0, 0), np.multiply(down, texel), np.subtract(corner, lens.position)]
        cv2.warpPerspective(texture, lens.matrix @ steps, lens.size, scene, borderMode=border)
    return scene


@cache
def _pattern(seed: int, metres: float, level: int) -> Image:
    if level:
        return cv2.pyrDown(_pattern(seed, metres, level - 1))
    random, size = np.random.default_rng(seed), np.array([2 * HALF_WIDTH, metres]) * TEXELS_PER_METRE
    pattern = np.full((int(size[1]), int(size[0]), 3), 165 - 45 * seed, np.uint8)
    for side in np.geomspace(1.6, 0.06, 1500) * TEXELS_PER_METRE:
        corner = random.uniform(0, 1, 2) * size
        far = corner + side * random.uniform(0.3, 1, 2)
        colour = 160 - 45 * seed + random.uniform(-55, 55) + random.uniform(-14, 14, 3)
        cv2.rectangle(pattern, corner.astype(int).tolist(), far.astype(int).tolist(), colour.tolist(), cv2.FILLED)
    return pattern
