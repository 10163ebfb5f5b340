"""`replay --store`: keeps a file's alerts for review. No sink hears of them."""

from msgspec.structs import replace

from streamwatch.alerts import visits
from streamwatch.alerts.repository import StoredAlerts
from streamwatch.alerts.reviewing import REPLAY_NODE
from streamwatch.faces.folders import as_typed
from streamwatch.replay.results import FileResult
from streamwatch.store.database import Store


def store_alerts(store: Store, result: FileResult) -> None:
    """Storing the same file again changes nothing."""
    if not result.alerts:
        return
    # A recorder last writes to a file as it ends.
    origin = result.started.timestamp() if result.started else result.path.stat().st_mtime - result.seconds
    with store.writing() as connection:
        repository = StoredAlerts(connection, REPLAY_NODE, routing=None)
        for best in (alert.best for alert in result.alerts):
            times = {key: getattr(best, key) + origin for key in ("start", "end", "box_time")}
            source = as_typed(result.path.resolve()) + best.source.removeprefix(result.source)
            visits.record(replace(best, source=source, **times), repository)
