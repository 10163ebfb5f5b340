"""Films faces and follows them with the real worker, to get tracklets whose person is known."""

from collections import defaultdict

from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.simulation.filming import Clip
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import Tracklet


def follow(clip: Clip, finder: FaceFinder, aligner: Aligner) -> dict[int, list[Tracklet]]:
    """For each face of `clip` that was found, the updates of its longest track."""
    worker = Worker("studio", finder, aligner)
    tracks = defaultdict(list)
    for tracklet in [update for frame in clip.frames() for update in worker.process(frame)] + worker.finish():
        tracks[tracklet.track].append(tracklet)
    by_length = sorted(tracks.values(), key=lambda updates: len(updates[-1].views))
    return {face: updates for updates in by_length if (face := clip.face_at(updates[-1].views[0].box)) is not None}
