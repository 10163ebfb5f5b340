"""Makes long footage of a short clip, without encoding it again."""

import math
from pathlib import Path

import av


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
