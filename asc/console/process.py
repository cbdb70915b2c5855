"""A process whose calls are those of RARS and Ripes."""

from collections.abc import Mapping

from asc.console.calls import perform
from asc.console.console import STDIN, STDOUT, Console
from asc.linux.abi import A7, CONSOLE_PRINTS
from asc.linux.process import Process
from isa.image import ProgramError

_STREAMS = dict.fromkeys((5, 6, 7, 8, 12), STDIN) | dict.fromkeys(CONSOLE_PRINTS, STDOUT)
_DEVICES = range(0xFFFF_0000, 0xFFFF_8000)  # higher ones are rather small negative numbers


class ConsoleProcess(Process):
    def stream_of_call(self) -> int | None:
        return _STREAMS.get(self.state.x[A7], super().stream_of_call())

    def take_fault(self, number: int, code: int, address: int) -> None:
        """Tell an access to RARS's memory-mapped keyboard and screen from a mere fault."""
        if address % 2**32 in _DEVICES:
            raise ProgramError(
                f"the program wants RARS's keyboard, screen or timer at {address % 2**32:#x}, and there is "
                f"only a console here\n  from {self.image.locate(self.state.pc)}"
            )
        super().take_fault(number, code, address)

    def close(self) -> None:
        try:
            super().close()
        finally:
            vars(self).pop("console", None)  # which refers back, and would keep the memory for the collector

    def _prepare(self, environment: Mapping[str, str]) -> None:
        assert self.image.simulator
        self.console = Console(self, self.image.simulator, self.args)

    def _perform(self) -> None:
        perform(self.console)
