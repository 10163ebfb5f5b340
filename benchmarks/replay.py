"""Replay's CPU time beside decoding alone and beside the comparison pipeline.

Usage: python benchmarks/replay.py [FOLDER]
"""

import json

import scenes
from timing import DECODE, row, run, setting, table, timed

PEER_SECONDS = 10
PEER = f"""
import sys, time
from itertools import islice
from pathlib import Path
from streamwatch.research.evaluation.peer import Peer
from streamwatch.video.footage import Footage
peer, started = Peer(Path(sys.argv[2])), time.process_time()
with Footage(Path(sys.argv[1])) as footage:
    peer.follow(islice(footage.frames(), {PEER_SECONDS * scenes.RATE}))
print(time.process_time() - started)
"""
SEARCH = "import sys, streamwatch; streamwatch.search(sys.argv[1], sys.argv[2], best=5)"
SHORT = scenes.H264 | {"seconds": PEER_SECONDS}
CLIPS = {
    "Four doors, a crowd all the time": (scenes.crowd, "", {}),
    "One door, a queue all the time": (scenes.queue, "", {}),
    "People in view a fifth of the time": (scenes.fifth, "", {}),
    "Still, with sensor noise": (scenes.still, "", {}),
    "Still, with little noise": (scenes.still, "-quiet", {"noise": 0.7}),
    "The queue in H.265": (scenes.queue, "-h265", scenes.H265 | {"seconds": PEER_SECONDS}),
    "Rain": (scenes.rain, "", SHORT),
}
COMPARED = list(CLIPS)[:2] + list(CLIPS)[3:4]
"""Those whose first seconds are like the rest."""


def replayed(clip, *options):
    return timed("-m", "streamwatch", "replay", clip, "--json", *options, one_core=True)


def against_decoding(folder):
    blink, gallery = scenes.filmed(folder, scenes.still, "-blink", 1), ("--gallery", scenes.gallery())
    start_up, opening = replayed(blink, *gallery).cpu, timed("-c", DECODE, blink).cpu
    table("Clip", "Replay / decoding", "Comparison / replay", "People found")
    for name, (scene, label, encoding) in CLIPS.items():
        clip = scenes.filmed(folder, scene, label, **encoding)
        decoding, cost = timed("-c", DECODE, clip).cpu - opening, replayed(clip, *gallery)
        ours, peer = cost.cpu - start_up, ""
        if name in COMPARED:
            part = float(timed("-c", PEER, clip, setting("STREAMWATCH_PEERS"), one_core=True).output)
            peer = f"{part * scenes.SECONDS / PEER_SECONDS / ours:.1f}"
        row(
            name, f"{ours / decoding:.2f}", peer, len({json.loads(line)["person"] for line in cost.output.splitlines()})
        )


def one_person(folder):
    clips = scenes.filmed(folder, scenes.queue, "-2", 2), scenes.filmed(folder, scenes.fifth)
    photo = scenes.gallery() / f"{scenes.SOUGHT}.jpg"
    best, report = ("--photo", photo, "--best", 5), ("--report", folder / "report.html")
    plain = [replayed(clip, "--photo", photo).cpu for clip in clips]
    table("CPU time over that of `replay --photo`", "A 2 s clip", "A 40 s clip")
    for name, work in {
        "With `--best 5`": lambda clip: replayed(clip, *best),
        "With `--report` as well": lambda clip: replayed(clip, *best, *report),
        "With `--clips` as well": lambda clip: replayed(clip, *best, *report, "--clips", folder / f"of-{clip.stem}"),
        "`streamwatch.search(best=5)`": lambda clip: timed("-c", SEARCH, clip, photo, one_core=True),
    }.items():
        row(name, *(f"{work(clip).cpu / base:.2f}" for clip, base in zip(clips, plain, strict=True)))


def main(folder):
    against_decoding(folder)
    one_person(folder)


if __name__ == "__main__":
    run(main)
