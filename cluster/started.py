"""A cluster of our own ranks. The main process stays outside MPI, and so outlives any of them."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time

from cluster.environment import find_launcher, rank_environment
from cluster.guard import remove_orphans
from cluster.hub import Hub
from cluster.socket_wire import SocketWire

GUARD = os.path.join(os.path.dirname(os.path.abspath(__file__)), "guard.py")
LOG_TAIL_BYTES = 2000  # enough of the ranks' stderr for a traceback


class StartedCluster(Hub):
    def __init__(self, workers: int, serve: str) -> None:
        self._log = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (nameless, and closed with the cluster)
        self._began = time.time()
        self._guard: subprocess.Popen[bytes] | None = None
        self._connection, far_end = socket.socketpair()
        self._lifeline, guards_end = socket.socketpair()
        with far_end, guards_end:
            try:
                self._guard = _launch(workers, serve, far_end, guards_end, self._log.fileno())
            except OSError as error:
                self._log.write(os.fsencode(str(error)))
        super().__init__(SocketWire(self._connection), workers)

    def _why_ended(self) -> str:
        offset = max(self._log.tell() - LOG_TAIL_BYTES, 0)
        last_words = os.pread(self._log.fileno(), LOG_TAIL_BYTES, offset).decode(errors="replace").strip()
        return f"{super()._why_ended()}: {last_words or 'worker 0 was killed'}"

    def _stop_workers(self) -> float:
        if self._guard:
            self._guard.send_signal(signal.SIGCONT)  # in case it was stopped along with the ranks
        with contextlib.suppress(OSError):  # closed already, if a first try was interrupted
            self._lifeline.shutdown(socket.SHUT_RDWR)  # unlike close, it works if we have forked
        cpu_seconds = _reap(self._guard) if self._guard else 0.0
        if self._guard and self._guard.returncode:  # it was killed, and so were its ranks
            remove_orphans(self._began)
        self._lifeline.close()
        self._connection.close()
        self._log.close()
        return cpu_seconds


def _launch(
    workers: int, serve: str, connection: socket.socket, lifeline: socket.socket, log: int
) -> subprocess.Popen[bytes]:
    launcher = find_launcher()
    # Every process inherits the carrier, but only rank 0 takes the connection out of it. So the
    # connection ends when that rank does.
    sender, carrier = socket.socketpair()
    with sender, carrier:
        socket.send_fds(sender, [b"\0"], [connection.fileno()])
        rank = [sys.executable, "-P", "-m", "cluster.rank", serve, str(carrier.fileno()), str(log)]
        return subprocess.Popen(
            [sys.executable, "-I", "-S", GUARD, launcher, "-n", str(workers), *rank],
            env=rank_environment(launcher),
            stdin=lifeline.fileno(),
            stdout=log,
            stderr=log,
            pass_fds=(carrier.fileno(), log),
            process_group=0,  # out of reach of Ctrl-C, and of a kill of our group
        )


def _reap(guard: subprocess.Popen[bytes]) -> float:
    """Wait for the guard. Its CPU time includes that of every process that it has reaped."""
    try:
        _, guard.returncode, usage = os.wait4(guard.pid, 0)
    except ChildProcessError:  # it had been killed, or this process ignores SIGCHLD
        guard.poll()
        return 0.0
    return usage.ru_utime + usage.ru_stime
