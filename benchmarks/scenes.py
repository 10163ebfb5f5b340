"""The benchmarks' footage, made from ChokePoint: 1080p at 15 frames a second, with sensor noise."""

from functools import cache
from itertools import islice

import av
import cv2
import numpy as np
from timing import setting

from streamwatch.simulation.video import write_video

RATE, SECONDS = 15, 40
SOUGHT = "p34"
H264 = {"maxrate": "4M", "bufsize": "8M", "g": str(2 * RATE), "bf": "0", "sc_threshold": "0"}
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


def rain(n):
    scene = still(n)
    for x, y in np.random.default_rng(n).integers(0, (1920, 1080), (600, 2)).tolist():
        cv2.line(scene, (x, y), (x - 5, y + 35), (190, 190, 190), 1, cv2.LINE_AA)
    return scene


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
