"""Two workers and their matchers, under one fault after another. Exits with 1 if a promise was broken.

There are two matchers on PostgreSQL, and one on SQLite.

Usage, as root so that it can mount a small disk: python benchmarks/drill.py [MINUTES [sqlite|postgres]...]
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count, pairwise
from pathlib import Path

import cv2
import numpy as np
import orl
from relay import Relay
from servers import Hook, Postgres, Service, database_settings, free_port, small_disk, wait_for
from support import clip, tracklet, view, walker, with_samples
from timing import row, table, usage_of

from streamwatch.config import Matching
from streamwatch.errors import StoreError
from streamwatch.matching.recogniser import Recogniser
from streamwatch.store import alerts, outbox, scrubbing
from streamwatch.store.database import Store
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender
from streamwatch.watchlist.gallery import load_gallery

FAULT_SECONDS, CALM_SECONDS = 14, 10
MOST_GROWTH_MB, MOST_GROWTH_FILES = 20, 10
SLACK_SECONDS = 1
CLOCK_STEPS = (3600, -3600, 40 * 86_400)
# Steps the wall clock of each process that loads it, and leaves the machine's alone.
SITECUSTOMIZE = """
import mmap, os, struct, time
with open(os.environ["DRILL_CLOCK"], "rb") as file:
    step, real = mmap.mmap(file.fileno(), 8, prot=mmap.PROT_READ), time.time
