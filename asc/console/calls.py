"""The calls of RARS and Ripes, one function each. One that returns None leaves a0 alone."""

import math
import re
import signal
from collections.abc import Callable
from struct import Struct
from typing import TypeVar

from asc.console import java
from asc.console.console import STDIN, Console
from asc.linux import blocking
from asc.linux import calls as linux
from asc.linux.abi import A0, A7, Ended, as_int, as_long, read_string
from asc.linux.address_space import SIMULATOR_HEAP_TOP
from asc.linux.descriptors import AT_FDCWD
from asc.linux.paths import directory_name
from asc.linux.world import CLOCK_REALTIME
from asc.vm.layout import WORD_MASK
from asc.vm.memory import BadAddress

Call = Callable[[Console, int, int, int], int | None]  # of a0, a1 and a2
_Call = TypeVar("_Call", bound=Call)
CALLS: dict[int, Call] = {}

_FA0 = 10
_DOUBLE = Struct("<d")
_BOX = 0xFFFF_FFFF << 32  # the upper half of a register that holds a single float
_MILLISECOND = 10**6
_INTEGER = re.compile(rb"[-+]?\d{1,10}")
_REAL = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|NaN|[-+]?Infinity")
# The flags of open, as Linux's: RARS's three, and Ripes's bits.
_RARS_MODES = {0: 0, 1: 0o1101, 9: 0o2101}
_RIPES_FLAGS = {1: 0o1101, 2: 0o102, 0x100: 0o100, 0x200: 0o200, 0x1000: 0o1000, 0x2000: 0o2000}


def _call(*numbers: int) -> Callable[[_Call], _Call]:
    def register(function: _Call) -> _Call:
        CALLS.update(dict.fromkeys(numbers, function))
        return function

    return register


def perform(console: Console) -> None:
    registers = console.process.state.x
    if (call := CALLS.get(registers[A7])) is None:
        raise console.failure(f"neither RARS nor Ripes has a call {as_long(registers[A7])}")
    try:
        result = call(console, registers[A0], registers[A0 + 1], registers[A0 + 2])
    except BadAddress as bad:
        raise console.failure(f"call {registers[A7]} was given the bad address {bad.address:#x}") from None
    except BrokenPipeError:
        raise Ended(128 + signal.SIGPIPE) from None
    except (OSError, OverflowError):
        result = -1
    if result is not None:
        registers[A0] = result & WORD_MASK


def _unsigned(console: Console, value: int) -> int:
    """RARS prints 32 bits even of a wider register."""
    return value % (1 << (console.simulator.bits if console.simulator.is_ripes else 32))


def _set_single(console: Console, value: float) -> None:
    try:
        packed = java.SINGLE.pack(value)
    except OverflowError:
        packed = java.SINGLE.pack(math.copysign(math.inf, value))
    console.process.state.f[_FA0] = _BOX | int.from_bytes(packed, "little")


def _set_double(console: Console, value: float) -> None:
    console.process.state.f[_FA0] = int.from_bytes(_DOUBLE.pack(value), "little")


@_call(1)
def print_integer(console: Console, value: int, *_: int) -> None:
    console.print(b"%d" % (as_long(value) if console.simulator.is_ripes else as_int(value)))


@_call(2)
def print_float(console: Console, in_a0: int, *_: int) -> None:
    is_ripes = console.simulator.is_ripes  # which has no float registers
    bits = in_a0 if is_ripes else console.process.state.f[_FA0]
    (value,) = java.SINGLE.unpack_from(bits.to_bytes(8, "little"))
    console.print(b"%g" % value if is_ripes else java.format_float(value).encode())


@_call(3)
def print_double(console: Console, *_: int) -> None:
    (value,) = _DOUBLE.unpack(console.process.state.f[_FA0].to_bytes(8, "little"))
    console.print(java.format_double(value).encode())


@_call(4)
def print_string(console: Console, address: int, *_: int) -> None:
    console.print(read_string(console.process.memory, address))


@_call(11)
def print_character(console: Console, code: int, *_: int) -> None:
    console.print(bytes([code & 0xFF]))


@_call(34)
def print_hexadecimal(console: Console, value: int, *_: int) -> None:
    digits = console.simulator.bits // 8 if console.simulator.is_ripes else 8
    console.print(b"0x%0*x" % (digits, _unsigned(console, value)))


@_call(35)
def print_binary(console: Console, value: int, *_: int) -> None:
    prefix, digits = ("0b", console.simulator.bits) if console.simulator.is_ripes else ("", 32)
    console.print(f"{prefix}{_unsigned(console, value):0{digits}b}".encode())


@_call(36)
def print_unsigned(console: Console, value: int, *_: int) -> None:
    console.print(b"%d" % _unsigned(console, value))


def _take_number(console: Console, syntax: re.Pattern[bytes], kind: str) -> bytes:
    while (line := console.take_line()) is not None:
        if syntax.fullmatch(text := line.strip()):
            return text
        if text:
            shown = text[:40].decode(errors="replace")
            raise console.failure(f"the program reads {kind}, alone on its line, but was given {shown!r}")
    raise console.failure(f"the program reads {kind}, but the input has ended")


