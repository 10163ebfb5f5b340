"""Makes steady times out of timestamps that step back, stray, or run at the wrong rate."""

from collections import deque

ASSUMED_RATE = 25
LONGEST_PAUSE = 2.5
"""Seconds without a frame that count as a hole."""
CATCHING_UP = 0.8
"""The share of its pace at which time runs in a file while the timestamps are behind it."""
RECENT_PACKETS, PULL = 12, 0.3


class FileClock:
    """Seconds from the start of a file. They are a player's wherever the timestamps allow, and always advance."""

    def __init__(self, origin: float | None, rate: float, since: float | None = None) -> None:
        self._origin, self.step = origin, 1 / rate
        self.time = None if since is None else since - self.step
        self._unstamped = 0
        """How many frames have passed since time last followed a timestamp, which was at `_followed`."""
        self._followed = self.time or 0.0

    def advance(self, stamp: float | None, following: float | None) -> float:
        """The time of the next frame, from its timestamp and that of the frame after it."""
        previous = self.time
        self.time = 0.0 if previous is None else previous + self.step
        self._unstamped += 1
        if stamp is None or self._strays(stamp, following, previous):
            return self.time
        if self._origin is None or stamp - self._origin < self.time - LONGEST_PAUSE:
            self._origin = stamp - self.time  # The clock was reset, as in files joined end to end.
        stamped = stamp - self._origin
        if previous is not None and stamped <= previous + (self.step / 2 if self._unstamped > 1 else 0):
            self.time = previous + CATCHING_UP * self.step
            return self.time
        self.time = max(stamped, 0)
        if previous is not None:
            step = (self.time - self._followed) / self._unstamped
            self.step += (min(max(step, self.step / 2), 10 * self.step) - self.step) / 4
        self._followed, self._unstamped = self.time, 0
        return self.time

    def _strays(self, stamp: float, following: float | None, previous: float | None) -> bool:
        """Whether the frames on either side agree with each other, and this one is not between them."""
        if following is None or previous is None or self._origin is None:
            return False
        before = previous + self._origin
        return 0 < following - before < LONGEST_PAUSE and not before < stamp <= following


class LiveClock:
    """Puts a camera's packets on the monotonic clock.

    Arrival says when, and the timestamps only space out the packets that arrive in a burst.
    """

    def __init__(self) -> None:
        self._time: float | None = None
        self._stamp: float | None = None
        self._step = 1 / ASSUMED_RATE
        self._lateness: deque[float] = deque(maxlen=RECENT_PACKETS)

    def advance(self, stamp: float | None, arrival: float) -> float:
        before, self._stamp = self._stamp, stamp
        if self._time is None or stamp is None or before is None:
            self._time = arrival
            return arrival
        if 0 < stamp - before < 10 * self._step:
            self._step += (stamp - before - self._step) / 4
        time = min(self._time + (stamp - before if stamp > before else self._step), arrival)
        # In a burst some packet is on time. If none is, the camera's clock is slow.
        self._lateness.append(arrival - time)
        pull = PULL * min(self._lateness)
        self._lateness = deque((late - pull for late in self._lateness), RECENT_PACKETS)
        self._time = time + pull
        return self._time
