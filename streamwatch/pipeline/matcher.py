"""The matcher's half of the pipeline: tracklets in, verdicts out."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from streamwatch.arrays import Floats
from streamwatch.faces.encoders import Encoders
from streamwatch.matching import fusion
from streamwatch.matching.calibration import threshold
from streamwatch.matching.evidence import Evidence, Part
from streamwatch.matching.search import Search
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Candidate, Outcome, Verdict

CANDIDATES = 5
EVIDENCE_VIEWS = 4
MAX_OPEN_TRACKS = 1000
ABANDONED_SECONDS = 90
"""A live track reports more often than this, so its worker must have gone."""


@dataclass
class _OpenTrack:
    evidence: Evidence
    end: float
    matched: dict[int, str] = field(default_factory=dict)


class Matcher:
    def __init__(
        self,
        encoders: Encoders,
        search: Search,
        false_alert_rate: float,
        on_stranger: Callable[[Floats], None] | None = None,
    ) -> None:
        """`on_stranger` is given the scores of each finished track that matched nobody."""
        self.search, self.false_alert_rate = search, false_alert_rate
        self._encoders, self._on_stranger = encoders, on_stranger
        self._tracks: dict[tuple[str, int], _OpenTrack] = {}

    def judge(self, tracklet: Tracklet) -> list[Verdict]:
        """A verdict for each face in the track: nearly always one.

        There is none for a face that only the last look may call a match, as that look contradicts nothing.
        """
        track = self._updated(tracklet)
        parts = track.evidence.parts(tracklet.final)
        if not parts:
            return [self._verdict(tracklet, None, "too_poor")]
        return [verdict for part in parts if (verdict := self._judge_part(tracklet, track, part, len(parts)))]

    def note(self, tracklet: Tracklet) -> None:
        """Take in the views of an update whose verdict nobody waits for."""
        self._updated(tracklet)

    def _updated(self, tracklet: Tracklet) -> _OpenTrack:
        key = tracklet.source, tracklet.track
        track = self._tracks.pop(key, None) or _OpenTrack(Evidence(self._encoders), tracklet.end)
        track.end = tracklet.end
        track.evidence.add(tracklet.views)
        self._forget_abandoned(tracklet)
        if not tracklet.final:
            self._tracks[key] = track
        return track

    def _judge_part(self, tracklet: Tracklet, track: _OpenTrack, part: Part, parts: int) -> Verdict | None:
        names = self.search.gallery.names
        if not names:
            return self._verdict(tracklet, part, "no_match")
        scores = fusion.scores(part, self.search, self._encoders)
        leading = np.argpartition(-scores, min(CANDIDATES, len(scores)) - 1)[:CANDIDATES]
        candidates = sorted(
            (Candidate(names[i], float(scores[i])) for i in leading), key=lambda c: (-c.score, c.person)
        )
        best, comparisons = candidates[0], len(names) * parts
        # A match once made stands for as long as the last look would make it.
        standing = track.matched.pop(part.number, None) == best.person
        if best.score >= threshold(self.false_alert_rate, comparisons):
            if not standing and best.score < threshold(self.false_alert_rate, comparisons, tracklet.early_look):
                return None
            track.matched[part.number] = best.person
            return self._verdict(tracklet, part, "match", tuple(candidates))
        if tracklet.final and self._on_stranger:
            self._on_stranger(scores)
        return self._verdict(tracklet, part, "no_match", tuple(candidates))

    def _verdict(
        self, tracklet: Tracklet, part: Part | None, outcome: Outcome, candidates: tuple[Candidate, ...] = ()
    ) -> Verdict:
        views = fusion.views(part) if part else [max(tracklet.views, key=lambda view: view.eye_distance)]
        return Verdict(
            source=tracklet.source,
            track=tracklet.track,
            part=part.number if part else 0,
            final=tracklet.final,
            start=tracklet.start,
            end=tracklet.end,
            verdict=outcome,
            person=candidates[0].person if outcome == "match" else None,
            candidates=candidates,
            eye_distance=views[0].eye_distance,
            frames=0 if outcome == "too_poor" else len(views),
            method=self.search.method,
            box=views[0].box,
            box_time=views[0].time,
            views=tuple(fusion.views(part, EVIDENCE_VIEWS)) if part and outcome == "match" else (),
        )

    def _forget_abandoned(self, newest: Tracklet) -> None:
        for key, track in list(self._tracks.items()):
            silent = key[0] == newest.source and newest.end - track.end > ABANDONED_SECONDS
            if silent or len(self._tracks) >= MAX_OPEN_TRACKS:
                del self._tracks[key]
