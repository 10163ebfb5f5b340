"""The link from one worker to one matcher, which the drill can listen to and cut."""

import threading

import zmq
from servers import free_port

from streamwatch.tracklet import Tracklet
from streamwatch.transport import wire


class Relay(threading.Thread):
    def __init__(self, matcher_address, on_acknowledged):
        super().__init__(daemon=True)
        self.address, self.cut = f"tcp://127.0.0.1:{free_port()}", False
        self._matcher_address, self._on_acknowledged = matcher_address, on_acknowledged

    def run(self):
        front, back, poller = (
            zmq.Context.instance().socket(zmq.ROUTER),
            zmq.Context.instance().socket(zmq.DEALER),
            zmq.Poller(),
        )
        front.bind(self.address)
        # What it holds for an absent matcher arrives late, as a message that was stuck in a network would.
        back.connect(self._matcher_address)
        for socket in front, back:
            poller.register(socket, zmq.POLLIN)
        worker = message = None
        while True:
            for socket, _ in poller.poll():
                frames = socket.recv_multipart()
                if self.cut:
                    continue
                if socket is front:
                    worker, message = frames[0], wire.decode(frames[1], wire.Message)
                    back.send(frames[1])
                    continue
                front.send_multipart([worker, frames[0]])
                if wire.decode(frames[0], wire.Acknowledgement).sequence == message.sequence and isinstance(
                    message.body, Tracklet
                ):
                    self._on_acknowledged(message)
