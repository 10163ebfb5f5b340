"""The longest delay of an alert while a large store is backed up, erased from, imported into and expired.

Usage: python benchmarks/housekeeping.py [sqlite|postgres]...
"""

import json
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import numpy as np
from page import small
from servers import Hook, Postgres, Service, database_settings, free_port, wait_for
from sqlalchemy import func, select
from stores import ALERT_SECONDS, add_alerts, add_people
from support import tracklet, view
from timing import row, table

from streamwatch.config import Matching
from streamwatch.matching.recogniser import Recogniser
from streamwatch.simulation import samples
from streamwatch.store import schema
from streamwatch.store.database import Store
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender
from streamwatch.watchlist import bundle

PEOPLE, ALERTS, PACE_SECONDS = 50_000, 100_000, 0.5
# Encoding the photos takes minutes and no lock, so that step is given made-up features.
IMPORT = """
import itertools, stores, streamwatch.cli, streamwatch.config, streamwatch.matching.recogniser as module
recogniser = module.Recogniser(streamwatch.config.Matching())
features = itertools.cycle(stores.made_up_features(recogniser, 50_000)[::-1])
type(recogniser.encoders).enrol = lambda *_: next(features)
streamwatch.cli.main()
"""


class Visitor(threading.Thread):
    """An enrolled person who keeps coming, each time on a new visit."""

    def __init__(self, sender):
        super().__init__(daemon=True)
        self.sender, self.sent, self.stopping = sender, {}, threading.Event()

    def run(self):
        views = [view(5, 1)] * 2
        for number in count(1):
            if self.stopping.wait(PACE_SECONDS):
                return
            self.sent[number] = now = time.time()
            self.sender.offer(tracklet(views, number, start=now, end=now, source=f"camera {number}"))


def fill(store, recogniser, folder):
    with closing(Store(folder / "other")) as other:
        add_people(other, recogniser, PEOPLE, first_id=PEOPLE + 1)
        bundle.export(other, folder / "export.zip", "benchmark")
    add_people(store, recogniser, PEOPLE)
    add_alerts(
        store, ALERTS, PEOPLE, [tuple(small(person, photo) for photo in (2, 3, 4, 5)) for person in range(1, 41)]
    )


def measure(kind, folder, running):
    database = running.enter_context(Postgres(folder)).database() if kind == "postgres" else None
    store, hook = running.enter_context(closing(Store(folder / "state", database))), running.enter_context(Hook())
    fill(store, Recogniser(Matching()), folder)
    address = f"tcp://127.0.0.1:{free_port()}"
    settings = f'{database_settings(database) if database else ""}transport.address = "{address}"\n'
    settings += f'[[webhook]]\nurl = "{hook.url}"\n[retention]\nmegabytes = 100000\n'
    matcher = Service(folder, "matcher", settings)

    def command(*arguments, program=("-m", "streamwatch")):
        line = [sys.executable, *program, *arguments, "--config", matcher.config]
        subprocess.run(line, check=True, stdout=subprocess.DEVNULL, cwd=Path(__file__).parent)

    def stored():
        with store.reading() as connection:
            return connection.scalar(select(func.count()).select_from(schema.alerts))

    def expire_half():
        matcher.configure(settings + f"days = {ALERTS / 2 * ALERT_SECONDS / 86_400}")
        matcher.process.send_signal(signal.SIGHUP)
        while not matcher.metric("alerts_expired_total") or stored() > 0.53 * ALERTS:
            time.sleep(3)

    with store.reading() as connection:
        megabytes = connection.scalar(select(func.sum(func.length(schema.alerts.c.evidence)))) / 1e6
    command("enroll", samples.folder() / "gallery")
    running.enter_context(matcher)
    sender = running.enter_context(Sender(Link(address), "gate", 1e9))
    sender.offer(tracklet([view(5, 1)] * 2, 0))
    matcher.expect(hook.messages, 300)
    time.sleep(20)  # The search prepares its other bands.
    (visitor := Visitor(sender)).start()
    for name, work in {
        "Nothing": lambda: time.sleep(10),
        "`store backup`": lambda: command("store", "backup", folder / "backup.db"),
        "`people erase`": lambda: command("people", "erase", "Person 025000"),
        "Retention of half the alerts": expire_half,
        f"`people import` of {PEOPLE:,} more": lambda: command(
            "people", "import", folder / "export.zip", program=("-c", IMPORT)
        ),
    }.items():
        began = time.time()
        work()
        took = time.time() - began
        time.sleep(10)  # The matcher follows the change.
        due = {number: when for number, when in visitor.sent.copy().items() if when > began}
        wait_for(lambda: len(hook.received) > max(due), 120)  # noqa: B023
        arrived = {json.loads(body)["track"]: when for when, _, body in hook.received[::-1]}
        delays = [arrived[number] - when for number, when in due.items()]
        row(
            f"{kind}, {megabytes / 1000:.1f} GB",
            name,
            f"{took:.0f} s",
            len(delays),
            f"{np.median(delays):.2f} s",
            f"{max(delays):.2f} s",
        )
    visitor.stopping.set()


if __name__ == "__main__":
    table("Store", "During", "It took", "Alerts", "Median delay", "Longest")
    for kind in sys.argv[1:] or ("sqlite", "postgres"):
        with ExitStack() as running:
            scratch = Path(running.enter_context(tempfile.TemporaryDirectory()))
            scratch.chmod(0o711)
            measure(kind, scratch, running)
