"""What the kernels need of the host: atomic operations, the C library, clocks, and ways to wait."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from asc.kernels.inplace import formats as p
from asc.kernels.raw import kernel, sign_extended, words

SYS_MMAP, SYS_SCHED_YIELD, SYS_FUTEX = 9, 24, 202
FUTEX_WAIT, FUTEX_WAKE = 0, 1
BILLION = 10**9
PATIENCE_NANOSECONDS = BILLION  # for a worker, with the counted clock
CPU_READING_NANOSECONDS = 250_000  # another process that takes the core mostly keeps it for longer

_WORD = ir.IntType(64)


def _operation(emit: Callable[..., Any]) -> Callable[[tuple[int, ...]], int]:
    """An intrinsic that takes a tuple of integers."""

    def typed(_: Any, arguments: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *(builder.extract_value(values[0], at) for at in range(len(arguments))))

        return types.int64(types.UniTuple(types.int64, len(arguments))), lower

    return cast(Callable[[tuple[int, ...]], int], intrinsic(typed))


def _libc(name: str) -> Callable[[tuple[int, ...]], int]:
    def emit(builder: Any, *arguments: Any) -> Any:
        if (function := builder.module.globals.get(name)) is None:
            function = ir.Function(builder.module, ir.FunctionType(_WORD, [_WORD] * len(arguments)), name)
            function.attributes.add("nonlazybind")  # the linker reserves no room for stubs
        return builder.call(function, arguments)

    return _operation(emit)


def _pointer(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, _WORD.as_pointer())


def _emit_release(builder: Any, address: Any, value: Any) -> Any:
    builder.store_atomic(value, _pointer(builder, address), "release", 8)
    return value


def _emit_swap_if(builder: Any, address: Any, old: Any, new: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(_pointer(builder, address), old, new, "seq_cst"), 0)


def _emit_pause(builder: Any, unused: Any) -> Any:
    builder.asm(ir.FunctionType(ir.VoidType(), []), "pause", "~{memory}", [], True)
    return unused


_acquire = _operation(lambda builder, at: builder.load_atomic(_pointer(builder, at), "acquire", 8))
_swap = _operation(lambda builder, at, new: builder.atomic_rmw("xchg", _pointer(builder, at), new, "seq_cst"))
_release, _swap_if, _pause = _operation(_emit_release), _operation(_emit_swap_if), _operation(_emit_pause)
_memmove, _memcmp, _clock_gettime, _getcpu, syscall = map(
    _libc, ("memmove", "memcmp", "clock_gettime", "sched_getcpu", "syscall")
)


@kernel
def read_shared(table: int, word: int) -> int:
    """Whatever was written before the word was published can be read after this."""
    return _acquire((table + 8 * word,))


@kernel
def publish(table: int, word: int, value: int) -> None:
    _release((table + 8 * word, value))


@kernel
def publish_now(table: int, word: int, value: int) -> None:
    """As `publish`, and no later read happens before others can see it."""
    _swap((table + 8 * word, value))


@kernel
def change_state(job: int, old: int, new: int) -> bool:
    return _swap_if((job + 8 * p.JOB_STATE, old, new)) == old


@kernel
def copy(target: int, source: int, size: int) -> None:
    _memmove((target, source, size))


@kernel
def copy_list(target: int, source: int) -> None:
    """A list is its count, then a word for each item."""
    copy(target, source, 8 * (1 + words(source)[0]))


@kernel
def differ(left: int, right: int, size: int) -> bool:
    return sign_extended(_memcmp((left, right, size))) != 0


@kernel
def present_cpu() -> int:
    return sign_extended(_getcpu((0,)))


@kernel
def host_time(context: int, clock: int) -> int:
    _clock_gettime((clock, context + 8 * p.SECONDS))
    return int(words(context)[p.SECONDS] * BILLION + words(context)[p.NANOSECONDS])


@kernel
def _cpu_time(context: int) -> int:
    """Asking Linux can take as long as a short job, so between such readings the wall clock stands in."""
    own = words(context)
    elapsed = host_time(context, p.WALL_CLOCK) - own[p.CPU_READ_AT]
    if elapsed < CPU_READING_NANOSECONDS:
        return int(own[p.CPU_READING] + elapsed)
    own[p.CPU_READING] = host_time(context, p.CPU_CLOCK)
    own[p.CPU_READ_AT] = host_time(context, p.WALL_CLOCK)
    return int(own[p.CPU_READING])


@kernel
def read_clock(context: int, clock: int) -> int:
    """In nanoseconds, by which the accounts are kept."""
    own = words(context)
    if own[p.CLOCK] == p.COUNTED_CLOCK:
        work = own[p.EXECUTED] * own[p.INSTRUCTION_PICOSECONDS] + own[p.LOGGED] * own[p.BYTE_PICOSECONDS]
        return int(work // 1000 + own[p.CLOCK_OFFSET])
    time = _cpu_time(context) if own[p.CLOCK] == p.CPU_CLOCK else host_time(context, clock)
    return int(time + own[p.CLOCK_OFFSET])


@kernel
def now(context: int) -> int:
    return read_clock(context, words(context)[p.CLOCK])


@kernel
def is_patient(context: int) -> bool:
    """With the counted clock, the host's speed must decide nothing, so real workers are waited for."""
    return bool(words(context)[p.CLOCK] == p.COUNTED_CLOCK and not words(context)[p.PLAYER])


@kernel
def relax(gives_way: int) -> None:
    """One turn of a busy wait. Giving way lets a process that shares this core get on."""
    if gives_way:
        syscall((SYS_SCHED_YIELD, 0, 0, 0, 0, 0, 0))
    _pause((0,))


@kernel
def sleep_in_state(context: int, job: int, state: int, nanoseconds: int) -> None:
    words(context)[p.SECONDS], words(context)[p.NANOSECONDS] = 0, nanoseconds
    syscall((SYS_FUTEX, job + 8 * p.JOB_STATE, FUTEX_WAIT, state, context + 8 * p.SECONDS, 0, 0))


@kernel
def wake(job: int) -> None:
    if read_shared(job, p.JOB_SLEEPS):
        syscall((SYS_FUTEX, job + 8 * p.JOB_STATE, FUTEX_WAKE, 1, 0, 0, 0))
