"""Initialising MPI, in ranks of either kind."""

import contextlib
import faulthandler
import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpi4py import MPI

STDERR = 2  # the descriptor, since sys.stderr may have none
START_SECONDS = 120  # a rank that has not come by then never will; 64 ranks on two cores take seconds


def enter_world() -> "MPI.Intracomm":
    """Return a communicator of all ranks. Nothing finalises MPI at exit, which hangs if a rank is lost."""
    import mpi4py

    mpi4py.rc(thread_level="serialized", finalize=False)
    # MPI waits for every rank with the GIL held, so only a native watchdog can end the wait.
    faulthandler.dump_traceback_later(START_SECONDS, exit=True, file=STDERR)
    try:
        from mpi4py import MPI

        comm = MPI.COMM_WORLD.Dup()
        comm.Barrier()
    finally:
        faulthandler.cancel_dump_traceback_later()
        _unlink_shared_memory()
    return comm


def _unlink_shared_memory() -> None:
    """Every rank has mapped MPICH's segments by now. Without names they cannot outlive a killed job."""
    with contextlib.suppress(FileNotFoundError), open("/proc/self/maps", "rb") as maps:
        for path in set(re.findall(rb"/dev/shm/mpich_\w+$", maps.read(), re.MULTILINE)):
            with contextlib.suppress(FileNotFoundError):  # another rank was first
                os.unlink(path)
