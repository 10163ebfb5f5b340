"""Everything that is counted for Prometheus. Labels never hold a person's name."""

from prometheus_client import Counter, Gauge, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

BACKLOG = Gauge("streamwatch_backlog_tracklets", "Tracklets that wait for the matcher's acknowledgement.")
TRACKLETS_DROPPED = Counter("streamwatch_tracklets_dropped", "Tracklets that never reached the matcher.", ["reason"])
RESENDS = Counter("streamwatch_resends", "Messages sent again for want of an acknowledgement.")
MESSAGES_DROPPED = Counter("streamwatch_messages_dropped", "Messages that the matcher did not act on.", ["reason"])
