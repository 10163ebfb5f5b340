"""S2R2's model of how a sharp template becomes a frame: motion, a Gaussian lens, and the sensor's averaging."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import sparse
from scipy.special import ndtr

from streamwatch.arrays import Floats, Image

Shape = tuple[int, int]


def formation(template: Shape, centres: Floats, pitch: float, blur: float) -> sparse.csr_array:
    """B: a row for each frame pixel, whose centre (x, y) in the template is given.

    `pitch` is a frame pixel's side in template pixels, and `blur` the lens's σ in frame pixels.
    """
    sigma = max(blur * pitch, 0.3)
    reach = int(np.ceil(pitch / 2 + 2 * sigma))
    taps = np.round(centres)[:, :, None] + np.arange(-reach, reach + 1)
    offsets = taps - centres[:, :, None]
    # A Gaussian convolved with the sensor's box, along each axis.
    profile = ndtr((offsets + pitch / 2) / sigma) - ndtr((offsets - pitch / 2) / sigma)
    profile /= profile.sum(2, keepdims=True)
    columns, rows = (np.clip(taps[:, axis], 0, template[1 - axis] - 1).astype(np.int32) for axis in (0, 1))
    weights = profile[:, 1, :, None] * profile[:, 0, None, :]
    places = rows[:, :, None] * template[1] + columns[:, None, :]
    starts = np.arange(len(centres) + 1) * weights[0].size
    return sparse.csr_array((weights.ravel(), places.ravel(), starts), shape=(len(centres), template[0] * template[1]))


def pixel_centres(shape: Shape) -> Floats:
    return np.indices(shape)[::-1].reshape(2, -1).T.astype(float)


def shifted_formation(template: Shape, frame: Shape, shift: Floats | tuple[float, float], blur: float) -> Floats:
    """B for a frame that covers the whole template, moved by `shift` frame pixels."""
    pitch = np.divide(template, frame)[::-1]
    centres = (pixel_centres(frame) - shift + 0.5) * pitch - 0.5
    dense: Floats = formation(template, centres, float(pitch.mean()), blur).toarray()
    return dense


def differences(template: Shape) -> sparse.csr_array:
    """L: first differences down and across."""
    down, across = (sparse.eye_array(n - 1, n, k=1) - sparse.eye_array(n - 1, n) for n in template)
    rows, columns = (sparse.eye_array(n) for n in template)
    return sparse.vstack([sparse.kron(down, columns), sparse.kron(rows, across)], format="csr")


def register(frames: Sequence[Image], rounds: int = 4) -> Floats:
    """How far each grey frame is moved from their common centre, to a fraction of a pixel (Lucas and Kanade)."""
    smooth = [
        cv2.GaussianBlur(frame.astype(np.float32), (0, 0), 0.6, borderType=cv2.BORDER_REPLICATE) for frame in frames
    ]
    shifts = np.zeros((len(frames), 2))
    for _ in range(rounds):
        steadied = np.array([_moved_back(frame, shift) for frame, shift in zip(smooth, shifts, strict=True)])
        mean = steadied.mean(0)
        # The last two columns absorb each frame's own gain and brightness.
        basis = np.stack([*np.gradient(mean)[::-1], mean, np.ones_like(mean)], -1)[1:-1, 1:-1].reshape(-1, 4)
        errors = (steadied - mean)[:, 1:-1, 1:-1].reshape(len(frames), -1)
        shifts -= np.linalg.lstsq(basis, errors.T, rcond=None)[0][:2].T.clip(-1, 1)
    return shifts


def _moved_back(frame: Image, shift: Floats) -> Image:
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(
        frame, np.c_[np.eye(2), shift], frame.shape[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE
    )
