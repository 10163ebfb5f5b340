import av
import numpy as np
from support import ALIGNER, FINDER, pictures, walker

from streamwatch.faces.detector import Face
from streamwatch.tracking.tracker import Tracker
from streamwatch.tracking.worker import Worker
from streamwatch.video.frame import Frame
from streamwatch.video.motion import MotionGate


def face(x, y=100, size=20):
    return Face(np.array([x, y, size, size], float), np.zeros((5, 2)), 0.9, 0.9)


def follow(frames):
    """For each track, the indices of the faces that it took."""
    tracker, taken = Tracker(), {}
    for number, faces in enumerate(frames):
        for track in tracker.update([each for each in faces if each], number / 10)[0]:
            taken.setdefault(track.id, set()).add(next(i for i, each in enumerate(faces) if each is track.face))
    return list(taken.values())


def test_a_track_survives_a_short_occlusion():
    assert follow([[None if 10 <= n < 18 else face(5 * n)] for n in range(30)]) == [{0}]


def test_a_track_ends_after_a_long_one():
    assert follow([[None if 10 <= n < 30 else face(0)] for n in range(40)]) == [{0}, {0}]


def test_people_who_meet_and_turn_back_are_never_in_one_track():
    tracks = follow(
        [[face(100 - 4 * abs(n - 15)), face(102 + 4 * abs(n - 15)) if n != 15 else None] for n in range(30)]
    )
    assert all(len(people) == 1 for people in tracks)


def test_people_side_by_side_keep_one_track_each():
    assert follow([[face(5 * n), face(5 * n + 35)] for n in range(30)]) == [{0}, {1}]


def noisy(seed):
    return np.random.default_rng(seed).normal(110, 5, (480, 640)).astype(np.uint8)


def test_the_gate_ignores_noise_and_sees_a_tiny_arrival():
    gate = MotionGate()
    assert [region.area for region in gate.changed(noisy(0))] == [640 * 480]
    assert gate.changed(noisy(1)) == []
    arrived = noisy(2)
    arrived[200:212, 300:310] += 25
    [region] = gate.changed(arrived)
    assert region.left < 290 and region.right > 320 and region.area < 130**2


def test_slow_change_adds_up():
    gate, changes = MotionGate(), []
    for step in range(12):
        picture = np.full((480, 640), 100, np.uint8)
        picture[100:120, 100:120] += step
        changes.append(bool(gate.changed(picture)))
    assert changes[1:].count(True) == 1


def tracklets(images, rate=10):
    worker = Worker("door", FINDER, ALIGNER)
    frames = (Frame(av.VideoFrame.from_ndarray(image, "bgr24"), n / rate) for n, image in enumerate(images))
    return [update for frame in frames for update in worker.process(frame)] + worker.finish()


def test_an_approaching_person_is_updated_with_larger_views():
    updates = tracklets(pictures([walker(5, end=4, depth=(8, 2.5))], seconds=4))
    assert {update.track for update in updates} == {updates[0].track}
    assert [update.update for update in updates] == list(range(1, len(updates) + 1))
    assert [update.final for update in updates] == [False] * (len(updates) - 1) + [True]
    assert (
        max(view.eye_distance for view in updates[0].views)
        < 7
        < 8.5
        < min(view.eye_distance for view in updates[-1].views)
    )


def test_someone_standing_still_stays_one_track_with_few_looks():
    still = next(pictures([walker(5)]))
    updates = tracklets([still] * 230, rate=5)
    assert {update.track for update in updates} == {1}
    assert updates[-1].update == 3
    assert max(np.diff([update.end for update in updates])) < 21


def test_a_face_that_goes_out_of_sight_gets_a_full_look_at_once_but_only_once():
    there, gone = next(pictures([walker(5)])), next(pictures([]))
    updates = tracklets(([there] * 10 + [gone] * 3) * 2)
    [paused] = [update for update in updates if update.paused]
    assert (paused.end, paused.early_update, len(paused.views)) == (0.9, None, 8)
    assert {update.track for update in updates} == {1}
