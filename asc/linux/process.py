"""A guest process: everything that the kernel would keep about it."""

import errno
import signal
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from asc.linux import calls, startup
from asc.linux.abi import A0, A7, CONSOLE_PRINTS, Ended
from asc.linux.address_space import AddressSpace, host_stack_limit
from asc.linux.descriptors import Descriptors
from asc.linux.mappings import Mappings
from asc.linux.signals import Signals
from asc.linux.umask import Umask
from asc.linux.world import RealWorld, RepeatableWorld, World
from asc.vm.layout import RA, SP, WORD_MASK
from asc.vm.memory import BadAddress, Protection
from asc.vm.state import State
from isa.image import Image

_MOST_ARGUMENTS = 6
_TRANSFER_CALLS = range(63, 67)  # read, write, readv and writev
_CONSOLE_STREAMS = dict.fromkeys((5, 6, 7, 8, 12), 0) | dict.fromkeys(CONSOLE_PRINTS, 1)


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
        self.world: World = RepeatableWorld(state) if repeatable else RealWorld()
        self.address_space = space = AddressSpace(state.memory, image, stack_limit or host_stack_limit())
        self.mappings = Mappings(state, space, image)
        self.umask = Umask()
        self.niceness = 0
        self.signals = Signals()
        self.message: str | None = None  # why the guest ended, if a shell would say so

        self._perform: Callable[[], None] = self._perform_linux_call
        if image.simulator:
            from asc import console

            self._perform = partial(console.perform, console.Console(self, image.simulator, args))
        else:
            state.x[SP] = startup.build_stack(
                state.memory, image, args, environment, self.world, space.stack_limit
            )
        state.x[RA] = image.return_address or 0
        state.pc = image.entry

        self._arguments = [state.x[A0 : A0 + count] for count in range(_MOST_ARGUMENTS + 1)]
        # These come last, so that nothing above can leak them.
        self.descriptors = Descriptors((stdin, stdout, stderr), inherited, repeatable)

    def system_call(self) -> int | None:
        """Perform the ecall that has just retired. Return the exit status if the guest has ended."""
        try:
            self._perform()
        except Ended as ending:
            self.message = ending.message
            return ending.status
        return None

    def admit(self, address: int, access: Protection) -> bool:
        """Answer a page fault. If this succeeds, the instruction can be tried again."""
        return self.address_space.grow_stack(address) or self.mappings.admit(address, access)

    def stream_of_call(self) -> int | None:
        """The descriptor that the ecall at the pc is about to read or write, if any."""
        number = self.state.x[A7]
        if number in _TRANSFER_CALLS:
            return self.state.x[A0]
        return _CONSOLE_STREAMS.get(number) if self.image.simulator else None

    def _perform_linux_call(self) -> None:
        registers = self.state.x
        function, argument_count = calls.SYSTEM_CALLS.get(registers[A7], calls.UNKNOWN)
        if registers[SP] < self.address_space.stack_bottom:  # a buffer may lie in a frame that is untouched
            self.address_space.grow_stack(registers[SP])
        self.mappings.before_call()
        try:
            result = function(self, *self._arguments[argument_count].tolist())
        except BrokenPipeError:
            self.signals.send(signal.SIGPIPE)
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
            # Both refer back to the process. The collector, which cannot see its size, may be long in coming.
            self._perform, self.signals = _refuse_call, Signals()


def _refuse_call() -> None:
    raise ValueError("the process is closed")
