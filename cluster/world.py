"""Initialising MPI, in ranks of either kind."""

import contextlib
import os
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpi4py import MPI


def enter_world() -> "MPI.Intracomm":
    """Return a communicator of all ranks. Nothing finalises MPI at exit, which hangs if a rank is lost."""
    import mpi4py

    mpi4py.rc(thread_level="serialized", finalize=False)
    from mpi4py import MPI

    comm = MPI.COMM_WORLD.Dup()
    comm.Barrier()
    _unlink_shared_memory()
    return comm


def _unlink_shared_memory() -> None:
    """Every rank has mapped MPICH's segments by now. Without names they cannot outlive a killed job."""
    with contextlib.suppress(FileNotFoundError), open("/proc/self/maps", "rb") as maps:
        for path in set(re.findall(rb"/dev/shm/mpich_\w+$", maps.read(), re.MULTILINE)):
            with contextlib.suppress(FileNotFoundError):  # another rank was first
                os.unlink(path)
