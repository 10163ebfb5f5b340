"""`doctor`'s checks of a camera and of a pair."""

import time
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from streamwatch.alerts.pictures import jpeg
from streamwatch.arrays import Image
from streamwatch.config import Config
from streamwatch.config.cameras import Camera, Pair, Speed
from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.quality import BAND_EDGES
from streamwatch.faces.views import crop
from streamwatch.files import save_picture
from streamwatch.ptz import geometry
from streamwatch.ptz.onvif import Onvif
from streamwatch.service.camera import assumptions
from streamwatch.tracking.straightening import Straightener
from streamwatch.tracking.worker import Worker
from streamwatch.video import live
from streamwatch.video.connecting import WRONG_LOGIN, SourceError
from streamwatch.video.faults import FAULTS, PATIENCE_SECONDS, PictureCheck
from streamwatch.video.frame import Frame
from streamwatch.video.zones import Zones

WATCH_SECONDS, STILL_SECONDS = 2, 6.5
GOOD_EYE_DISTANCE = 10


def check_camera(camera: Camera, speed: Speed, picture: Path | None) -> str:
    feed, finder, check = live.Feed(camera, speed), FaceFinder(), PictureCheck(patience=0)
    straightener = Straightener.within(camera.framing, finder)
    worker = Worker(camera.name, finder, Aligner(), Zones(camera.ignore), straightener=straightener)
    try:
        times = _watch(feed, worker, check)
    except SourceError as error:
        advice = "; correct its login" if str(error) == WRONG_LOGIN else "; check that it is on, and its source"
        raise SourceError(f"{error}{advice * (';' not in str(error))}") from None
    if (last := worker.frame) is None:
        raise SourceError(FAULTS["unanalysed"])
    image, distances = _drawn(last, Zones(camera.ignore).turned(last.geometry.turns - last.declared.turns))
    # The first frames arrive in a burst, which would skew a mean.
    rate = 1 / max(float(np.median(np.diff(times))), 1e-3) if len(times) > 1 else 0
    text = f"{last.decoded.width}×{last.decoded.height} at {rate:.0f} frames a second"
    text += "".join(f"; {each}" for each in assumptions(feed, worker))
    if distances:
        text += f"; eye distances {', '.join(f'{distance:.0f}' for distance in sorted(distances))} px"
        text += "; zoom in or move closer if faces get no larger" * (max(distances) < GOOD_EYE_DISTANCE)
    if picture:
        save_picture(picture, jpeg(image))
        text += f"; saved {picture}"
    if check.fault == "frozen" or (check.fault and not worker.faces_seen):
        raise SourceError(f"{FAULTS[check.fault]} ({text})")
    return text


def _watch(feed: live.Feed, worker: Worker, check: PictureCheck) -> list[float]:
    """The times of the frames. A picture that has not changed yet is watched for longer, as it may be frozen."""
    times: list[float] = []
    with closing(live.frames(feed)) as frames:
        for frame in frames:
            if feed.blind_since and time.monotonic() - feed.blind_since > PATIENCE_SECONDS:
                raise SourceError(f"{FAULTS['unanalysed']}; set it to send a keyframe every 2 s")
            if frame:
                times.append(frame.time)
                worker.process(frame)
                check.see(frame)
                if frame.time - times[0] >= (WATCH_SECONDS if check.lively and not check.fault else STILL_SECONDS):
                    break
    return times


def _drawn(frame: Frame, zones: Zones) -> tuple[Image, list[float]]:
    plain = frame.cut(frame.bounds, (frame.bounds.width, frame.bounds.height))
    tinted, aligner, distances = plain.copy(), Aligner(), []
    zones.paint(tinted, (0, 0, 200))
    image = cv2.addWeighted(plain, 0.55, tinted, 0.45, 0)
    for face in FaceFinder().find(frame, [frame.bounds]):
        if not zones.cover(face.centre, frame.bounds):
            distances.append(distance := crop(frame, face).measured(aligner).eye_distance)
            colour = (
                (0, 220, 0)
                if distance >= GOOD_EYE_DISTANCE
                else (0, 200, 255)
                if distance >= BAND_EDGES[0]
                else (0, 0, 255)
            )
            x, y, width, height = face.box.round().astype(int).tolist()
            cv2.rectangle(image, (x, y), (x + width, y + height), colour, 1)
            cv2.putText(image, f"{distance:.0f} px", (x, max(y - 4, 14)), colour, cv2.FontFace("sans"), 16, 600)
    return image, distances


def check_pair(config: Config, pair: Pair) -> str:
    calibration = geometry.load(pair.calibration)
    if pair.onvif is None:
        return "two fixed cameras, calibrated"
    with closing(Onvif(pair, config.camera(pair.slave), calibration.modes)) as slave:
        slave.home_preset(pair.home_preset)
    return f"calibrated; steered by {(slave.modes[0] or 'preset').lower()} moves"
