"""Whole runs on real ranks end as the sequential run does."""

import os
import subprocess
from pathlib import Path

from tests.asc.commands.support import (
    ASC_RUN,
    MPIEXEC,
    PIPES,
    asc_run,
    ending,
    needs_two_cores,
    with_stats,
    write,
)

COLLATZ = ("collatz.s", "--no-memo", "--", 400_000)
RAISING = """
class Moody:
    def __init__(self, words):
        pass

    def learn(self, before, after):
        raise RuntimeError("not today")

    def predict(self, state):
        return state
"""


@needs_two_cores
def test_own_and_launched_ranks_end_in_the_sequential_state(counted_clock, run):
    for module in ("asc", "cluster", "predictors", "numpy", "random"):  # a user's files must not shadow ours
        write(f"{module}.py", "raise SystemExit('imported from the working directory')")
    expected = ending(*with_stats("--sequential", *COLLATZ))
    for launcher, cores in (((), 2), ((MPIEXEC, "-n", "3"), 3)):
        done, stats = with_stats("--cores", 2, *COLLATZ, launcher=launcher)
        assert (ending(done, stats), done.stderr, stats["cores"]) == (expected, "", cores)
        assert all(stats["hits_by_worker"])
        assert 0 < stats["skipped"] < stats["instructions"]


def test_predictors_change_what_is_skipped_and_never_the_result(counted_clock, injected_failure):
    expected = ending(*with_stats("--sequential", *COLLATZ))
    done, stats = with_stats("--simulate", "--cores", 2, "--predictors", "weatherman", *COLLATZ)
    assert (ending(done, stats), stats["skipped"]) == (expected, 0)

    members = f"linear,{write('moody.py', RAISING)}:Moody"
    done, stats = with_stats("--simulate", "--cores", 2, "--predictors", members, "--verify", *COLLATZ)
    assert ending(done, stats) == expected
    assert all(stats["hits_by_worker"])
    assert all(part in done.stderr for part in ("Traceback", "moody.py", "RuntimeError: not today"))


def test_a_cache_that_is_filled_twice_at_once_or_damaged_costs_time_only(monkeypatch):
    command = [ASC_RUN, "ising.s", "--sequential", "--", "20", "32", "0"]
    expected = asc_run(*command[1:]).stdout, ""
    monkeypatch.setenv("ASC_CACHE_DIR", os.path.abspath("cache"))
    racers = [subprocess.Popen(command, text=True, **PIPES) for _ in range(2)]
    assert [racer.communicate() for racer in racers] == [expected] * 2

    files = sorted(Path("cache").iterdir())
    assert len(files) > 1
    for index, file in enumerate(files):
        content = file.read_bytes()
        file.write_bytes(content[: len(content) // 2] if index % 2 else content[::-1])
    done = asc_run(*command[1:])
    assert (done.stdout, done.stderr) == expected


def test_an_unwritable_cache_costs_time_only(monkeypatch):
    monkeypatch.setenv("ASC_CACHE_DIR", f"{write('a_file', '')}/cache")  # which stops root too
    done = asc_run("hello.s")
    assert (done.stdout, done.stderr, done.returncode) == ("Hello, world!\n", "", 0)
