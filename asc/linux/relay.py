"""Hands the signals that the host's process gets on to the guest."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from asc.linux.process import Process
from asc.linux.signals import DEFAULT, IGNORE, Action, Info

# The others tell of the host's own faults, children, pipes and terminal.
_NAMES = (
    "HUP",
    "INT",
    "QUIT",
    "USR1",
    "USR2",
    "ALRM",
    "TERM",
    "CONT",
    "TSTP",
    "URG",
    "XCPU",
    "VTALRM",
    "PROF",
)
_RELAYED = (
    *(signal.Signals[f"SIG{name}"] for name in (*_NAMES, "WINCH", "IO", "PWR")),
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
)


def can_catch_signals() -> bool:
    return threading.current_thread() is threading.main_thread()


class Relay:
    """A signal that the guest does not handle, ignore or block has the effect that it had before."""

    def __init__(self, process: Process) -> None:
        self._process, self._signals = process, process.signals
        self._former: dict[int, Any] = {}
        self._diverted: dict[int, Callable[[], None]] = {}
        self._forwards = False

    def inherit_ignored(self) -> None:
        """As under nohup."""
        for number in _RELAYED:
            if signal.getsignal(number) is signal.SIG_IGN:
                self._signals.set_action(number, Action(IGNORE))

    def forward_all(self) -> None:
        self._forwards, self._signals.on_claim = True, self._catch_claimed
        self._catch_claimed(self._signals.claimed)

    def divert(self, number: int, receiver: Callable[[], None]) -> None:
        """Keep a signal from the guest."""
        self._diverted[number] = receiver
        self._catch(number)

    def pass_on(self, number: int) -> None:
        """Treat a signal as if it had not been diverted."""
        self._forward(number, None)

    def close(self) -> None:
        self._signals.on_claim = None
        for number, former in self._former.items():
            if signal.getsignal(number) == self._receive:  # or else the former handler has chosen another
                signal.signal(number, former)
        self._diverted.clear()  # a receiver may refer back, and would keep the guest's memory

    def _catch_claimed(self, mask: int) -> None:
        for number in _RELAYED:
            if mask >> number - 1 & 1:
                self._catch(number)

    def _catch(self, number: int) -> None:
        # A handler that was not installed from Python could not be put back.
        if number not in self._former and (former := signal.getsignal(number)) is not None:
            self._former[number] = former
            signal.signal(number, self._receive)

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if number in self._diverted:
            self._diverted[number]()
        else:
            self._forward(number, frame)

    def _forward(self, number: int, frame: FrameType | None) -> None:
        signals, former = self._signals, self._former[number]
        is_claimed = signals.actions[number].handler != DEFAULT or signals.is_blocked(number)
        if is_claimed and self._forwards and not self._process.ending:
            signals.from_outside.append(Info(number))
        elif callable(former):
            former(number, frame)
        elif former is signal.SIG_DFL:
            signal.signal(number, former)
            signal.raise_signal(number)
            signal.signal(number, self._receive)  # it was harmless, or stopped the process for a while
