"""Streams of messages between ranks. No call waits for a peer, which may be stopped or dead."""

import time
from collections import deque

from mpi4py import MPI

from cluster.framing import Decoder, Outbox
from cluster.interface import Message
from cluster.wire import Parcel, loss, nap_after

# Pieces that a peer may leave unacknowledged. MPICH has 64 cells for all of a rank's local sends, and
# a lost peer never returns those that it holds.
WINDOW_PIECES = 4
PIECE_BYTES = 32 << 20  # MPI copies a piece in one call, which should take milliseconds
EAGER_BYTES = 4096  # MPI libraries deliver this much without further calls by the sender
STALLED_SECONDS = 2.0  # a peer that takes nothing for this long no longer counts towards the backlog
LOST_SECONDS = 10.0  # after this long, and with LOST_BYTES waiting for it, it is given up
LOST_BYTES = 64 << 20  # bounds the memory that a lost peer pins
OFFERED_BYTES = LOST_BYTES // 2  # what may be dropped should not get a peer given up
BEHIND_SECONDS = 60.0  # a peer that does take messages may have LOST_BYTES waiting for this long


class Peer:
    """The byte streams to and from one rank."""

    def __init__(self, comm: MPI.Comm, rank: int, address: int) -> None:
        self.address = address
        self.inbox: deque[Message] = deque()
        self.lost = False
        self.behind_since: float | None = None
        self.outbox = Outbox()
        self.arrived: deque[MPI.Message] = deque()
        self._comm = comm
        self._rank = rank
        self._decoder = Decoder(self.inbox)
        self._status = MPI.Status()
        self._receiving: MPI.Request | None = None
        self._sending: deque[tuple[MPI.Request, int]] = deque()
        self._waiting_since = 0.0

    @property
    def backlog(self) -> int:
        return self.outbox.size + sum(size for _, size in tuple(self._sending))

    @property
    def busy(self) -> bool:
        """Whether bytes wait for our help. Small pieces that have gone need none."""
        return bool(self.outbox.size or self._receiving or self._decoder.busy or self.backlog > EAGER_BYTES)

    @property
    def stalled_seconds(self) -> float:
        return time.monotonic() - self._waiting_since if self._sending else 0.0

    def write(self, window: float = WINDOW_PIECES) -> bool:
        """Send what the window allows, and say whether the peer has taken anything."""
        unacknowledged = len(self._sending)
        while self._sending and self._sending[0][0].Test():
            self._sending.popleft()
        moved = len(self._sending) < unacknowledged
        if moved or not self._sending:
            self._waiting_since = time.monotonic()
        while self.outbox.size and len(self._sending) < window:
            parts = self.outbox.take(PIECE_BYTES)
            piece = parts[0] if len(parts) == 1 else b"".join(parts)  # cheaper than an acknowledgement each
            self._sending.append((self._comm.Issend([piece, MPI.BYTE], self._rank), len(piece)))
        return moved

    def read(self) -> bool:
        """Receive the pieces that have arrived, in order, and say whether any was completed."""
        moved = False
        while self._receiving or self.arrived:
            if not self._receiving:
                self._receiving = self.arrived.popleft().Irecv([self._decoder.space(), MPI.BYTE])
            if not self._receiving.Test(self._status):
                break
            self._decoder.filled(self._status.Get_count(MPI.BYTE))
            moved = True
        return moved


class MpiWire:
    """The last ranks are the workers. A rank's address is its worker's number, or -1 for a main process."""

    def __init__(self, comm: MPI.Comm, workers: int) -> None:
        self.workers = workers
        self.root = workers - comm.size
        self.address = self.root + comm.rank
        self.inbox: deque[tuple[int, Message]] = deque()  # each with the address that it came from
        self._comm = comm
        self._status = MPI.Status()
        self._peers: dict[int, Peer] = {}
        self._active: set[Peer] = set()
        self._broken: set[Peer] = set()
        self._last_moved = time.monotonic()

    @property
    def backlog(self) -> int:
        """The longest queue, leaving out stalled peers as long as there are other ranks."""
        active = tuple(self._active)
        flowing = [peer for peer in active if peer.stalled_seconds < STALLED_SECONDS and not peer.lost]
        all_stalled = not flowing and len(active) == self._comm.size - 1
        return max((peer.backlog for peer in (active if all_stalled else flowing)), default=0)

    @property
    def drained(self) -> bool:
        """Whether every peer has taken all that was posted to it."""
        return not any(peer.backlog for peer in self._active)

    @property
    def busy(self) -> bool:
        return any(peer.busy and peer.stalled_seconds < STALLED_SECONDS for peer in tuple(self._active))

    @property
    def nap(self) -> float:
        """How many seconds to sleep before the next poll."""
        return nap_after(time.monotonic() - self._last_moved)

    def post(self, address: int, parcel: Parcel) -> None:
        peer = self._peer(address)
        if not peer.lost:
            peer.outbox.add(parcel)
            self._advance(peer)
            self._last_moved = time.monotonic()

    def offer(self, address: int, parcel: Parcel) -> None:
        """Post, unless the peer is far behind."""
        if self._peer(address).outbox.size < OFFERED_BYTES:
            self.post(address, parcel)

    def post_last(self, address: int, parcel: Parcel) -> None:
        """Drop what has not begun, and send this now, since pumping may stop."""
        peer = self._peer(address)
        if peer not in self._broken:
            peer.outbox.discard()
            peer.outbox.add(parcel)
            self._advance(peer, window=float("inf"))
            self._last_moved = time.monotonic()

    def pump(self) -> None:
        # A probe that finds nothing makes progress afterwards, so only a second one sees the result.
        while piece := self._probe() or self._probe():
            peer = self._peer(self.root + self._status.Get_source())
            peer.arrived.append(piece)
            self._active.add(peer)
        for peer in self._active - self._broken:
            self._advance(peer, reading=True)

    def wait(self, seconds: float) -> None:
        time.sleep(min(seconds, self.nap))

    def _peer(self, address: int) -> Peer:
        if address not in self._peers:
            self._peers[address] = Peer(self._comm, address - self.root, address)
        return self._peers[address]

    def _probe(self) -> MPI.Message | None:
        return self._comm.Improbe(MPI.ANY_SOURCE, MPI.ANY_TAG, self._status)

    def _advance(self, peer: Peer, window: float = WINDOW_PIECES, reading: bool = False) -> None:
        try:
            if peer.write(window) | (reading and peer.read()):
                self._last_moved = time.monotonic()
        except MPI.Exception as error:
            self._broken.add(peer)
            self._active.discard(peer)
            self._give_up(peer, str(error))
            return
        finally:
            while peer.inbox:
                self.inbox.append((peer.address, peer.inbox.popleft()))
        if peer.outbox.size <= LOST_BYTES:
            peer.behind_since = None
        elif peer.behind_since is None:
            peer.behind_since = time.monotonic()
        elif peer.stalled_seconds > LOST_SECONDS:
            self._give_up(peer, f"it took no message for {LOST_SECONDS:g} s")
        elif time.monotonic() - peer.behind_since > BEHIND_SECONDS:
            self._give_up(peer, f"it was far behind for {BEHIND_SECONDS:g} s")
        if peer.backlog or peer.busy or peer.arrived:
            self._active.add(peer)
        else:
            self._active.discard(peer)

    def _give_up(self, peer: Peer, reason: str) -> None:
        if not peer.lost:
            peer.lost = True
            peer.outbox.discard()
            self.inbox.append((peer.address, loss(peer.address, reason)))
