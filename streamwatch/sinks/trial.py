"""A made-up alert, plainly marked as a test, for trying the sinks out."""

import time
import uuid

import cv2
import numpy as np

from streamwatch.alerts.pictures import jpeg
from streamwatch.config import Config
from streamwatch.sinks.messages import Message, alert_fields
from streamwatch.store.alerts import Summary
from streamwatch.verdict import Verdict, Visit


def trial_message(config: Config, pictures: bool) -> Message:
    """It has every field of a real alert, so that it also tries out the receiver's templates."""
    now = time.time()
    verdict = Verdict(
        source="test",
        track=0,
        final=True,
        start=now,
        end=now,
        verdict="match",
        person="TEST ALERT",
        candidates=(),
        eye_distance=0,
        frames=0,
        method=config.matching.method,
        box=(0, 0, 0, 0),
        box_time=now,
    )
    reason = "Sent by `streamwatch alerts test`. Nobody was seen."
    alert = Summary(uuid.uuid4().hex, "open", config.node, [], 0, "test", reason, None, verdict, Visit(), 0, False)
    fields = alert_fields(alert, None) | {"test": True, "url": config.web.page}
    return Message(fields, _card("TEST: faces", 218), _card("TEST: scene", 360)) if pictures else Message(fields)


def _card(text: str, height: int) -> bytes:
    image = np.full((height, 640, 3), 60, np.uint8)
    cv2.putText(image, text, (150, height // 2 + 20), (255, 255, 255), cv2.FontFace("sans"), 60)
    return jpeg(image)
