"""The wire between rank 0 and other ranks. No call waits for a peer, which may be stopped or dead."""

import time
from collections import deque
from collections.abc import Mapping

from mpi4py import MPI

from cluster.framing import Decoder, Outbox
from cluster.interface import Message
from cluster.wire import EVERYONE, FAULT, Parcel

# Pieces that a peer may leave unacknowledged. MPICH has 64 cells for all of a rank's local sends, and
# a lost peer never returns those that it holds.
WINDOW_PIECES = 4
PIECE_BYTES = 32 << 20  # MPI copies a piece in one call, which should take milliseconds
EAGER_BYTES = 4096  # MPI libraries deliver this much without further calls by the sender
STALLED_SECONDS = 2.0  # a peer that takes nothing for this long no longer counts towards the backlog
LOST_SECONDS = 10.0  # after this long, and with LOST_BYTES waiting for it, it is given up
LOST_BYTES = 64 << 20  # bounds the memory that a lost peer pins

# MPI's own waits spin, so we poll, and sleep for a share of the time since anything last moved.
NAP_SHARE = 1 / 16
SHORTEST_NAP_SECONDS = 20e-6  # the kernel adds about 50 µs
LONGEST_NAP_SECONDS = 5e-3  # about 1% of a core


class Peer:
    """The byte streams to and from one rank."""

    def __init__(self, comm: MPI.Comm, rank: int, worker: int, inbox: deque[Message]) -> None:
        self.worker = worker
        self.lost = False
        self.outbox = Outbox()
        self.arrived: deque[MPI.Message] = deque()
        self._comm = comm
        self._rank = rank
        self._decoder = Decoder(inbox)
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
    ended = False  # MPI does not tell us of a peer's death

    def __init__(self, comm: MPI.Comm, ranks: Mapping[int, int]) -> None:
        """`ranks` gives, for a worker's number, the rank at the other end of its messages."""
        self.inbox: deque[Message] = deque()
        self._comm = comm
        self._status = MPI.Status()
        self._by_rank = {rank: Peer(comm, rank, worker, self.inbox) for worker, rank in ranks.items()}
        self._by_worker = {peer.worker: peer for peer in self._by_rank.values()}
        self._active: set[Peer] = set()
        self._broken: set[Peer] = set()
        self._last_moved = time.monotonic()

    @property
    def backlog(self) -> int:
        """The longest queue, leaving out stalled peers as long as there are others."""
        peers = self._by_rank.values()
        flowing = [peer for peer in peers if peer.stalled_seconds < STALLED_SECONDS and not peer.lost]
        return max((peer.backlog for peer in flowing or peers), default=0)

    @property
    def busy(self) -> bool:
        return any(peer.busy and peer.stalled_seconds < STALLED_SECONDS for peer in tuple(self._active))

    @property
    def nap(self) -> float:
        """How many seconds to sleep before the next poll."""
        quiet = time.monotonic() - self._last_moved
        return min(max(quiet * NAP_SHARE, SHORTEST_NAP_SECONDS), LONGEST_NAP_SECONDS)

    def post(self, parcel: Parcel) -> None:
        everyone = parcel.worker == EVERYONE
        for peer in self._by_worker.values() if everyone else [self._by_worker[parcel.worker]]:
            if not peer.lost:
                peer.outbox.add(parcel)
                self._advance(peer)
        self._last_moved = time.monotonic()

    def post_last(self, parcel: Parcel) -> None:
        """Drop what has not begun, and send this to every peer now, since pumping may stop."""
        for peer in set(self._by_rank.values()) - self._broken:
            peer.outbox.discard()
            peer.outbox.add(parcel)
            self._advance(peer, window=float("inf"))
        self._last_moved = time.monotonic()

    def pump(self) -> None:
        # A probe that finds nothing makes progress afterwards, so only a second one sees the result.
        while piece := self._probe() or self._probe():
            peer = self._by_rank[self._status.Get_source()]
            peer.arrived.append(piece)
            self._active.add(peer)
        for peer in self._active - self._broken:
            self._advance(peer, reading=True)

    def wait(self, seconds: float) -> None:
        time.sleep(min(seconds, self.nap))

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
        if peer.outbox.size > LOST_BYTES and peer.stalled_seconds > LOST_SECONDS:
            self._give_up(peer, f"it took no message for {LOST_SECONDS:g} s")
        if peer.backlog or peer.busy or peer.arrived:
            self._active.add(peer)
        else:
            self._active.discard(peer)

    def _give_up(self, peer: Peer, reason: str) -> None:
        if not peer.lost:
            peer.lost = True
            peer.outbox.discard()
            self.inbox.append(Message(peer.worker, FAULT, f"worker {peer.worker} is lost: {reason}".encode()))
