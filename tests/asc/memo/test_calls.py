"""With calls memoized all the way, whether or not that pays, a program ends in the sequential state."""

from contextlib import ExitStack
from pathlib import Path

import pytest

import asc
from asc import api
from asc.kernels.loader import kernel_source
from asc.memo.calls import Calls
from tests.asc.memo.recursions import Generator
from tests.toolchain import needs_gcc

AMPLE_BYTES = 64 << 20
RECURSIONS = Path(__file__).parents[3] / "benchmarks/programs/recursions"


def ending(image, args=(), budget=None):
    """How it ends, and the share that was memoized. Without a budget, that is none."""
    with ExitStack() as stack:
        stdout = api.open_stream(stack, b"")
        guest = api.start(image, args, (0, stdout.fileno(), 2), environment={}, repeatable=True)
        stack.callback(guest.process.close)
        calls = Calls(guest.machine, kernel_source().wait(), guest.clock, budget or 0)
        while guest.running:
            if budget is None:
                guest.settle(guest.machine.run(1 << 24, translated=False))
                continue
            guest.settle(calls.advance(997))
            assert calls.stored_bytes <= budget
        state = guest.state
        output = api.read_stream(stdout)
        return (
            guest.exit_code,
            output,
            state.instructions,
            state.digest(),
        ), calls.memoized / state.instructions


def memoized_share(image, args=(), budget=AMPLE_BYTES):
    result, share = ending(image, args, budget)
    assert result == ending(image, args)[0]
    return share


def test_generated_recursions_end_in_the_sequential_state():
    shares = [memoized_share(asc.assemble(Generator(seed).program())) for seed in range(60)]
    assert sum(share > 0.5 for share in shares) > len(shares) / 2


@needs_gcc
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("way", ["global", "pointer", "print", "longjmp", "unmapped"])
def test_a_function_that_only_looks_pure_ends_in_the_sequential_state(way, level):
    image = api.load(Path(__file__).with_name("lookalikes.c"), [level])
    assert memoized_share(image, [way, 23]) > 0.25


@needs_gcc
@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("fibonacci", 27),
        ("knapsack", 19),
        ("takeuchi", 6),
        ("partitions", 40),
        ("duel", 10),
        ("binomial", 24),
        ("derangements", 9),
    ],
)
def test_a_naive_recursion_is_mostly_memoized(name, size):
    assert memoized_share(api.load(RECURSIONS / f"{name}.c"), [size]) > 0.8


@needs_gcc
def test_a_tiny_budget_costs_time_only():
    image = api.load(RECURSIONS / "partitions.c", ["-O1"])
    shares = [memoized_share(image, [32], budget) for budget in (0, 100, 4000, 40_000, AMPLE_BYTES)]
    assert shares[0] == shares[1] == 0 < shares[2] < shares[3] < shares[4]


# Its inputs are two words in memory, which it changes for each call and then puts back.
GLOBAL_STATE = """
        .data
        .balign 8
left:   .dword 11, 11
        .text
_start: la gp, left; call walk
        mv a0, s1; li a7, 93; ecall
walk:   ld t0, 0(gp); ld t1, 8(gp); beqz t0, 1f; bnez t1, 2f
1:      addi s1, s1, 1; ret
2:      addi sp, sp, -16; sd ra, 0(sp)
        addi t0, t0, -1; sd t0, 0(gp); call walk; ld t0, 0(gp); addi t0, t0, 1; sd t0, 0(gp)
        ld t1, 8(gp); addi t1, t1, -1; sd t1, 8(gp); call walk; ld t1, 8(gp); addi t1, t1, 1; sd t1, 8(gp)
        ld ra, 0(sp); addi sp, sp, 16; ret
"""


def test_entries_that_differ_only_in_memory_are_told_apart():
    assert memoized_share(asc.assemble(GLOBAL_STATE)) > 0.999


# Counts its calls and its leaves in the two halves of one word.
TWO_COUNTERS = """
        .data
        .balign 8
counts: .word -1000, 0x7fffff00
        .text
_start: la gp, counts; li a0, 14; call tree
        li a0, 0; li a7, 93; ecall
tree:   lw t0, 0(gp); {add} t0, t0, 1; sw t0, 0(gp); bnez a0, 1f
        lw t0, 4(gp); {add} t0, t0, 1; sw t0, 4(gp); ret
1:      addi sp, sp, -16; sd ra, 0(sp); addi a0, a0, -1; sd a0, 8(sp)
        call tree; ld a0, 8(sp); call tree
        ld ra, 0(sp); addi sp, sp, 16; ret
"""


