"""The whole service, as an operator runs it."""

import base64
import hmac
import json
import os
import re
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import cv2
import numpy as np
import orl
import pytest
from paho.mqtt.client import CallbackAPIVersion, Client
from servers import Hook, Prometheus, Service, free_port, mediamtx, mosquitto, small_disk, tool, wait_for
from support import GALLERY, clip, json_lines, streamwatch, walker

from streamwatch.config.sinks import Mqtt
from streamwatch.sinks.mqtt import MqttSink
from streamwatch.store import alerts, people


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    passing = [walker(5, sideways=(-0.35, -0.3)), walker(2, sideways=(0.3, 0.35))]
    return {
        "pair": clip(folder / "pair.mp4", passing, seconds=4),
        "strangers": clip(
            folder / "strangers.mp4", [walker(2, sideways=(-0.3, -0.3)), walker(26, sideways=(0.3, 0.3))]
        ),
        "passing": clip(folder / "passing.mp4", [walker(2, end=1)], seconds=3),
        "two-visits": clip(folder / "two.mp4", [walker(5), walker(30, 4, 6, photo=2, depth=(2.6, 2.2))], seconds=7),
    }


def rtsp_camera(server, name, path=None, password="s3cretPW"):
    source = f"rtsp://127.0.0.1:{server.port}/{path or name}"
    return f'[[camera]]\nname = "{name}"\nsource = "{source}"\nusername = "cam"\npassword = "{password}"\n'


def file_camera(name, path, extra=""):
    return f'[[camera]]\nname = "{name}"\nsource = "{path}"\n{extra}\n'


def subscribe(broker):
    received, client = [], Client(CallbackAPIVersion.VERSION2)
    client.on_connect = lambda *_: client.subscribe("#", 1)
    client.on_message = lambda _, __, message: received.append(message)
    client.connect("127.0.0.1", broker.port)
    client.loop_start()
    return client, received


def stored(store):
    with store.reading() as connection:
        return alerts.summaries(connection)


def test_mqtt_status_stays_online_until_the_last_matcher_leaves(tmp_path):
    with mosquitto(tmp_path) as broker:
        client, published = subscribe(broker)

        def statuses():
            return [message.payload.decode() for message in published if message.topic == "streamwatch/status"]

        first, second = (MqttSink(Mqtt(host="127.0.0.1", port=broker.port), "site") for _ in range(2))
        first.start()
        wait_for(lambda: statuses() == ["online"])
        second.start()
        wait_for(lambda: statuses() == ["online"] * 2)
        first.close()
        wait_for(lambda: statuses()[2:] == ["offline", "online"])
        second.close()
        wait_for(lambda: statuses()[4:] == ["offline"])
        client.loop_stop()
        client, published = subscribe(broker)
        assert wait_for(statuses) == ["offline"]
        client.loop_stop()


def test_a_person_on_rtsp_reaches_the_webhook_mqtt_and_prometheus(clips, store, tmp_path):
    with mediamtx(tmp_path, {"door": clips["pair"]}) as camera, mosquitto(tmp_path) as broker, Hook() as hook:
        client, published = subscribe(broker)
        service = Service(tmp_path, "run", file_camera("later", "not-yet.mp4"))
        sinks = (
            f'[[webhook]]\nurl = "{hook.url}"\nsecret = "k3y"\nattach_picture = true\n'
            f'[[mqtt]]\nhost = "127.0.0.1"\nport = {broker.port}\nattach_picture = true\n'
        )
        service.configure(file_camera("later", "not-yet.mp4") + sinks)

        with service, Prometheus(tmp_path, service) as prometheus:
            service.expect(lambda: prometheus.query("streamwatch_alert_delay_seconds_count"))
            service.configure(rtsp_camera(camera, "door") + sinks)
            service.process.send_signal(signal.SIGHUP)

            [alert] = service.expect(hook.messages)
            assert (alert["person"], alert["state"], alert["source"], alert["list"]) == (
                "subject-05",
                "open",
                "door",
                "default",
            )
            assert alert["url"] == f"{service.page}/alerts/{alert['id']}"
            assert "candidates" not in alert and abs(alert["start"] - time.time()) < 30
            assert cv2.imdecode(np.frombuffer(base64.b64decode(alert["picture"]), np.uint8), 1).shape[1] > 380
            _, headers, body = hook.received[0]
            assert headers["X-Streamwatch-Signature"] == "sha256=" + hmac.new(b"k3y", body, "sha256").hexdigest()

            service.expect(lambda: any(message.topic == "streamwatch/alert" for message in published))
            by_topic = {message.topic: message.payload for message in published}
            assert json.loads(by_topic["streamwatch/alert"])["id"] == alert["id"]
            assert by_topic["streamwatch/picture"].startswith(b"\xff\xd8")
            [discovery] = [
                json.loads(by_topic[topic]) for topic in by_topic if topic.startswith("homeassistant/event/")
            ]
            assert discovery["state_topic"] == "streamwatch/alert"

            service.expect(lambda: prometheus.query('sum(streamwatch_alerts_total{state="open"})') == [1])
            prometheus.expect_dashboard(ptz=False)
            exposed = service.get("/metrics").text
            subprocess.run([tool("promtool"), "check", "metrics"], input=exposed, text=True, check=True)
            assert "subject" not in exposed + service.log and "T0KEN" not in service.log

            streamwatch("alerts", "reject", alert["id"][:8], "--config", service.config)
            service.expect(lambda: len(hook.messages()) == 2)
            assert [(each["id"], each["state"]) for each in hook.messages()] == [
                (alert["id"], "open"),
                (alert["id"], "rejected"),
            ]
        client.loop_stop()


