"""The cores and the memory that this process may use, on a shared machine or in a container."""

import contextlib
import math
import os
import re
import resource
from collections.abc import Iterator

PROCESS = "/proc/self"

GUEST_MEMORY_BYTES = 16 << 30  # a quarter of the guest's addresses, so that gaps never matter
LEAST_ADDRESS_SPACE_BYTES = 8 * 10**9
# A byte of the guest takes an address for itself, two for its marks, one for memoizing and one in the
# verifier's twin. The last share is for Python and the tables.
ADDRESS_SPACE_SHARES = 6


def cpu_quota() -> float:
    """How many cores' worth of time our cgroups allow, and a Slurm allocation, which may not enforce it."""
    allocated = os.environ.get("SLURM_CPUS_ON_NODE", "")
    return min(
        [int(allocated) if allocated.isdecimal() else math.inf, *map(_cpu_quota, _control_groups("cpu"))]
    )


def usable_memory_bytes() -> int:
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    files = (os.path.join(folder, name) for folder in _control_groups("memory") for name in names)
    limits = [limit for file in files for limit in _numbers(file)]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def address_space_limit() -> tuple[int, str] | None:
    """The tighter of the limits that count even untouched pages: its bytes, and how a shell would set it."""
    options = {"-v": resource.RLIMIT_AS, "-d": resource.RLIMIT_DATA}
    limits = [(resource.getrlimit(kind)[0], option) for option, kind in options.items()]
    return min(
        ((size, f"ulimit {option} {size >> 10}") for size, option in limits if size >= 0), default=None
    )


def guest_memory_limit() -> int:
    """The bytes that a guest may have mapped at once. It is the same however the guest is run."""
    if (limit := address_space_limit()) is None:
        return GUEST_MEMORY_BYTES
    return min(GUEST_MEMORY_BYTES, limit[0] // ADDRESS_SPACE_SHARES >> 20 << 20)


def _cpu_quota(folder: str) -> float:
    names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    numbers = [number for name in names for number in _numbers(os.path.join(folder, name))]
    return numbers[0] / numbers[1] if len(numbers) == 2 else math.inf


def _control_groups(controller: str) -> Iterator[str]:
    """The folders of our cgroups, of version 1 and 2, and of those above them, whose limits bind us too."""
    memberships = (line.split(":", 2) for line in _lines(f"{PROCESS}/cgroup"))
    groups = {name: path for _, names, path in memberships for name in names.split(",")}
    for line in _lines(f"{PROCESS}/mountinfo"):
        mount, _, system = line.partition(" - cgroup")
        if system.startswith("2 "):
            group = groups.get("")
        else:
            group = groups.get(controller) if controller in re.split("[ ,]", system) else None
        if group is not None:
            root, top = map(_unescape, mount.split(" ")[3:5])
            steps = os.path.relpath(group, root).split("/")
            if ".." not in steps:
                yield from (os.path.join(top, *steps[:depth]) for depth in range(len(steps) + 1))


def _unescape(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _numbers(path: str) -> list[int]:
    """The words "max" and "-1" mean that there is no limit, and are left out."""
    return [int(word) for line in _lines(path) for word in line.split() if word.isdecimal()]


def _lines(path: str) -> list[str]:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return [os.fsdecode(line) for line in file.read().splitlines()]
    return []


def processor_name() -> str:
    with open("/proc/cpuinfo") as facts:
        return facts.read().partition("model name\t: ")[2].partition("\n")[0]
