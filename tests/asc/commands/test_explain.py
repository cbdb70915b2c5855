"""`--explain` says what ran ahead, and does not contradict itself."""

from dataclasses import replace

import pytest

import asc
from asc.explain import explain
from tests.asc.commands.support import asc_run, write
from tests.toolchain import needs_gcc

WRITER = """#include <stdio.h>
int main(void) {
    FILE *log = fopen("log.txt", "a");
    for (int line = 0; line < 3000; line++) {
        fprintf(log, "%d\\n", line);
        fflush(log);
        printf("%d\\n", line);
    }
    remove("spare.txt");
}
"""

pytestmark = pytest.mark.usefixtures("counted_clock")


def run(program, *args, **options):
    options = {"cores": 2, "simulate": True, "memo": False, "record": True} | options
    return asc.run(program, args, capture=True, digest=False, **options)


@needs_gcc
def test_a_loop_that_ran_ahead_is_named_with_or_without_a_record():
    result = run("table.c", 1000)
    text = explain(result)
    assert text.startswith("Where the simulated time went:")
    assert "The loop at table.c:20 in main ran ahead on other cores" in text
    assert "Change:" not in text
    assert "The loop at table.c:20 in main ran ahead" in explain(replace(result, profile=None))
    assert "the most to expect" in explain(replace(result, speculated=result.instructions // 3))
    assert "the most to expect" not in explain(replace(result, speculated=result.instructions * 2 // 3))


@needs_gcc
def test_without_debug_information_only_addresses_and_registers_are_given():
    text = explain(run("hashchain.c", 5_000_000, cflags=["-s"]))
    assert "The loop at 0x" in text
    assert ": register " in text


@needs_gcc
def test_explaining_repeats_none_of_the_programs_effects(capfd, tmp_path):
    result = run(write("writer.c", WRITER), cores=1, simulate=False)
    log, spare = (tmp_path / "log.txt").read_text(), write("spare.txt", "")
    assert "system calls, in the call to fflush at writer.c:6" in explain(result)
    assert (tmp_path / "log.txt").read_text() == log
    assert (tmp_path / spare).exists()
    assert not capfd.readouterr().out


def test_an_assembly_loop_is_named_by_its_label():
    done = asc_run("collatz.s", "--simulate", "--cores", 2, "--no-memo", "--explain", "--", 300_000)
    assert "instructions were skipped" in done.stderr
    assert "in test_start ran ahead" in done.stderr
    assert "as whole iterations" in done.stderr
    assert "skipped" not in done.stdout


def test_runs_that_try_nothing_say_why():
    assert "on one core" in explain(asc.run("hello.s", sequential=True, capture=True))
    assert "too short" in explain(run("hello.s"))
