"""A worker's connection to the matcher: one message at a time, and the reason when it does not get through."""

import time
from collections.abc import Callable

import zmq
from zmq.utils.monitor import recv_monitor_message

from streamwatch.config import Transport
from streamwatch.errors import InputError
from streamwatch.transport import keys, wire

POLL_MS = 100
MISMATCH = "the handshake failed: matcher_key is not this matcher's, or only one side uses keys"
REFUSALS: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "the matcher refuses this worker's key: add its .key file to worker_keys",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: MISMATCH,
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: MISMATCH,
}


class Link:
    def __init__(self, address: str, settings: Transport | None = None) -> None:
        self._address = address
        self._keys = None
        if settings and settings.secret_key:
            if settings.matcher_key is None:
                raise InputError("transport.matcher_key: a worker needs the matcher's public key")
            self._keys = keys.key_pair(settings.secret_key), keys.public_key(settings.matcher_key)
        self._open()

    def exchange(
        self, data: bytes, sequence: int, seconds: float, cancelled: Callable[[], bool]
    ) -> wire.Acknowledgement | str:
        """Send `data`. Returns its acknowledgement, or the reason why none came."""
        deadline, sent, trouble = time.monotonic() + seconds, False, None
        while not cancelled() and time.monotonic() < deadline:
            if not sent and self._socket.poll(POLL_MS, zmq.POLLOUT):
                try:
                    self._socket.send(data, zmq.DONTWAIT)
                    sent = True
                except zmq.Again:
                    continue
            try:
                if sent and self._socket.poll(POLL_MS) and (answer := self._answer()).sequence == sequence:
                    return answer
            except wire.WireError:
                trouble = "the matcher speaks another version of the wire format: upgrade both to the same release"
        while self._monitor.poll(0):
            trouble = REFUSALS[recv_monitor_message(self._monitor)["event"]]
        if trouble:  # After a refusal ZeroMQ gives up for good.
            self.close()
            self._open()
        return trouble or (
            f"the matcher at {self._address} " + ("does not acknowledge" if sent else "cannot be reached")
        )

    def between_tracks(self) -> None:
        """With one matcher there is nothing to choose."""

    def close(self) -> None:
        self._socket.disable_monitor()
        self._monitor.close(0)
        self._socket.close()

    def _answer(self) -> wire.Acknowledgement:
        if (answer := wire.decode(self._socket.recv(), wire.Acknowledgement)) == wire.UNKNOWN_VERSION:
            raise wire.WireError("version")
        return answer

    def _open(self) -> None:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        socket.linger, socket.immediate, socket.sndhwm, socket.maxmsgsize = 0, 1, 2, 1024
        socket.ipv6 = "[" in self._address
        socket.reconnect_ivl, socket.reconnect_ivl_max = 200, 1000
        socket.heartbeat_ivl, socket.heartbeat_timeout = 2000, 10_000
        if self._keys:
            (socket.curve_publickey, socket.curve_secretkey), socket.curve_serverkey = self._keys
        self._socket = socket
        self._monitor = socket.get_monitor_socket(sum(REFUSALS), f"inproc://monitor-{id(self)}-{time.monotonic_ns()}")
        try:
            socket.connect(self._address)
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"transport.address: cannot connect to {self._address}: {error.strerror}") from None
