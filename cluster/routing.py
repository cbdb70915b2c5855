"""The wires of rank 0 and of the other ranks. Sends go straight, and broadcasts down the tree."""

import struct
from abc import ABC, abstractmethod
from collections import defaultdict, deque

from mpi4py import MPI

from cluster.interface import Message, Payload
from cluster.mpi_wire import LOST_BYTES, LOST_SECONDS, MpiWire
from cluster.ordering import STAMP, Merger, Stamper
from cluster.tree import Branch
from cluster.wire import CONFIRM, EVERYONE, FAULT, SIDEWAYS, Parcel, loss

COUNT = struct.Struct("Q")


class Node(ABC):
    ended = False  # MPI does not tell us of a peer's death

    def __init__(self, comm: MPI.Comm, workers: int) -> None:
        self.inbox: deque[Message] = deque()
        self.mpi = MpiWire(comm, workers)
        self._branch = Branch(self.mpi)
        self._clusters_left = 0

    @property
    def backlog(self) -> int:
        return max(self.mpi.backlog, self._branch.kept_bytes)

    @property
    def busy(self) -> bool:
        return self.mpi.busy

    def post_sideways(self, worker: int, parcel: Parcel) -> None:
        self.mpi.offer(worker, Parcel(SIDEWAYS - self._clusters_left, *parcel[1:]))

    def pump(self) -> None:
        self.mpi.pump()
        while self.mpi.inbox:
            source, message = self.mpi.inbox.popleft()
            if message.tag == CONFIRM:
                self._branch.confirm(source, *COUNT.unpack(message.payload))
            elif message.worker <= SIDEWAYS:
                self._accept_sideways(SIDEWAYS - message.worker, Message(source, *message[1:]))
            else:
                self._accept(source, message)
        self._branch.tend()

    def wait(self, seconds: float) -> None:
        self.mpi.wait(seconds)

    @abstractmethod
    def _accept(self, source: int, message: Message) -> None:
        """Take a message from the rank at an address."""

    @abstractmethod
    def _accept_sideways(self, cluster: int, message: Message) -> None:
        """Take a message that a worker sent after it had left this many clusters."""


class Root(Node):
    def __init__(self, comm: MPI.Comm, workers: int) -> None:
        super().__init__(comm, workers)
        self.from_workers: deque[Message] = deque()  # for this rank itself, if it is worker 0
        self._stamper = Stamper()

    def post(self, parcel: Parcel) -> None:
        if self.mpi.workers == 1:  # there is no other way round, so nothing need be kept or confirmed
            parcel = Parcel(0, *parcel[1:])
        if parcel.worker == EVERYONE:
            self._branch.forward(self._stamper.stamp(parcel))
        else:
            self.mpi.post(parcel.worker, self._stamper.stamp(parcel))

    def dismiss(self, tag: int) -> None:
        """Tell every worker at once, ahead of all that has not begun to go."""
        self._branch.settle(self._branch.count)
        for worker in range(self.mpi.workers):
            self.mpi.post_last(worker, self._stamper.stamp(Parcel.of(worker, tag)))

    def _accept(self, source: int, message: Message) -> None:
        self.inbox.append(message)

    def _accept_sideways(self, cluster: int, message: Message) -> None:
        self.from_workers.append(message)


class Member(Node):
    def __init__(self, comm: MPI.Comm, workers: int) -> None:
        super().__init__(comm, workers)
        self._merger = Merger(self.mpi.address, self.inbox)
        self._early: dict[int, Message] = {}  # broadcasts that have overtaken one, by another way
        self._owed: dict[int, int] = {}  # to each rank that feeds us, the count that it waits to hear
        self._told: dict[int, int] = {}
        self._dismissals = 0
        self._ahead: defaultdict[int, list[Message]] = defaultdict(list)  # from workers in later clusters

    def post(self, parcel: Parcel) -> None:
        self.mpi.post(self.mpi.root, parcel)

    def post_last(self, parcel: Parcel) -> None:
        self._clusters_left += 1
        self.mpi.post_last(self.mpi.root, parcel)

    def pump(self) -> None:
        super().pump()
        if self._owed:
            self._confirm()

    def _accept(self, source: int, message: Message) -> None:
        worker, tag, stamped = message
        if tag == FAULT:
            self.post(Parcel.of(self.mpi.address, FAULT, stamped))
            return
        if worker == EVERYONE:
            number, _ = STAMP.unpack_from(stamped)
            self._owed[source] = number + 1
            if number >= self._branch.count:
                self._early[number] = message
            self._merger.add_broadcast(tag, stamped)
        elif tag < 0:
            self._accept_dismissal(tag, stamped)
        else:
            self._merger.add_send(tag, stamped)
        while self._branch.count in self._early:
            self._branch.forward(Parcel.of(*self._early.pop(self._branch.count)))
        if self._merger.held_bytes > LOST_BYTES and self._merger.stalled_seconds > LOST_SECONDS:
            self._merger.drop_held()
            self._early.clear()
            self.post(Parcel.of(*loss(self.mpi.address, "a message never reached it")))

    def _accept_dismissal(self, tag: int, stamped: Payload) -> None:
        """Numbering goes on for the next cluster."""
        self._branch.settle(self._merger.skip_to(stamped))
        self._early = {key: early for key, early in self._early.items() if key >= self._branch.count}
        self._merger.add_send(tag, stamped)
        self._dismissals += 1
        self.inbox += self._ahead.pop(self._dismissals, ())

    def _accept_sideways(self, cluster: int, message: Message) -> None:
        if cluster == self._dismissals:
            self.inbox.append(message)
        elif cluster > self._dismissals:
            self._ahead[cluster].append(message)

    def _confirm(self) -> None:
        settled = self._branch.settled
        for feeder, owed in list(self._owed.items()):
            if settled > self._told.get(feeder, 0):
                self._told[feeder] = settled
                self.mpi.post(feeder, Parcel.of(self.mpi.address, CONFIRM, COUNT.pack(settled)))
            if settled >= owed:
                del self._owed[feeder]
