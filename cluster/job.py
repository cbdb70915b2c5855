"""The ranks of a launcher's job: rank 0 leads one cluster after another, and the rest follow."""

import atexit
import contextlib
import os
import signal
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator

from mpi4py import MPI

from cluster.environment import ONE_THREAD
from cluster.hub import Hub
from cluster.interface import Cluster, ClusterError, Link, Message
from cluster.mpi_wire import MpiWire
from cluster.routing import Member, Root
from cluster.wire import BUSY, CLOSE, GOODBYE, LEAVE, Parcel, next_message
from cluster.worker import WorkerLink

CPU_SECONDS = struct.Struct("<d")
CLOSE_SECONDS = 0.05  # ten of an idle worker's naps
LEAVE_SECONDS = 3.0  # a rank that is silent for this long is taken for lost
BUSY_SECONDS = 120.0  # one that says it is busy has this long, in which a crowded host compiles and caches


class Leader:
    def __init__(self, comm: MPI.Intracomm) -> None:
        self.workers = comm.size - 1
        self.wire = Root(comm, self.workers)
        self._comm = comm
        self.cluster_is_open = False
        self._goodbyes_due = [0] * self.workers
        self._cpu_seconds = 0.0

    def join(self, function: Callable[[Link], object]) -> Cluster:
        if self.cluster_is_open:
            raise ClusterError("the ranks are in use: close the earlier cluster before joining again")
        self.cluster_is_open = True
        return JoinedCluster(self)

    def absorb(self, message: Message) -> bool:
        """Take the message if it belongs to a closed cluster, as all do until their worker's goodbye."""
        if not self._goodbyes_due[message.worker]:
            return False
        if message.tag == GOODBYE:
            self._goodbyes_due[message.worker] -= 1
            self._cpu_seconds += CPU_SECONDS.unpack(message.payload)[0]
        return True

    def close(self) -> float:
        """Return the CPU seconds of the workers that answer in time."""
        self.cluster_is_open = False
        self._cpu_seconds = 0.0
        self._dismiss(CLOSE)
        self._await_goodbyes(CLOSE_SECONDS)
        return self._cpu_seconds

    def leave(self) -> bool:
        """Say whether every rank is ready to end MPI."""
        all_closed = self._await_goodbyes(LEAVE_SECONDS, BUSY_SECONDS)  # first: those who leave do not wait
        self._dismiss(LEAVE)
        return all_closed and self._await_goodbyes(LEAVE_SECONDS) and _settle(self._comm, self.wire.mpi)

    def _dismiss(self, tag: int) -> None:
        self._goodbyes_due = [count + 1 for count in self._goodbyes_due]
        self.wire.dismiss(tag)

    def _await_goodbyes(self, seconds: float, longest_seconds: float = 0.0) -> bool:
        """Each word from a busy worker starts the wait again, up to the longest."""
        began = time.monotonic()
        deadline = began + seconds
        while any(self._goodbyes_due) and (remaining := deadline - time.monotonic()) > 0:
            if message := next_message(self.wire, remaining):
                self.absorb(message)
                if message.tag == BUSY and time.monotonic() - began < longest_seconds:
                    deadline = time.monotonic() + seconds
        return not any(self._goodbyes_due)


class JoinedCluster(Hub):
    def __init__(self, leader: Leader) -> None:
        self._leader = leader
        super().__init__(leader.wire, leader.workers)

    def _is_stale(self, message: Message) -> bool:
        return self._leader.absorb(message)

    def _stop_workers(self) -> float:
        return self._leader.close()


class Follower:
    def __init__(self, comm: MPI.Intracomm) -> None:
        os.environ.update(ONE_THREAD)
        self._wire = Member(comm, comm.size - 1)
        self._comm = comm
        self._leader_has_left = False
        self._reported_seconds = 0.0

    def join(self, function: Callable[[Link], object]) -> None:
        if self._leader_has_left:
            return
        link = WorkerLink(self._wire, self._wire)
        with _ignoring_interrupts():
            link.run(function)
        self._leader_has_left = link.closed_by == LEAVE
        spent = time.process_time() - self._reported_seconds
        self._reported_seconds += spent
        self._wire.post_last(Parcel.of(link.worker, GOODBYE, CPU_SECONDS.pack(spent)))

    def leave(self) -> bool:
        """Sleep until rank 0 exits too."""
        while not self._leader_has_left:
            self.join(_refuse)
        _settle(self._comm, self._wire.mpi)
        return True


def _refuse(link: Link) -> None:
    raise ClusterError("rank 0 joined again, but this rank had reached the end of its program")


def _settle(comm: MPI.Intracomm, wire: MpiWire) -> bool:
    """Let every rank's last sends complete, as MPI requires before it ends."""
    deadline = time.monotonic() + LEAVE_SECONDS

    def pump_until(condition: Callable[[], bool]) -> bool:
        while not (holds := condition()) and time.monotonic() < deadline:
            wire.wait(LEAVE_SECONDS)
            wire.pump()
        return holds

    try:
        return pump_until(lambda: wire.drained) and pump_until(comm.Ibarrier().Test)
    except MPI.Exception:  # the barrier has met a dead rank
        return False


@contextlib.contextmanager
def _ignoring_interrupts() -> Iterator[None]:
    """A launcher hands Ctrl-C and a time limit's warnings to every rank. Rank 0 decides what they mean."""
    with contextlib.ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2):
                restore.callback(signal.signal, number, signal.signal(number, signal.SIG_IGN))
        yield


def leave_at_exit(role: Leader | Follower, end_mpi: bool) -> None:
    pid = os.getpid()

    @atexit.register
    def leave() -> None:
        if os.getpid() != pid:  # a forked child is no rank
            return
        everyone_answered = role.leave()
        if end_mpi and everyone_answered:
            MPI.Finalize()
        elif end_mpi:
            _abort_with_exit_code()


def _abort_with_exit_code() -> None:
    """End a job that has a lost rank, for which `Finalize` would wait for ever.

    Python does not show an exit handler the exit code. So a child finishes exiting, and shows it to us.
    """
    for stream in (sys.stdout, sys.stderr):  # or both processes would write what is buffered
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        MPI.COMM_WORLD.Abort(code if code >= 0 else 128 - code)