@_call(5)
def read_integer(console: Console, *_: int) -> int:
    value = int(_take_number(console, _INTEGER, "a 32-bit integer"))
    if value != as_int(value):
        raise console.failure(f"the program reads a 32-bit integer, but was given {value}")
    return value


@_call(6)
def read_float(console: Console, *_: int) -> None:
    _set_single(console, float(_take_number(console, _REAL, "a number")))


@_call(7)
def read_double(console: Console, *_: int) -> None:
    _set_double(console, float(_take_number(console, _REAL, "a number")))


@_call(8)
def read_line(console: Console, address: int, size: int, *_: int) -> None:
    """What does not fit is lost. The end of the input reads as an empty line."""
    line = (console.take_line() or b"") + b"\n"
    if as_int(size) > 0:
        console.process.memory.write(address, line[: as_int(size) - 1] + b"\0")


@_call(12)
def read_character(console: Console, *_: int) -> int:
    character = console.take(1)
    console.in_line = character != b"\n"
    return character[0] if character else -1


@_call(9)
def allocate(console: Console, size: int, *_: int) -> int:
    start, size = console.heap_end, as_int(size)
    if not 0 <= size <= SIMULATOR_HEAP_TOP - start:
        raise console.failure(
            f"the program asks for {size:,} bytes, and {SIMULATOR_HEAP_TOP - start:,} are left"
        )
    console.heap_end += size + -size % 4
    console.reach(console.heap_end)
    return start


@_call(214)
def set_break(console: Console, address: int, *_: int) -> int:
    if address > SIMULATOR_HEAP_TOP:
        return -1
    console.reach(address)
    return 0


@_call(10)
def exit_(*_: object) -> None:
    raise Ended(0)


@_call(93)
def exit_with(console: Console, status: int, *_: int) -> None:
    linux.control.exit_(console.process, status)


def _return_halves(console: Console, value: int) -> int:
    console.process.state.x[A0 + 1] = as_int(value >> 32) & WORD_MASK
    return as_int(value)


@_call(30)
def milliseconds(console: Console, *_: int) -> int:
    return _return_halves(console, console.process.world.now(CLOCK_REALTIME) // _MILLISECOND)


@_call(31, 33)
def cycles_or_sound(console: Console, *_: int) -> int:
    if not console.simulator.is_ripes:
        raise console.lack("to play sound")
    return _return_halves(console, console.process.state.instructions)


@_call(*range(50, 57), 58, 59, 60)
def dialog(console: Console, *_: int) -> None:
    raise console.lack("a dialog on a screen")


@_call(32)
def sleep(console: Console, duration: int, *_: int) -> None:
    deadline = blocking.deadline_after(console.process, as_int(duration) * _MILLISECOND)
    blocking.wait(console.process, deadline=deadline)


@_call(40)
def seed(console: Console, generator: int, value: int, *_: int) -> None:
    console.generators[generator] = java.Random(as_int(value))


@_call(41)
def random_integer(console: Console, generator: int, *_: int) -> int:
    return as_int(console.random(generator).bits(32))


@_call(42)
def random_below(console: Console, generator: int, bound: int, *_: int) -> int:
    if as_int(bound) <= 0:
        raise console.failure(f"the bound of a random number must be positive, not {as_int(bound)}")
    return console.random(generator).below(as_int(bound))


@_call(43)
def random_float(console: Console, generator: int, *_: int) -> None:
    _set_single(console, console.random(generator).single())


@_call(44)
def random_double(console: Console, generator: int, *_: int) -> None:
    _set_double(console, console.random(generator).double())


@_call(17)
def working_directory(console: Console, address: int, size: int, *_: int) -> int | None:
    path = directory_name(console.process.descriptors.directory(AT_FDCWD)) + b"\0"
    if len(path) > as_int(size):
        return -1
    console.process.memory.write(address, path)
    return None


@_call(1024)
def open_(console: Console, path: int, flags: int, *_: int) -> int:
    mode = _RARS_MODES.get(flags)
    if mode is None and (console.simulator.is_ripes or flags >= 0x100):
        mode = 0
        for flag, meaning in _RIPES_FLAGS.items():
            mode |= meaning if flags & flag else 0
        mode &= ~0o1000 if mode & 0o2000 else -1  # appending keeps what is there
    return -1 if mode is None else linux.files.openat(console.process, AT_FDCWD, path, mode, 0o666)


@_call(57)
def close(console: Console, number: int, *_: int) -> None:
    if as_int(number) > 2:  # the console stays open
        linux.files.close(console.process, number)


@_call(62)
def seek(console: Console, number: int, offset: int, whence: int) -> int:
    return linux.transfer.lseek(console.process, number, offset, whence)


@_call(63)
def read(console: Console, number: int, address: int, size: int) -> int:
    if number != STDIN:
        return linux.transfer.read(console.process, number, address, size)
    console.process.memory.write(address, data := console.take(size))
    return len(data)


@_call(64)
def write(console: Console, number: int, address: int, size: int) -> int:
    return -1 if as_int(size) < 0 else linux.transfer.write(console.process, number, address, size)
