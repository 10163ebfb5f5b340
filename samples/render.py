"""Renders the sample clip and gallery, and what the PTZ demo needs. Run with `make samples`."""

from pathlib import Path

import cv2
import orl

from streamwatch.ptz import geometry
from streamwatch.simulation.corridor import Lens, Walker, film
from streamwatch.simulation.filming import Camera
from streamwatch.simulation.onvif_device import KINDS
from streamwatch.simulation.rig import Rig
from streamwatch.simulation.video import write_video

HERE = Path(__file__).parent
RATE = 15
ENROLLED = (5, 10, 21, 30)
ENROLLED_PHOTO, FILMED_PHOTO = 1, 2
WALKS = (
    # person, start, metres sideways, metres away at the end, clothes
    (5, 0.4, (-0.5, -0.9), 3.0, (130, 80, 50)),
    (2, 1.6, (0.6, 1.1), 3.4, (60, 100, 60)),
    (10, 4.0, (0.2, 0.7), 3.0, (70, 60, 150)),
    (26, 5.4, (-0.7, -1.2), 3.2, (90, 90, 90)),
    (35, 8.0, (0.6, 1.2), 3.4, (50, 130, 160)),
    (30, 7.9, (-0.3, -0.9), 2.7, (120, 70, 110)),
)


def main():
    (HERE / "gallery").mkdir(exist_ok=True)
    for person in ENROLLED:
        cv2.imwrite(str(HERE / "gallery" / f"subject-{person:02}.jpg"), orl.photo(person, ENROLLED_PHOTO))
    walkers = [
        Walker(orl.shot(person, FILMED_PHOTO), start, start + (8.5 - nearest) / 1.2, sideways, (8.5, nearest), clothes)
        for person, start, sideways, nearest, clothes in WALKS
    ]
    pictures = film(walkers, Lens((768, 432), 700), Camera(seconds=13, noise=2), RATE)
    write_video(HERE / "corridor.mp4", pictures, RATE, crf=21, g=str(2 * RATE))
    (HERE / "hall").mkdir(exist_ok=True)
    for name, person in ("subject-05", 5), ("subject-10", 10), ("subject-30", 30), ("stranger", 2):
        cv2.imwrite(str(HERE / "hall" / f"{name}.jpg"), orl.photo(person, FILMED_PHOTO))
    with Rig(KINDS["absolute"]) as rig:
        geometry.save(rig.calibrate().calibration, HERE / "hall" / "calibration.json")


if __name__ == "__main__":
    main()
