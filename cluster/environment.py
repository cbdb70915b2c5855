"""What a launcher's environment says, and the environment that our own ranks get."""

import os
import sys
from collections.abc import Mapping

from cluster.interface import ClusterError

# Innermost launcher first: mpirun may itself run inside a Slurm step. SLURM_NTASKS would not do,
# since a batch script sees it too.
SIZE_VARIABLES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS")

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

LAUNCHER_PREFIXES = (
    *("GFORTRAN_UNBUFFERED_PRECONNECTED", "HWLOC_", "HYDI_", "HYDRA_", "MPICH_", "MPIEXEC_", "MPIR_", "MPI_"),
    *("OMPI_", "OPAL_", "PMI_", "PMIX_", "PRTE_"),
)

ONE_HOST = {
    "UCX_TLS": "self,posix",  # no network
    "UCX_MODULES": "cma",  # nor drivers for one
    "UCX_MEM_EVENTS": "no",  # hooking the allocator takes 40 ms, and serves only network cards
    "HWLOC_SYNTHETIC": "pu:1",  # nothing is bound, so the topology need not be probed
    "MPIR_CVAR_ENABLE_GPU": "0",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",  # ranks that wait in start-up leave their core to the others
}


def launched_ranks() -> int | None:
    """How many ranks mpiexec, mpirun or srun started, this process included. None without a launcher."""
    for name in SIZE_VARIABLES:
        if value := os.environ.get(name):
            if not value.isdecimal() or int(value) < 1:
                raise ClusterError(f"{name} should be a number of ranks, but is {value!r}")
            return int(value)
    return None


def without_launcher(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables that do not depend on how a process was started."""
    return {
        name: value
        for name, value in environment.items()
        if name != "_" and not name.startswith(LAUNCHER_PREFIXES)
    }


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


def choose_library() -> None:
    """Point mpi4py at Open MPI under a launcher that speaks only PMIx, where the MPICH wheel aborts."""
    needs_pmix = "OMPI_COMM_WORLD_SIZE" in os.environ or (
        "PMIX_RANK" in os.environ and "PMI_SIZE" not in os.environ
    )
    if needs_pmix and "MPI4PY_LIBMPI" not in os.environ:
        tools = [entry for entry in os.get_exec_path() if os.path.exists(os.path.join(entry, "ompi_info"))]
        beside_tools = [os.path.join(entry, "..", "lib") for entry in tools]
        folders = [*filter(None, [os.environ.get("OMPI_LIBDIR_LOC")]), *beside_tools, ""]  # "": the loader's
        candidates = [os.path.join(folder, "libmpi.so.40") for folder in folders]
        os.environ["MPI4PY_LIBMPI"] = os.pathsep.join(candidates)
