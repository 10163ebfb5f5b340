"""Steering, against the simulated pair. Its clock does not wait, but its ONVIF is real HTTP."""

import asyncio
import math
from dataclasses import replace as changed
from pathlib import Path

import numpy as np
import onvif
import orl
import pytest
from msgspec.structs import replace
from servers import free_port
from support import people

from streamwatch.config.cameras import Point
from streamwatch.errors import InputError
from streamwatch.ptz import geometry
from streamwatch.ptz.aiming import Aiming
from streamwatch.ptz.errors import WRONG_LOGIN
from streamwatch.ptz.geometry import Calibration, Sight, Window
from streamwatch.ptz.joining import EYE_DISTANCE_METRES, Spot, join
from streamwatch.ptz.mount import HOME, Goal
from streamwatch.ptz.survey import by_hand
from streamwatch.replay.judging import result_of
from streamwatch.replay.results import Keep
from streamwatch.simulation import dome, samples
from streamwatch.simulation.cameras import MASTER
from streamwatch.simulation.corridor import EYE_HEIGHT, Walker
from streamwatch.simulation.onvif_device import KINDS, PASSWORD, USERNAME, Abilities
from streamwatch.simulation.rig import Rig
from streamwatch.tracklet import SLAVE

CALIBRATION = geometry.load(samples.folder() / "hall" / "calibration.json")


def crossing(person, start, sideways=(-2.6, 1.4)):
    return Walker(orl.shot(person, 2), start, start + 4.5, sideways, (8.4, 5.9))


def watched(rig, worker, walkers, seconds):
    return [each for _, sent in rig.watch(worker, walkers, rig.time + seconds) for each in sent]


def pass_time(rig, mount, seconds):
    until = rig.time + seconds
    while rig.time < until:
        rig.advance(mount)


@pytest.fixture
def judged(recogniser, gallery):
    def judge(tracklets, method="mds"):
        search = recogniser.search(gallery)
        search.method = method
        return result_of(Path("hall"), 0, tracklets, recogniser.matcher(search), Keep(tracks=True, pictures=True))

    return judge


LIMITED = {
    "Relative": Abilities(ignored_moves=("Absolute",), stop=False, digest=True),
    "Continuous": KINDS["continuous"],
    None: KINDS["presets"],
}
"""By the moves that calibration is to settle on."""


@pytest.mark.parametrize("kind", LIMITED)
def test_a_limited_camera_is_calibrated_and_gets_a_close_up(kind, judged):
    with Rig(LIMITED[kind]) as rig:
        calibration = rig.calibrate().calibration
        worker = rig.worker(calibration)
        tracklets = watched(rig, worker, [crossing(5, rig.time + 1.5)], 6.5) + worker.finish()
    assert calibration.modes == (kind, kind) and calibration.error * MASTER.size[0] < 8
    [alert] = judged(tracklets).alerts
    assert alert.best.person == "subject-05" and alert.best.eye_distance > 15
    assert {view.camera for view in alert.best.views} == {0, SLAVE}
    assert worker.steering.tally.won == 1


def test_two_people_side_by_side_each_get_their_own_close_up_and_the_slave_goes_back_to_sleep(judged):
    with Rig(KINDS["absolute"]) as rig:
        worker = rig.worker(CALIBRATION)
        watched(rig, worker, [], 2)
        assert not worker.steering.awake and worker.slave.frames_analysed == 0
        tracklets = watched(rig, worker, [crossing(5, 2, (2.2, -1.9)), crossing(10, 2, (2.8, -1.3))], 10)
        assert not worker.steering.awake and rig.cameras.dome.position() == pytest.approx(dome.HOME)
    for method in "mds", "s2r2":
        alerts = {alert.best.person: alert.best for alert in judged(tracklets, method).alerts}
        assert sorted(alerts) == ["subject-05", "subject-10"]
        left, right = ([view for view in alerts[name].views if view.camera == 0] for name in sorted(alerts))
        assert abs(left[0].box[0] - MASTER.project(*along(2.2, -1.9, left[0].time))[0]) < 15
        assert abs(right[0].box[0] - MASTER.project(*along(2.8, -1.3, right[0].time))[0]) < 15


def along(first, last, time):
    x, depth = crossing(5, 2, (first, last)).place(time)
    return x, EYE_HEIGHT, depth


def test_two_fixed_cameras_are_paired_without_steering(judged):
    with Rig(KINDS["absolute"], dome.Build(widest_focal_length=1800)) as rig:
        rig.pair = replace(rig.pair, onvif=None)
        worker = rig.worker(rig.calibrate().calibration)
        result = judged(watched(rig, worker, [crossing(5, 0.5, (0.2, 1.2))], 5) + worker.finish())
    assert people(result) == ["subject-05"] and len(result.tracks) == 1 and rig.cameras.device.calls == []
    assert {view.camera for view in result.alerts[0].best.views} == {0, SLAVE}


