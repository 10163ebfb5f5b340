"""Tells from the slave's pictures when a move is over, so that the frames which it blurs are left out."""

import cv2
import numpy as np

from streamwatch.arrays import Image
from streamwatch.faces.picture import resize

SMALL, CELLS = (96, 60), (8, 6)
TEXTURED, LEAST_TEXTURED_CELLS = 1.0, 16
NOISE, LEAST_SHIFT = 0.4, 0.15
MOSTLY = 0.75


class Steadiness:
    def __init__(self) -> None:
        self._before: Image | None = None

    def camera_moved(self, luma: Image) -> bool | None:
        """Since the last picture. People change a part of it, and the camera all. None if it is too plain to tell."""
        small = resize(luma, SMALL).astype(np.float32)
        before, self._before = self._before, small
        if before is None:
            return None
        down, across = np.gradient(small)
        texture, change = (
            cv2.resize(np.asarray(each), CELLS, interpolation=cv2.INTER_AREA)
            for each in (np.hypot(down, across), abs(small - before))
        )
        textured = texture > TEXTURED
        if textured.sum() < LEAST_TEXTURED_CELLS:
            return None
        return bool((change > NOISE + LEAST_SHIFT * texture)[textured].mean() > MOSTLY)


class Move:
    """One move, from its command until the first sharp frame."""

    def __init__(self, start: float, reaction: float, patience: float) -> None:
        """Movement shows in the picture within `reaction` seconds, and is over within `patience`."""
        self.start, self._reaction, self._patience = start, reaction, patience
        self.shown: float | None = None
        """How long the movement took to show."""
        self._last_busy = start

    def over(self, time: float, moved: bool | None, busy: bool, reports: bool) -> bool:
        """`busy` is what the mount says, and `reports` whether the camera tells it when it has stopped."""
        if moved and self.shown is None and time > self.start:
            self.shown = time - self.start
        if busy:
            self._last_busy = time
            return False
        if moved is False and (self.shown is not None or time - self.start > self._reaction):
            return True
        # A picture that goes on changing may be all walkers, before a plain wall.
        return time - self._last_busy > (self._reaction if reports else self._patience * (3 if moved else 1))
