"""Builders and helpers that the tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import orl
import pytest
from msgspec.structs import replace

from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.folders import people_in
from streamwatch.faces.photos import Portraits
from streamwatch.simulation import corridor, samples
from streamwatch.simulation.filming import Camera
from streamwatch.simulation.video import write_video
from streamwatch.tracklet import Tracklet
from streamwatch.verdict import Candidate, Verdict
from streamwatch.watchlist.enrolling import Request, enrol

ROOT = Path(__file__).parents[1]
CLIP, GALLERY = samples.folder() / "corridor.mp4", samples.folder() / "gallery"
IN_CLIP = ["subject-05", "subject-10", "subject-30"]
LENS = corridor.Lens((320, 240), 700)
FINDER, ALIGNER, PORTRAITS = FaceFinder(), Aligner(), Portraits()

DATA = Path(os.environ.get("STREAMWATCH_DATA", ""))
needs_data = pytest.mark.skipif("STREAMWATCH_DATA" not in os.environ, reason="STREAMWATCH_DATA is not set")


def streamwatch(*arguments, status=0, **options):
    command = [sys.executable, "-m", "streamwatch", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def walker(person, start=0, end=2, sideways=(-0.2, 0.2), depth=(3.2, 2.6), photo=4):
    return corridor.Walker(orl.shot(person, photo), start, end, sideways, depth)


def pictures(walkers, seconds=2, lens=LENS, rate=10, **camera):
    return corridor.film(walkers, lens, Camera(seconds=seconds, noise=1.5, **camera), rate)


def clip(path, walkers, seconds=2, lens=LENS, rate=10, **camera):
    write_video(path, pictures(walkers, seconds, lens, rate, **camera), rate, g=str(rate), bf="0")
    return path


def people(result):
    return [alert.best.person for alert in result.alerts]


def with_samples(store, recogniser):
    requests = [Request(name, photos, {}) for name, photos in people_in(GALLERY).items()]
    assert all(outcome.enrolled for outcome in enrol(store, recogniser.encoders, requests, "test", force=False))
    return store


def write_people(folder, persons, photos):
    for person in persons:
        (folder / f"s{person:02}").mkdir(parents=True)
        for number in photos:
            cv2.imwrite(str(folder / f"s{person:02}" / f"{number}.png"), orl.photo(person, number))
    return folder


def view(person, photo=4):
    return PORTRAITS.central(orl.photo(person, photo))


def tracklet(views, track=1, update=1, final=True, start=0.0, end=1.0, source="door"):
    numbered = tuple(replace(each, number=each.number or number) for number, each in enumerate(views, 1))
    return Tracklet(source, track, update, final, start, end, numbered)


def verdict(person, track=1, start=0.0, end=1.0, score=6.0, final=True, source="door", views=()):
    return Verdict(
        source=source,
        track=track,
        final=final,
        start=start,
        end=end,
        verdict="match" if person else "no_match",
        person=person,
        candidates=(Candidate(person or "someone", score),),
        eye_distance=10,
        frames=3,
        method="mds",
        box=(1, 2, 3, 4),
        box_time=start,
        views=views,
    )


def cosine(first, second):
    return float(first @ second / np.linalg.norm(first) / np.linalg.norm(second))
