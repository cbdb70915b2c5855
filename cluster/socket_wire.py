"""The wire between a main process outside MPI and the first rank: one end of a socket pair."""

import select
import socket
from collections import deque

from cluster.framing import Decoder, Outbox
from cluster.interface import Message
from cluster.wire import Parcel

KERNEL_BUFFER_BYTES = 4 << 20  # lets most messages leave in one call; the kernel may grant less
STEP_BYTES = 2 << 20  # moved in one call, so that a caller is held for under a millisecond
LONGEST_WAIT_SECONDS = 3600.0  # poll takes no infinite float


class SocketWire:
    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, KERNEL_BUFFER_BYTES)
        self.connection = connection
        self.inbox: deque[Message] = deque()
        self.ended = False
        self._decoder = Decoder(self.inbox)
        self._outbox = Outbox()
        self._readable = select.poll()
        self._readable.register(connection, select.POLLIN)

    @property
    def backlog(self) -> int:
        return self._outbox.size

    @property
    def busy(self) -> bool:
        return not self.ended and (self.backlog > 0 or self._decoder.busy)

    def post(self, parcel: Parcel) -> None:
        if not self.ended:
            self._outbox.add(parcel)
            self._write()

    def pump(self) -> None:
        self._write()
        if self._readable.poll(0):
            self._read()

    def wait(self, seconds: float) -> None:
        ready = select.poll()
        ready.register(self.connection, select.POLLIN | (select.POLLOUT if self.backlog else 0))
        ready.poll(1000 * min(seconds, LONGEST_WAIT_SECONDS))

    def _write(self) -> None:
        budget = STEP_BYTES
        while budget > 0 and self.backlog:
            piece = self._outbox.take(budget)
            try:
                count = self.connection.sendmsg(piece, (), socket.MSG_NOSIGNAL)
            except BlockingIOError:
                count = 0
            except ConnectionError:  # reading reports the end, after what is still to be read
                self._outbox = Outbox()
                return
            if count < sum(map(len, piece)):
                self._outbox.put_back(piece, count)
                return
            budget -= count

    def _read(self) -> None:
        budget = STEP_BYTES
        while budget:
            space = self._decoder.space()[:budget]
            try:
                count = self.connection.recv_into(space)
            except BlockingIOError:
                return
            except ConnectionError:
                count = 0
            if not count:
                self.ended = True
                self._outbox = Outbox()
                return
            self._decoder.filled(count)
            if count < len(space):
                return
            budget -= count
