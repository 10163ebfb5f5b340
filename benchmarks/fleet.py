"""Feeds one matcher with 1,000 cameras' recorded tracklets as fast as it takes them, and then at half that rate.

Usage: python benchmarks/fleet.py [FOLDER]
"""

import json
import tempfile
import time
from contextlib import ExitStack
from itertools import count, cycle
from pathlib import Path

import numpy as np
import scenes
from msgspec.structs import replace
from servers import Hook, Postgres, Service, database_settings, free_port
from stores import add_people
from timing import row, run, table, timed, usage_of

from streamwatch.config import Matching
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.matching.recogniser import Recogniser
from streamwatch.store.database import Store
from streamwatch.tracking.worker import Worker
from streamwatch.transport import wire
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender
from streamwatch.video.footage import Footage

CAMERAS, NODES, PEOPLE = 1000, 63, 10_000
SECONDS, WARM_UP_TRACKS = 60, 20


def recorded_tracks(clip):
    worker, tracks = Worker("door", FaceFinder(), Aligner()), {}
    with Footage(clip) as footage:
        for tracklet in [each for frame in footage.frames() for each in worker.process(frame)] + worker.finish():
            tracks.setdefault(tracklet.track, []).append(tracklet)
    return list(tracks.values())


def feed(senders, tracks, numbers, how_many, seconds):
    """Tracks arrive at random, each on a random camera. Returns the time until the last is acknowledged."""
    random, started, status_due = np.random.default_rng(0), time.monotonic(), 0
    for due, updates in zip(np.sort(random.uniform(0, seconds, how_many)), cycle(tracks)):
        time.sleep(max(started + due - time.monotonic(), 0))
        camera, number = int(random.integers(CAMERAS)), next(numbers)
        for update in updates:
            senders[camera % NODES].offer(
                replace(update, source=str(camera), track=number).later_by(time.time() - update.end)
            )
        if due >= status_due:
            status_due += 1
            for node, sender in enumerate(senders):
                names = list(map(str, range(node, CAMERAS, NODES)))
                details = wire.CameraDetails(None, 15, 0.1, 200, (8, 10, 12), None)
                sender.offer(wire.Status(dict.fromkeys(names, True), dict.fromkeys(names, details)))
    for sender in senders:
        sender.flush()
    return time.monotonic() - started


def main(folder):
    tracks = recorded_tracks(scenes.filmed(folder, scenes.crowd))
    sizes = [len(wire.encode(wire.Message("node", "sender", 1, each))) for updates in tracks for each in updates]
    with ExitStack() as running:
        scratch, hook = Path(running.enter_context(tempfile.TemporaryDirectory())), running.enter_context(Hook())
        database, address = running.enter_context(Postgres()).database(), f"tcp://127.0.0.1:{free_port()}"
        settings = f'transport.address = "{address}"\n{database_settings(database)}[[webhook]]\nurl = "{hook.url}"'
        matcher = Service(scratch, "matcher", settings)
        timed(
            "-m",
            "streamwatch",
            "enroll",
            scenes.SOUGHT,
            scenes.gallery() / f"{scenes.SOUGHT}.jpg",
            "--config",
            matcher.config,
        )
        add_people(Store(scratch, database), Recogniser(Matching()), PEOPLE - 1, first_id=2)
        running.enter_context(matcher)
        senders = [running.enter_context(Sender(Link(address), f"node{n}", 1e9, 30)) for n in range(NODES)]
        feed(senders, tracks, numbers := count(), WARM_UP_TRACKS, 4)
        flat_out = feed(senders, tracks, numbers, len(tracks), 0)
        paced = round(len(tracks) / flat_out / 2 * SECONDS)
        before, earlier = usage_of(matcher.process.pid)[0], len(hook.received)
        elapsed = feed(senders, tracks, numbers, paced, SECONDS)
        cpu, megabytes, _ = usage_of(matcher.process.pid)
        delays = [
            arrived - alert["end"]
            for arrived, _, body in hook.received[earlier:]
            if (alert := json.loads(body))["state"] == "open"
        ]
        judged = matcher.metric("match_duration_seconds_count"), matcher.metric("messages_dropped_total")
    each = len(sizes) / len(tracks)
    table("Measure", "Value")
    row("Tracklets in a track", f"{each:.1f}")
    row("Size of a tracklet", f"{np.mean(sizes) / 1000:.0f} KB on average, {max(sizes) / 1000:.0f} KB at most")
    row("The matcher's CPU time for a tracklet, all included", f"{1000 * (cpu - before) / paced / each:.1f} ms")
    row(
        f"At {paced * each / SECONDS:.0f} tracklets a second",
        f"{(cpu - before) / elapsed:.2f} cores, {megabytes:.0f} MB",
    )
    row("Left to do when the feed stopped", f"{max(elapsed - SECONDS, 0):.2f} s")
    row(
        f"Delay of {len(delays)} alerts",
        "median {:.0f} ms, 95th percentile {:.0f} ms".format(*1000 * np.percentile(delays or [np.nan], (50, 95))),
    )
    row("Flat out", f"{len(sizes) / flat_out:.0f} tracklets a second")
    row("Dropped", f"{judged[1]:.0f} of {judged[0]:.0f}")


if __name__ == "__main__":
    run(main)
