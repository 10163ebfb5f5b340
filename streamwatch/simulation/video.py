"""Writes pictures as video, the way a camera would."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import av

from streamwatch.arrays import Image


def write_video(
    target: Path | BinaryIO,
    pictures: Iterable[Image],
    rate: int,
    crf: int | None = 20,
    codec: str = "libx264",
    **options: str,
) -> None:
    with av.open(target, "w", format="mp4") as container:
        # One thread, so that the same pictures always give the same file.
        settings = {"preset": "veryfast", "threads": "1"} | ({} if crf is None else {"crf": str(crf)}) | options
        stream = container.add_stream(codec, rate, options=settings)
        assert isinstance(stream, av.VideoStream)
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "bgr24")))
        container.mux(stream.encode())


def loop(source: Path, target: Path, times: float, first: float = 0) -> Path:
    """`source` over and over, beginning a share `first` of the way in. Both should fall on keyframes."""
    with av.open(target, "w") as out:
        for turn in range(math.ceil(first + times)):
            with av.open(source) as each:
                video = each.streams.video[0]
                stream, length = (
                    out.streams.video[0] if turn else out.add_stream_from_template(video),
                    video.duration or 0,
                )
                offset = round((turn - first) * length)
                for packet in each.demux(video):
                    if packet.pts is not None and packet.dts is not None and 0 <= packet.pts + offset < times * length:
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        out.mux(packet)
    return target
