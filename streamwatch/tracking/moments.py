"""Holds in memory what the scenes of recent tracks would need, until it is known which of them match."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from streamwatch.arrays import Floats
from streamwatch.faces.finder import FaceFinder
from streamwatch.tracking.scenes import Moment, scene

MAX_BYTES = 48 << 20
MOMENTS_PER_TRACK = 24
SAME_TIME = 0.01


@dataclass
class _Kept:
    path: list[Floats]
    moments: dict[float, Moment] = field(default_factory=dict)


class Moments:
    def __init__(self, finder: FaceFinder) -> None:
        self._finder, self._bytes = finder, 0
        self._tracks: dict[int, _Kept] = {}

    def keep(self, track: int, time: float, moment: Moment, path: list[Floats]) -> None:
        """For a view that is being sent. `path` is the track's own, and goes on growing."""
        kept = self._tracks[track] = self._tracks.pop(track, _Kept(path))
        kept.moments[time] = moment
        self._bytes += moment.weight
        if len(kept.moments) > MOMENTS_PER_TRACK:
            self._bytes -= kept.moments.pop(next(iter(kept.moments))).weight
        while self._bytes > MAX_BYTES:
            self.forget(next(iter(self._tracks)))

    def scene(self, track: int, view_times: Sequence[float]) -> bytes | None:
        """The scene of one of the views that matched, and of no other, as a track may pass to another face.

        It is the one that shows most of the person. In a pair, the master's nearest view serves for the slave's.
        """
        if (kept := self._tracks.get(track)) is None or not view_times:
            return None
        misses = {held: max(min(abs(held - time) for time in view_times), SAME_TIME) for held in kept.moments}
        chosen = min(kept.moments, key=lambda held: (misses[held], -kept.moments[held].shown_height))
        return scene(kept.moments[chosen], kept.path, self._finder)

    def forget(self, track: int) -> None:
        if kept := self._tracks.pop(track, None):
            self._bytes -= sum(moment.weight for moment in kept.moments.values())
