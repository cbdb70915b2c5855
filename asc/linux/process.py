"""A guest process: everything that the kernel would keep about it."""

import errno
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence

from asc.linux import calls, handlers, startup
from asc.linux.abi import A0, A7, ECALL_BYTES, Ended, Interrupted, Suspended
from asc.linux.address_space import AddressSpace, host_stack_limit
from asc.linux.calls.signalling import SIGRETURN, sent_by_guest
from asc.linux.descriptors import Descriptors
from asc.linux.mappings import Mappings
from asc.linux.observer import Observer
from asc.linux.signals import SA_RESTART, Info, Signals
from asc.linux.timers import Timers
from asc.linux.umask import Umask
from asc.linux.world import RealWorld, RepeatableWorld, World
from asc.vm.layout import RA, SP, WORD_MASK
from asc.vm.memory import BadAddress, Protection
from asc.vm.state import State
from isa.image import Image

_MOST_ARGUMENTS = 6
_TRANSFER_CALLS = range(63, 67)  # read, write, readv and writev


class Process:
    """Loads `image` into `state`, ready to run. `args` follow argv[0], which is the image's name.

    The guest gets copies of the host descriptors `stdin`, `stdout` and `stderr`, and of those in `inherited`
    under their own numbers, until `close`. Its stack's limit is the host's, unless `stack_limit` is given.
    """

    def __init__(
        self,
        image: Image,
        state: State,
        args: Sequence[str] = (),
        *,
        environment: Mapping[str, str],
        stdin: int = 0,
        stdout: int = 1,
        stderr: int = 2,
        inherited: Iterable[int] = (),
        stack_limit: int | None = None,
        repeatable: bool = False,
    ) -> None:
        self.image = image
        self.args = args
        self.state = state
        self.memory = state.memory
        self.is_repeatable = repeatable
        self.world: World = RepeatableWorld(state) if repeatable else RealWorld()
        self.address_space = space = AddressSpace(state.memory, image, stack_limit or host_stack_limit())
        self.mappings = Mappings(state, space, image)
        self.observer = self.mappings.observer
        self.umask = Umask()
        self.niceness = 0
        self.signals = Signals()
        self.timers = Timers(self.world, self.signals)
        self.ending: Ended | None = None
        self.wants_pause: Callable[[], bool] | None = None  # asked while a call waits
        self.progress: int | None = None  # of the call at the pc, if it was suspended

        self._prepare(environment)
        state.x[RA] = image.return_address or 0
        state.pc = image.entry

        self._arguments = [state.x[A0 : A0 + count] for count in range(_MOST_ARGUMENTS + 1)]
        # These come last, so that nothing above can leak them.
        self.descriptors = Descriptors((stdin, stdout, stderr), inherited, repeatable)

    @property
    def message(self) -> str | None:
        """Why the guest ended, if a shell would say so."""
        return self.ending.message if self.ending else None

    @property
    def can_be_interrupted(self) -> bool:
        return bool(self.signals.claimed or self.timers.armed or self.wants_pause or self.progress)

    def observe(self, observer: Observer) -> None:
        """Before any file is mapped."""
        self.observer = self.mappings.observer = observer

    def system_call(self) -> int | None:
        """Perform the ecall that has just retired. Return the exit status if the guest has ended."""
        number = self.state.x[A7]
        try:
            self._perform()
        except Suspended as suspension:
            self.progress = suspension.progress
            self.state.pc -= ECALL_BYTES
            self.state.instructions -= 1
        except Ended as ending:
            self.ending = ending.with_traceback(None)
        else:
            self.progress = None
            # A real timer may be faster than its handler, and must leave the guest some time in between.
            self.take_signals(heeds_timers=number != SIGRETURN or self.is_repeatable)
        return self.ending.status if self.ending else None

    def take_signals(self, heeds_timers: bool = True) -> bool:
        """Between two instructions, act on the signals that are due. Say whether a handler was entered."""
        if self.progress is not None:  # the guest is still within a call
            return False
        if self.timers.armed and heeds_timers:
            self.timers.expire()
        try:
            return bool(self.signals.pending or self.signals.from_outside) and handlers.deliver(self)
        except Ended as ending:
            self.ending = ending.with_traceback(None)
            return False

    def take_fault(self, number: int, code: int, address: int) -> None:
        """Enter the handler of a fault's signal, or end the guest."""
        try:
            handlers.enter(self, Info(number, code, address))
        except Ended as ending:
            self.ending = ending.with_traceback(None)

    def admit(self, address: int, access: Protection) -> bool:
        """Answer a page fault. If this succeeds, the instruction can be tried again."""
        return self.address_space.grow_stack(address) or self.mappings.admit(address, access)

    def stream_of_call(self) -> int | None:
        """The descriptor that the ecall at the pc is about to read or write, if any."""
        return self.state.x[A0] if self.state.x[A7] in _TRANSFER_CALLS else None

    def _prepare(self, environment: Mapping[str, str]) -> None:
        self.state.x[SP] = startup.build_stack(
            self.memory, self.image, self.args, environment, self.world, self.address_space.stack_limit
        )

    def _perform(self) -> None:
        registers = self.state.x
        function, argument_count = calls.SYSTEM_CALLS.get(registers[A7], calls.UNKNOWN)
        if registers[SP] < self.address_space.stack_bottom:  # a buffer may lie in a frame that is untouched
            self.address_space.grow_stack(registers[SP])
        self.mappings.before_call()
        try:
            result = function(self, *self._arguments[argument_count].tolist())
        except Suspended:
            self.mappings.after_call()
            raise
        except Interrupted as interruption:
            result, due = -errno.EINTR, self.signals.due()
            if interruption.restarts and due and self.signals.actions[due.number].flags & SA_RESTART:
                result = registers[A0]
                self.state.pc -= ECALL_BYTES
        except BrokenPipeError:
            self.signals.send(sent_by_guest(self, signal.SIGPIPE))
            result = -errno.EPIPE
        except OSError as failure:
            result = -(failure.errno or errno.EIO)
        except BadAddress:
            result = -errno.EFAULT
        except OverflowError:  # an argument that the host's own call cannot hold
            result = -errno.EINVAL
        self.mappings.after_call()
        registers[A0] = result & WORD_MASK

    def close(self) -> None:
        """Close the guest's files, and let its memory go as soon as nothing else refers to it."""
        try:
            self.mappings.close()  # before the locks go, so that their next holder finds the last stores
        finally:
            self.descriptors.close_all()
            self.wants_pause = None  # it refers back, and the collector may be long in coming
            if self.ending:
                self.ending.__context__ = None
