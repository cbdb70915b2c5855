"""The guest's table of file descriptors. Each owns a host descriptor; no other can be reached."""

import contextlib
import errno
import fcntl
import os
import stat
from collections.abc import Sequence

from asc.linux.abi import as_int, error

DESCRIPTOR_LIMIT = 1024  # as on Linux
AT_FDCWD = -100
_FIRST_FREE_HOST_DESCRIPTOR = 3  # a closed standard stream of the host stays closed


class OpenFile:
    def __init__(self, host: int, close_on_exec: bool = False, steady: bool = False) -> None:
        self.host = host
        self.close_on_exec = close_on_exec
        # A standard stream of a repeatable run: it looks like a pipe, and its reads wait until full.
        self.steady = steady
        self.listing: list[bytes] | None = None  # a directory's names, once the guest lists it

    def copy(self, close_on_exec: bool) -> "OpenFile":
        return OpenFile(_duplicate(self.host), close_on_exec, self.steady)


class Descriptors:
    def __init__(self, streams: Sequence[int], repeatable: bool) -> None:
        self._files: dict[int, OpenFile] = {}
        for number, host in enumerate(streams):
            with contextlib.suppress(OSError):  # what is closed for the host is closed for the guest
                steady = repeatable and not os.isatty(host) and (number > 0 or not _is_regular(host))
                self._files[number] = OpenFile(_duplicate(host), steady=steady)
        self._working_directory: int | None = None  # the host's, until the guest changes it

    def __getitem__(self, number: int) -> OpenFile:
        try:
            return self._files[number & 0xFFFF_FFFF]
        except KeyError:
            raise error(errno.EBADF) from None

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
        host = self[number].host
        del self._files[number & 0xFFFF_FFFF]
        os.close(host)

    def directory(self, number: int) -> int | None:
        """The host's `dir_fd` for the directory argument of an *at call."""
        return self._working_directory if as_int(number) == AT_FDCWD else self[number].host

    def change_directory(self, host: int | None) -> None:
        """Take over a host descriptor as the working directory. The host's own never changes."""
        if self._working_directory is not None:
            os.close(self._working_directory)
        self._working_directory = host

    def close_all(self) -> None:
        for number in list(self._files):
            with contextlib.suppress(OSError):  # as at a real exit, nobody is left to tell
                self.close(number)
        self.change_directory(None)


def _duplicate(host: int) -> int:
    return fcntl.fcntl(host, fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE_HOST_DESCRIPTOR)


def _is_regular(host: int) -> bool:
    return stat.S_ISREG(os.fstat(host).st_mode)
