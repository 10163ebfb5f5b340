"""Everything that is counted for Prometheus. Labels never hold a person's name."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

# A process shows only the registries of its roles, so that a worker does not report an empty watchlist.
WORKER, MATCHER, DAEMON = CollectorRegistry(), CollectorRegistry(), CollectorRegistry()


def _counter(registry: CollectorRegistry, name: str, meaning: str, *labels: str) -> Counter:
    return Counter(name, meaning, labels, namespace="streamwatch", registry=registry)


def _gauge(registry: CollectorRegistry, name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(name, meaning, labels, namespace="streamwatch", registry=registry)


def _histogram(
    registry: CollectorRegistry, name: str, meaning: str, buckets: tuple[float, ...], *labels: str
) -> Histogram:
    return Histogram(name, meaning, labels, namespace="streamwatch", registry=registry, buckets=buckets)


_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)

CAMERA_UP = _gauge(WORKER, "camera_up", "1 while the camera delivers frames that are of use.", "camera")
CAMERA_FAULT = _gauge(WORKER, "camera_fault", "1 while the camera's frames are of no use.", "camera", "fault")
CAMERA_RESTARTS = _counter(WORKER, "camera_restarts", "Camera processes that crashed or hung.", "camera")
FRAMES_RECEIVED = _counter(WORKER, "frames_received", "Frames taken in, whether or not they were decoded.", "camera")
FRAMES_DECODED = _counter(WORKER, "frames_decoded", "Frames decoded.", "camera")
FRAMES_ANALYSED = _counter(WORKER, "frames_analysed", "Frames looked at for motion or faces.", "camera")
FRAMES_DROPPED = _counter(WORKER, "frames_dropped", "Frames dropped as slow or damaged.", "camera", "reason")
FRAME_AGE = _gauge(WORKER, "frame_age_seconds", "Time since the newest handled frame was captured.", "camera")
FACES = _counter(WORKER, "faces", "Faces detected, counted in each analysed frame.", "camera")
EYE_DISTANCE = _histogram(
    WORKER, "eye_distance_pixels", "Of each finished track's largest view.", (4, 5.5, 7, 10, 15, 24, 48), "camera"
)
PTZ_UP = _gauge(WORKER, "ptz_up", "1 while a pair's slave takes commands.", "camera")
PTZ_OPERATED = _gauge(WORKER, "ptz_operated", "1 while an operator has the slave's controls.", "camera")
PTZ_MOVES = _counter(WORKER, "ptz_moves", "Moves that the slave was told to make.", "camera")
PTZ_FAILURES = _counter(WORKER, "ptz_failures", "ONVIF calls that failed.", "camera")
PTZ_AIM_TIME = _histogram(
    WORKER, "ptz_aim_seconds", "From a command to a sharp frame.", (0.5, 1, 1.5, 2, 3, 5), "camera"
)
PTZ_HANDOFFS = _counter(WORKER, "ptz_handoffs", "Tracks that the slave went after.", "camera", "outcome")
MATCHER_CONNECTED = _gauge(WORKER, "matcher_connected", "1 while the matcher acknowledges what is sent.")
BACKLOG = _gauge(WORKER, "backlog_messages", "Messages that wait for the matcher's acknowledgement.")
TRACKLETS_DROPPED = _counter(WORKER, "tracklets_dropped", "Tracklets that never reached the matcher.", "reason")
SCENES_DROPPED = _counter(WORKER, "scenes_dropped", "Scenes and clips that never reached the matcher.")
FAILOVERS = _counter(WORKER, "failovers", "Times that the worker gave up on one matcher and tried the next.")
RESENDS = _counter(WORKER, "resends", "Messages sent again for want of an acknowledgement.")

MESSAGES_DROPPED = _counter(MATCHER, "messages_dropped", "Messages that the matcher did not act on.", "reason")
MATCH_TIME = _histogram(MATCHER, "match_duration_seconds", "Time to judge and commit one tracklet.", _SECONDS)
VERDICTS = _counter(MATCHER, "verdicts", "Verdicts on finished tracks.", "camera", "verdict")
ALERTS = _counter(MATCHER, "alerts", "Alerts that entered a state.", "camera", "state")
ALERTS_HELD = _counter(MATCHER, "alerts_held", "Alerts that a rule or a pause kept from a sink.", "sink")
ALERTS_UNROUTED = _counter(MATCHER, "alerts_unrouted", "Alerts that no rule covers.", "camera")
RULE_FAULTS = _gauge(MATCHER, "rule_faults", "Rules that match nothing, and cameras and lists that no rule covers.")
ALERT_DELAY = _histogram(MATCHER, "alert_delay_seconds", "From the deciding frame to delivery.", _SECONDS, "sink")
DELIVERIES = _counter(MATCHER, "sink_deliveries", "Messages that a sink accepted.", "sink")
SINK_FAILURES = _counter(MATCHER, "sink_failures", "Deliveries that failed and will be tried again.", "sink")
SINK_REFUSALS = _counter(MATCHER, "sink_refusals", "Messages that a sink refused.", "sink")
OUTBOX_REFUSED = _gauge(MATCHER, "outbox_refused_messages", "Refused messages that are set aside.", "sink")
OUTBOX_EXPIRED = _counter(MATCHER, "outbox_expired", "Undelivered messages whose alert retention removed.", "sink")
OUTBOX = _gauge(MATCHER, "outbox_messages", "Messages that wait for a sink.", "sink")
OUTBOX_DROPPED = _counter(MATCHER, "outbox_dropped", "Messages for sinks that are no longer configured.")
ALERTS_EXPIRED = _counter(MATCHER, "alerts_expired", "Alerts removed for their age or for room.", "reason")
SCRUB_PENDING = _gauge(MATCHER, "scrub_pending", "1 while an erased person may still be on the disk.")
STORE_FAILURES = _counter(MATCHER, "store_failures", "Reads and writes of the store that failed.")
LOGINS_REFUSED = _counter(MATCHER, "logins_refused", "Logins to the page that were wrong or came too soon.")
WATCHLIST = _gauge(MATCHER, "watchlist_people", "People being looked for.")
OF_EACH_SINK = DELIVERIES, SINK_FAILURES, SINK_REFUSALS, OUTBOX_EXPIRED, ALERT_DELAY, ALERTS_HELD

READY = _gauge(DAEMON, "ready", "1 while /readyz succeeds.")
RELOAD_OK = _gauge(DAEMON, "reload_successful", "0 while the settings file is refused and older settings are in use.")

# A series that first appears at 1 shows no increase, so the first event would raise no alarm.
for _metric, _reasons in (
    (TRACKLETS_DROPPED, ("backlog", "superseded", "shutdown", "refused")),
    (MESSAGES_DROPPED, ("malformed", "oversized", "version", "duplicate", "refused", "failed")),
    (ALERTS_EXPIRED, ("age", "size")),
):
    for _reason in _reasons:
        _metric.labels(_reason)
