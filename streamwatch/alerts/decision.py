"""The one decision: a tracklet is judged, and its verdicts become alerts.

The service, replay, the demos and the evaluation all call `decide`. They differ only in where the alerts are kept.
"""

from contextlib import AbstractContextManager
from typing import Protocol

from streamwatch.alerts import visits
from streamwatch.alerts.visits import AlertRepository
from streamwatch.matching.matcher import Matcher
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Verdict


class Alerts(Protocol):
    def sightings(self, tracklet: Tracklet) -> list[Verdict]:
        """The matches of this tracklet's track that uphold an alert, with their views."""
        ...

    def transaction(self) -> AbstractContextManager[AlertRepository | None]:
        """Opens the alerts for a change. It gives None if this tracklet's verdicts have been recorded before."""
        ...


def decide(tracklet: Tracklet, matcher: Matcher, alerts: Alerts) -> list[Verdict]:
    earlier = alerts.sightings(tracklet)
    verdicts = matcher.judge(tracklet, earlier)
    # Nearly all tracks are strangers', and need no turn at writing.
    if earlier or any(verdict.person for verdict in verdicts):
        with alerts.transaction() as repository:
            if repository:
                for verdict in verdicts:
                    visits.record(verdict, repository)
    return verdicts
