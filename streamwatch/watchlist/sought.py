"""The people whom a replay looks for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from streamwatch.matching.search import Gallery
from streamwatch.tracklet import View


class SoughtPhoto(NamedTuple):
    label: str
    view: View


@dataclass(frozen=True)
class Sought:
    gallery: Gallery
    photos_of: Callable[[str], list[SoughtPhoto]]
    photo_count: int
    missing: list[str] = field(default_factory=list)
    """People who cannot be found, as none of their photos could be used."""
    doubts: list[str] = field(default_factory=list)
    """What in the photos may cost a match."""
