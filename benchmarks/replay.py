"""Replay's CPU time beside decoding alone and beside the comparison pipeline.

Usage: python benchmarks/replay.py [FOLDER]
"""

import json

import scenes
from looping import loop
from timing import DECODE, row, run, setting, table, timed

LOOPS = 6
PEER = """
import sys
from pathlib import Path
import numpy as np
from streamwatch.research.evaluation.peer import Peer
from streamwatch.faces.photos import read_photo
from streamwatch.video.footage import Footage
peer = Peer(Path(sys.argv[3]))
gallery = np.array([peer.enrol(read_photo(path)) for path in Path(sys.argv[2]).iterdir()])
with Footage(Path(sys.argv[1])) as footage:
    for track in peer.follow(footage.frames()): gallery @ track.total
"""
CLIPS = {
    "Four doors, a crowd all the time": (scenes.crowd, "", {}),
    "One door, a queue all the time": (scenes.queue, "", {}),
    "People in view a fifth of the time": (scenes.fifth, "", {}),
    "Still, with sensor noise": (scenes.still, "", {}),
    "Still, and a lone 12 px face for 2.5 s in 40": (scenes.lone, "", {}),
    "The same at constant bit rate": (scenes.lone, "-cbr", scenes.CONSTANT_RATE),
    "The same in H.265": (scenes.lone, "-h265", scenes.H265),
    "The same with 10 s between keyframes": (scenes.lone, "-gop", scenes.H264 | {"g": "150"}),
    "The queue in H.265": (scenes.queue, "-h265", scenes.H265 | {"seconds": 20}),
    "The queue in 4K": (scenes.large, "", scenes.H264 | {"seconds": 10, "maxrate": "12M", "bufsize": "24M"}),
    "The queue, with the camera panning": (scenes.panning, "", scenes.H264 | {"seconds": 20}),
    "Rain": (scenes.rain, "", scenes.H264 | {"seconds": 20}),
    "A swaying tree": (scenes.tree, "", scenes.H264 | {"seconds": 20}),
}


def replayed(clip, *options, one_core=True):
    cost = timed(
        "-m", "streamwatch", "replay", clip, "--gallery", scenes.gallery(), "--json", *options, one_core=one_core
    )
    return cost, {json.loads(line)["person"] for line in cost.output.splitlines()}


def main(folder):
    (every_frame := folder / "every-frame.toml").write_text("speed.longest_skip_seconds = 0")
    table(
        "Clip",
        "Replay / decoding",
        "Comparison / decoding",
        "Comparison / replay",
        "People found",
        "With every frame decoded",
    )
    for name, (scene, label, encoding) in CLIPS.items():
        clip = scenes.filmed(folder, scene, label, **encoding)
        long = loop(clip, folder / "long.mp4", LOOPS)
        decoding = timed("-c", DECODE, long).cpu
        ours = replayed(long)[0].cpu / decoding
        peer = timed("-c", PEER, clip, scenes.gallery(), setting("STREAMWATCH_PEERS")).cpu * LOOPS / decoding
        found, thorough = replayed(clip)[1], replayed(clip, "--config", every_frame)[1]
        lost = f", of whom {len(thorough - found)} not found" * bool(thorough - found)
        row(name, f"{ours:.2f}", f"{peer:.1f}", f"{peer / ours:.1f}", len(found), f"{len(thorough)}{lost}")

    table("One file on all cores, a fifth of it busy", "CPU, s", "Elapsed, s", "Largest process, MB")
    for loops in 3, 30:
        cost = replayed(loop(scenes.filmed(folder, scenes.fifth), folder / "long.mp4", loops), one_core=False)[0]
        row(f"{loops * scenes.SECONDS // 60} min", f"{cost.cpu:.1f}", f"{cost.wall:.1f}", f"{cost.megabytes:.0f}")


if __name__ == "__main__":
    run(main)
