import base64
import hashlib
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice

import av
import cv2
import pytest
from servers import PASSWORD, free_port, mediamtx
from support import ALIGNER, FINDER, clip, pictures, walker
from test_footage import X265, encode

from streamwatch.config.cameras import Camera
from streamwatch.errors import InputError
from streamwatch.tracking.worker import Worker
from streamwatch.video import live
from streamwatch.video.connecting import SourceError, address
from streamwatch.video.frame import Frame
from streamwatch.video.zones import Zones


@pytest.fixture(scope="module")
def streams(tmp_path_factory):
    folder = tmp_path_factory.mktemp("streams")

    def without_b_frames(stream):
        stream.codec_context.options["x265-params"] = X265["x265-params"] + ":bframes=0:scenecut=0"

    return {
        "h264": clip(folder / "h264.mp4", [walker(5)]),
        "h265": encode(
            folder / "h265.mp4", list(pictures([walker(5, end=4)], seconds=4)), "libx265", prepare=without_b_frames
        ),
    }


def camera(server, path, **settings):
    return Camera(
        name="door",
        source=f"rtsp://127.0.0.1:{server.port}/{path}",
        **{"username": "cam", "password": "s3cretPW"} | settings,
    )


def received(container, counts):
    with pytest.raises(InputError, match="ended the stream"):
        yield from filter(None, live.received(container, live.Feed(Camera(name="door", source="a"), counts=counts)))


def first_frames(settings, count=3):
    return list(islice(filter(None, live.frames(live.Feed(settings))), count))


@pytest.mark.parametrize(("transport", "auth"), [("tcp", "digest"), ("udp", "basic")])
def test_rtsp_in_both_codecs_over_whichever_transport_the_camera_offers(transport, auth, streams, tmp_path):
    with mediamtx(tmp_path, streams, transport, auth) as server:
        for path in streams:
            frames = first_frames(camera(server, path))
            assert frames[0].bounds.area == 320 * 240 and frames[0].time <= frames[2].time <= time.monotonic()


@pytest.fixture
def mjpeg():
    """An HTTP camera with a Basic login, whose picture doubles in size after ten frames."""
    small = [*pictures([walker(5)], seconds=1)]
    images = small + [cv2.resize(image, None, fx=2, fy=2) for image in small] * 5

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.headers["Authorization"] == "Basic " + base64.b64encode(f"cam:{PASSWORD}".encode()).decode()
            self.send_response(200 if allowed else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            for image in images if allowed else ():
                data = cv2.imencode(".jpg", image)[1].tobytes()
                try:
                    self.wfile.write(
                        b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(data), data)
                    )
                except OSError:
                    return
                time.sleep(0.1)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}/video"
        server.shutdown()


def test_mjpeg_with_an_awkward_password_carries_on_through_a_change_of_resolution(mjpeg):
    frames = first_frames(Camera(name="door", source=f"http://{mjpeg}", username="cam", password=PASSWORD), 24)
    worker = Worker("door", FINDER, ALIGNER)
    finished = [
        each for each in [*(t for frame in frames for t in worker.process(frame)), *worker.finish()] if each.final
    ]
    assert {frame.bounds.width for frame in frames} == {320, 640}
    assert finished[-1].views[0].eye_distance > 1.7 * finished[0].views[0].eye_distance


def test_rtsp_with_an_awkward_password(streams, tmp_path):
    password = PASSWORD.replace(":", "")  # MediaMTX itself cannot take a colon.
    hashed = "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
    with mediamtx(tmp_path, streams, auth="basic", password=hashed) as server:
        assert len(first_frames(camera(server, "h264", password=password))) == 3


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("rtsp://cam:p@ss/w#rd@10.0.0.1/a", "rtsp://cam:p%40ss%2Fw%23rd@10.0.0.1/a"),
        ("rtsp://cam:p%40ss@10.0.0.1:554/a", "rtsp://cam:p%40ss@10.0.0.1:554/a"),
        ("RTSP://10.0.0.1:554/profile@1", "rtsp://10.0.0.1:554/profile@1"),
    ],
)
def test_a_login_pasted_into_the_source_is_understood(source, expected):
    assert address(Camera(name="door", source=source)) == expected


def test_no_error_holds_the_password(mjpeg):
    secret = "".join(["hunter", "2"])
    for source in f"rtsp://127.0.0.1:{free_port()}/a", f"http://{mjpeg}", "/dev/null", "/no/such/file.mp4":
        with pytest.raises(SourceError) as caught:
            first_frames(Camera(name="door", source=source, username="cam", password=secret))
        assert secret not in "".join(traceback.format_exception(caught.value))
        assert caught.value.__context__ is None


def test_a_node_that_falls_behind_drops_frames_and_catches_up(streams, tmp_path):
    with mediamtx(tmp_path, streams) as server:
        counts = live.Counts()
        frames = filter(None, live.frames(live.Feed(camera(server, "h264"), counts=counts)))
        list(islice(frames, 10))
        time.sleep(4)
        later = list(islice(frames, 3))
        assert counts.slow >= 10 and time.monotonic() - later[-1].time < live.MAX_LAG + 0.5


def test_damaged_h265_is_skipped_until_it_is_whole_and_counted(streams, tmp_path):
    with av.open(streams["h265"]) as source, av.open(tmp_path / "lossy.mp4", "w") as lossy:
        stream = lossy.add_stream_from_template(source.streams.video[0])
        for number, packet in enumerate(packet for packet in source.demux() if packet.size):
            packet.stream = stream
            if number not in (13, 14):
                lossy.mux(packet)
    counts = live.Counts()
    with av.open(tmp_path / "lossy.mp4") as container, av.open(streams["h265"]) as whole:
        shown = [frame.luma.tobytes() for frame in received(container, counts)]
        clean = [Frame(frame, 0).luma.tobytes() for frame in whole.decode(video=0)]
    assert shown == clean[:13] + clean[20:]
    assert counts.damaged >= 5


def test_faces_in_an_ignore_zone_are_not_tracked():
    worker = Worker("door", FINDER, ALIGNER, Zones([[(0.5, 0), (1, 0), (1, 1), (0.5, 1)]]))
    scene = pictures([walker(5, sideways=(-0.3, -0.3)), walker(2, sideways=(0.3, 0.3))])
    for number, image in enumerate(scene):
        worker.process(Frame(av.VideoFrame.from_ndarray(image, "bgr24"), number / 10))
    [only] = worker.finish()
    assert only.views[0].box[0] < 160


def test_h265_with_a_faulty_vendor_message_in_every_frame_still_plays(streams, tmp_path):
    truncated_sei = b"\x4e\x01\x05\xc8abc\x80"
    with av.open(streams["h265"]) as source, av.open(tmp_path / "vendor.mp4", "w") as vendor:
        stream = vendor.add_stream_from_template(source.streams.video[0])
        for packet in (packet for packet in source.demux() if packet.size):
            longer = av.Packet(len(truncated_sei).to_bytes(4) + truncated_sei + bytes(packet))
            for key in "pts", "dts", "time_base", "is_keyframe":
                setattr(longer, key, getattr(packet, key))
            longer.stream = stream
            vendor.mux(longer)
    with av.open(tmp_path / "vendor.mp4") as container:
        assert len(list(received(container, live.Counts()))) >= 38
