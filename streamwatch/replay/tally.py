"""Adds finished tracks up to a file's result: its counts, its visits and its strongest tracks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from streamwatch.alerts import visits
from streamwatch.config import Matching, Visits
from streamwatch.matching.calibration import threshold
from streamwatch.replay.chance import Compared
from streamwatch.replay.ranking import Illustration, Ranking
from streamwatch.replay.results import FileResult, Finished, Keep
from streamwatch.verdict import Alert, Verdict

FEWEST_FOR_VISITS = 10


@dataclass(frozen=True)
class Grouping:
    """Which matches of one person are one visit."""

    timing: Visits = field(default_factory=Visits)
    least_score: float = 0
    """A weaker match may well be someone else, so it is an alert of its own, with its own pictures."""

    @classmethod
    def for_gallery(cls, people: int, timing: Visits | None = None) -> Grouping:
        """Neither a raised false-alert rate nor a short gallery makes a weak match more likely to be right."""
        return cls(timing or Visits(), threshold(Matching().false_alert_rate, max(people, FEWEST_FOR_VISITS)))


class _Visits(visits.AlertsInMemory):
    def __init__(self, grouping: Grouping) -> None:
        super().__init__(timing=grouping.timing)
        self._least_score = grouping.least_score

    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        alerts = super().related(verdict, start, end)
        return [alert for alert in alerts if min(verdict.score, alert.best.score) >= self._least_score]


class Tally:
    def __init__(self, result: FileResult, keep: Keep, grouping: Grouping) -> None:
        self.result, self.ranking = result, Ranking(keep.best)
        self._keep, self._visits = keep, _Visits(grouping)

    def add(self, track: Finished) -> None:
        """A track is listed once, unless it passed from one enrolled person to another."""
        result, keep = self.result, self._keep
        matches = {each.person: each for each in sorted(track.verdicts, key=lambda each: each.score) if each.person}
        for verdict in list(matches.values()) or [max(track.verdicts, key=lambda each: each.eye_distance)]:
            result.counts[verdict.verdict] += 1
            sizes = result.too_poor_sizes if verdict.verdict == "too_poor" else result.sizes
            sizes[int(verdict.eye_distance)] = sizes.get(int(verdict.eye_distance), 0) + 1
            if keep.tracks:
                result.tracks.append(replace(verdict, views=()))
            if keep.trails:
                result.trails[verdict.track] = track.trail
        if keep.stranger_scores:
            result.stranger_scores.extend(track.stranger_scores)
        result.compared = Compared.together(result.compared, track.compared)
        self.ranking.add(track.ranked)
        self.add_matches([each for each in track.verdicts if each.person], track.illustrations)

    def add_matches(self, matches: Iterable[Verdict], illustrations: Mapping[str, Illustration]) -> None:
        for match in matches:
            visits.record(match, self._visits)
            if match.key in illustrations:
                held = self.result.illustrations | {match.key: illustrations[match.key]}
                shown = {alert.best.key for alert in self._visits.standing()}
                self.result.illustrations = {key: each for key, each in held.items() if key in shown}

    def close(self) -> FileResult:
        self.result.alerts, self.result.ranked = self._visits.standing(), self.ranking.entries
        self.result.tracks.sort(key=lambda verdict: (verdict.start, verdict.track, verdict.part))
        return self.result
