"""How a stored picture becomes an upright one with square pixels."""

from fractions import Fraction
from typing import NamedTuple

import av

from streamwatch.config.cameras import Framing
from streamwatch.faces.picture import Region

MIN_SIDE = 2
USUAL_PIXEL_SHAPES = (
    dict.fromkeys([(640, 720), (944, 1080), (960, 1080), (960, 1088), (1024, 1536), (1152, 1296)], 2.0)
    | dict.fromkeys([(1280, 1440), (1344, 1520), (1280, 1944), (1296, 1944), (1440, 1616), (1920, 2160)], 2.0)
    | dict.fromkeys([(352, 480), (352, 576), (360, 480), (360, 576)], 2.0)
    | dict.fromkeys([(640, 240), (704, 240), (720, 240), (704, 288), (720, 288), (768, 288), (1920, 540)], 0.5)
    | {(960, 576): 0.8, (960, 480): 2 / 3, (960, 288): 0.4, (960, 240): 1 / 3}
)
"""Sizes at which recorders store half the width, one field, or 960H, without saying so."""


class Geometry(NamedTuple):
    turns: int = 0
    """Quarter turns anticlockwise, made last."""
    pixel_shape: float = 1
    """The true width of a stored pixel, over its height."""
    one_field: bool = False
    """Whether every second line is left out, as in interlaced video it shows another moment."""

    def unturned(self, width: int, height: int) -> Region:
        """The stored picture with square pixels. It is only ever enlarged, so that no detail is lost."""
        wider, taller = max(self.pixel_shape, 1), max(1 / self.pixel_shape, 1)
        return Region(0, 0, max(round(width * wider), MIN_SIDE), max(round(height * taller), MIN_SIDE))

    def changed(self, turns: int, stretch: float) -> Geometry:
        """With the upright picture's width multiplied by `stretch`, and then turned further."""
        shape = self.pixel_shape / stretch if self.turns % 2 else self.pixel_shape * stretch
        return self._replace(turns=(self.turns + turns) % 4, pixel_shape=shape)

    def assumptions(self, declared: Geometry, width: int, height: int) -> list[str]:
        """What this does to a picture of that size beyond what is `declared`, in the terms of the settings."""
        said = []
        if degrees := (declared.turns - self.turns) % 4 * 90:
            said.append(f"turned by {degrees}° clockwise")
        if abs(self.pixel_shape / declared.pixel_shape - 1) > 0.01:
            aspect = Fraction(width * self.pixel_shape / height).limit_denominator(9)
            said.append(f"stretched from {width}×{height} to {aspect.numerator}:{aspect.denominator}")
        return said + ["interlaced, so one field is used"] * self.one_field


def declared(
    picture: av.VideoFrame, pixel_shape: av.AVRational | None = None, framing: Framing | None = None
) -> Geometry:
    """What the video's own flags and the settings say."""
    framing = framing or Framing()
    shape = framing.ratio * picture.height / picture.width if framing.ratio else float(pixel_shape or 1)
    return Geometry(round((picture.rotation - (framing.rotate or 0)) / 90) % 4, shape)