def test_killing_the_matcher_and_the_sinks_loses_no_alert_and_doubles_none(clips, store, tmp_path):
    hook, address = Hook(), f'transport.address = "tcp://127.0.0.1:{free_port()}"\n'
    with mosquitto(tmp_path) as broker:
        sinks = f'[[webhook]]\nurl = "{hook.url}"\n[[mqtt]]\nhost = "127.0.0.1"\nport = {broker.port}\n'
        with Service(tmp_path, "matcher", address + sinks) as matcher:
            matcher.expect(lambda: matcher.get("/readyz").is_success)
            broker.kill()
            with Service(tmp_path, "worker", address + file_camera("door", clips["two-visits"])) as worker:
                matcher.expect(lambda: stored(store) and matcher.metric("sink_failures_total", sink="webhook"))
                matcher.kill()
                worker.expect(lambda: "the file has ended" in worker.log and worker.metric("backlog_messages") > 1)
                assert worker.get("/readyz").status_code == 503 and worker.get("/healthz").is_success
                broker.start()
                client, published = subscribe(broker)
                with hook:
                    matcher.start()
                    matcher.expect(lambda: len(stored(store)) == 2 and worker.metric("backlog_messages") <= 1)
                    ids = {alert.id for alert in stored(store)}
                    matcher.expect(lambda: {each["id"] for each in hook.messages()} == ids)
                    matcher.expect(
                        lambda: {json.loads(m.payload)["id"] for m in published if m.topic.endswith("/alert")} == ids
                    )
                client.loop_stop()
                assert worker.metric("tracklets_dropped_total") == 0
    assert [(alert.best.person, alert.state) for alert in stored(store)] == [
        ("subject-30", "open"),
        ("subject-05", "open"),
    ]


def test_cameras_come_back_by_themselves_and_do_not_disturb_each_other(clips, store, tmp_path):
    killed, frozen, late = (mediamtx(tmp_path, {"door": clips["strangers"]}) for _ in range(3))
    with killed, frozen, Hook() as hook:
        cameras = "".join(
            rtsp_camera(server, name, "door")
            for name, server in (("killed", killed), ("frozen", frozen), ("late", late))
        )
        settings = f'silent_after_seconds = 3\n{cameras}[[webhook]]\nurl = "{hook.url}"\nreport_silence = true\n'
        with Service(tmp_path, "run", settings) as service:
            service.expect(lambda: service.metric("camera_up") == 2)
            killed.kill()
            frozen.process.send_signal(signal.SIGSTOP)
            with late:
                service.expect(lambda: service.metric("camera_up", camera="late") == service.metric("camera_up") == 1)
                service.expect(
                    lambda: {"killed", "frozen"} <= {notice["source"] for notice in hook.messages("silence")}
                )
                killed.start()
                frozen.process.send_signal(signal.SIGCONT)
                service.expect(lambda: service.metric("camera_up") == 3, seconds=10)
                service.expect(
                    lambda: (
                        [n["state"] for n in hook.messages("silence") if n["source"] == "frozen"] == ["silent", "back"]
                    )
                )

                crashed, hung, untouched = service.descendants()[-3:]
                command_lines = "".join(Path(f"/proc/{pid}/cmdline").read_text() for pid in service.descendants())
                os.kill(crashed, signal.SIGSEGV)
                os.kill(hung, signal.SIGSTOP)
                service.expect(
                    lambda: service.metric("camera_restarts_total") == 2 and service.metric("camera_up") == 3
                )
                assert untouched in service.descendants()
            assert "s3cretPW" not in service.log + service.get("/metrics").text + command_lines


def test_strangers_leave_nothing_and_the_watchlist_changes_without_a_restart(clips, store, tmp_path):
    def contents():
        with store.reading() as connection:
            return [
                list(connection.exec_driver_sql(f"SELECT * FROM {table}")) for table in ("photos", "alerts", "outbox")
            ]

    before = contents()
    with Service(tmp_path, "run", file_camera("door", clips["passing"], "loop = true")) as service:
        service.expect(lambda: service.metric("verdicts_total", verdict="no_match"))
        assert contents() == before
        assert {path.name.partition("-")[0] for path in (tmp_path / "state").iterdir()} == {"streamwatch.db"}

        cv2.imwrite(str(tmp_path / "new.png"), orl.photo(2, 4))
        streamwatch(
            "enroll", "Zebediah Quux", tmp_path / "new.png", "--reason", "Xyzzy reason", "--config", service.config
        )
        [alert] = service.expect(lambda: stored(store))
        with store.reading() as connection:
            [photo] = people.stored_photos(connection, alert.person_id)
            evidence, features = connection.exec_driver_sql(
                "SELECT evidence, features FROM alerts JOIN photos USING (person_id)"
            ).one()
        traces = [
            b"Zebediah",
            b"Xyzzy",
            photo["picture"][1000:1040],
            photo["picture"][-60:-20],
            evidence[-200:-160],
            features[:40],
        ]

        def on_disk():
            everything = subprocess.run(["cat", *(tmp_path / "state").iterdir()], capture_output=True).stdout
            return [trace in everything for trace in traces]

        assert sum(on_disk()) >= 4
        streamwatch("people", "erase", "Zebediah Quux", "--config", service.config)
        service.expect(lambda: service.metric("watchlist_people") == 4)
        assert not any(on_disk())
        assert "Zebediah" not in service.log


