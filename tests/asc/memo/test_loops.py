"""A loop that looks up its own past passes through the same states, counts and crossings as ever."""

import random
from contextlib import closing

import pytest

import asc
from asc import api
from asc.kernels.loader import kernel_source
from asc.speculation.follower import Follower
from asc.speculation.messages import Route
from asc.vm import layout
from asc.vm.layout import Stop
from tests.endings import run, run_exactly

# The trajectories of t0 merge. s2 to s4 start anew for each, in ways that do not recur.
LOOP = """
_start: li s1, 1; li s6, 1 << 17
outer:  addi s0, s0, 1
        andi t0, s0, 255; addi t0, t0, 2
        slli s2, s0, 20; slli s3, s0, 25; {reset}
inner:  {first}
        andi t1, t0, 1; bnez t1, 1f
        srli t0, t0, 1; j 2f
1:      slli t1, t0, 1; add t0, t0, t1; addi t0, t0, 1
        {odd}
2:      bgeu t0, s6, high
        {last}
        bne t0, s1, inner
        addi s5, s5, 1
high:   add s7, s7, s2; add s7, s7, s3; add s7, s7, s4; add s7, s7, t2; add s7, s7, t3
        j outer
"""
EXTRAS = [
    "addi s2, s2, 1",
    "sub s2, s2, t0",
    "addiw s3, s3, -2047",
    "bgeu s4, t0, 3f; mv s4, t0; 3:",
    "xori t2, t0, 5",
    "andi t1, t0, 127; bnez t1, 4f; li t3, 9; 4:",
    "li t1, 40; beq t0, t1, high",
]


def generated(seed):
    rng = random.Random(seed)
    parts = {place: "; ".join(rng.sample(EXTRAS, rng.randint(0, 2))) for place in ("first", "odd", "last")}
    reset = rng.choice(["li s4, 0; li t2, 0; li t3, 0", "andi s4, s0, 1; andi t2, s0, 512; andi t3, s0, 256"])
    return asc.assemble(LOOP.format(reset=reset, **parts))


def start(image, memoizes):
    guest = api.start(image, environment={}, repeatable=True)
    guest.machine.memoize_loops(frozenset([image.symbols["inner"]] * memoizes))
    return guest


def stops(image, memoizes):
    """The states at exact counts and at watched crossings, and the instructions that were memoized."""
    rng, guest, states = random.Random(0), start(image, memoizes), []
    words, slot = guest.state.arena.words, layout.slot_offset(image.symbols["inner"]) // 8
    with closing(guest.process):
        guest.machine.run_exactly(3 << 20)
        for _ in range(100):
            words[slot + layout.SLOT_COUNTDOWN] = rng.randrange(1, 3000)
            assert guest.machine.run(1 << 20) is Stop.WATCH
            states.append((guest.state.instructions, list(guest.state.words)))
            words[slot + layout.SLOT_COUNTDOWN] = 0
            guest.machine.run_exactly(rng.randrange(20_000))
            states.append((words[slot + layout.SLOT_COUNTDOWN], list(guest.state.words)))
        return states, guest.memoized


def test_generated_loops_pass_through_the_sequential_states():
    gains = 0
    for image in map(generated, range(8)):
        (states, memoized), (expected, none) = stops(image, True), stops(image, False)
        assert (states, none) == (expected, 0)
        gains += memoized > 1 << 19
    assert gains >= 5


def test_an_exit_within_the_first_iteration_leaves_older_values_alone():
    # t2 then holds what came before 40, which is 13 or 80.
    image = asc.assemble(
        LOOP.format(reset="", first="li t1, 40; beq t0, t1, high; mv t2, t0", odd="", last="")
    )
    states, memoized = stops(image, True)
    assert memoized > 0
    assert states == stops(image, False)[0]


def recorded_entry(image, memoizes):
    """Of one outer iteration whose trajectory has been seen before."""
    guest = start(image, memoizes)
    with closing(guest.process):
        follower = Follower(guest, kernel_source().wait())
        follower.walker.set_route(Route(image.symbols["outer"]))
        follower.follow(0, 0, 1 << 24)
        follower.record(40 * 256 + 24, 1 << 26)
        hits = guest.state.arena.words[layout.LOOP_HITS]
        (entry,) = follower.record(1, 1 << 26).entries()
        return entry, guest.state.arena.words[layout.LOOP_HITS] - hits


def test_a_hit_leaves_the_marks_of_what_it_stands_for():
    # a4 is read only near the end, and a2, which is x12, is only added to.
    parts = {"first": "addi a2, a2, 1", "odd": "", "last": "li t1, 8; bne t0, t1, 3f; mv a3, a4; 3:"}
    image = asc.assemble(LOOP.format(reset="", **parts))
    (entry, hits), (plain, _) = recorded_entry(image, True), recorded_entry(image, False)
    assert hits == 1
    assert (entry.length, entry.effects) == (plain.length, plain.effects)
    assert set(entry.guards) >= set(plain.guards)
    assert 12 not in entry.read_places


@pytest.mark.parametrize(
    "options", [{"cores": 1}, {"cores": 1, "verify": True}, {"cores": 4, "simulate": True}]
)
def test_collatz_is_found_and_memoized(options, counted_clock):
    result = run_exactly("collatz.s", [500_000], memo=True, **options)
    assert result.memoized > 0
    assert sum(result.memoized_by_start.values()) == result.memoized


def test_a_loop_is_left_alone_without_recurring_inputs_or_a_budget(counted_clock):
    assert run("hashchain.s", [50_000_000], memo=True, cores=1).memoized == 0
    assert run("collatz.s", [500_000], memo=True, cores=1, memo_bytes=1000).memoized == 0
