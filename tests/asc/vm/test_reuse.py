"""A translation serves the same code in another program, wherever it lies, and no other code."""

import random

import pytest

import asc
from asc.vm.layout import Stop
from asc.vm.regions import backlog
from asc.vm.regions.library import BORROW_EXECUTIONS
from tests.asc.vm.random_programs import Generator
from tests.asc.vm.rig import REFERENCE, TRANSLATED_WAYS, Rig, assert_keeps_in_step
from tests.toolchain import build_with_gcc, needs_gcc

pytestmark = pytest.mark.usefixtures("empty_cache")

# Each gap moves what follows it.
PROGRAM = """
    {before}
    _start: li s2, 300
    again: jal work; addi s2, s2, -1; bnez s2, again; ecall
    {between}
    work: mv s3, ra
        ld a1, {first}; addi a1, a1, {step}; sd a1, {first}, t0
        la a2, {second}; ld a3, 0(a2); add a0, a0, a3
        ld a4, constant; xor a0, a0, a4
        jal {callee}; mv ra, s3; ret
    {room}
    {after}
    double: add a5, a5, a0; ret
    halve: srli a5, a0, 1; ret
    .balign 8; constant: .dword {constant}
    {room}
    .data; .space {data}; one: .dword 1; two: .dword 2
"""
ORIGINAL = {
    **dict.fromkeys(("before", "between", "after"), ""),
    **{"room": "nop;" * 20, "data": 8, "step": 3, "constant": 77},
    **{"first": "one", "second": "two", "callee": "double"},
}


def program(**changes):
    return PROGRAM.format(**ORIGINAL | changes)


def translated(source, way, *labels):
    rig = Rig.of(source, way, up_front=False)
    rig.translate(*(range(rig.symbols[start], rig.symbols[end]) for start, end in labels))
    return rig


def borrowing(source, way):
    """A rig that has taken whatever earlier programs have to offer."""
    rig = Rig.of(source, way, up_front=False)
    rig.heat(rig.code, executions=BORROW_EXECUTIONS)
    rig.machine.library.borrow()
    return rig


def has_region_at(rig, label):
    return any(rig.symbols[label] in region.entries for region in rig.machine.library.regions)


def assert_exact(rig, source):
    reference = Rig.of(source, rig.way._replace(translated=False))
    assert rig.run() is reference.run() is Stop.SYSTEM_CALL
    assert rig.snapshot() == reference.snapshot()


@pytest.mark.parametrize("way", TRANSLATED_WAYS, ids=str)
def test_a_function_is_reused_wherever_it_its_callees_and_its_data_lie(way):
    translated(program(), way, ("work", "double"))
    for changes in (
        {"before": "nop;" * 3},
        {"between": "nop;" * 1500, "data": 5000},
        {"after": "nop;" * 7, "callee": "halve"},
        {"first": "two", "second": "one", "after": "nop"},
    ):
        rig = borrowing(source := program(**changes), way)
        assert has_region_at(rig, "work"), changes
        before = rig.times_interpreted(rig.symbols["work"])
        assert_exact(rig, source)
        assert rig.times_interpreted(rig.symbols["work"]) == before


@pytest.mark.parametrize("changes", [{"step": 4}, {"constant": 78}], ids=str)
def test_a_function_is_not_reused_once_an_instruction_or_a_constant_differs(changes):
    translated(program(), TRANSLATED_WAYS[0], ("work", "double"))
    rig = borrowing(source := program(**changes), TRANSLATED_WAYS[0])
    assert not has_region_at(rig, "work")
    assert_exact(rig, source)


def test_code_that_took_two_addresses_for_one_is_not_reused_where_they_differ():
    translated(program(second="one"), TRANSLATED_WAYS[0], ("work", "double"))
    assert not has_region_at(borrowing(program(before="nop"), TRANSLATED_WAYS[0]), "work")
    assert has_region_at(borrowing(program(before="nop", second="one"), TRANSLATED_WAYS[0]), "work")


def test_a_fast_loop_that_knows_an_address_is_reused_only_in_its_place():
    source = """{} _start: li a1, 500; loop: ld a2, cell; addi a2, a2, 1; sd a2, cell, t0
        addi a1, a1, -1; bnez a1, loop; end: ecall; {} .data; cell: .dword 5"""
    room = "nop;" * 20
    translated(source.format("", room), TRANSLATED_WAYS[0], ("loop", "end"))
    for before, after, is_reused in (("", room + "nop;", True), ("nop;", room, False)):
        rig = borrowing(source.format(before, after), TRANSLATED_WAYS[0])
        assert has_region_at(rig, "loop") == is_reused
        assert_exact(rig, source.format(before, after))


def test_a_region_that_is_blind_to_a_watched_address_is_not_reused():
    translated(program(), TRANSLATED_WAYS[0], ("work", "double"))
    rig = Rig.of(program(before="nop"), TRANSLATED_WAYS[0], up_front=False)
    rig.machine.count_crossings({rig.symbols["work"] + 4})
    rig.heat(rig.code, executions=BORROW_EXECUTIONS)
    rig.machine.library.borrow()
    assert not has_region_at(rig, "work")


@pytest.mark.parametrize("seed", range(4))
def test_moved_code_keeps_in_step_with_the_interpreter(seed):
    source, way, rng = Generator(seed).program(), TRANSLATED_WAYS[seed % 2], random.Random(seed)
    donor = Rig.of(source := source.replace(".data;", "nop;" * 20 + ".data;"), way)
    moved = "ebreak;" * rng.randint(1, 2000) + source.replace(".data;", f".data; .space {8 * seed + 8};")
    rig, reference = borrowing(moved, way), Rig.of(moved, REFERENCE)
    assert len(rig.machine.library.regions) == len(donor.machine.library.regions)
    assert_keeps_in_step(rig, reference, rng)


@needs_gcc
def test_another_program_translates_little_of_the_c_library(tmp_path, monkeypatch):
    source = """#include <stdio.h>
        #include <stdlib.h>
        int main() { long sum = 0; %s
            for (int i = 0; i < 200000; i++) sum += strtol("-12345", 0, 10);
            printf("%%ld", sum); }"""
    sizes, translate = [], backlog.translate
    monkeypatch.setattr(
        backlog, "translate", lambda job: sizes.append(len(job.instructions)) or translate(job)
    )

    def instructions_translated(line, output):
        (tmp_path / "main.c").write_text(source % line)
        sizes.clear()
        executable = build_with_gcc(tmp_path / "main.c", tmp_path / "main", "-O2")
        assert asc.run(executable, sequential=True, capture=True).stdout == output
        return sum(sizes)

    assert instructions_translated("", b"-2469000000") > 100
    assert instructions_translated('printf("sum %d: ", 1);', b"sum 1: -2469000000") < 20
