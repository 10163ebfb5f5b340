"""The scene shows the matched person alone, and the clip is the camera's own video."""

import base64
import io

import av
import cv2
import httpx
import numpy as np
import pytest
from scripted_cameras import RATE, Script, ScriptedCamera, encoded
from servers import Hook, Service
from support import ALIGNER, FINDER, IN_CLIP, clip, pictures, streamwatch, walker

from streamwatch.faces.picture import Still
from streamwatch.faces.views import crop
from streamwatch.simulation import corridor
from streamwatch.simulation.video import write_video
from streamwatch.store import alerts, scenes, users
from streamwatch.tracking.moments import Moments
from streamwatch.tracking.scenes import Moment, scene, snapshot
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import Tracklet
from streamwatch.video import clips
from streamwatch.video.frame import Frame
from streamwatch.video.zones import NamedZones

LENS = corridor.Lens((640, 480), 1000)


def as_frame(image, time=0.0):
    return Frame(av.VideoFrame.from_ndarray(image, "bgr24"), time)


def decoded(jpeg):
    return cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR)


@pytest.fixture
def matched_in(recogniser, gallery):
    """Who can be matched in a picture, at any of several sizes, and at the faces' true places if those are given."""

    def matched(image, original=None):
        names = set()
        for scale in 1, 0.5, 0.25:
            small = Still(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
            faces = FINDER.find(small, [small.bounds], min_score=0.2)
            if original is not None:
                guide = Still(cv2.resize(original, small.bounds[2:], interpolation=cv2.INTER_AREA))
                faces += FINDER.find(guide, [guide.bounds])
            for face in faces:
                tracklet = Tracklet("scene", 1, 1, True, 0, 1, (crop(small, face).measured(ALIGNER),))
                names |= {each.person for each in recogniser.matcher(recogniser.search(gallery)).judge(tracklet)}
        return names - {None}

    return matched


class NoFaces:
    def find(self, *_):
        return []


def standing(person, sideways, depth):
    return walker(person, sideways=(sideways, sideways), depth=(depth, depth), photo=1)


BYSTANDERS = {
    "beside": [standing(10, 0.45, 3), standing(30, -0.6, 2.6)],
    "over the shoulder": [standing(10, 0.2, 3.5), standing(30, -0.2, 3.3)],
    "much nearer": [standing(10, 0.24, 1.3), standing(30, -0.35, 1.6)],
}


@pytest.mark.parametrize("detector", [FINDER, NoFaces()])
@pytest.mark.parametrize("place", [*BYSTANDERS, "carried"])
def test_no_bystander_can_be_matched_even_if_the_detector_missed_them(place, detector, matched_in):
    image = next(pictures([standing(5, 0, 3), *BYSTANDERS.get(place, BYSTANDERS["beside"][1:])], lens=LENS))
    if place == "carried":
        image[300:380, 290:360] = next(pictures([standing(10, 0, 3)], lens=LENS))[188:268, 285:355]
    frame = as_frame(image)
    subject = min(FINDER.find(frame, [frame.bounds]), key=lambda face: np.hypot(*(face.centre - (320, 225))))
    drawn = decoded(scene(Moment.of(frame, crop(frame, subject), []), [subject.box], detector))
    assert matched_in(image) == set(IN_CLIP) and matched_in(drawn, image) == {"subject-05"}


def test_nobody_can_be_matched_in_a_snapshot(matched_in):
    image = next(pictures([standing(5, 0, 3), standing(10, 0.2, 0.9), standing(30, -0.35, 1.6)], lens=LENS))
    assert matched_in(image) and not matched_in(decoded(snapshot(as_frame(image), FINDER)), image)


def test_a_track_that_passes_to_another_face_shows_the_one_that_matched(matched_in):
    worker = Worker("door", FINDER, ALIGNER)
    worker.moments = Moments(FINDER)
    images = pictures([walker(5, 0, 0.95, (0, 0), (3, 3)), walker(10, 1, 2, (0, 0), (2.8, 2.8))])
    sent = [each for number, image in enumerate(images) for each in worker.process(as_frame(image, number / 10))]
    sent += worker.finish()
    times = [view.time for each in sent for view in each.views]
    assert {each.track for each in sent} == {1}
    for time, name in (min(times), "subject-05"), (max(times), "subject-10"):
        assert matched_in(decoded(worker.moments.scene(1, [time]))) == {name}
    worker.moments.forget(1)
    assert worker.moments.scene(1, times) is None


def test_the_matcher_hears_at_once_when_a_face_enters_a_zone():
    worker = Worker("door", FINDER, ALIGNER)
    worker.named_zones = NamedZones({"till": [(0.6, 0), (1, 0), (1, 1), (0.6, 1)], "roof": [(0, 0), (1, 0), (1, 0.1)]})
    images = pictures([walker(5, end=4, sideways=(-0.4, 0.4), depth=(3, 3))], seconds=4)
    sent = [each for number, image in enumerate(images) for each in worker.process(as_frame(image, number / 10))]
    assert sent[0].zones == () and worker.finish()[0].zones == ("till",)
    assert next(each.end for each in sent if each.zones) == pytest.approx(2.7, abs=0.25)


@pytest.mark.parametrize(
    "options",
    [{"x264-params": "open-gop=1:scenecut=0"}, {"codec": "libx265", "x265-params": "log-level=none:pools=none"}],
)
def test_a_clip_is_the_same_frames_from_the_keyframe_before(options, tmp_path):
    write_video(tmp_path / "a.mp4", pictures([walker(5, end=6)], seconds=6), 10, g="10", **options)
    with av.open(tmp_path / "a.mp4") as file, av.open(tmp_path / "a.mp4") as again:
        stream, packets = file.streams.video[0], list(filter(None, map(clips.coded, file.demux())))
        whole = clips.clip(stream, packets, clips.Order(1, 2.5, 5.5, turns=2))
        short = clips.clip(stream, packets, clips.Order(1, 2.5, 5.5), len(whole) // 2)
        assert clips.clip(stream, packets[1:8], clips.Order(1, 0, 1)) is None
        originals = [frame.to_ndarray().tobytes() for frame in again.decode()]
    frames = list(av.open(io.BytesIO(whole)).decode())
    assert [frame.to_ndarray().tobytes() for frame in frames[:30]] == originals[20:50] and abs(
        frames[0].rotation
    ) == 180
    assert len(short) < len(whole) * 0.6 and originals[40] in [
        f.to_ndarray().tobytes() for f in av.open(io.BytesIO(short)).decode()
    ]


def test_a_recorder_holds_only_the_last_seconds(tmp_path):
    recorder = clips.Recorder()
    with av.open(clip(tmp_path / "a.mp4", [], seconds=1)) as file:
        stream, second = file.streams.video[0], list(filter(None, map(clips.coded, file.demux())))
        for elapsed in range(60):
            for each in second:
                recorder.add(stream, each._replace(decoded=each.decoded + elapsed, shown=each.shown + elapsed))
        for start in 10, 45, 58:
            recorder.order(clips.Order(start, start, start + 3))
        recorder.end(stream)
    made = dict(recorder.finished.get_nowait() for _ in range(3))
    assert made[10] is None and [len(list(av.open(io.BytesIO(made[start])).decode())) for start in (45, 58)] == [31, 20]


def test_the_service_sends_scenes_and_snapshots_and_keeps_a_clip_only_where_asked(store, matched_in, tmp_path):
    walkers = [walker(5, 1, 3, (-0.3, -0.2)), walker(2, 1, 3, (0.3, 0.3))]
    images = list(pictures(walkers, seconds=4, rate=RATE))
    write_video(tmp_path / "a.mp4", images, RATE, g="10")
    with ScriptedCamera(Script(encoded(images) * 15)) as server, Hook() as hook:
        settings = f'[[webhook]]\nurl = "{hook.url}"\nattach_picture = true\n'
        for name, source, more in (
            ("a", server.source, "clips = true"),
            ("b", "a.mp4", "clips = true"),
            ("c", "a.mp4", ""),
        ):
            settings += f'[[camera]]\nname = "{name}"\nsource = "{source}"\nloop = true\n{more}\n'

        def stored(kind):
            with store.reading() as connection:
                found = [alerts.load(connection, each["id"]) for each in hook.messages()]
                held = ((a.best.source, scenes.of(connection, a.id, s.track, kind)) for a in found for s in a.sightings)
                return {source: data for source, data in held if data}

        with Service(tmp_path, "run", settings) as service:
            service.expect(lambda: len(stored("picture")) == 3 and len(stored("clip")) >= 2, 60)
            # On a slow machine, a first message may not have waited long enough for its scene.
            streamwatch("alerts", "confirm", hook.messages()[0]["id"], "--config", service.config)
            sent = service.expect(lambda: [each for each in hook.messages() if each["state"] == "confirmed"])[0]
            with store.writing() as connection:
                users.add(connection, "root", "administrator", None, "test")
                login = {"Authorization": f"Bearer {users.issue(connection, 'root', 'token', None, 'test')}"}
            address = f"{service.page}/api/cameras/picture?node={hook.messages()[0]['node']}&camera=c"
            current = service.expect(lambda: httpx.get(address, headers=login, timeout=30).json().get("picture"))
    assert decoded(base64.b64decode(current)).shape == (600, 800, 3)
    assert all(matched_in(decoded(picture)) == {"subject-05"} for picture in stored("picture").values())
    assert decoded(base64.b64decode(sent["scene"])) is not None
    assert sorted(stored("clip")) == ["a", "b"]
    for data in stored("clip").values():
        assert 2 * RATE < len(list(av.open(io.BytesIO(data)).decode())) < 10 * RATE
