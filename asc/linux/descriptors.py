"""The guest's table of file descriptors. Each owns a host descriptor; no other can be reached."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from asc.linux import host
from asc.linux.abi import as_int, error
from asc.linux.locks import RecordLocks

DESCRIPTOR_LIMIT = 1024  # as on Linux
AT_FDCWD = -100
_STANDARD_STREAMS = 3


def inherited_descriptors() -> list[int]:
    """Those that a program would get from this process, beyond the standard streams.

    Python opens its own with close-on-exec. C libraries may not, so ask before MPI starts.
    """
    numbers = []
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # the listing's own is closed by now
            if number >= _STANDARD_STREAMS and os.get_inheritable(number):
                numbers.append(number)
    return sorted(numbers)


@dataclass(eq=False)
class Description:
    """What the duplicates of a descriptor share."""

    inherited: int | None = None  # the number under which the guest started with it
    is_own_pipe: bool = False
    is_used: bool = False  # by a call. A run may inherit descriptors that were never meant for it.
    consumed: int = 0  # the bytes that were read from a stream, and their CRC-32, in a run with checkpoints
    checksum: int = 0


@dataclass
class OpenFile:
    host: int
    close_on_exec: bool = False
    is_standard: bool = False  # one of the streams that the guest started with
    # A stream that a repeatable run started with: it looks like a pipe, and its reads wait until full.
    steady: bool = False
    is_random: bool = False  # its bytes come from the guest's world
    listing: list[bytes] | None = None  # a directory's names, once the guest lists it
    description: Description = field(default_factory=Description)

    @property
    def stream(self) -> int | None:
        """Its inherited number, if only the run's user can open it: an output, a pipe or the like."""
        number = self.description.inherited
        return number if number in (1, 2) or (number is not None and self.is_slow) else None

    @cached_property
    def is_slow(self) -> bool:
        """Whether it can keep a call waiting for any length of time."""
        mode = os.fstat(self.host).st_mode
        return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) or os.isatty(self.host)

    def copy(self, close_on_exec: bool) -> "OpenFile":
        return replace(self, host=host.duplicate(self.host), close_on_exec=close_on_exec, listing=None)


class Descriptors:
    def __init__(self, streams: Sequence[int], inherited: Iterable[int], repeatable: bool) -> None:
        self._files: dict[int, OpenFile] = {}
        self._working_directory: int | None = None  # the host's, until the guest changes it
        self.locks = RecordLocks()
        wanted = dict(enumerate(streams)) | {number: number for number in inherited if number >= len(streams)}
        # What is closed for the host is closed for the guest, even if one of the copies takes its number.
        modes = {number: mode for number, source in wanted.items() if (mode := _mode(source)) is not None}
        for number, mode in modes.items():
            is_output, is_stored = number in (1, 2), stat.S_ISREG(mode) or stat.S_ISDIR(mode)
            self._files[number] = OpenFile(
                host.duplicate(wanted[number]),
                is_standard=number < len(streams),
                steady=repeatable and not os.isatty(wanted[number]) and (is_output or not is_stored),
                description=Description(number),
            )

    def __contains__(self, number: int) -> bool:
        return number in self._files

    def __iter__(self) -> Iterator[int]:
        return iter(sorted(self._files))

    def __getitem__(self, number: int) -> OpenFile:
        try:
            file = self._files[number & 0xFFFF_FFFF]
        except KeyError:
            raise error(errno.EBADF) from None
        file.description.is_used = True
        return file

    def items(self) -> list[tuple[int, OpenFile]]:
        """This does not count as using them."""
        return sorted(self._files.items())

    def add(self, file: OpenFile, lowest: int = 0) -> int:
        """Take over a file, under the first free number."""
        for number in range(lowest, DESCRIPTOR_LIMIT):
            if number not in self._files:
                self._files[number] = file
                return number
        os.close(file.host)
        raise error(errno.EMFILE)

    def replace(self, number: int, file: OpenFile) -> None:
        with contextlib.suppress(OSError):
            self.close(number)
        self._files[number] = file

    def close(self, number: int) -> None:
        descriptor = self[number].host
        del self._files[number & 0xFFFF_FFFF]
        self.locks.release(descriptor)
        os.close(descriptor)

    def directory(self, number: int) -> int | None:
        """The host's `dir_fd` for the directory argument of an *at call."""
        return self._working_directory if as_int(number) == AT_FDCWD else self[number].host

    def change_directory(self, descriptor: int | None) -> None:
        """Take over a host descriptor as the working directory. The host's own never changes."""
        if self._working_directory is not None:
            os.close(self._working_directory)
        self._working_directory = descriptor

    def close_all(self) -> None:
        for number in self:
            with contextlib.suppress(OSError):  # as at a real exit, nobody is left to tell
                self.close(number)
        self.change_directory(None)


def _mode(descriptor: int) -> int | None:
    try:
        return os.fstat(descriptor).st_mode
    except OSError:
        return None