def test_a_plain_scene_is_refused_and_points_by_hand_serve(judged):
    points = []
    for x, y in (100, 100), (540, 100), (320, 150), (100, 220), (540, 220):
        ray = np.linalg.solve(MASTER.matrix, (x, y, 1)) * 7 + MASTER.position - (0.6, 2.0, 0)
        turn = np.degrees([math.atan2(ray[0], ray[2]), math.atan2(ray[1], math.hypot(ray[0], ray[2]))])
        pan, tilt = (turn / dome.HALF_TRAVEL_DEGREES).tolist()
        points.append(Point(x=x, y=y, width=228, pan=pan, tilt=tilt, zoom=0.5))
    with Rig(KINDS["absolute"]) as rig:
        rig.cameras.plain = True
        with pytest.raises(InputError, match=r"pair\.point"):
            rig.calibrate()
        worker = rig.worker(replace(by_hand(points, 640, 9 / 16, True).calibration, modes=("Absolute", "Absolute")))
        tracklets = watched(rig, worker, [crossing(5, rig.time + 1.5)], 6.5) + worker.finish()
    assert people(judged(tracklets)) == ["subject-05"]
    with pytest.raises(InputError, match="not on one line"):
        by_hand(points[:2], 640, 9 / 16, True)


@pytest.mark.parametrize("digest", [False, True])
def test_both_logins_work_on_a_camera_whose_clock_is_off(digest):
    with Rig(Abilities(digest=digest, clock_error=600)) as rig:
        right, wrong = (rig.mount(pair) for pair in (rig.pair, replace(rig.pair, password="hunter2")))
        for mount in right, wrong:
            mount.step(0)
    assert (right.trouble, wrong.trouble) == (None, WRONG_LOGIN)


def test_a_crash_during_a_continuous_move_leaves_the_camera_stopped_and_a_restart_takes_it_home():
    with Rig(KINDS["continuous"]) as rig:
        crashing = rig.mount()
        crashing.step(0)
        crashing.go(Goal(np.array([0.5, 0, 0])))
        crashing.step(0)
        pass_time(rig, None, 1.5)
        assert not rig.cameras.dome.moving and 0.1 < rig.cameras.dome.position()[0] < 0.3
        pass_time(rig, rig.mount(), 2)
        assert rig.cameras.device.calls[-2:] == ["Stop", "GotoHomePosition"]
        assert rig.cameras.dome.position() == pytest.approx(dome.HOME)


def test_each_axis_uses_the_best_move_that_it_has_and_home_may_be_a_preset():
    with Rig(changed(KINDS["mixed"], home=False, presets={"7": (0.3, 0, 0)})) as rig:
        homeless = rig.mount()
        homeless.step(0)
        assert "home_preset" in homeless.trouble
        mount = rig.mount(replace(rig.pair, home_preset="Preset 7"))
        pass_time(rig, mount, 2)
        mount.go(Goal(np.array([-0.1, 0.2, 1.0])))
        pass_time(rig, mount, 2)
        assert rig.cameras.dome.position() == pytest.approx((-0.1, 0.2, 0.4), abs=0.01)
        mount.go(HOME)
        pass_time(rig, mount, 2)
        assert rig.cameras.dome.position() == pytest.approx((0.3, 0, 0))


@pytest.mark.parametrize("status", [True, False])
def test_an_operator_keeps_the_controls_until_they_have_let_go_for_a_while(status):
    with Rig(Abilities(status=status)) as rig:
        rig.pair = replace(rig.pair, operator_seconds=4)
        worker, walkers = rig.worker(CALIBRATION), [crossing(5, 1), crossing(10, 5)]
        watched(rig, worker, walkers, 3.6)
        rig.cameras.dome.turn(0, -0.2, 1)
        watched(rig, worker, walkers, 1)
        calls = len(rig.cameras.device.calls)
        watched(rig, worker, walkers, 3)
        assert worker.steering.mount.operated and len(rig.cameras.device.calls) == calls
        watched(rig, worker, [], 3.5)
        assert not worker.steering.mount.operated and rig.cameras.device.calls[calls] == "GotoHomePosition"


@pytest.mark.parametrize("fault", ["refusing", "unreachable"])
def test_the_master_carries_on_without_its_slave(fault, judged):
    with Rig(Abilities(refusing=True)) as rig:
        if fault == "unreachable":
            rig.pair = replace(rig.pair, onvif=f"http://127.0.0.1:{free_port()}")
        worker = rig.worker(CALIBRATION)
        near = Walker(orl.shot(5, 2), 0, 2, (-0.3, 0.3), (3, 2.5))
        assert people(judged(watched(rig, worker, [near], 2) + worker.finish())) == ["subject-05"]
    assert {"refusing": "refuses", "unreachable": "cannot be reached"}[fault] in worker.steering.mount.trouble


