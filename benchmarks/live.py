"""What live RTSP cameras cost the whole service, beside decoding alone. The RTSP server shares the machine.

Usage: python benchmarks/live.py [FOLDER]
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import scenes
from looping import loop
from servers import Service, mediamtx
from timing import DECODE, row, run, table, timed, usage_of

PHASES, WARM_UP = 5, 15


def measure(clip, cameras, seconds):
    decoding = timed("-c", DECODE, clip).cpu / scenes.SECONDS
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        paths = {f"p{n}": loop(clip, folder / f"{n}.mp4", 1, n / PHASES) for n in range(PHASES)}
        with mediamtx(folder, paths) as server:
            source = f"rtsp://cam:s3cretPW@127.0.0.1:{server.port}"
            settings = "".join(f'[[camera]]\nname = "{n}"\nsource = "{source}/p{n % PHASES}"\n' for n in range(cameras))
            service = Service(folder, "run", settings)
            timed("-m", "streamwatch", "enroll", scenes.gallery(), "--config", service.config)
            with service:
                time.sleep(WARM_UP)
                processes = [service.process.pid, *service.descendants()]
                before, received = (
                    np.array([usage_of(pid) for pid in processes]),
                    service.metric("frames_received_total"),
                )
                at_start = service.metric("frames_dropped_total")
                time.sleep(seconds)
                after = np.array([usage_of(pid) for pid in processes])
                received = service.metric("frames_received_total") - received
                dropped = f"{service.metric('frames_dropped_total') - at_start:.0f} of {received:.0f} ({at_start:.0f})"
    cores = (after - before)[:, 0].sum() / seconds
    memory = f"{after[-cameras:, 1].max():.0f}", f"{after[:, 1].sum():.0f}"
    return f"{cores:.2f}", f"{cores / cameras / decoding:.2f}", dropped, *memory


def main(folder):
    table(
        "Scene",
        "Cameras",
        "Cores used",
        "CPU / decoding",
        "Frames dropped (while starting)",
        "Largest camera, MB",
        "All, MB",
    )
    quiet = scenes.filmed(folder, scenes.still, "-quiet", noise=0.7)
    still, fifth = scenes.filmed(folder, scenes.still), scenes.filmed(folder, scenes.fifth)
    for name, clip, cameras in (
        ("Still, with little noise", quiet, 16),
        ("Still, with sensor noise", still, 8),
        ("Still, with sensor noise", still, 16),
        ("A fifth busy", fifth, 4),
    ):
        row(name, cameras, *measure(clip, cameras, scenes.SECONDS))


if __name__ == "__main__":
    run(main)
