"""What a simulator keeps about its program: its memory map, pending input and random generators."""

from collections.abc import Sequence
from dataclasses import replace

from asc.console.java import Random
from asc.linux.abi import A0, Ended
from asc.linux.address_space import READ_WRITE, round_up
from asc.linux.process import Process
from asc.linux.startup import encode_strings
from asc.linux.streams import receive, send
from asc.vm.layout import SP
from isa.image import ProgramError, Simulator

STDIN, STDOUT = 0, 1
GP = 3
DATA_START = 0x1000_0000
HEAP_START = 0x1004_0000  # unless the data reach further
# Programs use memory that they never asked for. RARS has 4 MiB of it; Ripes puts .bss 16 MiB up.
_RARS_DATA_BYTES, _RIPES_DATA_BYTES = 4 << 20, 20 << 20
_RARS_POINTERS = 0x7FFF_EFFC, 0x1000_8000  # sp and gp
_RIPES_POINTERS = 0x7FFF_FFF0, 0x1000_0000
_INPUT_BYTES = 1 << 16  # read at once


class Console:
    def __init__(self, process: Process, simulator: Simulator, args: Sequence[str]) -> None:
        self.process, self.simulator = process, simulator
        self.generators: dict[int, Random] = {}
        self.in_line = False  # the program has taken some characters of a line, one by one
        self.input = bytearray()
        self.heap_end = max(HEAP_START, process.address_space.heap_start)
        self.reach(DATA_START + (_RIPES_DATA_BYTES if simulator.is_ripes else _RARS_DATA_BYTES))
        self._map_gap(DATA_START, simulator.data_address)
        if simulator.has_low_memory:
            self._map_gap(0, simulator.text_address)
        registers = process.state.x
        registers[SP], registers[GP] = _RIPES_POINTERS if simulator.is_ripes else _RARS_POINTERS
        if args:
            self._pass_arguments(args)

    def _map_gap(self, start: int, end: int) -> None:
        if start < end and self.process.address_space.is_free(start, end - start):
            self.process.address_space.extend(start, end - start, READ_WRITE)

    def _pass_arguments(self, args: Sequence[str]) -> None:
        """Their count is in a0 and at sp, and a1 points to 32-bit addresses. There is no argv[0]."""
        memory, registers = self.process.memory, self.process.state.x
        address, table = registers[SP], [len(args)]
        for string in encode_strings(args):
            address -= len(string)
            memory.write(address, string)
            table.append(address)
        registers[SP] = address - 4 * (len(table) + 1) & -4
        memory.write(registers[SP], b"".join(word.to_bytes(4, "little") for word in table))
        registers[A0], registers[A0 + 1] = len(args), registers[SP] + 4

    def reach(self, address: int) -> None:
        """Make the data reach an address."""
        space = self.process.address_space
        if address > space.heap_end:
            space.set_heap_end(round_up(address))

    def print(self, text: bytes) -> None:
        while text:
            text = text[send(self.process, self.process.descriptors[STDOUT], [text]) :]

    def take(self, count: int) -> bytes:
        """Up to `count` bytes of input; none at its end."""
        if not self.input:
            self._receive()
        taken = bytes(self.input[:count])
        del self.input[:count]
        return taken

    def take_line(self) -> bytes | None:
        """Without its line end. None at the end of the input."""
        searched = 0
        while (end := self.input.find(b"\n", searched)) < 0:
            searched = len(self.input)
            if not self._receive():
                return self.take(searched) if searched else None
        line = bytes(self.input[:end]).removesuffix(b"\r")
        del self.input[: end + 1]
        was_in_line, self.in_line = self.in_line, False
        # In the simulator's window a character needs no Enter, so the program does not expect this one.
        return self.take_line() if was_in_line and not line else line

    def _receive(self) -> bool:
        buffer = memoryview(bytearray(_INPUT_BYTES))
        file = replace(self.process.descriptors[STDIN], steady=False)  # a dialogue needs each line at once
        self.input += buffer[: (count := receive(self.process, file, [buffer]))]
        return bool(count)

    def random(self, number: int) -> Random:
        if number not in self.generators:
            self.generators[number] = Random(int.from_bytes(self.process.world.random_bytes(8)))
        return self.generators[number]

    def failure(self, problem: str) -> Ended:
        """The simulators end a program at a call that they cannot serve."""
        return Ended(1, f"{problem}\n  from {self.process.image.locate(self.process.state.pc - 4)}")

    def lack(self, wish: str) -> ProgramError:
        place = self.process.image.locate(self.process.state.pc - 4)
        return ProgramError(f"the program wants {wish}, and there is only a console here\n  from {place}")
