"""Calibrates a pair of real cameras."""

from collections.abc import Callable
from contextlib import closing

from msgspec.structs import replace

from streamwatch.config import Config
from streamwatch.config.cameras import Pair
from streamwatch.errors import InputError
from streamwatch.files import check_writable
from streamwatch.outputs import CALIBRATION
from streamwatch.ptz import geometry
from streamwatch.ptz.mount import Mount
from streamwatch.ptz.onvif import Onvif
from streamwatch.ptz.survey import Survey, by_hand
from streamwatch.video.reader import fresh_frames

LARGEST_GOOD_ERROR = 0.02


def pair_called(config: Config, name: str | None) -> Pair:
    pairs = [pair for pair in config.pairs if name in (None, pair.master, pair.slave)]
    if len(pairs) != 1:
        raise InputError(
            "there are several pairs; name a camera of one" if pairs else "the settings have no such [[pair]]"
        )
    return pairs[0]


def connect(config: Config, pair: Pair) -> Onvif:
    if pair.onvif is None:
        raise InputError(f"the pair of {pair.master} has no onvif address, so its slave is a fixed camera")
    return Onvif(pair, config.camera(pair.slave))


def calibrate(config: Config, pair: Pair, say: Callable[[str], None]) -> None:
    check_writable(pair.calibration, CALIBRATION)
    master = next(fresh_frames(config.camera(pair.master), config.speed))
    slave = ((frame.time, frame.luma) for frame in fresh_frames(config.camera(pair.slave), config.speed))
    height, width = next(slave)[1].shape
    if pair.points:
        findings = by_hand(pair.points, master.bounds.width, height / width, steered=pair.onvif is not None)
        calibration = findings.calibration
        if pair.onvif:
            with closing(connect(config, pair)) as camera:
                if calibration.motors and camera.modes not in (("Absolute", "Absolute"), ("Absolute", None)):
                    raise InputError("pair.point: this camera has no absolute moves; give presets, not pan and tilt")
                calibration = replace(calibration, modes=camera.modes)
    elif pair.onvif:
        say("The slave will move about for a minute or two. Nobody should be walking by.")
        mount = Mount(pair, config.camera(pair.slave))
        with mount.running():
            findings = Survey(master.luma, slave, mount).run(say)
        calibration = findings.calibration
        say(f"A move takes {calibration.delay:.1f} s or more, and shows after {calibration.reaction:.1f} s.")
    else:
        findings = Survey(master.luma, slave, None).run(say)
        calibration = findings.calibration
    say(f"Placed {findings.placed} of {findings.tried} views in the master's picture.")
    if calibration.error:
        advice = " That is a lot: calibrate again when the scene is still." * (calibration.error > LARGEST_GOOD_ERROR)
        say(f"Error: {calibration.error * master.bounds.width:.1f} px of the master, on held-out views.{advice}")
    geometry.save(calibration, pair.calibration)
    say(f"Wrote {pair.calibration}.")
