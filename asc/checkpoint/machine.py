"""The registers and memory in a checkpoint, and what the kernel keeps about them, signals and time."""

from array import array
from collections.abc import Iterator
from dataclasses import astuple

from asc.checkpoint.records import CHUNK_BYTES, Fields
from asc.console import ConsoleProcess
from asc.console.java import Random
from asc.execution.guest import Counts, Guest
from asc.linux.process import Process
from asc.linux.signals import Action, AlternateStack, Info
from asc.linux.timers import Timer
from asc.linux.world import CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME, RealWorld, RepeatableWorld, World
from asc.vm.memory import Memory, Protection, merge_ranges

_SPACE = ("heap_start", "heap_end", "heap_top", "stack_limit", "stack_top", "stack_bottom")
_IDENTITY = ("process_id", "parent_id", "started")
_BLANK = bytes(64 << 10)


def describe_machine(guest: Guest) -> Fields:
    process, signals, timers = guest.process, guest.process.signals, guest.process.timers
    signals.first_of(0)  # takes in those from outside
    return {
        "registers": guest.state.words.tolist(),
        **guest.totals._asdict(),
        "mappings": process.memory.mappings,
        "memory_limit": process.memory.limit,
        "space": {name: getattr(process.address_space, name) for name in _SPACE},
        "args": list(process.args),
        "umask": process.umask.mask,
        "niceness": process.niceness,
        "progress": process.progress,
        "actions": signals.actions,
        "blocked": signals.blocked,
        "pending": signals.pending,
        "alternate_stack": signals.alternate_stack,
        "interval_timers": list(map(astuple, timers.of_setitimer)),
        "timers": [[number, astuple(timer)] for number, timer in timers.created.items()],
        "world": _describe_world(process.world),
        "console": _describe_console(process) if isinstance(process, ConsoleProcess) else None,
    }


def restore_machine(guest: Guest, fields: Fields) -> None:
    """Into a guest of the same program that has not begun. Its memory is left blank."""
    process, memory = guest.process, guest.process.memory
    if (size := sum(end - start for start, end, _ in fields["mappings"])) > memory.limit:
        raise MemoryError(
            f"the saved program has mapped {size:,} bytes, and the limit here is {memory.limit:,}"
        )
    memory.limit = min(memory.limit, fields["memory_limit"])
    for start, end, _ in list(memory.mappings):
        process.mappings.unmap(start, end - start)
    for start, end, protection in fields["mappings"]:
        memory.map(start, end - start, Protection(protection))
    guest.state.words[:] = array("Q", fields["registers"])
    guest.earlier = Counts(*(fields[name] for name in Counts._fields))
    guest.state.instructions = guest.earlier.instructions
    for name in _SPACE:
        setattr(process.address_space, name, fields["space"][name])
    process.args, process.umask.mask = fields["args"], fields["umask"]
    process.niceness, process.progress = fields["niceness"], fields["progress"]
    _restore_world(process.world, fields["world"])
    _restore_signals(process, fields)
    if isinstance(process, ConsoleProcess):
        _restore_console(process, fields["console"])


def memory_chunks(memory: Memory) -> Iterator[tuple[Fields, bytes | memoryview]]:
    """Ranges of the pages that were touched, and their bytes."""
    ranges, size = [], 0
    for start, end in merge_ranges(mapping[:2] for mapping in memory.mappings):
        for low, high in memory.touched(start, end - start):
            while low < high:
                ranges.append((low, low := min(high, low + CHUNK_BYTES - size)))
                if (size := size + low - ranges[-1][0]) == CHUNK_BYTES:
                    yield _chunk(memory, ranges)
                    ranges, size = [], 0
    yield _chunk(memory, ranges)


def load_chunk(memory: Memory, fields: Fields, data: bytes) -> None:
    rest = memoryview(data)
    for start, end in fields["ranges"]:
        for address in range(start, end, len(_BLANK)):
            size = min(end - address, len(_BLANK))
            if not _BLANK.startswith(rest[:size]):
                memory.load(address, rest[:size])
            rest = rest[size:]


def _chunk(memory: Memory, ranges: list[tuple[int, int]]) -> tuple[Fields, bytes | memoryview]:
    parts = [memory.bytes[start:end] for start, end in ranges]
    return {"ranges": ranges}, parts[0] if len(parts) == 1 else b"".join(parts)


def _restore_signals(process: Process, fields: Fields) -> None:
    signals, timers = process.signals, process.timers
    for number, action in enumerate(fields["actions"][1:], 1):
        signals.set_action(number, Action(*action))
    signals.block_only(fields["blocked"])
    signals.pending = [Info(*info) for info in fields["pending"]]
    signals.alternate_stack = AlternateStack(*fields["alternate_stack"])
    timers.of_setitimer = [_timer(*timer) for timer in fields["interval_timers"]]
    timers.created = {number: _timer(*timer) for number, timer in fields["timers"]}
    timers.list_armed()


def _timer(clock: int, info: list[int] | None, *times: int) -> Timer:
    return Timer(clock, Info(*info) if info else None, *times)


def _describe_world(world: World) -> Fields:
    if isinstance(world, RepeatableWorld):
        inodes = [[*identity, number] for identity, number in world.inodes.items()]
        return {
            "slept": world.slept,
            "draws": world.draws,
            "inodes": inodes,
            "last_inode": world.last_inode,
            "dates": list(world.allowed_dates),
        }
    clocks = [[clock, world.now(clock)] for clock in (CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME)]
    return {"clocks": clocks} | {name: getattr(world, name) for name in _IDENTITY}


def _restore_world(world: World, fields: Fields) -> None:
    if isinstance(world, RepeatableWorld):
        world.slept, world.draws, world.allowed_dates = fields["slept"], fields["draws"], set(fields["dates"])
        world.last_inode = fields["last_inode"]
        world.inodes = {(device, inode): number for device, inode, number in fields["inodes"]}
    elif isinstance(world, RealWorld):
        for clock, time in fields["clocks"]:
            world.set_clock(clock, time)
        for name in _IDENTITY:
            setattr(world, name, fields[name])


def _describe_console(process: ConsoleProcess) -> Fields:
    console = process.console
    return {
        "generators": [[number, generator.state] for number, generator in console.generators.items()],
        "input": console.input.hex(),
        "in_line": console.in_line,
        "heap_end": console.heap_end,
    }


def _restore_console(process: ConsoleProcess, fields: Fields) -> None:
    console = process.console
    console.input, console.in_line = bytearray.fromhex(fields["input"]), fields["in_line"]
    console.heap_end = fields["heap_end"]
    for number, state in fields["generators"]:
        console.generators[number] = generator = Random(0)
        generator.state = state
