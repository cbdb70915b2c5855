"""How a process that runs a guest ends."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn


class _Terminated(BaseException):
    """Its argument is the number of the signal."""


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """Close the guest, which writes its shared file mappings back, before dying of SIGTERM or SIGHUP."""
    fatal = [
        number for number in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(number) is signal.SIG_DFL
    ]

    def handle_all(handler: signal.Handlers | Callable[[int, object], None]) -> None:
        for number in fatal:
            signal.signal(number, handler)

    def unwind(number: int, _frame: object) -> None:
        handle_all(signal.SIG_IGN)  # `timeout` and a closing terminal both signal twice
        raise _Terminated(number)

    try:
        handle_all(unwind)
        yield
    except _Terminated as termination:
        handle_all(signal.SIG_DFL)
        signal.raise_signal(termination.args[0])
        raise SystemExit(128 + termination.args[0]) from None  # a container's first process survives that
    finally:
        handle_all(signal.SIG_DFL)


def exit_at_once(status: int) -> NoReturn:
    if "mpi4py.MPI" in sys.modules:
        sys.exit(status)
    # All is closed, so spare the user the interpreter's shutdown, and the wait for a background import.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    os._exit(status)
