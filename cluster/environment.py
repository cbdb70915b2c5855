"""What a launcher's environment says, and the environment that our own ranks get."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping

from cluster.interface import ClusterError

MPIEXEC_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")  # srun sets neither
# The innermost launcher comes first: mpirun may itself run inside a Slurm step. SLURM_NTASKS would not do,
# since a batch script sees it too. `mpiexec -pmi-port` gives only the number of ranks on this host.
SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_NUM_TASKS")

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"
)

# Or glibc returns each message's memory to the kernel, and faulting it in again takes longer than the copy.
KEPT_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(4 << 20), "MALLOC_TRIM_THRESHOLD_": str(16 << 20)}

# Settings meant for another MPI could break our ranks, or make them listen on a port.
FOREIGN_PREFIXES = (
    *("HWLOC_", "MPI4PY_", "MPICH_", "MPIEXEC_", "MPIR_"),
    *("OMPI_", "PMI_", "PMIX_", "SLURM_", "UCX_"),
)

# What a launcher adds to the environment, by a variable that shows that it has done so.
LAUNCHER_PREFIXES = {
    "MPI_LOCALNRANKS": (
        *("GFORTRAN_UNBUFFERED_PRECONNECTED", "HWLOC_XMLFILE", "HYDI_", "MPI_LOCALNRANKS", "MPI_LOCALRANKID"),
        *("MPIR_CVAR_CH3_INTERFACE_HOSTNAME", "PMI_"),
    ),
    "PMI_RANK": ("PMI_",),
    "PMIX_RANK": ("PMIX_",),
    "OMPI_COMM_WORLD_SIZE": ("HWLOC_", "OMPI_", "OPAL_", "PRTE_"),
}

ONE_HOST = {
    "UCX_TLS": "self,posix",  # no network
    "UCX_MODULES": "cma",  # nor drivers for one
    "UCX_MEM_EVENTS": "no",  # hooking the allocator takes 40 ms, and serves only network cards
    "HWLOC_SYNTHETIC": "pu:1",  # nothing is bound, so the topology need not be probed
    "MPIR_CVAR_ENABLE_GPU": "0",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",  # ranks that wait in start-up leave their core to the others
}


def launched_ranks() -> int | None:
    """At least how many ranks mpiexec, mpirun or srun started, this process included.

    None if this process is no rank, and so may start its own.
    """
    size = next(filter(None, map(_size, SIZE_VARIABLES)), None)
    is_from_srun = size == _size("SLURM_STEP_NUM_TASKS") and not any(map(_size, MPIEXEC_VARIABLES))
    return None if is_from_srun and (size == 1 or _is_alone_in_step()) else size


def _size(variable: str) -> int | None:
    if not (value := os.environ.get(variable)):
        return None
    if not value.isdecimal() or int(value) < 1:
        raise ClusterError(f"{variable} should be a number of ranks, but is {value!r}")
    return int(value)


def _is_alone_in_step() -> bool:
    """Whether a shell that srun started ran this command, and the step's other tasks did not."""
    if os.environ.get("SLURM_TASK_PID") == str(os.getpid()) or os.environ.get("SLURM_PROCID", "0") != "0":
        return False
    offers_mpi = "PMI_SIZE" in os.environ or "PMIX_RANK" in os.environ
    # The tasks of an srun inside that shell inherit its variables, but not its terminal.
    return not offers_mpi or ("SLURM_PTY_PORT" in os.environ and _has_terminal())


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def without_launcher(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that do not depend on how a process was started. A shell sets `_` to the command."""
    added = tuple(
        prefix for sign, prefixes in LAUNCHER_PREFIXES.items() if sign in environment for prefix in prefixes
    )
    return {name: value for name, value in environment.items() if name != "_" and not name.startswith(added)}


def find_launcher() -> str:
    """The mpich wheel's mpiexec.gforker, which is installed relative to its site-packages."""
    prefixes = [sys.prefix, *(os.path.join(entry, "..", "..", "..") for entry in _import_path())]
    for prefix in prefixes:
        launcher = os.path.normpath(os.path.join(prefix, "bin", "mpiexec.gforker"))
        if os.access(launcher, os.X_OK):
            return launcher
    raise FileNotFoundError(f"there is no mpiexec.gforker under {sys.prefix}; install the mpich package")


def rank_environment(launcher: str) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_PREFIXES)}
    located = {
        "MPI4PY_LIBMPI": os.path.join(os.path.dirname(os.path.dirname(launcher)), "lib"),
        "PYTHONPATH": os.pathsep.join(_import_path()),
    }
    return inherited | ONE_THREAD | KEPT_MEMORY | ONE_HOST | located


def _import_path() -> list[str]:
    """This process's import path without the current directory, whose files must not shadow ours."""
    here = os.path.realpath(os.curdir)
    entries = [os.path.abspath(entry) for entry in sys.path if os.path.realpath(entry) != here]
    return [*entries, os.path.dirname(os.path.dirname(os.path.abspath(__file__)))]


@contextlib.contextmanager
def chosen_library() -> Iterator[None]:
    """Point mpi4py at Open MPI under a launcher that speaks only PMIx, where the MPICH wheel aborts."""
    needs_pmix = "OMPI_COMM_WORLD_SIZE" in os.environ or (
        "PMIX_RANK" in os.environ and "PMI_SIZE" not in os.environ
    )
    with contextlib.ExitStack() as restore:
        if needs_pmix and "MPI4PY_LIBMPI" not in os.environ:
            os.environ["MPI4PY_LIBMPI"] = os.pathsep.join(_open_mpi_libraries())
            restore.callback(os.environ.pop, "MPI4PY_LIBMPI")
        yield


def _open_mpi_libraries() -> list[str]:
    tools = [entry for entry in os.get_exec_path() if os.path.exists(os.path.join(entry, "ompi_info"))]
    beside_tools = [os.path.join(entry, "..", "lib") for entry in tools]
    folders = [*filter(None, [os.environ.get("OMPI_LIBDIR_LOC")]), *beside_tools, ""]  # "": the loader's
    return [os.path.join(folder, "libmpi.so.40") for folder in folders]
