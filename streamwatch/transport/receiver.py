"""Takes messages from workers, and acknowledges each once it is dealt with. What cannot be read is refused."""

import logging
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Self

import zmq
from msgspec.structs import replace
from zmq.auth.thread import ThreadAuthenticator

from streamwatch import metrics
from streamwatch.config import Transport
from streamwatch.errors import InputError
from streamwatch.transport import keys, wire

log = logging.getLogger(__name__)
REMEMBERED_SENDERS = 10_000


class AllowList:
    """The workers' keys. The folder is read again at each handshake, so a new key needs no restart."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.names = keys.allow_list(folder)

    def refresh(self) -> None:
        try:
            self.names = keys.allow_list(self._folder)
        except InputError as error:
            log.error("Keeping the worker keys that were read before: %s", error)

    def callback(self, _domain: str, key: bytes) -> bool:
        self.refresh()
        if key.decode() not in self.names:
            metrics.MESSAGES_DROPPED.labels("refused").inc()
        return key.decode() in self.names


class Receiver:
    def __init__(self, address: str, settings: Transport | None = None) -> None:
        self._done: dict[tuple[str, str], wire.Acknowledgement] = {}
        self._authenticator: ThreadAuthenticator | None = None
        self.allowed: AllowList | None = None
        # A context has room for one authenticator, so a guarded socket gets a context of its own.
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context() if settings else zmq.Context.instance()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.linger, self._socket.rcvhwm, self._socket.ipv6 = 0, 8, "[" in address
        # A worker that loses its power never closes its connection.
        self._socket.tcp_keepalive, self._socket.tcp_keepalive_idle = 1, 60
        # Past this the connection is cut unseen. Below it, an oversized message can be counted.
        self._socket.maxmsgsize = wire.MAX_CLIP_MESSAGE_BYTES
        try:
            if settings and settings.secret_key:
                self._guard(settings.secret_key, settings.worker_keys)
            self._socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"transport.address: cannot listen on {address}: {error.strerror}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        self._socket.close()
        if self._authenticator:
            self._authenticator.stop()
        if self._context is not zmq.Context.instance():
            self._context.term()

    def serve(self, handle: Callable[[wire.Message], wire.Acknowledgement | None], seconds: float) -> None:
        """Wait up to `seconds` for one message and pass it to `handle`. If that raises, it will be sent again."""
        if not self._socket.poll(round(seconds * 1000)):
            return
        peer, *frames = self._socket.recv_multipart(copy=False)
        try:
            message = self._read(frames)
        except wire.WireError as error:
            metrics.MESSAGES_DROPPED.labels(str(error)).inc()
            if str(error) == "version":
                self._socket.send_multipart([peer, wire.encode(wire.UNKNOWN_VERSION)])
            elif str(error) != "refused" and (sequence := wire.sequence_of(frames[0].bytes)) is not None:
                self._socket.send_multipart([peer, wire.encode(wire.Acknowledgement(sequence, refused=True))])
            return
        sender = message.node, message.sender
        last, answer = self._done.get(sender, wire.Acknowledgement(0)), wire.Acknowledgement(message.sequence)
        if message.sequence <= last.sequence:
            metrics.MESSAGES_DROPPED.labels("duplicate").inc()
            answer = last if last.sequence == message.sequence else answer
        else:
            answer = handle(message) or answer
            self._done.pop(sender, None)
            self._done[sender] = answer
            if len(self._done) > REMEMBERED_SENDERS:
                del self._done[next(iter(self._done))]
        self._socket.send_multipart([peer, wire.encode(answer)])

    def _read(self, frames: list[zmq.Frame]) -> wire.Message:
        message = wire.decode(frames[0].bytes if len(frames) == 1 else b"", wire.Message)
        if self.allowed is None:
            return message
        # A worker is whoever its key says, and a key that was taken off the list stops counting at once.
        name = self.allowed.names.get(str(frames[0].get("User-Id")))
        if name is None:
            raise wire.WireError("refused")
        return replace(message, node=name)

    def _guard(self, secret_key: Path, worker_keys: Path | None) -> None:
        if worker_keys is None:
            raise InputError("transport.worker_keys: a matcher needs a folder of the workers' public keys")
        self._socket.curve_publickey, self._socket.curve_secretkey = keys.key_pair(secret_key)
        self._socket.curve_server = True
        self.allowed = AllowList(worker_keys)
        self._authenticator = ThreadAuthenticator(self._context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback("*", self.allowed)
