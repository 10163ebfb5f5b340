"""Sinks that are slow, that fail and that refuse."""

import json
import socket
import ssl
import threading
from contextlib import closing, contextmanager

import pytest
import trustme
from servers import Hook, free_port, mosquitto, wait_for
from support import json_lines, streamwatch, with_samples
from test_service import subscribe
from test_store import decide, record, sighting

from streamwatch.config.sinks import Mqtt, Webhook
from streamwatch.sinks import dispatcher, failures
from streamwatch.sinks.dispatcher import Dispatcher
from streamwatch.sinks.failures import Refusal, SinkError
from streamwatch.sinks.messages import Message
from streamwatch.sinks.mqtt import MqttSink
from streamwatch.sinks.webhook import WebhookSink
from streamwatch.store import deliveries, outbox, scenes

ALERT = Message({"type": "alert"})


@pytest.fixture
def either(new_store, recogniser):
    return with_samples(new_store(), recogniser)


@pytest.fixture
def hook():
    with Hook() as running:
        yield running


@contextmanager
def dispatching(store, hook, **settings):
    thread = Dispatcher(store, WebhookSink(Webhook(name="a", url=hook.url, **settings)))
    thread.start()
    try:
        yield thread
    finally:
        thread.stop()
        thread.join()


def read(store, query, *arguments):
    with store.reading() as connection:
        return query(connection, *arguments)


def outcome(store, alert):
    [delivery] = read(store, deliveries.of, [alert.id])[alert.id]
    return delivery.outcome, delivery.detail


def test_a_webhook_that_drips_its_answer_has_one_deadline(hook, monkeypatch):
    monkeypatch.setattr(failures, "DEADLINE_SECONDS", 0.5)
    hook.status = "drip"
    with pytest.raises(SinkError, match=r"no whole answer within 0\.5 s"):
        WebhookSink(Webhook(url=hook.url)).send(ALERT)


@pytest.mark.parametrize(("status", "final"), [(301, 1), (400, 1), (401, 1), (413, 1), (408, 0), (429, 0), (503, 0)])
def test_a_refusal_is_told_from_a_passing_failure(status, final, hook):
    hook.status = status
    with pytest.raises(SinkError, match=str(status)) as caught:
        WebhookSink(Webhook(url=hook.url)).send(ALERT)
    assert isinstance(caught.value, Refusal) == final


def test_a_failing_message_is_tried_until_it_is_taken_and_delays_no_new_one(either, hook, monkeypatch):
    monkeypatch.setattr(dispatcher, "FIRST_RETRY_SECONDS", 1000)
    [first] = record(either, sighting(1, 0))
    hook.status = lambda message: 500 if message["id"] == first.id else 200
    with dispatching(either, hook) as thread:
        wait_for(lambda: outcome(either, first) == ("waiting", "it answered with status 500"))
        assert [each[:4] for each in read(either, outbox.troubles)] == [("a", 1, 0, "it answered with status 500")]
        hook.status = 200
        _, second = record(either, sighting(2, 100))
        thread.wake()
        wait_for(lambda: outcome(either, first) == ("delivered", ""))
    assert [message["id"] for message in hook.messages()] == [second.id, first.id]
    assert read(either, outbox.troubles) == []


def test_a_refused_message_is_set_aside_until_it_is_sent_again_or_overtaken(either, hook):
    first, second = record(either, sighting(1, 0), sighting(2, 100))
    tried = []
    hook.status = lambda message: tried.append(message["id"]) or 400
    with dispatching(either, hook) as thread:
        wait_for(lambda: len(read(either, outbox.set_aside)) == 2)
        assert outcome(either, first) == ("refused", "it answered with status 400") and tried == [first.id, second.id]
        hook.status = 200
        decide(either, second, "confirmed")
        thread.wake()
        wait_for(lambda: outcome(either, second)[0] == "delivered")
        assert [each[:3] for each in read(either, outbox.troubles)] == [("a", 0, 1)]
        with either.writing() as connection:
            assert outbox.send_again(connection) == 1
        thread.wake()
        wait_for(lambda: outcome(either, first)[0] == "delivered")
    assert [(each["id"], each["state"]) for each in hook.messages()] == [(second.id, "confirmed"), (first.id, "open")]


def test_damaged_rows_are_set_aside_and_the_healthy_alerts_are_delivered(either, hook):
    first, second, third = record(either, *(sighting(n, 100 * n) for n in range(3)))
    with either.writing() as connection:
        connection.exec_driver_sql(f"UPDATE alerts SET best = substr(best, 1, 20) WHERE id = '{first.id}'")
        connection.exec_driver_sql(f"UPDATE outbox SET fields = '[1]' WHERE alert_id = '{second.id}'")
    with dispatching(either, hook, attach_picture=True):
        wait_for(lambda: outcome(either, third)[0] == "delivered")
    assert [each.alert_id for each in read(either, outbox.set_aside)] == [first.id, second.id]


