"""The two ways to a cluster: starting ranks on this host, and joining those of a launcher."""

import contextlib
import os
import sys
import threading
from typing import TYPE_CHECKING

from cluster.environment import chosen_library, launched_ranks
from cluster.interface import Cluster, ClusterError
from cluster.worker import by_name
from cluster.world import enter_world

if TYPE_CHECKING:
    from cluster.job import Follower, Leader

ADVICE = "set MPI4PY_LIBMPI to the path of the MPI library that belongs to this launcher"
SLURM_ADVICE = "give srun --mpi=pmi2 for MPICH, or --mpi=pmix for Open MPI"

SHARED_MEMORY = "/dev/shm"
WORKER_SHARED_BYTES = 11 << 19  # MPICH and UCX take a little over 5 MiB for each rank


def most_local_workers() -> int:
    """How many ranks `start` has shared memory for. With one too many, all of them die."""
    try:
        usage = os.statvfs(SHARED_MEMORY)
    except OSError:
        return 0
    if not usage.f_blocks:  # it is mounted without a limit
        return sys.maxsize
    return usage.f_bavail * usage.f_frsize // WORKER_SHARED_BYTES


def start(workers: int, serve: str) -> Cluster:
    """Start ranks that each call `serve`, "module:function", with a `Link`. Do not wait for them."""
    if workers < 1:
        raise ValueError(f"a cluster needs at least one worker, not {workers}")
    by_name(serve)

    from cluster.started import StartedCluster  # slow imports that short runs and ranks do not need

    return StartedCluster(workers, serve)


def join(serve: str) -> Cluster | None:
    """On rank 0, return a cluster of the other ranks. On those, serve until it closes and return None.

    Every rank calls this, before anything that may fail on one rank alone. Once the cluster is closed
    they may call it again, for a fresh cluster over the same ranks.
    """
    function = by_name(serve)
    role, withdrawn = _place(withdraws=False)
    if withdrawn:
        raise ClusterError(f"rank {withdrawn[0]} ended before the program began; check its command line")
    return role.join(function)


def withdraw() -> None:
    """Call this in place of `join` on a rank that is about to exit, or the others wait for it."""
    if launched_ranks():
        with contextlib.suppress(ClusterError):  # the caller has a failure of its own to report
            _place(withdraws=True)


_places: list[tuple["Leader | Follower", list[int]]] = []
_entering = threading.Lock()


def _place(withdraws: bool) -> tuple["Leader | Follower", list[int]]:
    """MPI can start only once, so a process keeps its place in the job until it exits."""
    with _entering:
        if not _places:
            _places.append(_enter_job(withdraws))
    return _places[0]


def _enter_job(withdraws: bool) -> tuple["Leader | Follower", list[int]]:
    """Return this rank's role and, on rank 0, the ranks that have withdrawn."""
    expected = launched_ranks()
    if expected is None:
        raise ClusterError("there are no ranks to join: no mpiexec, mpirun or srun started this process")
    started_by_caller = "mpi4py.MPI" in sys.modules
    try:
        with chosen_library():
            comm = enter_world()
    except (ImportError, RuntimeError) as error:
        raise ClusterError(f"MPI did not start: {ADVICE}\n{error}") from error
    if comm.size < expected:
        advice = f"{SLURM_ADVICE}; or {ADVICE}" if "SLURM_STEP_NUM_TASKS" in os.environ else ADVICE
        raise ClusterError(f"the launcher started {expected} ranks, but MPI sees {comm.size}: {advice}")

    from cluster.job import Follower, Leader, leave_at_exit

    comm.Gather(bytes([withdraws]), flags := bytearray(comm.size))
    withdrawn = [rank for rank, flag in enumerate(flags) if flag]
    role = Leader(comm) if comm.rank == 0 else Follower(comm)
    leave_at_exit(role, end_mpi=not started_by_caller)
    return role, withdrawn
