"""Which sinks the rules name for an alert, and whether its hour or its place holds it back."""

from collections.abc import Collection, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from streamwatch.config import Config
from streamwatch.config.sinks import Rule
from streamwatch.verdict import Verdict


class Route(NamedTuple):
    cooldown: float
    held: str | None = None
    """Why the rules hold the alert back from this sink for now, if they do."""


class Routing:
    def __init__(
        self,
        rules: Sequence[Rule],
        sinks: Sequence[str],
        time_zone: tzinfo | None = None,
        zones: Collection[str] | None = None,
    ) -> None:
        """`zones` are those that the face has been in. Where that is not known, no zone holds an alert back."""
        self._rules, self._sinks, self._time_zone, self._zones = rules or [Rule()], sinks, time_zone, zones

    @classmethod
    def of(cls, config: Config, zones: Collection[str] | None = None) -> Routing:
        return cls(config.rules, config.sink_names, config.site_time, zones)

    def routes(self, list_name: str, verdict: Verdict) -> dict[str, Route]:
        """For each sink that a rule names for this list and camera, the rule that is readiest to tell it."""
        found: dict[str, Route] = {}
        for rule in self._rules:
            if rule.covers_list(list_name) and rule.covers_camera(verdict.source):
                route = Route(rule.cooldown_seconds, self._held(rule, verdict))
                for sink in self._sinks if rule.sinks is None else rule.sinks:
                    found[sink] = min(found.get(sink, route), route, key=lambda each: (bool(each.held), each.cooldown))
        return found

    def _held(self, rule: Rule, verdict: Verdict) -> str | None:
        # By the latest view, so that a visit which goes on into the hours is told of then.
        if not rule.schedule.include(datetime.fromtimestamp(verdict.end, self._time_zone)):
            return "outside the days and hours of its rule"
        if rule.zones and self._zones is not None and not any(map(rule.covers_zone, self._zones)):
            return f"not in the zone {' or '.join(rule.zones)}"
        return None
