"""Where signals are delivered, and what a fault's message says. test_c_programs.py compares with qemu."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import asc
from asc.vm.layout import Stop
from tests.toolchain import needs_gcc

SOURCES = Path(__file__).parent / "c"

# The handler exits with the low byte of the rounds, of two instructions each, that came before it.
COUNTS = """
_start: la a1, action; li a0, {number}; li a2, 0; li a7, 134; ecall
        li a0, 0; la a1, timer; li a7, 103; ecall
loop:   addi s0, s0, 1; j loop
handle: mv a0, s0; li a7, 93; ecall
        .data
action: .dword handle, 0, 0
timer:  .dword 0, 0, 0, {microseconds}
"""


def counting(number=signal.SIGALRM, microseconds=0):
    return asc.assemble(COUNTS.format(number=int(number), microseconds=microseconds))


@pytest.mark.parametrize("microseconds", [1, 40_001])
@pytest.mark.parametrize("sequential", [True, False])
def test_a_repeatable_timer_strikes_at_its_nanosecond(microseconds, sequential):
    result = asc.run(counting(microseconds=microseconds), repeatable=True, sequential=sequential, cores=1)
    assert result.exit_code == 500 * microseconds % 256


def test_a_stepped_program_gets_its_signal_at_the_same_instruction():
    assert asc.VM(counting(microseconds=1)).step(5000).exit_code == 500 % 256


def test_an_alarm_without_a_handler_ends_the_program():
    result = asc.run(counting(signal.SIGUSR1, 1000), sequential=True)
    assert (result.exit_code, result.fault) == (142, "the program was ended by SIGALRM (Alarm clock)")


@needs_gcc
@pytest.mark.parametrize("repeatable", [True, False])
def test_timers_leave_a_speculating_run_exact(repeatable, loaded_kernels, counted_clock):
    def run(**options):
        args = [200_000, *["places"] * repeatable]
        return asc.run(SOURCES / "ticks.c", args, capture=True, repeatable=repeatable, **options)

    plain, fast = run(sequential=True), run(cores=4, simulate=True)
    assert (fast.exit_code, fast.stdout) == (0, plain.stdout)
    assert fast.speculated
    assert not repeatable or (fast.instructions, fast.state_digest) == (
        plain.instructions,
        plain.state_digest,
    )


def run_signalled(program, number, **options):
    def send(guest, stop):
        if stop is Stop.FUEL:
            os.kill(os.getpid(), number)

    return asc.run(program, sequential=True, on_pause=send, **options)


def test_only_a_run_that_asks_takes_the_interpreters_signals():
    run_signalled(counting(signal.SIGINT), signal.SIGINT, forward_signals=True)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    with pytest.raises(KeyboardInterrupt):
        run_signalled(counting(signal.SIGINT), signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        run_signalled(counting(signal.SIGUSR1), signal.SIGINT, forward_signals=True)
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match="main thread"):
        pool.submit(asc.run, "hello.s", forward_signals=True).result()


@needs_gcc
@pytest.mark.parametrize(
    ("way", "status", "cause", "lines"),
    [
        ("load", 139, "load from 0x0", [16]),
        ("library", 139, "load from 0x0", [14]),
        ("jump", 139, "jump to 0x0", [15]),
        ("abort", 134, "SIGABRT", [13]),
        ("hand back", 139, "load from 0x0", [16]),
        ("give up", 134, "SIGABRT", [10, 16]),
    ],
)
def test_a_backtrace_has_the_users_lines(way, status, cause, lines, crashes):
    result = asc.run(crashes, [way], sequential=True)
    assert result.exit_code == status and cause in result.fault
    assert list(map(int, re.findall(r"from \S*crashes.c:(\d+)", result.fault))) == [*lines, 21, 26, 32]
    assert result.fault.endswith("in main: return with_variable_frame(argv[1]) + 1;")


@pytest.fixture(scope="module")
def crashes():
    return asc.load(SOURCES / "crashes.c")


def test_a_backtrace_of_assembly_folds_a_recursion():
    source = """_start: li a0, 5
        call down
        ebreak
    down: addi sp, sp, -16; sd ra, 8(sp); addi a0, a0, -1; bnez a0, again
        ld a0, 0(zero)
    again: call down
        ld ra, 8(sp); addi sp, sp, 16; ret"""
    fault = asc.run(asc.assemble(source), sequential=True).fault
    assert re.findall(r":(\d+) in|(\d) more times", fault) == [("5", ""), ("6", ""), ("", "3"), ("2", "")]
