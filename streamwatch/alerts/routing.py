"""Which sinks the rules name for an alert."""

from collections.abc import Sequence
from typing import NamedTuple

from streamwatch.config import Config
from streamwatch.config.sinks import Rule
from streamwatch.verdict import Verdict


class Route(NamedTuple):
    cooldown: float
    held: str | None = None
    """Why the rules hold the alert back from this sink for now, if they do."""


class Routing:
    def __init__(self, rules: Sequence[Rule], sinks: Sequence[str]) -> None:
        self._rules, self._sinks = rules or [Rule()], sinks

    @classmethod
    def of(cls, config: Config) -> "Routing":
        return cls(config.rules, config.sink_names)

    def routes(self, list_name: str, verdict: Verdict) -> dict[str, Route]:
        """The sinks that are to hear of such an alert, each with the shortest cooldown of its rules."""
        found: dict[str, Route] = {}
        for rule in self._rules:
            if rule.covers_list(list_name) and rule.covers_camera(verdict.source):
                for sink in self._sinks if rule.sinks is None else rule.sinks:
                    route = Route(rule.cooldown_seconds)
                    found[sink] = min(found.get(sink, route), route)
        return found
