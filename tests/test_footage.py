import socket
from fractions import Fraction

import av
import numpy as np
import pytest
from support import people, pictures, walker

from streamwatch.video.footage import Footage

X265 = {"x265-params": "log-level=none:keyint=10:pools=none", "preset": "ultrafast", "crf": "18"}
X264 = {"g": "10", "preset": "veryfast", "crf": "18"}


@pytest.fixture(scope="module")
def scene():
    """Six seconds, with an enrolled person in the last two."""
    return list(pictures([walker(5, start=4, end=6)], seconds=6))


def encode(path, frames, codec="libx264", pixels="yuv420p", times=None, container=None, prepare=None, **options):
    with av.open(path, "w", format=container, options=options) as file:
        settings = {"libx264": X264, "libx265": X265}.get(codec, {"qmax": "3", "g": "10"})
        stream = file.add_stream(codec, 10, options=settings)
        (stream.codec_context.height, stream.codec_context.width), stream.codec_context.pix_fmt = (
            frames[0].shape[:2],
            pixels,
        )
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, picture in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24")
            frame.pts = round(times(number) * 1000) if times else number
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def assert_found_at(result, start):
    assert result.error is None
    assert people(result) == ["subject-05"]
    assert result.alerts[0].best.start == pytest.approx(start, abs=0.35)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", {}),
        ("a.mkv", {}),
        ("a.flv", {}),
        ("a.mp4", {"codec": "libx265"}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj422p"}),
        ("a.mpg", {"codec": "mpeg2video"}),
        ("ten-bit.mp4", {"pixels": "yuv420p10le"}),
        ("grey.mkv", {"codec": "ffv1", "pixels": "gray"}),
        ("rgb.mkv", {"codec": "ffv1", "pixels": "bgr0"}),
        ("http:50% done.mp4", {}),
    ],
)
def test_every_kind_of_file_replays_whole(name, options, scene, replay, tmp_path):
    result = replay(encode(tmp_path / name, scene, **options))
    assert_found_at(result, 4)
    assert (result.gaps, result.times_estimated) == ([], False)


@pytest.mark.parametrize(("name", "codec", "container"), [("a.264", "libx264", "h264"), ("a.265", "libx265", "hevc")])
def test_raw_streams_replay_with_their_times_marked_as_estimates(name, codec, container, scene, replay, tmp_path):
    result = replay(encode(tmp_path / name, scene, codec, container=container))
    assert_found_at(result, 4)
    assert result.fields(result.alerts[0].best)["times_estimated"]


