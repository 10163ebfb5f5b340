"""Notices a camera that sends frames in which no face could be found."""

import math
from collections import deque
from typing import Literal

import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.faces.picture import resize
from streamwatch.video.frame import Frame

Fault = Literal["covered", "frozen", "unanalysed"]
FAULTS: dict[Fault, str] = {
    "covered": "the picture is black or blank; the lens may be covered, or the scene unlit",
    "frozen": "the picture is frozen",
    "unanalysed": "frames arrive, but none can be analysed: they are damaged, or this machine is too slow",
}
PATIENCE_SECONDS = 10.0
SAMPLE_SECONDS = 0.25
THUMBNAIL, CAPTION_ROWS = (64, 48), 7
"""A camera writes its name and the time along the top or the bottom, also over a black picture."""
EDGE_CONTRAST, FEWEST_EDGES = 5, 8
SAMPLED_COLUMNS, DETAIL_CONTRAST = 240, 3
UNCHANGED_SHARE, MOVED_CONTRAST, MOVED_SHARE = 0.1, 12, 0.02
REMEMBERED_KEYFRAMES = 4


class PictureCheck:
    """A still scene differs from a frozen one by its sensor's noise. An encoder may leave that out of the frames
    between keyframes, but then the keyframes differ."""

    def __init__(self, patience: float = PATIENCE_SECONDS) -> None:
        self._patience = patience
        self._keyframes: deque[Image] = deque(maxlen=REMEMBERED_KEYFRAMES)
        self._previous: Image | None = None
        self._time = -math.inf
        self._blank_since: float | None = None
        self._still_since: float | None = None
        self._repeats = self._changes = self._new_keyframes = 0
        self.lively = False
        """Whether the picture has ever been seen to change."""

    @property
    def fault(self) -> Fault | None:
        if self._blank_since is not None and self._time - self._blank_since >= self._patience:
            return "covered"
        still = self._still_since is not None and self._time - self._still_since >= self._patience
        return "frozen" if still and self._repeats >= self._changes else None

    def clear(self) -> None:
        """Call when a face was seen to move, or the camera is not being watched."""
        self._blank_since = self._still_since = None

    def see(self, frame: Frame) -> None:
        is_key = frame.decoded.key_frame
        # Where every frame is a keyframe, they are sampled as others are.
        if frame.time - self._time < SAMPLE_SECONDS and not (is_key and self._previous is not self._last_keyframe):
            return
        luma, self._time = frame.planes[0], frame.time
        step = max(luma.shape[1] // SAMPLED_COLUMNS, 1)
        sample = luma[::step, ::step].copy()
        blank = _is_blank(sample if step > 2 else luma)
        self._blank_since = (frame.time if self._blank_since is None else self._blank_since) if blank else None
        if self._previous is not None and self._previous.shape != sample.shape:
            self._keyframes.clear()
        elif self._previous is not None:
            self._compare(sample, self._previous, is_key)
        if is_key:
            self._keyframes.append(sample)
        self._previous = sample

    @property
    def _last_keyframe(self) -> Image | None:
        return self._keyframes[-1] if self._keyframes else None

    def _compare(self, sample: Image, previous: Image, is_key: bool) -> None:
        moved = np.mean(cv2.absdiff(sample, previous) > MOVED_CONTRAST) > MOVED_SHARE
        if is_key and self._keyframes:
            repeated = any(_same(sample, each) for each in self._keyframes)
            self._new_keyframes = 0 if repeated else self._new_keyframes + 1
            if repeated and self._still_since is None:
                self._still_since = self._time
        # Rate control makes some keyframes of a frozen picture differ, but a live sensor never repeats one.
        if moved or self._new_keyframes >= REMEMBERED_KEYFRAMES:
            self._still_since, self.lively = None, True
        if self._still_since is None:
            self._repeats = self._changes = 0
        elif not is_key:
            same = _same(sample, previous)
            self._repeats, self._changes = self._repeats + same, self._changes + (not same)


def _is_blank(luma: Image) -> bool:
    small = resize(luma, THUMBNAIL)[CAPTION_ROWS:-CAPTION_ROWS].astype(np.float32)
    edges = np.abs(cv2.GaussianBlur(small, (0, 0), 0.7) - cv2.GaussianBlur(small, (0, 0), 2))
    # Noise and a glow across the picture leave about this much.
    return bool(
        np.count_nonzero(edges[2:-2, 2:-2] > EDGE_CONTRAST / 2 + 4 * np.median(edges).clip(max=1)) < FEWEST_EDGES
    )


def _same(first: Image, second: Image) -> bool:
    """To the last bit, but for a burnt-in clock. Plain parts prove nothing, as compression makes them equal."""
    detailed = cv2.absdiff(first[:, 1:], first[:, :-1]) >= DETAIL_CONTRAST
    return bool(np.count_nonzero((first != second)[:, 1:] & detailed) <= UNCHANGED_SHARE * np.count_nonzero(detailed))
