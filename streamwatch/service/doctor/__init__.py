"""Tries everything that the settings name, and says what to fix."""

import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from streamwatch.alerts.rule_faults import rule_faults
from streamwatch.config import Config
from streamwatch.config.sinks import LOG_SINK
from streamwatch.errors import InputError, NotFound, StoreError
from streamwatch.matching.recogniser import Recogniser
from streamwatch.ptz.errors import PtzError
from streamwatch.service.doctor.cameras import check_camera, check_pair
from streamwatch.sinks.configured import open_sinks
from streamwatch.sinks.failures import SinkError
from streamwatch.sinks.messages import Sink
from streamwatch.store import outbox, people, scrubbing, users
from streamwatch.store.database import Store
from streamwatch.times import local
from streamwatch.transport import keys, wire
from streamwatch.transport.link import Link
from streamwatch.video.connecting import SourceError

LOW_DISK_BYTES = 100 << 20


class Finding(NamedTuple):
    subject: str
    ok: bool
    text: str


def examine(config: Config, role: str, pictures: Path | None) -> Iterator[Finding]:
    checks: dict[str, Callable[[], str]] = {}
    if role != "matcher":
        if not config.cameras:
            yield Finding("cameras", False, "there are none; add a [[camera]] with a name and a source")
        for number, camera in enumerate(config.cameras, 1):
            stem = re.sub(r"[^\w-]", "_", camera.name)[:60]
            picture = pictures and pictures / f"{number}-{stem}.jpg"
            checks[f"camera {camera.name}"] = partial(check_camera, camera, config.speed, picture)
        checks |= {f"pair {pair.master}": partial(check_pair, config, pair) for pair in config.pairs}
    if role != "run":
        checks["keys"] = partial(_keys, config, role)
    if role == "worker":
        for number, address in enumerate(config.transport.addresses, 1):
            checks["matcher" + f" {number}" * (number > 1)] = partial(_matcher, config, address)
    else:
        checks |= {"model": partial(_model, config), "watchlist": partial(_watchlist, config)}
        checks["store"] = partial(_store, config)
        if config.rules:
            checks["rules"] = partial(_rules, config)
        if config.web.enabled:
            checks["page"] = partial(_page, config)
        try:
            checks |= {
                f"sink {sink.name}": partial(_sink, config, sink)
                for sink in open_sinks(config)
                if sink.name != LOG_SINK
            }
        except InputError as error:
            yield Finding("sinks", False, str(error))
    with ThreadPoolExecutor(8) as pool:
        yield from pool.map(_run, checks, checks.values())


def _run(subject: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, check())
    except (InputError, StoreError, SinkError, PtzError, SourceError) as error:
        return Finding(subject, False, str(error))


def _keys(config: Config, role: str) -> str:
    transport = config.transport
    if transport.secret_key is None:
        return "none, which is enough on loopback"
    keys.key_pair(transport.secret_key)
    if transport.secret_key.stat().st_mode & 0o007:
        raise InputError(f"every user can read {transport.secret_key}; run chmod o= on it")
    if role == "worker":
        return "the secret key is readable"
    workers = keys.allow_list(transport.worker_keys) if transport.worker_keys else {}
    if not workers:
        raise InputError("no worker is allowed; copy each worker's .key file into the worker_keys folder")
    return f"allowed workers: {', '.join(workers.values())}"


def _matcher(config: Config, address: str) -> str:
    # The matcher acknowledges a number that it has passed without acting on the message.
    ping = wire.encode(wire.Message(config.node, secrets.token_hex(8), 0, wire.Status({})))
    with closing(Link(address, config.transport)) as link:
        if isinstance(trouble := link.exchange(ping, 0, 3, lambda: False), str):
            raise InputError(trouble)
    return f"answers at {address}"


def _model(config: Config) -> str:
    Recogniser(config.matching, config.speed.provider)
    return f"method {config.matching.method}, false-alert rate {config.matching.false_alert_rate:g}"


def _watchlist(config: Config) -> str:
    with Store.existing(config).reading() as connection:
        current = [person for person in people.listed(connection) if not person.expired]
        unfindable = [person.name for person in people.without_usable_photo(connection) if not person.expired]
    if not current:
        raise InputError("nobody is being looked for; use `streamwatch enroll`")
    if unfindable:
        raise InputError(f"only camera views are enrolled of {', '.join(unfindable)}; add a photo of each")
    return f"{len(current)} enrolled, on {', '.join(sorted({person.list for person in current}))}"


def _store(config: Config) -> str:
    try:
        store = Store.existing(config)
    except NotFound:
        return "will be made at the first enrolment"
    with store.writing() as connection:
        pending = scrubbing.pending(connection)
    if not config.database and shutil.disk_usage(config.state_dir).free < LOW_DISK_BYTES:
        raise InputError(f"the disk of {config.state_dir} is nearly full; free some room or lower [retention]")
    if pending:
        raise InputError(
            f"what was erased at {local(pending.since)} may still be on the disk: "
            f"{pending.obstacle or 'the scrub is pending'}; "
            "the service finishes it when it can, as does `streamwatch store scrub`"
        )
    return "can be written, and no erasure is pending"


def _rules(config: Config) -> str:
    with Store.existing(config).reading() as connection:
        if faults := list(rule_faults(connection, config)):
            raise InputError("; ".join(faults))
    return f"cover every list and camera, by the clock of {config.time_zone or 'this machine'}"


def _page(config: Config) -> str:
    with Store.existing(config).reading() as connection:
        return f"at {config.web.page}" + "; to log in, run `streamwatch users add`" * (not users.listed(connection))


def _sink(config: Config, sink: Sink) -> str:
    try:
        sink.check()
    except SinkError as error:
        raise SinkError(f"{error}; check its address and login") from None
    with suppress(NotFound), Store.existing(config).reading() as connection:
        for trouble in outbox.troubles(connection):
            if trouble.sink == sink.name:
                counts = f"{trouble.waiting} waiting, and {trouble.refused} set aside for `streamwatch alerts resend`"
                raise SinkError(f"since {local(trouble.since)}, {trouble.error}; {counts}")
    return "is set up; `streamwatch alerts test` sends it an alert"
