"""Live progress on a terminal that the guest writes to as well."""

import sys
import time

from asc.guest import Guest
from asc.result import Result
from asc.vm.layout import Stop

QUIET_SECONDS = 0.5  # since the guest's last system call, or the last drawing

# The line is drawn from wherever the guest left the cursor, without wrapping, and the cursor is put back.
_DRAW = "\x1b7\x1b[?7l\x1b[2m{}\x1b[K\x1b[?7h\x1b8"
_ERASE = "\x1b[K"


class Progress:
    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._due = self._began + QUIET_SECONDS
        self._is_shown = False

    def on_pause(self, guest: Guest, stop: Stop) -> None:
        now = time.perf_counter()
        if stop is Stop.SYSTEM_CALL:
            self.erase()
            self._due = now + QUIET_SECONDS
        elif now >= self._due:
            sys.stderr.write(
                _DRAW.format(_counts(guest.state.instructions, guest.skipped, now - self._began))
            )
            sys.stderr.flush()
            self._due, self._is_shown = now + QUIET_SECONDS, True

    def erase(self) -> None:
        if self._is_shown:
            sys.stderr.write(_ERASE)
            sys.stderr.flush()
            self._is_shown = False


def closing_line(result: Result) -> str:
    cores = f"{result.cores:,} {'simulated ' if result.simulation else ''}core{'s' * (result.cores != 1)}"
    return f"{_counts(result.instructions, result.skipped, result.wall_seconds)} on {cores}"


def _counts(instructions: int, skipped: int, seconds: float) -> str:
    return f"{instructions:,} instructions, {skipped / max(instructions, 1):.0%} skipped, in {seconds:.1f} s"
