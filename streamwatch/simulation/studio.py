"""Films faces and follows them with the real worker, to get tracklets whose person is known."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from numpy.random import Generator

from streamwatch.arrays import Shot
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.simulation.filming import FACES_PER_CLIP, Camera, Clip
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import Tracklet


def clips(shots: Sequence[Shot], camera: Camera, random: Generator) -> Iterator[tuple[int, Clip]]:
    """The clips that show all of `shots`, each with the index of its first."""
    for first in range(0, len(shots), FACES_PER_CLIP):
        yield first, Clip(shots[first : first + FACES_PER_CLIP], camera, random)


def follow(clip: Clip, finder: FaceFinder, aligner: Aligner) -> dict[int, list[Tracklet]]:
    """For each face of `clip` that was found, the updates of its longest track."""
    worker = Worker("studio", finder, aligner)
    tracks = defaultdict(list)
    for tracklet in [update for frame in clip.frames() for update in worker.process(frame)] + worker.finish():
        tracks[tracklet.track].append(tracklet)
    by_length = sorted(tracks.values(), key=lambda updates: len(updates[-1].views))
    return {face: updates for updates in by_length if (face := clip.face_at(updates[-1].views[0].box)) is not None}
