"""The wire of worker 0 in a started cluster, which also carries the other workers' messages."""

import select

from cluster.routing import Root
from cluster.socket_wire import SocketWire
from cluster.wire import EVERYONE, Parcel


class Relay:
    def __init__(self, main: SocketWire, others: Root) -> None:
        self.inbox = others.from_workers
        self._main = main
        self._others = others

    @property
    def backlog(self) -> int:
        return self._main.backlog

    @property
    def busy(self) -> bool:
        return self._main.busy or self._others.busy

    @property
    def ended(self) -> bool:
        return self._main.ended

    def post(self, parcel: Parcel) -> None:
        self._main.post(parcel)

    def pump(self) -> None:
        self._main.pump()
        while self._main.inbox:
            message = self._main.inbox.popleft()
            if message.worker != 0:
                self._others.post(Parcel.of(*message))
            if message.worker in (0, EVERYONE):
                self.inbox.append(message)
        self._others.pump()
        while self._others.inbox:
            self._main.post(Parcel.of(*self._others.inbox.popleft()))

    def wait(self, seconds: float) -> None:
        # Unlike poll, select can wait for less than a millisecond.
        connection = [self._main.connection]
        select.select(connection, connection if self.backlog else [], [], min(seconds, self._others.mpi.nap))
