"""Says whether a match is a look-alike whom an operator has rejected already.

Nothing more is stored for this: the rejected alert's own pictures are the record, so its effect ends with it.
"""

import math
from functools import lru_cache

from sqlalchemy import Connection

from streamwatch.faces.embeddings import SURELY_SAME, Embeddings
from streamwatch.faces.encoders import Encoders
from streamwatch.store import alerts, people
from streamwatch.tracklet import View

NEWEST_REJECTIONS = 20
CLOSER_BY = 2
"""Two views from one camera are alike for that alone, and quieting the real person is the worse mistake."""


class Suppressor:
    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._stored = lru_cache(1024)(self._encode)

    def rejection_for(self, connection: Connection, person_id: int, views: tuple[View, ...]) -> str | None:
        """The id of the rejected alert that `views` are clearly closer to than to any of the person's photos."""
        rejected = alerts.rejected_views(connection, person_id, NEWEST_REJECTIONS)
        if not rejected or not views:
            return None
        track = self._encode(views)
        likeness, alert_id = max((float(track.likeness(self._stored(each))), key) for key, each in rejected.items())
        # Each photo's row holds its own features, and then those of its small copy.
        photos = people.features_of(connection, person_id, self._encoders.key)
        own = max((track.likeness(Embeddings(row.reshape(2, -1))).max() for row in photos), default=math.inf)
        return alert_id if likeness >= max(SURELY_SAME, own + CLOSER_BY) else None

    def same_face(self, first: tuple[View, ...], second: tuple[View, ...]) -> bool:
        return bool(self._encode(first).likeness(self._stored(second)) >= SURELY_SAME)

    def _encode(self, views: tuple[View, ...]) -> Embeddings:
        return Embeddings(self._encoders.encode([view.shot for view in views]).features.mean(0))
