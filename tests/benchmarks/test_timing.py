import re
from dataclasses import replace

import pytest

from benchmarks.timing import Contender, RunFailure, agreement, peaks, race


def shell(script, **options):
    return Contender(["sh", "-c", script], **options)


def test_contenders_take_turns_in_alternating_order(tmp_path):
    race({name: shell(f"printf {name} >> log", repetitions=3, directory=tmp_path) for name in "ab"})
    assert (tmp_path / "log").read_text() == "abbaab"


def test_only_lines_with_timings_may_differ():
    def printing(seconds, result):
        return shell(f"echo took {seconds}; echo {result}", timings=re.compile(b"^took"))

    assert agreement(race({"a": printing(1, 42), "b": printing(2, 42)})) == "same"
    with pytest.raises(RunFailure, match="did not always end as a did"):
        race({"a": printing(1, 42), "b": printing(1, 43)})


def test_an_inexact_contender_may_differ_wherever_it_stands():
    readings = race({"a": shell("echo 1", is_exact=False), "b": shell("echo 2"), "c": shell("echo 2")})
    assert agreement(readings) == "differs: b, c"


def test_each_repetition_reads_stdin_from_its_start(tmp_path):
    (tmp_path / "input").write_text("7\n")
    reader = shell("cat", repetitions=2, stdin=tmp_path / "input")
    assert agreement(race({"a": shell("echo 7"), "b": reader})) == "same"


@pytest.mark.parametrize(("script", "message"), [("echo 2 > out", "did not always"), (":", "did not write")])
def test_written_files_are_compared(tmp_path, script, message):
    first = shell("echo 1 > out", directory=tmp_path, outputs=[tmp_path / "out"])
    with pytest.raises(RunFailure, match=message):
        race({"a": first, "b": replace(first, command=["sh", "-c", script])})


def test_a_race_goes_on_without_a_peer_that_fails_but_not_without_us():
    failing = shell("echo no >&2; exit 1", repetitions=2)
    assert list(race({"a": shell(":"), "b": replace(failing, may_fail=True)})) == ["a"]
    with pytest.raises(RunFailure, match="status 1"):
        race({"a": failing})


def test_memory_that_becomes_shared_between_two_readings_counts_once():
    samples = [{1: 100, 2: 0}, {1: 100, 2: 0}, {1: 100, 2: 50}, {1: 50, 2: 60}, {1: 50, 2: 60}]
    assert peaks(samples, main=1) == (100, 110)
