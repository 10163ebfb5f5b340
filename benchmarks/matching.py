"""Searching, fitting, enrolling and starting, on one core unless a command uses more.

Usage: python benchmarks/matching.py
"""

from streamwatch.machine import keep_libraries_to_one_thread

keep_libraries_to_one_thread()

import os
import statistics
import time

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from servers import Service, free_port
from stores import add_people, made_up_features
from support import GALLERY, clip, tracklet, view, walker
from timing import row, run, setting, table, timed, usage_of

from streamwatch.config import Matching
from streamwatch.matching import imaging, s2r2
from streamwatch.matching.recogniser import Recogniser
from streamwatch.matching.search import Gallery
from streamwatch.matching.template import TrackTemplate
from streamwatch.store.database import Store
from streamwatch.transport.link import Link
from streamwatch.transport.sender import Sender

PHOTOS = 200
FIT = """
import numpy as np
from streamwatch.matching import mds
random, n = np.random.default_rng(0), 10_000
sharp = random.normal(size=(n // 4, 512)).repeat(4, 0) + random.normal(0, 0.5, (n, 512))
small = sharp + random.normal(0, 0.5, (n, 512))
pairs = mds.Pairs(small.astype("f"), sharp.astype("f"), np.arange(n), np.arange(n) // 4)
mds.fit(pairs, mds.Settings(0.3, 512, 2.0, 5, groups=10))
"""


def milliseconds(work, times=30):
    spans = []
    for _ in range(times + 1):
        started = time.process_time()
        work()
        spans.append(time.process_time() - started)
    return 1000 * statistics.median(spans[1:])


def search_time(method, people):
    """From encoded views to scores, with S2R2's reconstruction and its encoding."""
    recogniser = Recogniser(Matching(method=method))
    search = recogniser.search(Gallery(list(map(str, range(people))), made_up_features(recogniser, people)))
    views = tracklet([view(5, photo) for photo in (2, 3, 4, 5, 6)])
    template = TrackTemplate(recogniser.encoders)
    template.add(views.views)
    part = template.parts()[0]
    return milliseconds(lambda: search.scores(part.probe(method, recogniser.encoders)))


def papers_s2r2(people):
    """A 24×24 template, five 12×12 frames and 25 features, as in the paper."""
    random, template, weights = np.random.default_rng(0), (24, 24), s2r2.Weights((1,), 0.2, (0.5,))
    frames = np.vstack(
        [imaging.shifted_formation(template, (12, 12), random.uniform(-0.5, 0.5, 2), 0.4) for _ in range(5)]
    )
    smoothness, features = imaging.differences(template), random.normal(size=(25, 576))
    seen, gallery = random.normal(size=len(frames)), random.normal(size=(people, 25))

    def literal():
        factor = cho_factor(frames.T @ frames + 0.04 * smoothness.T @ smoothness + 0.25 * features.T @ features)
        pull = frames.T @ seen
        for entry in gallery:
            x = cho_solve(factor, pull + 0.25 * features.T @ entry, check_finite=False)
            np.linalg.norm(frames @ x - seen), np.linalg.norm(smoothness @ x), np.linalg.norm(features @ x - entry)

    closed = milliseconds(
        lambda: s2r2.Solver([frames], smoothness, [features], weights).residuals([seen[None]], gallery)
    )
    return closed, milliseconds(literal, 1) / closed


def start_time(folder, people):
    folder.mkdir()
    add_people(Store(folder / "state"), Recogniser(Matching()), people)
    os.sync()
    address, first = f"tcp://127.0.0.1:{free_port()}", tracklet([view(5, 2), view(5, 4)])
    service, started = Service(folder, "matcher", f'transport.address = "{address}"'), time.monotonic()
    with service, Sender(Link(address), "benchmark") as sender:
        sender.offer(first)
        sender.flush()
        elapsed = time.monotonic() - started
        time.sleep(3)
        return elapsed, usage_of(service.process.pid)[1]


def main(folder):
    table("Work", "Cost")
    encoders, shot = Recogniser(Matching()).encoders, view(5).shot
    row("Encoding a view", f"{milliseconds(lambda: encoders.encode([shot])):.1f} ms")
    for method, people in ("mds", 1000), ("mds", 10_000), ("mds", 100_000), ("s2r2", 10_000), ("s2r2", 100_000):
        row(
            f"`{method}`, five frames against {people:,} people, beyond encoding",
            f"{search_time(method, people):.1f} ms",
        )
    closed, gain = papers_s2r2(10_000)
    row(
        "The paper's S2R2, five frames against 10,000 people",
        f"{closed:.0f} ms; the literal solve takes {gain:.0f} times that",
    )
    cost = timed("-c", FIT)
    row("Fitting MDS to 10,000 pairs", f"{cost.cpu:.0f} s, {cost.megabytes:.0f} MB")
    (folder / "photos").mkdir()
    for number, photo in enumerate(sorted((setting("STREAMWATCH_DATA") / "lfw").glob("*/*.jpg"))[:PHOTOS]):
        (folder / "photos" / f"{number}.jpg").symlink_to(photo)
    (folder / "enrol.toml").write_text('state_dir = "enrolled"')
    cost = timed("-m", "streamwatch", "enroll", folder / "photos", "--config", folder / "enrol.toml")
    row(f"`enroll`, {PHOTOS} LFW photos", f"{cost.wall:.1f} s ({cost.cpu:.1f} s of CPU)")
    (folder / "import.toml").write_text('state_dir = "imported"')
    timed("-m", "streamwatch", "people", "export", folder / "people.zip", "--config", folder / "enrol.toml")
    cost = timed("-m", "streamwatch", "people", "import", folder / "people.zip", "--config", folder / "import.toml")
    row("`people import` of those", f"{cost.wall:.1f} s ({cost.cpu:.1f} s of CPU)")
    for people in 10_000, 100_000:
        row(
            f"`matcher` until its first verdict, {people:,} people",
            "{:.1f} s, {:.0f} MB".format(*start_time(folder / str(people), people)),
        )
    row("`--help`", f"{timed('-m', 'streamwatch', '--help').wall:.2f} s")
    second = clip(folder / "second.mp4", [walker(5)], seconds=1)
    row(
        "`replay` of a one-second clip",
        f"{timed('-m', 'streamwatch', 'replay', second, '--gallery', GALLERY).wall:.2f} s",
    )


if __name__ == "__main__":
    run(main)
