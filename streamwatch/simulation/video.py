"""Writes pictures as video, the way a camera would."""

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
