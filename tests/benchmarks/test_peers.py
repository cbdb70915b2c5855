from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.compilers import POLLY, Peer, Unavailable
from benchmarks.harness import Harness, new_parser
from benchmarks.lists import read_list
from benchmarks.peers import Result, compare, judge
from benchmarks.tables import Targets
from benchmarks.timing import Reading, agreement
from benchmarks.workloads import Workload
from tests.toolchain import needs, needs_gcc

MAIN = r"""
#include <stdio.h>
#include <unistd.h>
int twice(int);
int main(int argc, char **argv) {
    int n;
    printf("took %d\n", getpid());
    if (scanf("%d", &n) != 1 || twice(n) != EXPECTED || argc != 2)
        return fputs("wrong input", stderr), 1;
}
"""
LIST = """
[twice]
sources = "main.c twice.c"
flags = "-DEXPECTED=14"
arguments = "one"
stdin = "input"
timings = "^took"
openmp_flags = "-no-such-option"
"""


@needs_gcc
@needs("gcc")
def test_a_listed_program_is_timed_beside_the_peers_that_can_build_it(tmp_path, capsys):
    files = {"main.c": MAIN, "twice.c": "int twice(int n) { return 2 * n; }", "input": "7", "list.toml": LIST}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (workload,) = read_list(tmp_path / "list.toml")
    harness = Harness(new_parser("", []).parse_args(["-r", "1"]), [], tmp_path)
    result = compare(harness, workload, ["gcc", "OpenMP", "sequential"])
    assert list(result.readings) == ["sequential", "gcc"]
    assert agreement(result.readings) == "same"
    assert result.cell("OpenMP") == "build failed"
    assert "no-such-option" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("peer", "source", "summary"),
    [(Peer("other", "no-such-compiler"), "a.c", "not installed"), (POLLY, "a.f90", "no Fortran")],
)
def test_a_peer_that_cannot_build_says_why(tmp_path, peer, source, summary):
    with pytest.raises(Unavailable) as absence:
        peer.build([tmp_path / source], [], tmp_path, tmp_path / "a.out")
    assert absence.value.summary == summary


def test_each_kind_is_held_to_its_own_targets(capsys):
    def result(seconds, cpu_seconds):
        sequential = Reading(12, 12, 0, 0, frozenset())
        return Result({"sequential": sequential, "ASC": Reading(seconds, cpu_seconds, 0, 0, frozenset())})

    fast = Workload((Path("fast.c"),), kind="sweep")
    results = {
        fast: result(4, 8),
        replace(fast, name="slow"): result(12, 12),
        Workload.parse("gauss.c"): result(8, 16),
        Workload.parse("hashchain.c"): result(12.12, 18),
    }
    targets = Targets()
    judge(targets, results)
    targets.print()
    assert capsys.readouterr().out.splitlines()[-5:] == [
        "| Listed sweeps, speedup, geometric mean of 2 | 1.73x | at least 1.55x | met |",
        "| Listed sweeps, speedup, worst of 2 (`slow`) | 1.00x | at least 1.15x | **missed** |",
        "| `gauss.c`, speedup | 1.50x | at least 1.55x | **missed** |",
        "| Little to gain, time, worst of 1 (`hashchain.c`) | +1.0% | at most +3.0% | met |",
        "| Little to gain, CPU time, worst of 1 (`hashchain.c`) | 1.50x | at most 1.25x | **missed** |",
    ]


def test_kept_times_are_found_at_any_size_until_the_program_changes(tmp_path):
    (source := tmp_path / "a.s").write_text(f"# {tmp_path}")
    harness, workload = Harness(new_parser("", []).parse_args([]), [], tmp_path), Workload((source,))
    harness.keep_times(replace(workload, work=3.0), 10.0, 6.0)
    assert harness.kept_times(workload)[:3] == (3.0, 10.0, 6.0)
    assert harness.kept_times(replace(workload, further_args=("1",))) is None
    source.write_text("nop")
    assert harness.kept_times(workload) is None