def test_systemd_is_told_a_bad_reload_is_survived_and_the_stop_is_clean(clips, store, tmp_path):
    camera = file_camera("door", clips["pair"], "loop = true")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0streamwatch-test-{os.getpid()}")
        notices = []

        def listen():
            while b"STOPPING=1" not in notices:
                notices.append(manager.recv(99))

        threading.Thread(target=listen, daemon=True).start()
        with Service(tmp_path, "run", camera, NOTIFY_SOCKET=f"@streamwatch-test-{os.getpid()}") as service:
            service.expect(lambda: stored(store))
            processes = service.descendants()
            for bad, reason in (
                ("colour = 1", "camera[1].colour: unknown key"),
                ('[matching]\nmodel = "gone"', "gone: No such file"),
            ):
                service.configure(camera + bad)
                service.process.send_signal(signal.SIGHUP)
                service.expect(lambda: reason in service.log)  # noqa: B023
            assert (service.metric("reload_successful"), service.metric("camera_up")) == (0, 1)
            service.configure(camera + '[matching]\nmethod = "s2r2"')
            service.process.send_signal(signal.SIGHUP)
            service.expect(lambda: service.metric("reload_successful"))
            assert service.descendants() == processes
            service.process.terminate()
            assert service.process.wait(20) == 0
        wait_for(lambda: b"STOPPING=1" in notices)
    assert notices[:2] == [b"READY=1", b"WATCHDOG=1"] and b"RELOADING=1" in notices
    assert "Traceback" not in service.log
    wait_for(lambda: not Path(f"/proc/{processes[-1]}").exists())


def test_a_full_disk_withholds_acknowledgements_and_fails_readiness(clips, tmp_path):
    with small_disk(tmp_path / "state", 8) as state:
        address = f'transport.address = "tcp://127.0.0.1:{free_port()}"\n'
        matcher = Service(tmp_path, "matcher", address)
        streamwatch("enroll", GALLERY, "--config", matcher.config)
        with matcher:
            matcher.expect(lambda: matcher.get("/readyz").is_success)
            with pytest.raises(OSError, match="No space"):
                (state / "filler").write_bytes(bytes(9 << 20))
            with Service(tmp_path, "worker", address + file_camera("door", clips["pair"])) as worker:
                worker.expect(lambda: "does not acknowledge" in worker.log)
                assert matcher.get("/readyz").status_code == 503 and matcher.metric("store_failures_total")
                (state / "filler").unlink()
                matcher.expect(lambda: matcher.get("/readyz").is_success and worker.get("/readyz").is_success)
            [alert] = json_lines(streamwatch("alerts", "list", "--json", "--config", matcher.config))
            assert alert["person"] == "subject-05"


def test_the_doctor_says_what_to_fix_and_draws_the_picture(clips, store, tmp_path):
    with mediamtx(tmp_path, {"door": clips["strangers"]}) as camera, mosquitto(tmp_path) as broker, Hook() as hook:
        settings = (
            rtsp_camera(camera, "../door", "door")
            + "ignore = [[[0.5, 0], [1, 0], [1, 1], [0.5, 1]]]\n"
            + rtsp_camera(camera, "locked", "door", password="wr0ngPW")
            + f'[[webhook]]\nurl = "{hook.url}"\n[[mqtt]]\nhost = "127.0.0.1"\nport = {broker.port}\n'
            + f'[[mqtt]]\nname = "gone"\nhost = "127.0.0.1"\nport = {free_port()}\n'
        )
        done = streamwatch(
            "doctor", "--config", Service(tmp_path, "run", settings).config, "--pictures", tmp_path / "out", status=1
        )
    assert [line.split(":")[0] for line in done.stdout.splitlines() if line.startswith("FIX")] == [
        "FIX  camera locked",
        "FIX  sink gone",
    ]
    assert "refuses the username or password" in done.stdout and "wr0ngPW" not in done.stdout
    assert re.search(r"320×240 at (9|10|11) frames a second; eye distances 1\d px", done.stdout), done.stdout
    assert not hook.received
    [picture] = (cv2.imread(str(path)).astype(int) for path in (tmp_path / "out").iterdir())
    assert (picture[:, 170:, 2] - picture[:, 170:, 0]).mean() > 60 > (picture[:, :150, 2] - picture[:, :150, 0]).mean()
