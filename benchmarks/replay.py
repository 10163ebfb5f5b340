"""Replay's CPU time beside decoding alone and beside the comparison pipeline, on 1080p clips at 15 frames a second.

Usage: python benchmarks/replay.py [FOLDER]. The clips are made from ChokePoint, and kept in FOLDER if one is named.
"""

import sys
import tempfile
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from timing import setting, timed

from streamwatch.simulation.video import write_video

RATE, SECONDS = 15, 40
DECODE = """
import sys, av
with av.open(sys.argv[1]) as file:
    file.streams.video[0].codec_context.thread_count = 1
    for _ in file.decode(video=0): pass
"""
PEER = """
import sys
from pathlib import Path
import numpy as np
from streamwatch.evaluation.peer import Peer
from streamwatch.faces.photos import read_photo
from streamwatch.ingest.footage import Footage
peer = Peer(Path(sys.argv[3]))
gallery = np.array([peer.enrol(read_photo(path)) for path in Path(sys.argv[2]).iterdir()])
with Footage(Path(sys.argv[1])) as footage:
    for track in peer.follow(footage.frames()): gallery @ track.total
"""


def clips(door):
    with av.open(door) as file:
        frames = [frame.to_ndarray(format="bgr24") for frame in islice(file.decode(video=0), 0, None, 2)]
    empty, busy, random = frames[0], frames[70:370], np.random.default_rng(0)
    noise = [cv2.merge([random.normal(0, 2, (1080, 1920)).astype(np.float32)] * 3) for _ in range(7)]

    def filled(frame):
        return cv2.resize(frame[:450], (1920, 1080), interpolation=cv2.INTER_CUBIC)

    def two_doors(n):
        return np.vstack([filled(busy[(n + offset) % len(busy)])[::2, ::2] for offset in (0, 150)])

    scenes = {
        "One door, a queue all the time": lambda n: filled(busy[n % len(busy)]),
        "Four doors, a crowd all the time": lambda n: np.hstack([two_doors(n), two_doors(n + 75)]),
        "People in view a fifth of the time": lambda n: filled(busy[n - 240] if 240 <= n < 360 else empty),
        "A still scene with sensor noise": lambda n: filled(empty),
    }
    for name, scene in scenes.items():
        yield name, (cv2.add(scene(n), noise[n % 7], dtype=cv2.CV_8U) for n in range(RATE * SECONDS))


def main(folder):
    data, peers = setting("STREAMWATCH_DATA") / "chokepoint", setting("STREAMWATCH_PEERS")
    print("| Clip | Decoding, CPU s | Replay / decoding | Comparison / decoding | Comparison / replay | Alerts |")
    print("| --- " * 6 + "|")
    for number, (name, pictures) in enumerate(clips(data / "door.mp4")):
        clip = folder / f"{number}.mp4"
        if not clip.exists():
            write_video(clip, pictures, RATE, maxrate="4M", bufsize="8M", g=str(2 * RATE), bf="0")
        decoding = timed("-c", DECODE, clip).cpu
        replay = timed("-m", "streamwatch", "replay", clip, "--gallery", data / "gallery", "--json")
        peer = timed("-c", PEER, clip, data / "gallery", peers).cpu
        ratios = f"{replay.cpu / decoding:.1f} | {peer / decoding:.1f} | {peer / replay.cpu:.1f}"
        print(f"| {name} | {decoding:.1f} | {ratios} | {len(replay.output.splitlines())} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
