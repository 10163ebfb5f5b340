"""Finds out from the faces which way up a picture is, its true shape, and whether it is interlaced.

The detector is surest of a face that is upright and in proportion. So the first faces, and what it only half took for
faces, are shown to it again turned and stretched. Once the picture has proved right as it is, this costs nothing.
"""

from collections import Counter
from dataclasses import replace
from itertools import count
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from streamwatch.config.cameras import Framing
from streamwatch.faces.detector import Face
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.picture import Region
from streamwatch.tracking.tracker import Track
from streamwatch.video.frame import Frame
from streamwatch.video.geometry import USUAL_PIXEL_SHAPES, Geometry
from streamwatch.video.interlacing import is_combed

Change = tuple[int, float]
"""Quarter turns anticlockwise, and a factor on the width."""
AS_IT_IS: Change = 0, 1
TURNS: list[Change] = [(1, 1), (2, 1), (3, 1)]
STRETCHES: list[Change] = [(0, 2), (0, 0.5)]
CLEAR_FACE = 0.75
DECISIVE_LEAD, LONGEST_LAG, FEWEST_WINS = 0.5, -2.0, 2
"""In the detector's confidence, summed over trials."""
TRIALS_PER_TRACK, TRIALS_PER_FRAME = 8, 2
FIRST_TRIALS, TRIALS_PER_SECOND = 30, 0.5
FIRST_SPARE_PIXELS, SPARE_SHARE = 1.5e6, 0.03
"""Until a face is seen, this many pixels and this share of those searched are searched again, turned or stretched."""
COMBED_FRAMES, FIRST_COMB_CHECKS, LATER_COMB_CHECKS = 3, 20, 8


