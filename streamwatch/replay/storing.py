"""`replay --store`: keeps a file's alerts for review. No sink hears of them."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from streamwatch.alerts import visits
from streamwatch.alerts.repository import StoredAlerts
from streamwatch.alerts.reviewing import REPLAY_NODE
from streamwatch.errors import InputError
from streamwatch.faces.folders import as_typed
from streamwatch.replay.clock import start_time
from streamwatch.replay.results import FileResult
from streamwatch.store import scenes
from streamwatch.store.database import Store
from streamwatch.verdict import Alert, Verdict
from streamwatch.video.footage import Footage

NO_TIME = "the store needs each alert's time of day"


class _AsGrouped(StoredAlerts):
    """The replay has said which tracks are one visit, so an alert joins only its own earlier copy."""

    def related(self, verdict: Verdict, start: float, end: float) -> list[Alert]:
        alerts = super().related(verdict, start, end)
        return [alert for alert in alerts if verdict.key in {each.key for each in alert.pictured}]


def check_start_times(files: Sequence[Path]) -> None:
    """Fail now, and not after the search."""
    for path in files:
        try:
            with Footage(path) as footage:
                started = start_time(path.absolute(), footage.recorded)
        except InputError:
            continue  # The search reports it.
        if started is None:
            raise InputError(f"--store: {NO_TIME}, and {as_typed(path)} does not say when it begins; give --start-time")


def store_alerts(store: Store, result: FileResult) -> None:
    """Storing the same file again changes nothing."""
    if not result.alerts:
        return
    if result.started is None:
        raise InputError(f"{result.source}: not stored: {NO_TIME}; replay it by itself with --start-time")
    with store.writing() as connection:
        repository = _AsGrouped(connection, REPLAY_NODE, routing=None)
        for best in (alert.best for alert in result.alerts):
            times = {key: getattr(best, key) + result.started.timestamp() for key in ("start", "end", "box_time")}
            source = as_typed(result.path.resolve()) + best.source.removeprefix(result.source)
            visits.record(replace(best, source=source, **times), repository)
            if (illustration := result.illustrations.get(best.key)) and illustration.scene:
                scenes.attach(connection, REPLAY_NODE, source, best.track, "picture", illustration.scene)
