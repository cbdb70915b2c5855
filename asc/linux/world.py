"""Everything a guest can learn that would differ from run to run, in a real and a repeatable form."""

import errno
import hashlib
import os
import resource
import stat
import time
from typing import NamedTuple, Protocol

from asc.linux.abi import error
from asc.vm.memory import PAGE
from asc.vm.state import State

SECOND = 10**9  # all times are in nanoseconds
CLOCK_TICKS = 100  # a second, in the result of times()
TICK = SECOND // CLOCK_TICKS

CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME, CLOCK_THREAD_CPUTIME = range(4)
# Linux's raw, coarse, boot and atomic clocks each tell the time of one of these.
_BASIC_CLOCKS = {
    **dict.fromkeys((CLOCK_REALTIME, 5, 11), CLOCK_REALTIME),
    **dict.fromkeys((CLOCK_MONOTONIC, 4, 6, 7), CLOCK_MONOTONIC),
    **dict.fromkeys((CLOCK_PROCESS_CPUTIME, CLOCK_THREAD_CPUTIME), CLOCK_PROCESS_CPUTIME),
}


class FileStatus(NamedTuple):
    device: int = 0
    inode: int = 0
    mode: int = 0
    links: int = 1
    user: int = 0
    group: int = 0
    special_device: int = 0
    size: int = 0
    block_size: int = PAGE
    blocks: int = 0
    times: tuple[int, int, int] = (0, 0, 0)  # of access, modification and change


class FileSystemStatus(NamedTuple):
    kind: int
    block_size: int
    blocks: int
    free_blocks: int
    available_blocks: int
    inodes: int
    free_inodes: int
    identity: int
    longest_name: int
    fragment_size: int
    flags: int


class World(Protocol):
    process_id: int
    parent_id: int
    started: int  # on the monotonic clock

    def now(self, clock: int) -> int: ...
    def count_as_slept(self, duration: int) -> None: ...
    def random_bytes(self, count: int) -> bytes: ...
    def resident_kibibytes(self) -> int: ...
    def peak_kibibytes(self) -> int: ...
    def allow_date(self, date: int) -> None: ...
    def note_new_file(self, host: os.stat_result) -> None: ...
    def file_status(self, host: os.stat_result) -> FileStatus: ...
    def file_system_status(self, host: FileSystemStatus) -> FileSystemStatus: ...


class RealWorld:
    def __init__(self) -> None:
        self.process_id = os.getpid()
        self.parent_id = os.getppid()
        self.started = time.monotonic_ns()
        self._offsets = {CLOCK_PROCESS_CPUTIME: -time.process_time_ns()}

    def now(self, clock: int) -> int:
        clock = basic_clock(clock)
        return time.clock_gettime_ns(clock) + self._offsets.get(clock, 0)

    def set_clock(self, clock: int, moment: int) -> None:
        self._offsets[clock] = moment - time.clock_gettime_ns(clock)

    def count_as_slept(self, duration: int) -> None:
        """The clocks have moved by themselves."""

    def random_bytes(self, count: int) -> bytes:
        return os.urandom(count)

    def resident_kibibytes(self) -> int:
        with open("/proc/self/statm", "rb") as sizes:
            return int(sizes.read().split()[1]) * resource.getpagesize() >> 10

    def peak_kibibytes(self) -> int:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def allow_date(self, date: int) -> None:
        """All dates show."""

    def note_new_file(self, host: os.stat_result) -> None:
        """The host's numbers show."""

    def file_status(self, host: os.stat_result) -> FileStatus:
        return _host_status(host)

    def file_system_status(self, host: FileSystemStatus) -> FileSystemStatus:
        return host


class RepeatableWorld:
    """Each instruction takes a nanosecond, from the start of the year 2000."""

    START = 946_684_800 * SECOND
    process_id = 1000
    parent_id = 1
    started = 0

    def __init__(self, state: State) -> None:
        self._state = state
        self.slept = 0
        self.draws = 0
        self.inodes: dict[tuple[int, int], int] = {}
        self.last_inode = 0
        self.allowed_dates: set[int] = set()

    def now(self, clock: int) -> int:
        starts = {CLOCK_REALTIME: self.START + self.slept, CLOCK_MONOTONIC: self.slept}
        elapsed = starts.get(basic_clock(clock), 0) + self._state.instructions
        return elapsed % (1 << 63)  # memoized counts can pass any width

    def count_as_slept(self, duration: int) -> None:
        self.slept += duration

    def random_bytes(self, count: int) -> bytes:
        self.draws += 1
        return hashlib.shake_128(self.draws.to_bytes(8, "little")).digest(count)

    def resident_kibibytes(self) -> int:
        return sum(end - start for start, end, _ in self._state.memory.mappings) >> 10

    peak_kibibytes = resident_kibibytes

    def allow_date(self, date: int) -> None:
        """The guest has given a file this date, so it is the same in every run."""
        self.allowed_dates.add(date)

    def note_new_file(self, host: os.stat_result) -> None:
        """Whether the host uses a removed file's number again must not show."""
        self.inodes.pop((host.st_dev, host.st_ino), None)

    def file_status(self, host: os.stat_result) -> FileStatus:
        """Files are numbered as the guest meets them, so that it can still tell them apart."""
        inode = self.inodes.setdefault((host.st_dev, host.st_ino), self.last_inode + 1)
        self.last_inode = max(self.last_inode, inode)
        size = PAGE if stat.S_ISDIR(host.st_mode) else host.st_size
        status = _host_status(host)
        access, modification, change = (
            date if date in self.allowed_dates else self.START for date in status.times
        )
        return status._replace(
            device=1,
            inode=inode,
            size=size,
            block_size=PAGE,
            blocks=-(-size // 512),
            times=(access, modification, change),
        )

    def file_system_status(self, host: FileSystemStatus) -> FileSystemStatus:
        """Every file system has a terabyte, half of it free."""
        total = (1 << 40) // PAGE
        sizes = total, total // 2, total // 2, total, total // 2
        return FileSystemStatus(host.kind, PAGE, *sizes, 1, host.longest_name, PAGE, host.flags)


def basic_clock(clock: int) -> int:
    if clock not in _BASIC_CLOCKS:
        raise error(errno.EINVAL)
    return _BASIC_CLOCKS[clock]


def _host_status(host: os.stat_result) -> FileStatus:
    return FileStatus(
        device=host.st_dev,
        inode=host.st_ino,
        mode=host.st_mode,
        links=host.st_nlink,
        user=host.st_uid,
        group=host.st_gid,
        special_device=host.st_rdev,
        size=host.st_size,
        block_size=host.st_blksize,
        blocks=host.st_blocks,
        times=(host.st_atime_ns, host.st_mtime_ns, host.st_ctime_ns),
    )
