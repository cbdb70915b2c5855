"""What the guest wants done about each signal, and the signals that wait for it."""

import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from asc.linux.abi import Ended, Interrupted

SIGNAL_COUNT = 64
FIRST_REAL_TIME = 32  # these queue up, and the others merge
DEFAULT, IGNORE = 0, 1
SA_ONSTACK, SA_RESTART, SA_NODEFER, SA_RESETHAND = 1 << 27, 1 << 28, 1 << 30, 1 << 31
SI_USER, SI_KERNEL, SI_TIMER, SI_TKILL = 0, 0x80, -2, -6
SS_ONSTACK, SS_DISABLE, SS_AUTODISARM = 1, 2, 1 << 31
UNSTOPPABLE = (signal.SIGKILL, signal.SIGSTOP)
_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
_STOPPING = {signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}  # taken as continued at once


class Action(NamedTuple):
    handler: int = DEFAULT
    flags: int = 0
    mask: int = 0


class Info(NamedTuple):
    """A `siginfo_t`."""

    number: int
    code: int = SI_USER
    origin: int = 0  # a fault's address; or in two halves, a process and its user, or a timer and its overrun
    value: int = 0


class AlternateStack(NamedTuple):
    start: int = 0
    flags: int = SS_DISABLE
    size: int = 0

    def holds(self, stack_pointer: int) -> bool:
        return not self.flags & SS_AUTODISARM and 0 < stack_pointer - self.start <= self.size


class Killed(Ended):
    def __init__(self, number: int) -> None:
        name = signal.Signals(number).name if number <= signal.SIGSYS else f"signal {number}"
        message = f"the program was ended by {name} ({signal.strsignal(number)})"
        # Like a shell, say nothing when the reader of the output has merely seen enough.
        super().__init__(128 + number, None if number == signal.SIGPIPE else message)
        self.number = number


def mask_of(numbers: Iterable[int]) -> int:
    return sum(1 << number - 1 for number in numbers)


_UNSTOPPABLE_MASK = mask_of(UNSTOPPABLE)


class Signals:
    def __init__(self) -> None:
        self.actions = [Action()] * (SIGNAL_COUNT + 1)
        self.blocked = 0
        self.pending: list[Info] = []
        self.alternate_stack = AlternateStack()
        self.mask_before_wait: int | None = None  # of a call that has its own mask, and was interrupted
        self.from_outside: deque[Info] = deque()  # the host's handlers append here, between any two lines
        self.claimed = 0  # the mask of all that the guest has ever handled, ignored or blocked
        self.on_claim: Callable[[int], None] | None = None  # hears of the additions to that mask

    def set_action(self, number: int, action: Action) -> None:
        self.actions[number] = action._replace(mask=action.mask & ~_UNSTOPPABLE_MASK)
        if action.handler != DEFAULT:
            self._claim(mask_of([number]))
        if self._is_ignored(number):
            self.pending = [info for info in self.pending if info.number != number]

    def block_only(self, mask: int) -> None:
        self.blocked = mask & ~_UNSTOPPABLE_MASK
        self._claim(self.blocked)

    @contextmanager
    def masked(self, mask: int) -> Iterator[None]:
        """For a wait with a mask of its own, which lasts until the signal that ends the wait is delivered."""
        former = self.blocked
        self.block_only(mask)
        try:
            yield
        except Interrupted:
            self.mask_before_wait = former
            raise
        finally:
            if self.mask_before_wait is None:
                self.blocked = former

    def is_blocked(self, number: int) -> bool:
        return bool(self.blocked >> number - 1 & 1)

    def has_handler(self, number: int) -> bool:
        return self.actions[number].handler not in (DEFAULT, IGNORE)

    def send(self, info: Info) -> None:
        number = info.number
        merges = number < FIRST_REAL_TIME and any(other.number == number for other in self.pending)
        if not merges and (self.is_blocked(number) or not self._is_ignored(number)):
            self.pending.append(info)

    def first_of(self, mask: int) -> Info | None:
        """The pending signal of a set that is next in turn."""
        while self.from_outside:
            self.send(self.from_outside.popleft())
        wanted = (info for info in self.pending if mask >> info.number - 1 & 1)
        return min(wanted, key=lambda info: info.number, default=None)

    def due(self) -> Info | None:
        """The next signal that runs a handler or ends the guest."""
        while (info := self.first_of(~self.blocked)) and self._is_ignored(info.number):
            self.pending.remove(info)
        return info

    def _is_ignored(self, number: int) -> bool:
        handler = self.actions[number].handler
        return handler == IGNORE or (handler == DEFAULT and number in _HARMLESS | _STOPPING)

    def _claim(self, mask: int) -> None:
        if new := mask & ~self.claimed:
            self.claimed |= new
            if self.on_claim:
                self.on_claim(new)
