"""Takes messages from workers, drops repeats and rubbish, and acknowledges the rest once they are dealt with."""

import logging
from collections.abc import Callable
from types import TracebackType
from typing import Self

import zmq

from streamwatch import metrics
from streamwatch.transport import wire

log = logging.getLogger(__name__)
REMEMBERED_SENDERS = 10_000


class Receiver:
    def __init__(self, address: str) -> None:
        self._socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.ROUTER)
        self._socket.linger = 0
        # Past this the connection is cut unseen. Below it, an oversized message can be counted.
        self._socket.maxmsgsize = 8 * wire.MAX_MESSAGE_BYTES
        self._socket.bind(address)
        self._done: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self._socket.close()

    def serve(self, handle: Callable[[wire.Message], None], seconds: float) -> None:
        """Wait up to `seconds` for one message and pass it to `handle`. If that raises, it will be sent again."""
        if not self._socket.poll(round(seconds * 1000)):
            return
        peer, *frames = self._socket.recv_multipart()
        try:
            message = wire.decode(frames[0] if len(frames) == 1 else b"", wire.Message)
        except wire.WireError as error:
            metrics.MESSAGES_DROPPED.labels(str(error)).inc()
            return
        if message.sequence <= self._done.get(message.sender, 0):
            metrics.MESSAGES_DROPPED.labels("duplicate").inc()
        else:
            handle(message)
            self._done.pop(message.sender, None)
            self._done[message.sender] = message.sequence
            if len(self._done) > REMEMBERED_SENDERS:
                del self._done[next(iter(self._done))]
        self._socket.send_multipart([peer, wire.encode(wire.Acknowledgement(message.sequence))])
