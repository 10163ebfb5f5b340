"""Puts one source's tracklets through the decision, and gathers what is to be kept of each finished track."""

from array import array
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from streamwatch.alerts.decision import decide
from streamwatch.alerts.visits import AlertsInMemory
from streamwatch.arrays import Floats
from streamwatch.matching.matcher import Matcher
from streamwatch.replay.chance import Compared
from streamwatch.replay.ranking import Illustration, Ranked, Ranking
from streamwatch.replay.results import FileResult, Finished, Keep
from streamwatch.replay.tally import Grouping, Tally
from streamwatch.tracking.moments import SAME_TIME
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Verdict


class Judge:
    def __init__(self, matcher: Matcher, keep: Keep, ranking: Ranking) -> None:
        """Only what could still enter `ranking` is kept for it."""
        self._matcher, self._keep, self._ranking = matcher, keep, ranking
        self._alerts = AlertsInMemory(pictures=False)
        self._scored = scored = list[tuple[Verdict, Floats]]()
        # Through `self` it would be a cycle, and the ranking's pictures would outlive their piece.
        matcher.on_scored = lambda verdict, scores: scored.append((verdict, scores))

    def judge(self, tracklet: Tracklet) -> list[Verdict]:
        self._scored.clear()
        return decide(tracklet, self._matcher, self._alerts)

    def finished(
        self, verdicts: list[Verdict], trail: array[float], draw_scene: Callable[[Verdict], bytes | None]
    ) -> Finished:
        """For the final tracklet that was judged last."""
        keep, ranked = self._keep, self._ranked()
        shown = [entry.verdict for entry in ranked] + [each for each in verdicts if each.person and keep.pictures]
        illustrations = {
            key: Illustration(draw_scene(verdict), trail.tobytes() if len(verdicts) == 1 else _own_part(trail, verdict))
            for key, verdict in {each.key: each for each in shown if keep.illustrations}.items()
        }
        return Finished(
            verdicts if keep.pictures else [replace(verdict, views=()) for verdict in verdicts],
            [verdict.score for verdict, _ in self._scored if verdict.verdict == "no_match"],
            trail,
            Compared.together(*(Compared.one(scores, bool(verdict.person)) for verdict, scores in self._scored)),
            [entry._replace(illustration=illustrations.get(entry.verdict.key, Illustration())) for entry in ranked],
            illustrations if keep.pictures else {},
        )

    def _ranked(self) -> list[Ranked]:
        """A track that passed from one face to another counts once for each person, with the likelier face."""
        best: dict[str, Ranked] = {}
        for verdict, scores in self._scored if self._keep.best else ():
            for person, score in zip(self._matcher.search.gallery.names, scores.tolist(), strict=True):
                if self._ranking.admits(person, score) and (person not in best or score > best[person].score):
                    best[person] = Ranked(person, score, verdict)
        return list(best.values())


def _own_part(trail: array[float], verdict: Verdict) -> bytes:
    """A track that passed from one face to another was surely on this one only between this one's views."""
    rows, times = np.frombuffer(trail).reshape(-1, 5), [view.time for view in verdict.views]
    return rows[(rows[:, 0] > min(times) - SAME_TIME) & (rows[:, 0] < max(times) + SAME_TIME)].tobytes()


def result_of(path: Path, seconds: float, tracklets: Iterable[Tracklet], matcher: Matcher, keep: Keep) -> FileResult:
    """For tracklets that come from no file."""
    tally = Tally(FileResult(path, seconds=seconds), keep, Grouping())
    judge = Judge(matcher, keep, tally.ranking)
    for tracklet in tracklets:
        verdicts = judge.judge(tracklet)
        if tracklet.final:
            tally.add(judge.finished(verdicts, array("d"), lambda _: None))
    return tally.close()
