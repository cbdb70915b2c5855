"""Live progress on a terminal that the guest writes to as well."""

import os
import stat
import sys
import time
from contextlib import suppress

from asc.execution.guest import Guest
from asc.result import Result, format_count
from asc.vm.layout import Stop

QUIET_SECONDS = 0.5  # since the guest last used the terminal, or the last drawing

# The line is drawn from wherever the guest left the cursor, without wrapping, and the cursor is put back.
_DRAW = "\x1b7\x1b[?7l\x1b[2m{}\x1b[K\x1b[?7h\x1b8"
_ERASE = "\x1b[K"


class Progress:
    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._due = self._began + QUIET_SECONDS
        self._is_shown = False
        self._redirected = {descriptor for descriptor in (0, 1) if _is_redirected(descriptor)}

    def on_pause(self, guest: Guest, stop: Stop) -> None:
        now, stream = time.perf_counter(), guest.process.stream_of_call()
        if stop is Stop.SYSTEM_CALL and stream is not None and stream not in self._redirected:
            self.erase()
            self._due = now + QUIET_SECONDS
        elif now >= self._due:
            self._due, self._is_shown = now + QUIET_SECONDS, True  # first, as Ctrl-C may come at any moment
            _write(_DRAW.format(_counts(*guest.totals, now - self._began)))

    def erase(self) -> None:
        if self._is_shown:
            _write(_ERASE)
            self._is_shown = False


def _is_redirected(descriptor: int) -> bool:
    """A pipe does not count: its other end may well write to the terminal."""
    with suppress(OSError):
        return not os.isatty(descriptor) and not stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    return True


def _write(text: str) -> None:
    with suppress(OSError):  # a run outlives its terminal, if its user has arranged that
        print(text, end="", file=sys.stderr, flush=True)


def closing_line(result: Result) -> str:
    cores = f"{result.cores:,} {'simulated ' if result.simulation else ''}core{'s' * (result.cores != 1)}"
    return (
        f"{_counts(result.instructions, result.speculated, result.memoized, result.wall_seconds)} on {cores}"
    )


def _counts(instructions: int, speculated: int, memoized: int, seconds: float) -> str:
    total = max(instructions, 1)
    shares = f"{speculated / total:.0%} speculated, {memoized / total:.0%} memoized"
    return f"{format_count(instructions)} instructions, {shares}, in {seconds:.1f} s"
