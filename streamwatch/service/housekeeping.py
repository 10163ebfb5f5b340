"""The matcher's slow work on the store, in a thread of its own: retention, scrubs, and checking the rules."""

import logging
import threading
import time

from streamwatch import metrics
from streamwatch.alerts.rule_faults import rule_faults
from streamwatch.config import Config
from streamwatch.errors import StoreError
from streamwatch.store import retention, scrubbing
from streamwatch.store.database import Store

log = logging.getLogger(__name__)
POLL_SECONDS, RETENTION_SECONDS = 1, 60


class Housekeeper(threading.Thread):
    def __init__(self, store: Store, config: Config) -> None:
        super().__init__(name="housekeeping", daemon=True)
        self._store, self._config, self._clock = store, config, retention.WaryClock()
        self._stopping = threading.Event()
        self._retention_due, self._expired_in_log = 0.0, False
        self._faults: list[str] = []

    def use(self, config: Config) -> None:
        self._config, self._retention_due = config, 0

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        while not self._stopping.is_set():
            for chore in self._expire, self._scrub:
                try:
                    chore()
                except StoreError:
                    metrics.STORE_FAILURES.inc()
            self._stopping.wait(POLL_SECONDS)

    def _expire(self) -> None:
        if time.monotonic() >= self._retention_due:
            self._retention_due = time.monotonic() + RETENTION_SECONDS
            self._check_rules()
            self._expired_in_log |= bool(
                retention.expire(self._store, self._config.retention, self._clock.trusted_time())
            )
        if self._expired_in_log:
            self._expired_in_log = not self._store.backend.empty_log()

    def _check_rules(self) -> None:
        with self._store.reading() as connection:
            faults = list(rule_faults(connection, self._config))
        metrics.RULE_FAULTS.set(len(faults))
        for fault in faults:
            if fault not in self._faults:
                log.warning("Rules: %s", fault)
        self._faults = faults

    def _scrub(self) -> None:
        with self._store.reading() as connection:
            pending = scrubbing.pending(connection)
        metrics.SCRUB_PENDING.set(pending is not None)
        if pending and (obstacle := scrubbing.finish(self._store)) != pending.obstacle:
            if obstacle:
                log.warning("An erased person is still on the disk: %s", obstacle)
            else:
                log.info("The erasure is finished")
