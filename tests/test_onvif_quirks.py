"""PTZ cameras as they are sold."""

import re
import ssl
from contextlib import closing

import numpy as np
import pytest
import trustme
from msgspec.structs import replace
from test_ptz import CALIBRATION, crossing, pass_time, watched

from streamwatch.config.cameras import CameraLogin
from streamwatch.ptz.errors import RECALIBRATE, PtzError
from streamwatch.ptz.mount import Goal
from streamwatch.ptz.onvif import Onvif, stream_address
from streamwatch.simulation import dome
from streamwatch.simulation.onvif_device import PASSWORD, USERNAME, Abilities
from streamwatch.simulation.rig import Rig


def test_a_setting_forces_a_kind_of_move():
    with Rig(Abilities(("Absolute", "Continuous"), ("Absolute",))) as rig:
        for moves, modes in ("continuous", ("Continuous", "Absolute")), ("presets", (None, None)):
            with closing(Onvif(pair := replace(rig.pair, moves=moves), pair)) as camera:
                assert camera.modes == modes
            with pytest.raises(PtzError, match=RECALIBRATE):
                Onvif(pair, pair, CALIBRATION.modes)
        with pytest.raises(PtzError, match="does not offer relative"):
            Onvif(replace(rig.pair, moves="relative"), rig.pair)


@pytest.mark.parametrize("timeouts", ["ignored", "refused"])
def test_a_continuous_move_ends_without_a_timeout_or_stop(timeouts):
    with Rig(Abilities(("Continuous",), ("Continuous",), stop=False, timeouts=timeouts)) as rig:
        rig.cameras.dome.turn(1, 0.1, 3600)  # As a crash would leave it.
        pass_time(rig, mount := rig.mount(), 1)
        mount.go(Goal(np.array([0.5, 0, 0])))
        pass_time(rig, mount, 1.5)
        assert not rig.cameras.dome.moving and mount.failures == 0
        assert rig.cameras.dome.position() == pytest.approx(np.add(dome.HOME, (0.095, 0, 0)), abs=0.01)
        mount.park()


@pytest.mark.parametrize("quirk", [{"always_idle": True}, {"calls_per_connection": 1}])
def test_a_hand_off_succeeds_despite_a_wrong_status_or_dropped_connections(quirk):
    with Rig(Abilities(**quirk), dome.Build(degrees_per_second=25)) as rig:
        worker = rig.worker(CALIBRATION)
        watched(rig, worker, [crossing(5, 1)], 6)
    mount = worker.steering.mount
    assert (mount.operated, mount.failures, worker.steering.tally.won) == (False, 0, 1)


def test_the_largest_streams_address_is_asked_for():
    with Rig(Abilities(clock_error=-900)) as rig:
        login = CameraLogin(username=USERNAME, password=PASSWORD)
        assert stream_address(rig.cameras.url, login) == "rtsp://127.0.0.1:554/main?a=1&b=2"


def test_onvif_over_tls_trusts_what_the_slave_camera_does(tmp_path):
    rig, authority, context = Rig(Abilities()), trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    rig.cameras.socket = context.wrap_socket(rig.cameras.socket, server_side=True)
    pair = replace(rig.pair, onvif=rig.cameras.url.replace("http", "https"))
    with rig:
        with pytest.raises(PtzError, match="not trusted") as refusal:
            Onvif(pair, CameraLogin())
        fingerprint = re.search(r'fingerprint = "(\w+)"', str(refusal.value))[1]
        for slave in CameraLogin(trust=tmp_path / "ca.pem"), CameraLogin(fingerprint=fingerprint):
            with closing(Onvif(pair, slave)) as camera:
                assert camera.status().position == pytest.approx(dome.HOME)
