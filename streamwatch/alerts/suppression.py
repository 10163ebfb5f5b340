"""Says whether a match is a look-alike whom an operator has rejected already.

Nothing more is stored for this: the rejected alert's own pictures are the record, so its effect ends with it.
"""

from functools import lru_cache

from sqlalchemy import Connection

from streamwatch.arrays import Floats, unit
from streamwatch.faces.encoders import BUNDLED_FEATURES, Encoders
from streamwatch.store import alerts, people
from streamwatch.tracklet import View

NEWEST_REJECTIONS = 20
LEAST_LIKENESS, MARGIN = 0.7, 0.2
"""Two views from one camera are alike for that alone, and quieting the real person is the worse mistake."""


class Suppressor:
    def __init__(self, encoders: Encoders) -> None:
        self._encoders = encoders
        self._features = lru_cache(1024)(self._encode)

    def rejection_for(self, connection: Connection, person_id: int, views: tuple[View, ...]) -> str | None:
        """The id of the rejected alert that `views` are clearly closer to than to any of the person's photos."""
        rejected = alerts.rejected_views(connection, person_id, NEWEST_REJECTIONS)
        if not rejected or not views:
            return None
        track = self._encode(views)
        likeness, alert_id = max((float(track @ self._features(each)), key) for key, each in rejected.items())
        # Each photo's row holds its own features, and then those of its small copy.
        photos = people.features_of(connection, person_id, self._encoders.key)
        own = max(
            (float(track @ unit(half[:BUNDLED_FEATURES])) for row in photos for half in row.reshape(2, -1)), default=1
        )
        return alert_id if likeness >= max(LEAST_LIKENESS, own + MARGIN) else None

    def same_face(self, first: tuple[View, ...], second: tuple[View, ...]) -> bool:
        return bool(self._encode(first) @ self._features(second) >= LEAST_LIKENESS)

    def _encode(self, views: tuple[View, ...]) -> Floats:
        features, errors = self._encoders.encode([view.shot for view in views])
        return unit(1 / errors @ features[:, :BUNDLED_FEATURES])
