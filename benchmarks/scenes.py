"""The benchmarks' footage, made from ChokePoint: 1080p at 15 frames a second, with sensor noise."""

from functools import cache
from itertools import islice

import av
import cv2
import numpy as np
from timing import setting

from streamwatch.faces.alignment import eye_distance
from streamwatch.faces.photos import Portraits
from streamwatch.simulation.video import write_video

RATE, SECONDS = 15, 40
LONE_PERSON, LONE_ARRIVES, LONE_STAYS = "p34", 24.6, 2.5
H264 = {"maxrate": "4M", "bufsize": "8M", "g": str(2 * RATE), "bf": "0", "sc_threshold": "0"}
CONSTANT_RATE = H264 | {"crf": None, "b": "4M", "x264-params": "nal-hrd=cbr"}
H265 = {
    "codec": "libx265",
    "crf": 22,
    "preset": "ultrafast",
    "x265-params": "log-level=none:keyint=30:bframes=0:scenecut=0:vbv-maxrate=3000:vbv-bufsize=6000",
}


def gallery():
    return setting("STREAMWATCH_DATA") / "chokepoint" / "gallery"


@cache
def _door():
    with av.open(gallery().parent / "door.mp4") as file:
        return [frame.to_ndarray(format="bgr24") for frame in islice(file.decode(video=0), 0, 740, 2)]


def _filled(frame):
    return cv2.resize(frame[:450], (1920, 1080), interpolation=cv2.INTER_CUBIC)


def still(_):
    return _filled(_door()[0])


def queue(n):
    return _filled(_door()[70 + n % 300])


def crowd(n):
    return np.vstack([np.hstack([queue(n + down + across)[::2, ::2] for across in (0, 75)]) for down in (0, 150)])


def fifth(n):
    return queue(n - 240) if 240 <= n < 360 else still(n)


@cache
def _lone_face():
    image, points = Portraits().subject(gallery() / f"{LONE_PERSON}.jpg").shot
    return cv2.resize(image, None, fx=(scale := 12 / eye_distance(points)), fy=scale, interpolation=cv2.INTER_AREA)


def lone(n):
    """Only a head, with 12 px between the eyes."""
    scene, face, moved = still(n), _lone_face(), n - round(LONE_ARRIVES * RATE)
    if 0 <= moved < LONE_STAYS * RATE:
        scene[500 : 500 + face.shape[0], 900 + moved : 900 + moved + face.shape[1]] = face
    return scene


def rain(n):
    scene = still(n)
    for x, y in np.random.default_rng(n).integers(0, (1920, 1080), (600, 2)).tolist():
        cv2.line(scene, (x, y), (x - 5, y + 35), (190, 190, 190), 1, cv2.LINE_AA)
    return scene


def tree(n):
    scene, random = still(n), np.random.default_rng(0)
    for x, y, phase, green in random.integers(0, (700, 800, 60, 120), (2500, 4)).tolist():
        cv2.circle(scene, (x + round(14 * np.sin(n / 5 + phase)), y), 9, (30, 70 + green, 40), cv2.FILLED)
    return scene


def panning(n):
    return np.roll(queue(n), round(300 * np.sin(n / 30)), axis=1)


def large(n):
    return cv2.resize(queue(n), (3840, 2160))


def with_clock(picture, n):
    """As a camera burns it in: after the sensor, and so without its noise."""
    text = f"2027-01-05 09:41:{n // RATE:02}"
    for colour, thickness in ((0, 0, 0), 6), ((255, 255, 255), 2):
        cv2.putText(picture, text, (40, 70), cv2.FONT_HERSHEY_SIMPLEX, 1.3, colour, thickness, cv2.LINE_AA)
    return picture


def filmed(folder, scene, label="", seconds=SECONDS, noise=2, **encoding):
    path = folder / f"{scene.__name__}{label}.mp4"
    if not path.exists():
        random, shape = np.random.default_rng(0), scene(0).shape[:2]
        grain = cv2.merge([random.normal(0, noise, (shape[0] + 500, shape[1])).astype(np.float32)] * 3)
        pictures = (
            with_clock(cv2.add(scene(n), grain[random.integers(500) :][: shape[0]], dtype=cv2.CV_8U), n)
            for n in range(RATE * seconds)
        )
        write_video(path, pictures, RATE, **encoding or H264)
    return path
