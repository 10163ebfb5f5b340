"""The matcher's half of the pipeline: tracklets in, verdicts out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from streamwatch.arrays import Floats
from streamwatch.faces.embeddings import Embeddings
from streamwatch.matching import fusion
from streamwatch.matching.calibration import threshold
from streamwatch.matching.search import Search
from streamwatch.matching.template import Part, TrackTemplate
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Candidate, Outcome, Verdict

CANDIDATES = 5
STORED_VIEWS = 4
MAX_OPEN_TRACKS = 1000
CLEAR_MARGIN = 2
"""A score this far from the threshold, a hundredfold in chance, leaves no doubt."""
MASKED_PHOTO_QUALITY, BOTH_MASKED_STRETCH = 0.78, 1.6
"""A masked photo hardly ever reaches that quality. Strangers in its mask score this many times too high."""
ABANDONED_SECONDS = 90
"""A live track reports more often than this, so its worker must have gone."""


@dataclass
class _OpenTrack:
    template: TrackTemplate
    end: float
    restored: dict[int, set[int]] = field(default_factory=dict)
    """For each face that was brought back from a stored match, the numbers of that match's views."""
    settled: Part | None = None
    """Its one face, if that is well seen, and clearly matched or clearly a stranger's."""


class Matcher:
    def __init__(self, search: Search, false_alert_rate: float) -> None:
        self.search, self.false_alert_rate = search, false_alert_rate
        self.on_scored: Callable[[Verdict, Floats], None] | None = None
        """Is given each finished face that could be compared, match or not: its verdict, with its views, and its score
        for everyone in the gallery."""
        self.last_template = TrackTemplate(search.encoders)
        """Of the track that was judged last."""
        self._tracks: dict[tuple[str, int], _OpenTrack] = {}

    def judge(self, tracklet: Tracklet, earlier: Sequence[Verdict] = ()) -> list[Verdict]:
        """A verdict for each face in the track: nearly always one. `earlier` holds the track's recorded matches.

        There is none for a face that only the last update may call a match, as this one contradicts nothing.
        """
        track, recorded = self._updated(tracklet, earlier), {each.part: each for each in earlier}
        self.last_template, parts = track.template, track.template.parts(tracklet.final)
        if not parts:
            return [self._verdict(tracklet, None, "too_poor")]
        verdicts = []
        for part in parts:
            match = recorded.get(part.number)
            if match and track.restored.get(part.number) == {view.number for view in fusion.views(part)}:
                # Only a few of a match's views are stored, and they alone must not overturn it.
                verdicts.append(replace(match, final=tracklet.final, end=tracklet.end))
            elif verdict := self._judge_part(tracklet, part, len(parts), match.person if match else None):
                verdicts.append(verdict)
        if len(parts) == len(verdicts) == 1 and self.search.gallery.names:
            lead = verdicts[0].score - threshold(self.false_alert_rate, len(self.search.gallery.names))
            if abs(lead) > CLEAR_MARGIN and parts[0].well_seen:
                track.settled = parts[0]
        return verdicts

    def _updated(self, tracklet: Tracklet, earlier: Sequence[Verdict]) -> _OpenTrack:
        key, matches = (tracklet.source, tracklet.track), [each for each in earlier if each.views]
        track = self._tracks.pop(key, None)
        if track and track.template.encoders is not self.search.encoders:
            track = None
        # After a reload, a restart or a failover, the store knows more of the track than this matcher does.
        if track is None or {each.part for each in matches} - {part.number for part in track.template.parts(False)}:
            track = _OpenTrack(TrackTemplate(self.search.encoders), tracklet.end)
            for match in matches:
                part = track.template.restore(match.part, match.views)
                track.restored[match.part] = {view.number for view in fusion.views(part)}
        track.end = tracklet.end
        track.template.add(tracklet.views, track.settled)
        track.settled = None
        self._forget_abandoned(tracklet)
        if not tracklet.final:
            self._tracks[key] = track
        return track

    def _judge_part(self, tracklet: Tracklet, part: Part, parts: int, matched: str | None) -> Verdict | None:
        names = self.search.gallery.names
        if not names:
            return self._verdict(tracklet, part, "no_match")
        comparisons = len(names) * parts
        scores = self._scores(part, threshold(self.false_alert_rate, comparisons))
        leading = np.argpartition(-scores, min(CANDIDATES, len(scores)) - 1)[:CANDIDATES]
        candidates = sorted(
            (Candidate(names[i], float(scores[i])) for i in leading), key=lambda c: (-c.score, c.person)
        )
        best = candidates[0]
        # A match once made stands for as long as the last update would make it.
        standing = matched == best.person
        if best.score >= threshold(self.false_alert_rate, comparisons):
            if not standing and best.score < threshold(self.false_alert_rate, comparisons, tracklet.early_update):
                return None
            verdict = self._verdict(tracklet, part, "match", tuple(candidates))
        elif tracklet.final and fusion.obscured(part, self.search):  # It may be someone who is enrolled.
            verdict = self._verdict(tracklet, part, "too_poor")
        else:
            verdict = self._verdict(tracklet, part, "no_match", tuple(candidates))
        if tracklet.final and self.on_scored:
            views, frames = tuple(fusion.views(part, STORED_VIEWS)), len(fusion.views(part))
            self.on_scored(replace(verdict, views=views, frames=frames, candidates=tuple(candidates)), scores)
        return verdict

    def _scores(self, part: Part, needed: float) -> Floats:
        """Looking for a mask costs two passes of the encoder, so it is done only where that could prevent a match."""
        scores = fusion.scores(part, self.search)
        passing = np.flatnonzero(scores >= needed)
        doubtful = passing[Embeddings(self.search.gallery.features[passing]).quality < MASKED_PHOTO_QUALITY]
        if len(doubtful) and fusion.covered(part, self.search):
            scores[doubtful] /= BOTH_MASKED_STRETCH
        return scores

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
            views=tuple(fusion.views(part, STORED_VIEWS)) if part and outcome == "match" else (),
        )

    def _forget_abandoned(self, newest: Tracklet) -> None:
        for key, track in list(self._tracks.items()):
            silent = key[0] == newest.source and newest.end - track.end > ABANDONED_SECONDS
            if silent or len(self._tracks) >= MAX_OPEN_TRACKS:
                del self._tracks[key]
