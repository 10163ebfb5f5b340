"""A pair as an operator runs it, against the simulator in real time."""

import time

from servers import Hook, Prometheus, Service
from support import IN_CLIP, json_lines, streamwatch
from test_ptz import crossing
from test_service import stored

from streamwatch.simulation.cameras import SimulatedCameras
from streamwatch.simulation.dome import Build
from streamwatch.simulation.onvif_device import KINDS, PASSWORD, USERNAME


def pair_settings(site):
    return f"""
[[camera]]
name = "hall"
source = "{site.url}/master"
[[camera]]
name = "dome"
source = "{site.url}/slave"
username = "{USERNAME}"
password = "{PASSWORD}"
[[pair]]
master = "hall"
slave = "dome"
onvif = "{site.url}"
calibration = "hall.json"
apart_metres = 0.6
"""


def test_from_calibration_to_an_alert_with_both_views_and_on_without_the_slave(store, tmp_path):
    with SimulatedCameras(KINDS["presets"], build=Build(zoom_seconds=1.5)) as site, Hook() as hook:
        service = Service(tmp_path, "run", f'{pair_settings(site)}[[webhook]]\nurl = "{hook.url}"')
        assert "ptz calibrate" in streamwatch("run", "--config", service.config, status=2).stderr
        assert "preset 3: Preset 3" in streamwatch("ptz", "status", "--config", service.config).stdout
        assert "Placed 7 of 7" in streamwatch("ptz", "calibrate", "--config", service.config).stdout
        with service, Prometheus(tmp_path, service) as prometheus:
            service.expect(lambda: service.metric("camera_up") == 2 and prometheus.query("streamwatch_ptz_up") == [1])
            service.expect(lambda: undecoded(service) > 10)
            site.walkers = [crossing(5, time.monotonic() + 6 * turn) for turn in range(5)]
            alert = service.expect(hook.messages)[0]
            assert (alert["person"], alert["source"]) == ("subject-05", "hall")
            service.expect(lambda: any(each.best.eye_distance > 15 for each in stored(store)))
            service.expect(lambda: service.metric("ptz_handoffs_total", outcome="won"))
            prometheus.expect_dashboard(ptz=True)
            site.device.abilities.refusing = True
            service.expect(lambda: service.metric("ptz_up") == 0 and service.metric("ptz_failures_total"))
            verdicts = service.metric("verdicts_total")
            service.expect(lambda: service.metric("verdicts_total") > verdicts)
        assert len({message["id"] for message in hook.messages()}) == 1
        assert PASSWORD not in service.log and "Traceback" not in service.log


def undecoded(service):
    return service.metric("frames_received_total", camera="dome") - service.metric(
        "frames_decoded_total", camera="dome"
    )


def test_the_demo_finds_people_whom_the_master_alone_would_miss():
    done = streamwatch("demo", "--ptz", "--json")
    assert [alert["person"] for alert in json_lines(done)] == IN_CLIP
    assert "The slave got 4 of 4 walkers" in done.stderr
