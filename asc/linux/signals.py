"""The signals that a guest brings on itself. They can end it, wait or be ignored, but run no handler."""

import signal
from typing import NamedTuple

from asc.linux.abi import Ended
from isa.image import ProgramError

SIGNAL_COUNT = 64
DEFAULT, IGNORE = 0, 1
NO_ALTERNATE_STACK = 0, 2, 0  # its address, the flag SS_DISABLE, and its size
UNSTOPPABLE = (signal.SIGKILL, signal.SIGSTOP)
_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
_STOPPING = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}  # taken as continued at once


class Action(NamedTuple):
    handler: int = DEFAULT
    flags: int = 0
    mask: int = 0


def _bit(number: int) -> int:
    return 1 << number - 1


class Signals:
    def __init__(self) -> None:
        self.actions = [Action()] * (SIGNAL_COUNT + 1)
        self.blocked = 0
        self.pending = 0
        self.alternate_stack = NO_ALTERNATE_STACK

    def set_action(self, number: int, action: Action) -> None:
        self.actions[number] = action
        if action.handler == IGNORE:
            self.pending &= ~_bit(number)

    def block_only(self, mask: int) -> None:
        self.blocked = mask & ~sum(map(_bit, UNSTOPPABLE))
        self._deliver()

    def send(self, number: int) -> None:
        self.pending |= _bit(number)
        self._deliver()

    def refuse_handler(self, number: int) -> None:
        if self.actions[number].handler not in (DEFAULT, IGNORE):
            raise ProgramError(
                f"the program needs its handler for {_name(number)} to run, and signal handlers are not "
                "supported; call the handler's function directly, or check the clock in the loop"
            )

    def _deliver(self) -> None:
        while ready := self.pending & ~self.blocked:
            number = (ready & -ready).bit_length()
            self.pending &= ~_bit(number)
            self.refuse_handler(number)
            if self.actions[number].handler == DEFAULT and number not in _HARMLESS | _STOPPING:
                # Like a shell, say nothing when the reader of the output has merely seen enough.
                quiet = number == signal.SIGPIPE
                message = f"the program was ended by {_name(number)} ({signal.strsignal(number)})"
                raise Ended(128 + number, None if quiet else message)


def _name(number: int) -> str:
    return signal.Signals(number).name if number <= signal.SIGSYS else f"signal {number}"