def test_dahua_recordings_replay(scene, replay, tmp_path):
    source = encode(
        tmp_path / "a.264", scene, container="h264", prepare=lambda s: s.codec_context.options.update(bf="0")
    )
    with av.open(source) as raw, (tmp_path / "a.dav").open("wb") as file:
        for number, packet in enumerate(packet for packet in raw.demux() if packet.size):
            extension = bytes([0x80, 0, 320 // 8, 240 // 8, 0x81, 0, 2, 10])
            length = (32 + len(extension) + packet.size).to_bytes(4, "little")
            date = 26 << 26 | 3 << 22 | 1 << 17 | 14 << 12 | number // 10
            file.write(b"DHAV" + bytes([0xFD if packet.is_keyframe else 0xFC, 0, 0, 0]) + number.to_bytes(4, "little"))
            file.write(length + date.to_bytes(4, "little") + (number * 100).to_bytes(2, "little"))
            file.write(bytes([len(extension), 0]) + extension + bytes(packet) + b"dhav" + length)
    assert_found_at(replay(tmp_path / "a.dav"), 4)


def test_odd_frame_sizes(scene, replay, tmp_path):
    assert_found_at(replay(encode(tmp_path / "a.mkv", [p[:237, :315] for p in scene], "ffv1")), 4)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_phone_video_is_turned_upright(turns, scene, replay, tmp_path):
    sideways = [np.rot90(picture, -turns) for picture in scene]
    result = replay(encode(tmp_path / "a.mp4", sideways, prepare=lambda s: s.set_display_rotation(90 * turns)))
    assert_found_at(result, 4)


def test_pixels_that_are_not_square_are_stretched(scene, replay, tmp_path):
    def halved(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert_found_at(replay(encode(tmp_path / "a.mp4", [picture[:, ::2] for picture in scene], prepare=halved)), 4)


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.mp4"])
def test_times_come_from_timestamps_and_count_from_the_start(name, scene, replay, tmp_path):
    path = encode(tmp_path / name, scene, times=lambda n: 5000 + n / 10 + min(n, 30) / 5)
    result = replay(path)
    assert_found_at(result, 10)
    assert not result.incomplete


def test_files_joined_end_to_end_keep_counting(scene, replay, tmp_path):
    first, second = encode(tmp_path / "a.ts", scene[:40]), encode(tmp_path / "b.ts", scene)
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    assert_found_at(replay(tmp_path / "both.ts"), 8)


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "libx264"), ("a.ts", "libx264"), ("a.mkv", "libx264"), ("a.mp4", "libx265")]
)
def test_a_corrupt_stretch_is_passed_and_reported(name, codec, scene, replay, tmp_path):
    path = encode(tmp_path / name, scene, codec)
    with av.open(path) as file:
        places = [packet.pos for packet in file.demux() if packet.size and packet.is_keyframe]
    data = bytearray(path.read_bytes())
    start, end = places[1] + 300, places[2] - 100
    data[start:end] = np.random.default_rng(0).bytes(end - start)
    path.write_bytes(data)
    result = replay(path)
    assert_found_at(result, 4)
    assert result.incomplete
    assert result.gaps[0].start < 1.3 and 1.6 < result.gaps[-1].end < 3.2


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"})],
)
def test_a_file_cut_short_gives_what_it_has_and_says_what_is_missing(name, options, scene, replay, tmp_path):
    path = encode(tmp_path / name, scene[40:] + scene[:40] * 2, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    result = replay(path)
    assert_found_at(result, 0)
    assert (result.gaps[-1].cause, result.gaps[-1].end) == ("cut short", pytest.approx(10, abs=0.3))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.mp4", b"", "empty"), ("a.mp4", b"junk" * 500, "not a video"), ("a.txt", b"notes\n" * 500, "no video")],
)
def test_an_unreadable_file_gets_its_cause(name, content, cause, replay, tmp_path):
    (tmp_path / name).write_bytes(content)
    assert cause in replay(tmp_path / name).error


def test_an_mp4_without_its_index_is_explained(scene, replay, tmp_path):
    path = encode(tmp_path / "a.mp4", scene)
    path.write_bytes(path.read_bytes()[:5000])
    assert "index is missing" in replay(path).error


@pytest.mark.parametrize("name", ["a.avi", "a.mjpeg"])
def test_oversized_frames_are_refused(name, replay, tmp_path):
    path = encode(tmp_path / name, [np.zeros((4400, 8400, 3), np.uint8)], "mjpeg", "yuvj420p")
    assert "limit of 8192×4320" in replay(path).error


def test_a_playlist_cannot_make_replay_call_out(replay, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        assert replay(tmp_path / "a.m3u8").error
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("codec", "pixels"), [("libx264", "yuv420p"), ("mjpeg", "yuvj420p"), ("mjpeg", "yuvj444p"), ("ffv1", "bgr0")]
)
def test_colours_survive(codec, pixels, tmp_path):
    with Footage(
        encode(tmp_path / "a.mkv", [np.full((64, 64, 3), (30, 120, 220), np.uint8)], codec, pixels)
    ) as footage:
        frame = next(footage.frames())
        assert frame.cut(frame.bounds, (8, 8))[4, 4].tolist() == pytest.approx([30, 120, 220], abs=4)


def test_metadata_in_another_encoding_is_no_obstacle(scene, replay, tmp_path):
    path = encode(tmp_path / "a.mkv", scene, prepare=lambda stream: stream.metadata.update(title="Entree nord"))
    path.write_bytes(path.read_bytes().replace(b"Entree", "Entrée".encode("latin-1")))
    assert_found_at(replay(path), 4)
