"""Slows down the guessing of passwords."""

import math
import threading
from collections import OrderedDict

FREE_TRIES = {"name from address": 5, "address": 20, "name": 50}
"""The wider counts are lenient, so that a stranger cannot easily lock a user out."""
FIRST_WAIT, LONGEST_WAIT, FORGOTTEN_AFTER = 30, 900, 3600
REMEMBERED = 100_000


class Throttle:
    def __init__(self) -> None:
        self._tries: OrderedDict[tuple[str, str], tuple[int, float]] = OrderedDict()
        self._lock = threading.Lock()

    def attempt(self, name: str, address: str, now: float) -> int:
        """The seconds still to wait. With none, the attempt counts as failed until it has `succeeded`."""
        with self._lock:
            keys = _keys(name, address)
            if (wait := max(self._wait(key, now) for key in keys)) > 0:
                return math.ceil(wait)
            for key in keys:
                count, last = self._tries.pop(key, (0, now))
                self._tries[key] = count * (now - last < FORGOTTEN_AFTER) + 1, now
            while len(self._tries) > REMEMBERED:
                self._tries.popitem(last=False)
            return 0

    def succeeded(self, name: str, address: str) -> None:
        with self._lock:
            own, *wider = _keys(name, address)
            self._tries.pop(own, None)
            for key in filter(self._tries.__contains__, wider):
                self._tries[key] = self._tries[key][0] - 1, self._tries[key][1]

    def _wait(self, key: tuple[str, str], now: float) -> float:
        count, last = self._tries.get(key, (0, now))
        extra = count - FREE_TRIES[key[0]]
        return 0 if extra < 0 else last + min(FIRST_WAIT << min(extra, 8), LONGEST_WAIT) - now


def _keys(name: str, address: str) -> list[tuple[str, str]]:
    return list(zip(FREE_TRIES, (f"{address} {name}", address, name), strict=True))