def test_a_client_built_from_onvifs_own_wsdl_drives_the_simulator():
    async def drive(port):
        wsdl = Path(onvif.__file__).parent / "wsdl"
        camera = onvif.ONVIFCamera("127.0.0.1", port, USERNAME, PASSWORD, wsdl_dir=wsdl, adjust_time=True)
        try:
            await camera.update_xaddrs()
            [_, profile] = await (await camera.create_media_service()).GetProfiles()
            ptz = await camera.create_ptz_service()
            [node], [preset] = await ptz.GetNodes(), await ptz.GetPresets({"ProfileToken": profile.token})
            options = await ptz.GetConfigurationOptions({"ConfigurationToken": profile.PTZConfiguration.token})
            place = {"PanTilt": {"x": 0.2, "y": -0.1}, "Zoom": {"x": 0.5}}
            await ptz.AbsoluteMove({"ProfileToken": profile.token, "Position": place})
            rig.time += 5
            return node, preset, options, await ptz.GetStatus({"ProfileToken": profile.token})
        finally:
            await camera.close()

    with Rig(Abilities(clock_error=300, presets={"1": (0, 0, 0)})) as rig:
        node, preset, options, status = asyncio.run(drive(rig.cameras.server_port))
    assert node.HomeSupported and node.SupportedPTZSpaces.AbsoluteZoomPositionSpace[0].XRange.Min == 0
    assert (preset.Name, options.PTZTimeout.Max.seconds, status.MoveStatus.Zoom) == ("Preset 1", 10, "IDLE")
    assert (status.Position.PanTilt.x, status.Position.Zoom.x) == (0.2, 0.5)


METRE = 0.12
SIGHT = Sight(HOME, np.array([[3 * METRE, 0, 0.5 - 1.5 * METRE], [0, 3 * METRE, 0.15]]), 9 / 16)


def spot(track, metres, speed=0.0):
    return Spot(
        track, np.array([0.5 + metres * METRE, 0.25]), EYE_DISTANCE_METRES * METRE, np.array([speed * METRE, 0])
    )


def joins(seen, known):
    return {face.track: other.track for face, other in join(seen, known, SIGHT, 0.6, 0).items()}


def test_parallax_that_puts_a_face_on_its_neighbour_does_not_join_it_to_them():
    assert joins([spot(11, 0), spot(12, 0.6)], [spot(1, -0.6), spot(2, 0)]) == {11: 1, 12: 2}


def test_a_face_is_left_alone_when_in_doubt():
    assert joins([spot(11, 0)], [spot(1, -0.3), spot(2, 0.3)]) == {}
    assert joins([spot(11, -0.3), spot(12, 0.3)], [spot(1, 0)]) == {}
    assert joins([spot(11, -1)], [spot(1, 1)]) == {}


def test_whoever_is_about_to_leave_comes_first_and_is_led():
    with Rig(Abilities()) as rig:
        aiming, faces = Aiming(rig.pair, CALIBRATION), [spot(1, -2.5, 0.3), spot(2, 0.5, 1.2)]
    first, second = (aiming.choose(aiming.wanted(faces, 640), faces, 9 / 16, 960, None) for _ in range(2))
    ahead, behind = (sight.to_master(np.array([0.5, 9 / 32]))[0] for sight in (first, second))
    assert ahead > faces[1].centre[0] + 1.5 * METRE and behind < 0.35
    aiming.captured.add(1)
    assert aiming.wanted(faces, 640) == faces[1:] and aiming.wanted(faces, 4000) == []


def test_a_jittering_target_does_not_move_the_motor():
    with Rig(Abilities()) as rig:
        aiming = Aiming(rig.pair, CALIBRATION)
    sight = aiming.choose([spot(1, 0)], [spot(1, 0)], 9 / 16, 960, None)
    for face in spot(1, 0.1, -0.2), spot(1, -0.15, 0.3):
        assert aiming.choose([face], [face], 9 / 16, 960, sight) is sight


def test_a_calibration_file_that_is_missing_or_wrong_says_so(tmp_path):
    with pytest.raises(InputError, match="ptz calibrate"):
        geometry.load(tmp_path / "a.json")
    (tmp_path / "a.json").write_text('{"slave_height": 0.5}')
    with pytest.raises(InputError, match="not a calibration"):
        geometry.load(tmp_path / "a.json")
    geometry.save(
        fixed := Calibration(slave_height=0.5, windows=[Window(None, ((1, 0, 0), (0, 1, 0)))]), tmp_path / "a.json"
    )
    assert geometry.load(tmp_path / "a.json") == fixed
