"""The files in /proc and /sys that describe the guest and its machine, in place of the host's."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from asc.linux.world import CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME, CLOCK_REALTIME, SECOND, TICK
from asc.vm.memory import ADDRESS_SPACE, PAGE, Protection

if TYPE_CHECKING:
    from asc.linux.process import Process

Contents = Callable[["Process"], str]

_NAME_BYTES = 15  # of a process
_STAT_FIELDS = 52
_CPUS = rb"/sys/devices/system/(cpu|node)/"
_RIGHTS = (Protection.READ, "r"), (Protection.WRITE, "w"), (Protection.EXECUTE, "x")


def is_other_cpu(path: bytes) -> bool:
    return path.startswith(b"/sys/") and bool(re.match(_CPUS + rb"(node\d+/)?(cpu|node)[1-9]", path))


def machine_file(path: bytes) -> Contents | None:
    if not path.startswith((b"/proc/", b"/sys/")):
        return None
    return next((contents for pattern, contents in _MACHINE_FILES if re.fullmatch(pattern, path)), None)


def _ticks(process: Process, clock: int) -> int:
    return process.world.now(clock) // TICK


def _cpuinfo(process: Process) -> str:
    return "processor\t: 0\nhart\t\t: 0\nisa\t\t: rv64imafdc_zicntr_zicond_zicsr_zifencei_zba_zbb_zbs\n\n"


def _machine_stat(process: Process) -> str:
    busy = _ticks(process, CLOCK_PROCESS_CPUTIME)
    times = f"{busy} 0 0 {max(0, _ticks(process, CLOCK_MONOTONIC) - busy)} 0 0 0 0 0 0"
    boot = (process.world.now(CLOCK_REALTIME) - process.world.now(CLOCK_MONOTONIC)) // SECOND
    return f"cpu  {times}\ncpu0 {times}\nintr 0\nctxt 0\nbtime {boot}\nprocesses 1\nprocs_running 1\n"


def _meminfo(process: Process) -> str:
    free = process.address_space.free_bytes()
    sizes = {"MemTotal": process.memory.limit, "MemFree": free, "MemAvailable": free}
    sizes |= dict.fromkeys(("Buffers", "Cached", "SwapTotal", "SwapFree"), 0)
    return "".join(f"{name + ':':<16}{size >> 10:>8} kB\n" for name, size in sizes.items())


def _uuid(process: Process) -> str:
    import uuid

    return f"{uuid.UUID(bytes=process.world.random_bytes(16), version=4)}\n"


def _name(process: Process) -> str:
    return os.fsdecode(os.fsencode(os.path.basename(process.image.name))[:_NAME_BYTES])


def _cmdline(process: Process) -> str:
    return "".join(f"{word}\0" for word in (process.image.name, *process.args))


def _maps(process: Process) -> str:
    space, lines = process.address_space, []
    for region, is_anonymous in process.mappings.describe(0, ADDRESS_SPACE):
        if region.file:
            name = os.fsdecode(region.file.name)
        elif not is_anonymous:
            name = "/dev/zero (deleted)" if region.is_shared else os.path.abspath(process.image.name)
        elif region.start < space.stack_top and region.end > space.stack_bottom:
            name = "[stack]"
        else:
            name = "[heap]" if region.start < space.heap_end and region.end > space.heap_start else ""
        rights = "".join(letter if right in region.protection else "-" for right, letter in _RIGHTS)
        sharing, offset = "s" if region.is_shared else "p", region.offset if region.file else 0
        lines.append(f"{region.start:08x}-{region.end:08x} {rights}{sharing} {offset:08x} 00:00 0 {name}\n")
    return "".join(lines)


def _resident_pages(process: Process) -> int:
    return (process.world.resident_kibibytes() << 10) // PAGE


def _stat(process: Process) -> str:
    world = process.world
    fields: dict[int, object] = {1: world.process_id, 2: f"({_name(process)})", 3: "R", 4: world.parent_id}
    fields |= {5: world.process_id, 6: world.process_id, 8: -1, 14: _ticks(process, CLOCK_PROCESS_CPUTIME)}
    fields |= {18: 20 + process.niceness, 19: process.niceness, 20: 1, 22: world.started // TICK}
    fields |= {23: process.address_space.mapped_bytes(), 24: _resident_pages(process)}
    return " ".join(str(fields.get(number, 0)) for number in range(1, _STAT_FIELDS + 1)) + "\n"


def _statm(process: Process) -> str:
    pages = process.address_space.mapped_bytes() // PAGE
    return f"{pages} {_resident_pages(process)} 0 0 0 {pages} 0\n"


def _status(process: Process) -> str:
    world, space = process.world, process.address_space
    mapped, stack = space.mapped_bytes() >> 10, space.stack_top - space.stack_bottom >> 10
    resident = world.resident_kibibytes()
    peak = max(resident, world.peak_kibibytes())
    sizes = {"VmPeak": max(mapped, peak), "VmSize": mapped, "VmHWM": peak, "VmRSS": resident}
    sizes |= {"VmData": mapped - stack, "VmStk": stack, "VmSwap": 0}
    fields = {
        "Name": _name(process),
        "State": "R (running)",
        "Tgid": world.process_id,
        "Pid": world.process_id,
        "PPid": world.parent_id,
        "TracerPid": 0,
        "Uid": "\t".join(map(str, (*os.getresuid(), os.geteuid()))),
        "Gid": "\t".join(map(str, (*os.getresgid(), os.getegid()))),
        **{name: f"{size:>8} kB" for name, size in sizes.items()},
        "Threads": 1,
        "Cpus_allowed": 1,
        "Cpus_allowed_list": 0,
    }
    return "".join(f"{name}:\t{value}\n" for name, value in fields.items())


_MACHINE_FILES: tuple[tuple[bytes, Contents], ...] = (
    (rb"/proc/cpuinfo", _cpuinfo),
    (rb"/proc/stat", _machine_stat),
    (rb"/proc/meminfo", _meminfo),
    (rb"/proc/uptime", lambda process: f"{process.world.now(CLOCK_MONOTONIC) / SECOND:.2f} 0.00\n"),
    (rb"/proc/loadavg", lambda process: f"0.00 0.00 0.00 1/1 {process.world.process_id}\n"),
    (rb"/proc/sys/kernel/random/uuid", _uuid),
    (_CPUS + rb"(online|possible|present|enabled|has_\w+|.*(_|cpu)list)", lambda _: "0\n"),
    (_CPUS + rb".*(_cpus|_siblings|cpu_?map)", lambda _: "1\n"),
    (_CPUS + rb"offline", lambda _: "\n"),
)
PROCESS_FILES: dict[bytes, Contents] = {
    b"cmdline": _cmdline,
    b"comm": lambda process: f"{_name(process)}\n",
    b"maps": _maps,
    b"stat": _stat,
    b"statm": _statm,
    b"status": _status,
}
