"""Whole runs memoize by default, and say so."""

import json
import math

import pytest

import asc
from asc.explain import explain
from tests.asc.commands.support import asc_run
from tests.endings import run, run_exactly

# Calls itself twice at each level, and counts its leaves in s1.
TREE = """
_start: li a0, {depth}
        call tree
        mv a0, s1; li a7, 93; ecall
tree:   bnez a0, 1f; addi s1, s1, 1; ret
1:      addi sp, sp, -16; sd ra, 0(sp); addi a0, a0, -1; sd a0, 8(sp)
        call tree; ld a0, 8(sp); call tree
        ld ra, 0(sp); addi sp, sp, 16; ret
"""

pytestmark = pytest.mark.usefixtures("counted_clock")


def tree(depth):
    return asc.assemble(TREE.format(depth=depth))


def tree_instructions(depth):
    """A line through two sequential runs, as the count is linear in the leaves."""
    one, two = (run(tree(small), [], sequential=True).instructions for small in (0, 1))
    return one + (two - one) * (2**depth - 1)


@pytest.mark.parametrize("options", [{"cores": 1}, {"cores": 1, "verify": True}, {}])
def test_a_recursion_is_memoized_at_any_core_count(options):
    result = run_exactly(tree(26), [], memo=True, **options)
    assert result.memoized > 0
    assert result.memo_hits > 0
    assert result.skipped == result.memoized + result.speculated < result.instructions


def inlined_recursion(levels, trips):
    """Nested loops, each of which counts down from the counter of the one around it. It never calls."""
    opening = [f"mv s{level + 1}, s{level}; loop{level}:" for level in range(levels)]
    closing = [
        f"addi s{level + 1}, s{level + 1}, -1; bnez s{level + 1}, loop{level}" for level in range(levels)
    ]
    start = f"_start: li s0, {trips}; call nest; li a0, 0; li a7, 93; ecall; nest:"
    innermost = "addi a1, a1, 1; bnez s0, 1f; call nest; 1:"
    return asc.assemble("\n".join([start, *opening, innermost, *reversed(closing), "ret"]))


def test_a_recursion_that_was_inlined_into_loops_is_memoized():
    assert run_exactly(inlined_recursion(9, 33), [], memo=True, cores=1).memoized > 0
    result = run(inlined_recursion(9, 200), [], memo=True, cores=1)
    assert result.instructions > math.comb(208, 9) > 1000 * (result.instructions - result.memoized)


def test_nothing_is_memoized_when_that_is_turned_off():
    for options in ({"cores": 1, "memo": False}, {"sequential": True, "memo": True}):
        assert run(tree(25), [], **options).skipped == 0


@pytest.mark.parametrize("depth", [70, 1100])
def test_counts_stay_exact_past_any_width(depth, tmp_path):
    source, stats = tmp_path / "tree.s", tmp_path / "stats.json"
    source.write_text(TREE.format(depth=depth))
    done = asc_run(source, "--stats", stats, "--explain")
    counts = json.loads(stats.read_text())
    assert counts["instructions"] == tree_instructions(depth) > 2**64
    assert counts["skipped"] == counts["memoized"] + counts["speculated"]
    assert 0 < counts["instructions"] - counts["skipped"] < 2**40
    assert "were memoized" in done.stderr
    assert "calls to tree at tree.s:5" in done.stderr


def test_an_explanation_does_not_credit_other_cores():
    text = explain(run(tree(60), [], memo=True, cores=1))
    assert "were memoized" in text
    assert "other cores" not in text


@pytest.mark.parametrize("budget", ["-1", "lots", "nan", str(math.inf), "1e9"])
def test_a_bad_budget_is_refused(budget):
    done = asc_run("hello.s", f"--memo-budget={budget}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "MiB" in done.stderr
