"""The MQTT discovery messages, by which Home Assistant shows alerts as an event and pictures."""

import re
from typing import Any, get_args

from streamwatch.config.sinks import Mqtt
from streamwatch.verdict import State


def discovery(settings: Mqtt, node: str) -> dict[str, dict[str, Any]]:
    """By topic."""
    topic, device = settings.topic, re.sub(r"[^A-Za-z0-9_-]", "_", f"streamwatch_{node}")
    shared = {
        "availability_topic": f"{topic}/status",
        "device": {"identifiers": [device], "name": f"streamwatch {node}"},
    }
    entities: dict[str, dict[str, Any]] = {
        f"homeassistant/event/{device}/alert/config": {
            "name": "Alert",
            "unique_id": f"{device}_alert",
            "state_topic": f"{topic}/alert",
            "event_types": get_args(State),
            "value_template": "{{ dict(value_json, event_type=value_json.state) | tojson }}",
        }
    }
    for key, name in (("picture", "Last alert"), ("scene", "Last scene")) if settings.attach_picture else ():
        entities[f"homeassistant/image/{device}/{key}/config"] = {
            "name": name,
            "unique_id": f"{device}_{key}",
            "image_topic": f"{topic}/{key}",
            "content_type": "image/jpeg",
        }
    return {where: entity | shared for where, entity in entities.items()}
