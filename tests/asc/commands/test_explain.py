"""`--explain` speaks of the user's loops, variables and calls."""

import pytest

import asc
from asc.explain import explain
from tests.asc.commands.support import asc_run, write
from tests.toolchain import needs_gcc

CHAIN = """#include <stdlib.h>
unsigned long global[2];
__attribute__((noinline)) void stir(unsigned long *x) { *x = (*x ^ *x >> 29) * 0x9e3779b97f4a7c15 + 1; }
int main(void) {
    unsigned long before = 1, local[3] = {0}, after = 2;
    for (long i = 0; i < 5000000; i++)
        %s;
    return (before + local[1] + after + global[1]) & 1;
}
"""

pytestmark = pytest.mark.usefixtures("counted_clock")


def explained(program, *args, **options):
    return explain(
        asc.run(program, args, cores=2, simulate=True, capture=True, digest=False, memo=False, **options)
    )


@needs_gcc
@pytest.mark.parametrize(
    ("statement", "flag", "obstacle"),
    [
        ("after = (after ^ after >> 29) * 0x9e3779b97f4a7c15 + i", "-O2", "`after`"),
        ("after = (after ^ after >> 29) * 0x9e3779b97f4a7c15 + i", "-O0", "`after`"),
        ("stir(&local[1])", "-O2", "`local`"),
        ("stir(&global[1])", "-O2", "`global`"),
        ("rand() & 64 ? rand() : 0", "-O2", "the call to rand at chain.c:7 (the generator's state)"),
    ],
)
def test_what_stood_in_the_way_is_named_as_in_c(statement, flag, obstacle):
    text = explained(write("chain.c", CHAIN % statement), cflags=[flag])
    assert "The loop at chain.c:6 in main could not be run ahead" in text
    assert f"In the way: {obstacle}." in text


@needs_gcc
def test_the_costly_part_and_the_call_that_keeps_the_rest_in_order_are_named():
    text = explained("table.c", 1000)
    assert "The loop at table.c:20 in main was recognized" in text
    assert "the inner loop at table.c:7 in points_on_curve" in text
    assert "the call to printf at table.c:21" in text


@needs_gcc
def test_without_debug_information_only_addresses_and_registers_are_given():
    text = explained("hashchain.c", 50_000_000, cflags=["-s"])
    assert "The loop at 0x" in text
    assert "In the way: register " in text


def test_an_assembly_loop_is_named_by_its_label():
    done = asc_run("collatz.s", "--simulate", "--cores", 2, "--no-memo", "--explain", "--", 300_000)
    assert "instructions were skipped" in done.stderr
    assert "in test_start was recognized" in done.stderr
    assert "as whole iterations" in done.stderr
    assert "skipped" not in done.stdout


def test_runs_that_try_nothing_say_why():
    assert "on one core" in explain(asc.run("hello.s", sequential=True, capture=True))
    assert "too short" in explained("hello.s")
