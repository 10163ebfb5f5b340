"""The delay from the deciding frame to the webhook, with two 1080p RTSP cameras, a worker and a matcher.

Usage: python benchmarks/alert_delay.py
"""

import json
import time

import cv2
import numpy as np
import orl
from servers import Hook, Service, free_port, mediamtx
from timing import run, timed

from streamwatch.simulation import corridor
from streamwatch.simulation.video import write_video

RATE, SECONDS, CAMERAS = 15, 39, 2
LEAD_IN = 5
"""Seconds of empty corridor, in which the service starts."""


def render(path):
    lens = corridor.Lens((1920, 1080), 1500)
    lanes = (-1.2, 0.4, -0.4, 1.2)
    walkers = [
        corridor.Walker(
            orl.shot(person, 2), start := LEAD_IN + 0.75 * person, start + 2.5, (lanes[person % 4],) * 2, (6.5, 3.5)
        )
        for person in orl.PEOPLE
    ]
    background = corridor.empty_corridor(lens)
    pictures = (corridor.draw(background, walkers, lens, number / RATE) for number in range(RATE * SECONDS))
    write_video(path, pictures, RATE, g=str(2 * RATE), bf="0")
    return path


def main(folder):
    (folder / "people").mkdir()
    for person in orl.PEOPLE:
        cv2.imwrite(str(folder / "people" / f"{person}.png"), orl.photo(person, 1))
    with mediamtx(folder, {"door": render(folder / "door.mp4")}) as server, Hook() as hook:
        address = f'transport.address = "tcp://127.0.0.1:{free_port()}"\n'
        source = f"rtsp://cam:s3cretPW@127.0.0.1:{server.port}/door"
        cameras = "".join(f'[[camera]]\nname = "{number}"\nsource = "{source}"\n' for number in range(CAMERAS))
        matcher = Service(folder, "matcher", f'{address}[[webhook]]\nurl = "{hook.url}"\nattach_picture = true')
        timed("-m", "streamwatch", "enroll", folder / "people", "--config", matcher.config)
        with matcher, Service(folder, "worker", address + cameras) as worker:
            time.sleep(SECONDS)
            counted = matcher.metric("alert_delay_seconds_count", sink="webhook")
            in_time = matcher.metric("alert_delay_seconds_bucket", sink="webhook", le="0.5")
            dropped, decoded = worker.metric("frames_dropped_total"), worker.metric("frames_decoded_total")
    first = {(alert := json.loads(body))["id"]: arrived - alert["end"] for arrived, _, body in hook.received[::-1]}
    median, high, most = 1000 * np.percentile(list(first.values()), (50, 95, 100))
    print(f"{len(first)} alerts: median {median:.0f} ms, 95th percentile {high:.0f} ms, longest {most:.0f} ms")
    with_scene = {(alert := json.loads(body))["id"]: bool(alert.get("scene")) for *_, body in hook.received[::-1]}
    print(f"{sum(with_scene.values())} of them came with their scene")
    print(f"The matcher's own histogram: {in_time:.0f} of {counted:.0f} within 500 ms")
    print(f"Frames dropped: {dropped:.0f} of {decoded:.0f}")


if __name__ == "__main__":
    run(main)
