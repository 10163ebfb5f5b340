"""What finding out the geometry and making scenes add to a camera's CPU time, decoding included.

Usage: python benchmarks/camera_extras.py [FOLDER]
"""

import time
from collections import Counter

import scenes
from timing import row, run, table

from streamwatch.config.cameras import Camera
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.machine import keep_libraries_to_one_thread
from streamwatch.service.illustrating import Answer, Illustrator
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.worker import Worker
from streamwatch.video.footage import Footage
from streamwatch.video.frame import Frame

CLIPS = {"One door, a queue all the time": scenes.queue, "Still, with sensor noise": scenes.still, "Rain": scenes.rain}


def costs(clip):
    """Three workers take each frame in turn, so that a busy machine slows them alike. Every track counts as a match."""
    finder, aligner, spent = FaceFinder(), Aligner(), Counter()
    illustrator = Illustrator(Camera(name="door", source="-"), finder)
    workers = {
        "plain": Worker("door", finder, aligner),
        "geometry": Worker("door", finder, aligner, straightener=Straightener(finder)),
        "scenes": Worker("door", finder, aligner),
    }
    workers["scenes"].moments = illustrator.moments
    started, names = time.process_time(), list(workers)
    with Footage(clip) as footage:
        for frame in footage.frames():
            names.append(names.pop(0))
            for name in names:
                before = time.process_time()
                tracklets = workers[name].process(Frame(frame.decoded, frame.time))
                for each in tracklets if name == "scenes" else ():
                    list(illustrator.hear(Answer(each.track, each.final, [view.time for view in each.views]), 0))
                spent[name] += time.process_time() - before
    decoding = time.process_time() - started - spent.total()
    return [(spent[name] - spent["plain"]) / (decoding + spent["plain"]) for name in ("geometry", "scenes")]


def main(folder):
    keep_libraries_to_one_thread()
    table("Clip", "Finding the geometry", "Scenes, if every face matches")
    for name, scene in CLIPS.items():
        row(name, *(f"{share:+.1%}" for share in costs(scenes.filmed(folder, scene, "-20", 20))))


if __name__ == "__main__":
    run(main)