class Straightener:
    def __init__(self, finder: FaceFinder, may_turn: bool = True, may_stretch: bool = True) -> None:
        self._finder, self._may_turn, self._may_stretch = finder, may_turn, may_stretch
        self._source: tuple[Geometry, int, int] | None = None
        self._geometry = Geometry()
        self.corrections = 0
        """How often it has changed its mind."""
        self._open: list[Change] = []
        self._leads: dict[Change, float] = {}
        self._wins: Counter[Change] = Counter()
        self._tried: WeakKeyDictionary[Track, int] = WeakKeyDictionary()
        self._trials, self._spare_pixels, self._time = float(FIRST_TRIALS), FIRST_SPARE_PIXELS, 0.0
        self._searches = count()
        self._comb_checks = self._combed = 0

    @classmethod
    def within(cls, framing: Framing, finder: FaceFinder) -> Self:
        """One that leaves alone what the user has settled."""
        return cls(finder, framing.rotate is None, framing.aspect is None)

    @property
    def assumptions(self) -> list[str]:
        return self._geometry.assumptions(*self._source) if self._source else []

    def straightened(self, frame: Frame) -> Frame:
        size = frame.decoded.width, frame.decoded.height
        if self._source != (frame.declared, *size):
            self._source, self._geometry = (frame.declared, *size), frame.declared
            if self._shape_is_unknown:
                self._geometry = frame.declared._replace(pixel_shape=USUAL_PIXEL_SHAPES.get(size, 1))
            self.reconsider()
        return frame.seen_as(self._geometry)

    def reconsider(self) -> None:
        """Call when the camera may have been moved or set up anew."""
        self._open = TURNS * self._may_turn + STRETCHES * self._shape_is_unknown
        self._leads, self._wins = {}, Counter()

    def observe(self, frame: Frame, moving: list[Region], seen: list[Track], doubts: list[Face]) -> None:
        """Takes what was found in a frame from `straightened`."""
        if moving and not self._geometry.one_field and self._is_interlaced(frame, max(moving, key=lambda r: r.area)):
            self._geometry = self._geometry._replace(one_field=True)
            self.corrections += 1
        if not self._open:
            return
        self._trials = min(self._trials + TRIALS_PER_SECOND * max(frame.time - self._time, 0), FIRST_TRIALS)
        self._time = frame.time
        faces = {
            track.face.confidence: (track, track.face) for track in seen if self._tried.get(track, 0) < TRIALS_PER_TRACK
        }
        candidates: list[tuple[Track | None, Face]] = [faces[each] for each in sorted(faces, reverse=True)]
        candidates += [(None, face) for face in doubts]
        if not any(face.confidence >= CLEAR_FACE for _, face in candidates):
            candidates[:0] = [(None, face) for face in self._search_changed(frame, moving)]
        for track, face in candidates[: min(TRIALS_PER_FRAME, int(self._trials))]:
            if track:
                self._tried[track] = self._tried.get(track, 0) + 1
            if self._open and self._try(frame, face):
                break

    @property
    def _shape_is_unknown(self) -> bool:
        return self._may_stretch and self._source is not None and self._source[0].pixel_shape == 1

    def _is_interlaced(self, frame: Frame, moving: Region) -> bool:
        self._comb_checks += 1
        if self._comb_checks < FIRST_COMB_CHECKS or self._combed or self._comb_checks % LATER_COMB_CHECKS == 0:
            luma = frame.planes[0]
            combed = is_combed(frame.stored(moving, len(luma)).of(luma))
            self._combed = self._combed + 1 if combed else max(self._combed - 1, 0)
        return self._combed >= COMBED_FRAMES

    def _search_changed(self, frame: Frame, moving: list[Region]) -> list[Face]:
        """A face that is on its side or out of shape may not even raise a doubt."""
        area, likeliest = sum(region.area for region in moving), max(self._open, key=lambda c: self._leads.get(c, 0))
        self._spare_pixels = min(self._spare_pixels + SPARE_SHARE * area, max(FIRST_SPARE_PIXELS, area))
        if self._leads.get(likeliest, 0) > 0 and self._wins[likeliest] > self._wins[AS_IT_IS] and self._trials >= 1:
            change, self._trials = likeliest, self._trials - bool(moving)
        elif not self._wins[AS_IT_IS] and 0 < area <= self._spare_pixels:
            change, self._spare_pixels = self._open[next(self._searches) % len(self._open)], self._spare_pixels - area
        else:
            return []
        other = frame.seen_as(self._geometry.changed(*change))
        regions = [_carried(region, frame, other) for region in moving]
        faces = []
        for face in self._finder.find(other, regions, (), CLEAR_FACE):
            corners = np.r_[face.box[:2], face.box[:2] + face.box[2:]].round().astype(int).tolist()
            place = _carried(Region(*corners), other, frame)
            faces.append(replace(face, box=np.array([*place[:2], place.width, place.height], float)))
        return faces

    def _try(self, frame: Frame, face: Face) -> bool:
        """Returns whether this face has changed the geometry."""
        as_it_is, *others = self._finder.confidences(frame, face, [AS_IT_IS, *self._open])
        if max(as_it_is, *others) < CLEAR_FACE:
            self._trials -= 1
            return False
        self._trials -= 0.5
        self._wins[self._open[int(np.argmax(others))] if max(others) > as_it_is else AS_IT_IS] += 1
        for change, confidence in zip(self._open, others, strict=True):
            self._leads[change] = max(self._leads.get(change, 0) + confidence - as_it_is, LONGEST_LAG)
        best = max(self._open, key=self._leads.__getitem__)
        if self._leads[best] >= DECISIVE_LEAD and self._wins[best] >= FEWEST_WINS:
            self._adopt(best, frame.declared)
            return True
        # A turn that was only assumed stays open, lest one person lying down hide all who come later.
        for kind in [STRETCHES] + [TURNS] * (self._geometry.turns == frame.declared.turns):
            if self._wins[AS_IT_IS] >= FEWEST_WINS and all(self._leads.get(c, -1) <= -DECISIVE_LEAD for c in kind):
                self._open = [change for change in self._open if change not in kind]
        return False

    def _adopt(self, change: Change, declared: Geometry) -> None:
        self._geometry, self._leads, self._wins = self._geometry.changed(*change), {}, Counter()
        self.corrections += 1
        if change in STRETCHES or self._geometry.turns == declared.turns:
            self._open = [each for each in self._open if (each in STRETCHES) != (change in STRETCHES)]


def _carried(region: Region, frame: Frame, other: Frame) -> Region:
    """The same part of one frame under another geometry."""
    turns = other.geometry.turns - frame.geometry.turns
    whole, (left, top, right, bottom) = frame.bounds.turned(turns, frame.bounds), region.turned(turns, frame.bounds)
    across, down = other.bounds.width / whole.width, other.bounds.height / whole.height
    left, top = int(left * across), int(top * down)
    return Region(left, top, max(int(right * across), left + 1), max(int(bottom * down), top + 1))
