"""Settings of the whole interpreter, which runs in several threads may change at once."""

import gc
import sys
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Override(Generic[Value]):
    """Gives a setting a value while any thread is inside the `with`. The last to leave restores it."""

    def __init__(self, read: Callable[[], Value], write: Callable[[Value], object], value: Value) -> None:
        self._read, self._write, self._value = read, write, value
        self._lock = threading.Lock()
        self._holders = 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._former = self._read()
                self._write(self._value)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._write(self._former)


def _set_switch_microseconds(microseconds: int) -> None:
    sys.setswitchinterval((microseconds + 0.5) / 1e6)  # Python rounds down, which could lose a microsecond


NO_GARBAGE_COLLECTION = Override(
    gc.isenabled, lambda collects: (gc.enable if collects else gc.disable)(), False
)
# While another thread is busy, the guest waits this long for the interpreter's lock at each of its stops.
SHORT_SWITCH_INTERVAL = Override(lambda: round(sys.getswitchinterval() * 1e6), _set_switch_microseconds, 100)