@pytest.mark.parametrize("add", ["addiw", "addi"])
def test_both_halves_of_a_word_can_be_sums(add):
    assert memoized_share(asc.assemble(TWO_COUNTERS.format(add=add))) > 0.99


def test_a_wide_sum_of_a_half_is_exact_where_the_half_overflows():
    """The last addition to each counter leaves 2^31 in a register, and -2^31 in memory."""
    source = TWO_COUNTERS.format(add="addi").replace(
        "-1000, 0x7fffff00", "0x80000000 - 32767, 0x80000000 - 16384"
    )
    assert memoized_share(asc.assemble(source)) > 0.99


# Makes a chain of calls of each depth in turn, the deepest first.
CHAINS = """
_start: li s2, 1500
1:      mv a0, s2; call chain
        addi s2, s2, -100; bnez s2, 1b
        li a0, 0; li a7, 93; ecall
chain:  beqz a0, 1f
        addi sp, sp, -16; sd ra, 0(sp); sd a0, 8(sp); addi a0, a0, -1
        call chain
        ld ra, 0(sp); addi sp, sp, 16
1:      ret
"""


def test_a_deep_descent_needs_room_for_only_some_of_its_calls():
    """An entry for each call would take 18 MB for the stack alone."""
    image = asc.assemble(CHAINS)
    assert memoized_share(image) > 0.8
    assert memoized_share(image, budget=8 << 20) == memoized_share(image)


REWRITTEN = """
_start: li a0, 0; li a1, 4096; li a2, 7; li a3, 0x22; li a4, -1; li a5, 0; li a7, 222; ecall
        mv s1, a0
        li t0, 0x00008067; sw t0, 4(s1)     # ret
        li s2, 3
1:      slli t0, s2, 20; li t1, 0x00098993; or t0, t0, t1; sw t0, 0(s1)     # addi s3, s3, <s2>
        fence.i
        li a0, 12; call twice
        addi s2, s2, -1; bnez s2, 1b
        srli a0, s3, 12; li a7, 93; ecall
twice:  bnez a0, 1f; jr s1
1:      addi sp, sp, -16; sd ra, 0(sp); addi a0, a0, -1; sd a0, 8(sp)
        call twice; ld a0, 8(sp); call twice
        ld ra, 0(sp); addi sp, sp, 16; ret
"""


def test_code_that_is_rewritten_is_run_anew():
    assert memoized_share(asc.assemble(REWRITTEN)) > 0.5


# The stack moves down a word at a time, until the word that `peek` writes is the one that it then reads.
ALIASED = """
_start: addi tp, sp, -400; li s2, 60
1:      call peek
        addi sp, sp, -8; addi s2, s2, -1; bnez s2, 1b
        mv a0, s1; li a7, 93; ecall
peek:   li t0, 7; sd t0, -8(sp); ld t1, 0(tp); sd zero, -8(sp)
        .rept 40
        xor t2, t0, t1
        .endr
        or s1, s1, t1; ret
"""


def test_an_entry_does_not_hold_where_its_stack_would_meet_its_other_words():
    image = asc.assemble(ALIASED)
    assert memoized_share(image) > 0.5
    assert ending(image)[0][0] == 7


# sp holds a number that is no address, and its sum with gp is one.
FAR_FROM_SP = """
        .data
        .balign 8
count:  .dword 5
        .text
_start: li sp, {sp}; la gp, count; sub gp, gp, sp; li s2, 60
1:      call bump
        addi s2, s2, -1; bnez s2, 1b
        li a0, 0; li a7, 93; ecall
bump:   add t0, sp, gp; ld t1, 0(t0); addi t1, t1, 1; sd t1, 0(t0)
        .rept 40
        xor t2, gp, gp
        .endr
        ret
"""


@pytest.mark.parametrize("sp", [1 << 62, -1 << 62, -8])
def test_a_sum_may_lie_at_any_distance_from_sp(sp):
    assert memoized_share(asc.assemble(FAR_FROM_SP.format(sp=sp))) > 0.5