def test_a_new_alert_waits_a_moment_for_its_scene(store, hook, monkeypatch):
    monkeypatch.setattr(dispatcher, "SCENE_SECONDS", 60)
    record(store, sighting(1, 0))
    with dispatching(store, hook, attach_picture=True) as thread:
        threading.Event().wait(0.3)
        with store.writing() as connection:
            scenes.attach(connection, "node", "door", 1, "picture", b"JPEG")
        thread.wake()
        assert wait_for(hook.messages)[0]["scene"] == "SlBFRw=="


def test_commands_test_the_sinks_and_list_and_resend_what_was_refused(store, hook, tmp_path):
    (config := tmp_path / "a.toml").write_text(
        f'state_dir = "state"\n[[webhook]]\nname = "a"\nurl = "{hook.url}"\nheaders = {{Authorization = "Bearer x"}}\n'
        f'[[webhook]]\nname = "off"\nurl = "http://127.0.0.1:{free_port()}/T0KEN"'
    )
    done = streamwatch("alerts", "test", "--config", config, status=1)
    assert done.stdout.splitlines() == ["ok   a: took the test alert", "FIX  off: Connection refused"]
    assert hook.received[0][1]["Authorization"] == "Bearer x"
    [alert] = record(store, sighting(1, 0))
    with dispatching(store, hook):
        trial, real = wait_for(lambda: hook.messages()[1:] and hook.messages())
        assert trial.pop("test") is True and trial.keys() == real.keys()
        hook.status = 403
        decide(store, alert, "rejected")
        wait_for(lambda: read(store, outbox.set_aside))
    [listed] = json_lines(streamwatch("alerts", "refused", "--json", "--config", config))
    assert (listed["sink"], listed["alert"], listed["reason"]) == ("a", alert.id, "it answered with status 403")
    assert "Queued 1 message" in streamwatch("alerts", "resend", "--config", config).stdout


@pytest.mark.parametrize("headers", [{"A": "x\r\nB: y"}, {"A b": "x"}, {"A": "é"}, {"content-length": "1"}])
def test_a_header_that_would_break_the_request_is_refused(headers):
    with pytest.raises(ValueError, match="headers"):
        Webhook(url="http://127.0.0.1/", headers=headers)


def test_webhooks_and_brokers_trust_the_system_or_the_file_that_is_named(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.cert_pem.write_to_path(trust := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "own.pem")
    context.load_cert_chain(own)
    with Hook(context) as hook, mosquitto(tmp_path, f"certfile {own}\nkeyfile {own}") as broker:

        def sinks(trust):
            yield WebhookSink(Webhook(url=hook.url, trust=trust))
            yield MqttSink(Mqtt(host="127.0.0.1", port=broker.port, tls=True, trust=trust), "site")

        for sink in sinks(None):
            for message in None, ALERT:
                with pytest.raises(SinkError, match="certificate is not trusted"):
                    sink.check(message)
        for sink in sinks(trust):
            sink.check(ALERT)
        monkeypatch.setenv("SSL_CERT_FILE", str(trust))
        for sink in sinks(None):
            sink.check(ALERT)
    assert len(hook.messages()) == 2


@pytest.mark.parametrize("limit", ["acl_file acl", "message_size_limit 1000", "max_packet_size 1000"])
def test_a_publish_that_the_broker_denies_is_a_refusal_and_the_alert_still_goes_out(limit, tmp_path):
    (tmp_path / "acl").write_text("topic deny streamwatch/picture\ntopic readwrite #\n")
    with mosquitto(tmp_path, limit) as broker:
        client, published = subscribe(broker)
        with closing(MqttSink(Mqtt(host="127.0.0.1", port=broker.port), "site")) as sink:
            sink.start()
            wait_for(lambda: any(each.topic == "streamwatch/status" for each in published))
            with pytest.raises(Refusal, match="denies streamwatch/picture"):
                sink.send(Message({"type": "alert", "id": 1}, bytes(2000)))
            wait_for(lambda: any(each.topic == "streamwatch/alert" for each in published))
        client.loop_stop()
    assert [json.loads(each.payload)["id"] for each in published if each.topic.endswith("/alert")] == [1]


def test_a_broker_without_mqtt_5_is_spoken_to_in_the_older_version(caplog):
    levels = []

    def serve():
        for _ in range(2):
            with server.accept()[0] as connection:
                levels.append(connection.recv(200).partition(b"MQTT")[2][0])
                connection.sendall(bytes([0x20, 2, 0, levels[-1] != 4]))  # CONNACK, with 1 for a version that it lacks.
                connection.recv(200)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        MqttSink(Mqtt(host="127.0.0.1", port=server.getsockname()[1]), "site").check()
    assert levels == [5, 4] and "cannot say when it denies" in caplog.text
