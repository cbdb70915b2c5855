"""An exception in recognizing, predicting or memoizing costs time only, wherever it strikes."""

import itertools
import traceback

import pytest

import asc
from asc.execution.errors import VerificationError
from asc.kernels.entries.formats import SKIPPED
from asc.linux.process import Process
from asc.memo.calls import Calls
from asc.memo.loops import Loops
from asc.recognizer.lessons import Lessons
from asc.recognizer.survey import Survey
from asc.speculation.allocator import Allocator
from asc.speculation.entry import Batch
from asc.speculation.speculator import Speculator
from asc.speculation.verifier import Verifier
from asc.speculation.walker import Walker
from asc.vm.layout import Form, Stop
from asc.vm.machine import Machine
from predictors.ensemble import Ensemble
from tests.asc.commands.support import asc_run
from tests.asc.memo.test_runs import tree
from tests.endings import ending, run

# Each round stores a result, so an iteration that ran twice would show.
STORING = """
_start: la s1, results; li s0, 0; li s3, 0x9e3779b97f4a7c15
round:  addi t2, s0, 1; li t0, 10000
1:      srli t1, t2, 29; xor t2, t2, t1; mul t2, t2, s3; addi t0, t0, -1; bnez t0, 1b
        slli t1, s0, 3; add t1, t1, s1; ld t3, 0(t1); xor t3, t3, t2; sd t3, 0(t1)
        addi s0, s0, 1; li t0, 1500; bne s0, t0, round
        li a0, 0; li a7, 93; ecall
        .bss
results: .space 16000
"""
SIMULATED = {"simulate": True, "cores": 4}

pytestmark = pytest.mark.usefixtures("counted_clock", "loaded_kernels", "entries_only")


def inject(monkeypatch, owner, name, when=lambda *_: True, call=1, error=RuntimeError):
    """Have a method raise once: at the end of that `call`, counting those for which `when` holds."""
    original, calls = getattr(owner, name), itertools.count(1)

    def failing(self, *arguments, **options):
        result = original(self, *arguments, **options)
        if when(self, result) and next(calls) == call:
            raise error("injected")
        return result

    monkeypatch.setattr(owner, name, failing)


def check_that_only_time_is_lost(program, args, expected, activity, **options):
    result = run(program, args, **options)
    assert ending(result) == expected
    (warning,) = result.warnings
    assert warning.startswith(f"{activity} failed") and warning.endswith("RuntimeError: injected")


def is_tracked(machine, _):
    return machine.form is Form.TRACKED


def is_memoizing_calls(*_):
    return any(frame.f_code is Calls.advance.__code__ for frame, _ in traceback.walk_stack(None))


def has_just_skipped(walker, _):
    return walker.machine.state.arena.words[SKIPPED] > 0


@pytest.mark.parametrize(
    ("owner", "name", "how"),
    [
        pytest.param(Survey, "candidates", {}, id="in a survey"),
        pytest.param(Walker, "begin", {}, id="with the head armed"),
        pytest.param(Machine, "run", {"when": is_tracked}, id="in a tracked walk"),
        pytest.param(Lessons, "teach", {}, id="in a lesson"),
        pytest.param(Ensemble, "forecast", {"call": 3}, id="in a forecast"),
        pytest.param(Speculator, "_walk", {}, id="in an experiment"),
        pytest.param(Speculator, "_describe", {}, id="as an experiment ends"),
        pytest.param(Batch, "date", {}, id="after a job"),
        pytest.param(Walker, "advance", {"when": has_just_skipped, "call": 3}, id="before skips are counted"),
        pytest.param(Speculator, "_walk", {"call": 12}, id="in a simulated worker"),
        pytest.param(Allocator, "learn", {"call": 5}, id="with jobs out"),
    ],
)
def test_a_failure_of_speculation_costs_time_only(owner, name, how, monkeypatch, injected_failure):
    program = asc.assemble(STORING)
    expected = ending(run(program, sequential=True))
    inject(monkeypatch, owner, name, **how)
    check_that_only_time_is_lost(program, [], expected, "speculation", **SIMULATED)


@pytest.mark.parametrize(
    ("program", "owner", "name", "how"),
    [
        pytest.param("tree", Calls, "begin", {}, id="before a burst"),
        pytest.param("tree", Machine, "run", {"when": is_memoizing_calls}, id="before calls are counted"),
        pytest.param(
            "collatz.s", Machine, "run", {"when": lambda _, stop: stop is Stop.WATCH}, id="in a sample"
        ),
        pytest.param("collatz.s", Loops, "_memoized_share", {}, id="in a loop's trial"),
    ],
)
def test_a_failure_of_memoizing_costs_time_only(program, owner, name, how, monkeypatch, injected_failure):
    program, args = (tree(24), []) if program == "tree" else (program, [300_000])
    expected = ending(run(program, args, sequential=True))
    inject(monkeypatch, owner, name, **how)
    check_that_only_time_is_lost(program, args, expected, "memoizing", memo=True, cores=1)


@pytest.mark.parametrize(
    ("owner", "name", "error"),
    [
        (Verifier, "compare", VerificationError),
        (Speculator, "_walk", KeyboardInterrupt),
        (Process, "system_call", OSError),
    ],
)
def test_other_errors_end_the_run(owner, name, error, monkeypatch):
    inject(monkeypatch, owner, name, error=error)
    with pytest.raises(error, match="injected"):
        run(asc.assemble(STORING), **SIMULATED)


@pytest.mark.parametrize(
    ("options", "count"), [(SIMULATED, "skipped"), ({"cores": 1, "memo": True}, "memoized")]
)
def test_an_error_of_on_pause_ends_the_run(options, count):
    raised = []

    def on_pause(guest, _):
        if getattr(guest, count) and not raised:
            raised.append(True)
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run(tree(24) if count == "memoized" else asc.assemble(STORING), on_pause=on_pause, **options)


def test_a_warning_of_another_process_reaches_the_log(tmp_path, warning_log, injected_failure):
    (moody := tmp_path / "moody.py").write_text("def Moody(words): raise RuntimeError('not today')")
    done = asc_run("collatz.s", "--simulate", "--cores", 2, "--predictors", f"{moody}:Moody", "--", 100_000)
    assert done.returncode == 0
    assert "not today" in done.stderr and "not today" in warning_log.read_text()