time.time = lambda: real() + struct.unpack("d", step)[0]
time.time_ns = lambda: int(time.time() * 1e9)
"""


def span(node, verdict, clock_offset):
    """Who was seen where, and from when to when by the monotonic clock, which no step moves."""
    return (node, verdict.source, verdict.person), verdict.start - clock_offset, verdict.end - clock_offset


class Drill:
    def __init__(self, kind, folder, running):
        self.folder, self.recogniser, self.acknowledged = folder, Recogniser(Matching()), {}
        self.seen_in_store, self.usage, self.broken, self.damaged = set(), {}, [], set()
        (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
        self.disk, self.hook = running.enter_context(small_disk(folder / "disk", 600)), running.enter_context(Hook())
        self.postgres = running.enter_context(Postgres(self.disk)) if kind == "postgres" else None
        database = self.postgres and self.postgres.database()
        self.state = self.disk / "state"
        self.store = with_samples(Store(self.state, database), self.recogniser)
        (folder / "state").symlink_to(self.state)
        addresses = [f"tcp://127.0.0.1:{free_port()}" for _ in range(2 if database else 1)]
        sinks = f'{database_settings(database) if database else ""}[[webhook]]\nurl = "{self.hook.url}"'
        self.matchers = [
            self._service("matcher", n, f'transport.address = "{each}"\n{sinks}') for n, each in enumerate(addresses)
        ]
        walks = [
            walker(person, 4 * n + 1, 4 * n + 3, photo=2, depth=(2.6, 2.1))
            for n, person in enumerate((5, 2, 10, 26, 30, 35, 21, 3))
        ]
        footage = clip(folder / "door.mp4", walks, seconds=36)
        cameras = "".join(
            f'[[camera]]\nname = "{name}"\nsource = "{footage}"\nloop = true\n' for name in ("front", "back")
        )
        self.address = addresses[0]
        self.relays = [[Relay(address, self._note) for address in addresses] for _ in range(2)]
        self.workers = []
        for n, relays in enumerate(self.relays):
            for relay in relays:
                relay.start()
            listed = ", ".join(f'"{relay.address}"' for relay in relays)
            self.workers.append(
                self._service("worker", n, f'node = "node{n}"\ntransport.address = [{listed}]\n{cameras}')
            )
        for service in self.services:
            running.enter_context(service)

    @property
    def services(self):
        return [*self.matchers, *self.workers]

    def _service(self, kind, number, settings):
        (clock := self.folder / f"{kind}{number}.clock").write_bytes(bytes(8))
        service = Service(self.folder, kind, settings, PYTHONPATH=str(self.folder), DRILL_CLOCK=str(clock))
        service.clock, service.name = clock, f"{kind} {number + 1}"
        return service

    def _note(self, message):
        self.acknowledged[message.node, message.sender, message.sequence] = message

    def kill(self, service):
        service.kill()
        self.wait(FAULT_SECONDS)
        service.start()

    def freeze(self, service):
        os.killpg(service.process.pid, signal.SIGSTOP)
        self.wait(FAULT_SECONDS)
        os.killpg(service.process.pid, signal.SIGCONT)

    def hit_camera(self, worker, number):
        os.kill(worker.descendants()[-1], number)
        self.wait(FAULT_SECONDS)

    def cut(self, relays):
        for cut in True, False:
            for relay in relays:
                relay.cut = cut
            self.wait(FAULT_SECONDS * cut)

    def step_clock(self, service, seconds):
        for step in seconds, 0:
            with service.clock.open("r+b") as file:
                file.write(np.float64(step).tobytes())
            # Long enough for a matcher to look for expired alerts.
            self.wait(0 if not step else 65 if step > 86_400 and service in self.matchers else FAULT_SECONDS)

    def crash_database(self):
        self.postgres.stop()
        self.wait(FAULT_SECONDS)
        self.postgres.start()

    def freeze_database(self):
        pid = (self.postgres.folder / "data" / "postmaster.pid").read_text().split()[0]
        pids = [pid, *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        for number in signal.SIGSTOP, signal.SIGCONT:
            for each in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(each), number)
            time.sleep(FAULT_SECONDS * (number == signal.SIGSTOP))

    def fill_disk(self):
        with suppress(OSError), (self.disk / "filler").open("wb", 0) as filler:
            while True:
                filler.write(bytes(1 << 20))
        self.wait(2 * FAULT_SECONDS)
        (self.disk / "filler").unlink()
        # PostgreSQL gives up if it cannot write its log.
        if self.postgres and not (self.postgres.folder / "data" / "postmaster.pid").exists():
            self.postgres.start()

    def command(self, *arguments):
        line = [sys.executable, "-m", "streamwatch", *arguments, "--config", self.matchers[0].config]
        return subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def expect(self, promise, condition, seconds=60):
        try:
            wait_for(condition, seconds)
        except AssertionError:
            self.broken.append(promise)

    def read(self, query):
        with self.store.reading() as connection:
            return query(connection)

    def upset_sink(self, status):
        self.hook.status = status
        self.expect(f"a sink that answers {status} is reported", lambda: self.read(outbox.troubles))
        self.wait(FAULT_SECONDS)
        self.hook.status = 200
        self.wait(1)
        self.command("alerts", "resend").communicate()

    def erase_behind_a_reader(self):
        name = f"Erased {time.time_ns()}"
        cv2.imwrite(str(self.folder / "photo.png"), orl.photo(17, 1))
        self.command("enroll", name, self.folder / "photo.png").communicate()
        with self.store.reading() as connection:
            connection.exec_driver_sql("SELECT count(*) FROM people").all()
            said = self.command("people", "erase", name).communicate()[0]
        self.expect("an erasure names what is in its way", lambda: "still reading" in said, 0)
        self.expect("an erasure finishes by itself", lambda: not self.read(scrubbing.pending))
        files = self.postgres.folder / "data" / "base" if self.postgres else self.state
        self.expect("an erased name is gone", lambda: subprocess.run(["grep", "-rqF", name, files]).returncode, 0)

    def kill_back_up(self):
        process = self.command("store", "backup", self.folder / "backup.db")
        while process.poll() is None and not [*self.folder.glob(".streamwatch-*/*.db")]:
            time.sleep(0.005)
        process.kill()
        process.communicate()
        self.command("people", "list").communicate()
        self.expect("a killed back-up is swept", lambda: not [*self.folder.glob(".streamwatch-*")], 0)

    def reload_often(self):
        for _ in range(200):
            self.matchers[0].process.send_signal(signal.SIGHUP)
            time.sleep(0.05)

    def send_unreadable(self):
        with Sender(Link(self.address), "node0") as sender:
            sender.offer(tracklet([view(5)] * 9))
            self.expect("an unreadable message is refused", lambda: sender.flush(1))

    def damage_alert(self):
        """One with a message that waits, across a restart."""
        self.hook.status = 503
        self.expect("an alert waits", lambda: self.read(outbox.troubles))
        with self.store.writing() as connection:
            self.damaged.add(alert_id := outbox.next_for(connection, "webhook").alert_id)
            connection.exec_driver_sql(f"UPDATE alerts SET best = substr(best, 1, 20) WHERE id = '{alert_id}'")
        self.kill(self.matchers[0])
        self.hook.status = 200

    def start_second_matcher(self):
        second = Service(self.folder, "matcher", f'transport.address = "tcp://127.0.0.1:{free_port()}"')
        done = subprocess.run(
            [sys.executable, "-m", "streamwatch", "matcher", "--config", second.config],
            capture_output=True,
            timeout=120,
        )
        self.expect("a second matcher is refused", lambda: done.returncode == 2, 0)

    def take_state_away(self):
        self.state.rename(away := self.disk / "away")
        self.state.mkdir()
        self.expect("a vanished store fails readiness", lambda: not self.matchers[0].get("/readyz").is_success)
        time.sleep(FAULT_SECONDS)
        away.replace(self.state)

    def faults(self):
        """The last matcher and worker are killed only in the first round, so that a leak has time to show."""
        relays = [relay for pair in self.relays for relay in pair]
        for turn in count():
            for service in self.services if turn == 0 else (*self.matchers[:-1], self.workers[0]):
                yield "process killed", partial(self.kill, service)
            if turn == 0:
                yield "alert damaged", self.damage_alert
            for status in "drip", 400:
                yield "sink dripped or refused", partial(self.upset_sink, status)
            yield "erasure blocked", self.erase_behind_a_reader
            yield "back-up killed", self.kill_back_up
            yield "200 reloads", self.reload_often
            yield "unreadable message", self.send_unreadable
            yield "disk filled", self.fill_disk
            if self.postgres:
                yield "database crashed or frozen", self.crash_database
                yield "database crashed or frozen", self.freeze_database
            else:
                yield "second matcher started", self.start_second_matcher
                yield "state_dir taken away", self.take_state_away
            for number in signal.SIGKILL, signal.SIGSTOP:
                yield "camera killed or frozen", partial(self.hit_camera, self.workers[0], number)
            for some in relays[::2], relays[1::2], relays:
                yield "link cut", partial(self.cut, some)
            for number, service in enumerate(self.services, turn):
                yield "process frozen", partial(self.freeze, service)
                yield "clock stepped", partial(self.step_clock, service, CLOCK_STEPS[number % len(CLOCK_STEPS)])

    def wait(self, seconds):
        time.sleep(seconds)
        with suppress(StoreError), self.store.reading() as connection:
            self.seen_in_store |= {alert.id for alert in alerts.summaries(connection)}

    def sample(self):
        for service in self.matchers[-1], self.workers[-1]:
            with suppress(OSError):
                family = np.array([usage_of(pid) for pid in (service.process.pid, *service.descendants())])
                self.usage.setdefault(service, []).append((service.process.pid, *family.sum(0)[1:]))

    def settle(self):
        for worker in self.workers:
            worker.process.terminate()
            worker.process.wait(30)

        def delivered():
            with self.store.reading() as connection:
                return not outbox.sizes(connection)

        wait_for(delivered, 60)

    def findings(self):
        """Each with the number that broke it."""
        with self.store.reading() as connection:
            stored = alerts.summaries(connection)
            offsets = dict(connection.exec_driver_sql("SELECT id, clock_offset FROM alerts").all())
            tracks = Counter(
                (a.node, a.best.source, a.best.person, s.track)
                for a in stored
                if a.id not in self.damaged
                for s in {x.track: x for x in alerts.load(connection, a.id).sightings}.values()
            )
        search, judges, due = (
            self.recogniser.search(load_gallery(self.store, self.recogniser.encoders, None, False)),
            {},
            [],
        )
        for message in self.acknowledged.values():
            verdicts = judges.setdefault(message.node, self.recogniser.matcher(search)).judge(message.body)
            due += [
                span(message.node, each, message.body.clock_offset) for each in verdicts if each.person and each.final
            ]
        visits = sorted(span(alert.node, alert.best, offsets[alert.id]) for alert in stored)
        missing = sum(
            not any(
                who == other and start - SLACK_SECONDS <= first and last <= end + SLACK_SECONDS
                for other, start, end in visits
            )
            for who, first, last in due
        )
        # A visit whose alert was damaged goes on in a new one.
        whole = sorted(span(each.node, each.best, offsets[each.id]) for each in stored if each.id not in self.damaged)
        split = sum(one[0] == other[0] and other[1] < one[2] + SLACK_SECONDS for one, other in pairwise(whole))
        ids, sent = (
            {alert.id for alert in stored},
            Counter((m["id"], (m["state"], m["reminder"])) for m in self.hook.messages()),
        )
        logs = "".join(service.log for service in self.services)
        yield (
            f"Of {len(self.acknowledged):,} acknowledged tracklets, could not be judged",
            logs.count("could not be judged"),
        )
        yield f"Of their {len(due):,} matching tracks, in no stored alert", missing
        yield f"Of {len(stored):,} stored alerts, lost again", len(self.seen_in_store - ids)
        yield "Tracks or visits in two alerts", split + sum(times > 1 for times in tracks.values())
        yield (
            f"Alerts never delivered ({sent.total() - len(sent)} messages came twice)",
            len(ids - self.damaged - {key for key, _ in sent}),
        )
        yield f"Checks during faults that failed {self.broken}", len(self.broken)
        yield "Alerts delivered and not stored", len({key for key, _ in sent} - ids)
        yield (
            "Tracebacks, and processes that ended by themselves",
            logs.count("Traceback") + sum(m.process.poll() is not None for m in self.matchers),
        )
        for service, samples in self.usage.items():
            life = np.array([sample[1:] for sample in samples if sample[0] == samples[-1][0]])
            _, early, _, late = (np.median(part, 0) for part in np.array_split(life, 4))
            text = f"Leaks in {service.name}: " + "{:.0f} to {:.0f} MB, {:.0f} to {:.0f} open files".format(
                *np.c_[early, late].ravel()
            )
            yield text, int((late - early > (MOST_GROWTH_MB, MOST_GROWTH_FILES)).sum())


def drilled(kind, minutes):
    """Returns whether a promise was broken."""
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o711)
        drill, done, deadline = Drill(kind, folder, running), Counter(), time.monotonic() + 60 * minutes
        for name, fault in drill.faults():
            drill.wait(CALM_SECONDS)
            drill.sample()
            if time.monotonic() > deadline:
                break
            fault()
            done[name] += 1
        drill.settle()
        print(f"\n{kind}, {minutes:g} minutes: " + ", ".join(f"{name} {times} times" for name, times in done.items()))
        table("Check", "Failures")
        findings = list(drill.findings())
        for finding in findings:
            row(*finding)
        if broken := any(failures for _, failures in findings):
            for service in drill.services:
                print(f"\n{service.name}\n{service.log}", file=sys.stderr)
    return broken


if __name__ == "__main__":
    outcomes = [
        drilled(kind, float(sys.argv[1]) if sys.argv[1:] else 15) for kind in sys.argv[2:] or ("sqlite", "postgres")
    ]
    sys.exit(any(outcomes))
