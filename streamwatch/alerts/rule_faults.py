"""Finds the rules that match nothing, and the cameras and lists that no rule matches. Either silences alerts."""

from collections.abc import Iterator

from sqlalchemy import Connection

from streamwatch.config import Config
from streamwatch.config.sinks import among
from streamwatch.store import nodes, people


def rule_faults(connection: Connection, config: Config) -> Iterator[str]:
    if not config.rules:
        return
    lists, cameras = list(people.lists(connection)), _cameras(connection, config)
    for number, rule in enumerate(config.rules, 1):
        for name in rule.lists or ():
            if not among(name, lists):
                yield f'rule[{number}] names the list "{name}", and nobody is on it'
        # A matcher knows its workers' cameras only once they have reported.
        for name in (cameras and rule.cameras) or ():
            if not among(name, list(cameras)):
                yield f'rule[{number}] names the camera "{name}", but the cameras are {", ".join(sorted(cameras))}'
        covered = [zones for name, zones in cameras.items() if rule.covers_camera(name)]
        for name in (covered and rule.zones) or ():
            if not any(among(name, zones) for zones in covered):
                yield f'rule[{number}] names the zone "{name}", and none of its cameras has it'
    for name in lists:
        if not any(rule.covers_list(name) for rule in config.rules):
            yield f'no [[rule]] covers the list "{name}", so its alerts reach no sink'
    for name, zones in cameras.items():
        rules = [rule for rule in config.rules if rule.covers_camera(name)]
        if not any(not rule.zones or zones is None or any(map(rule.covers_zone, zones)) for rule in rules):
            yield f'no [[rule]] covers the camera "{name}", so its alerts reach no sink'


def _cameras(connection: Connection, config: Config) -> dict[str, list[str] | None]:
    """Those whose names alerts carry, so no pair's slave. Each has its zones, or None if its worker does not say."""
    found: dict[str, list[str] | None] = {}
    for node in nodes.known(connection):
        for name in node.cameras if node.name != config.node or not config.cameras else ():
            if (details := node.details.get(name, {})).get("steering") is None:
                found[name] = details.get("zones")
    slaves = {pair.slave for pair in config.pairs}
    return found | {camera.name: list(camera.zones) for camera in config.cameras if camera.name not in slaves}
