"""Trials translate only what the run can afford."""

import pytest

import asc
from asc.recognizer import translation_budget
from asc.recognizer.translation_budget import TranslationBudget
from asc.vm.layout import Form
from asc.vm.regions.library import Library
from tests.endings import run_exactly


@pytest.mark.parametrize("first_seconds", [0.001, 100])
def test_a_trial_that_has_begun_stays_within_the_budget(
    first_seconds, monkeypatch, counted_clock, loaded_kernels
):
    begun, begin, initialize = [], Library._begin, TranslationBudget.__init__

    def bind(self, guest, _):
        initialize(self, guest, True)
        self._is_binding = True

    def note(self, plan):
        begun.append(self._form)
        begin(self, plan)

    monkeypatch.setattr(TranslationBudget, "__init__", bind)
    monkeypatch.setattr(TranslationBudget, "affords", lambda *_: True)
    monkeypatch.setattr(translation_budget, "FIRST_SECONDS", first_seconds)
    monkeypatch.setattr(translation_budget, "SHARE", 0)
    monkeypatch.setattr(Library, "_begin", note)
    monkeypatch.setattr("asc.vm.regions.store.Store.load", lambda _: None)
    monkeypatch.setattr(Library, "borrow", lambda _: None)
    # Each iteration needs the last, so no worker translates anything.
    program = asc.assemble("""
    _start: li s0, 3000; li s1, 0x9e3779b97f4a7c15; li s2, 1
    round:  li t0, 10000
    1:      srli t1, s2, 29; xor s2, s2, t1; mul s2, s2, s1; addi t0, t0, -1; bnez t0, 1b
            addi s0, s0, -1; bnez s0, round
            li a0, 0; li a7, 93; ecall
    """)
    result = run_exactly(program, [], simulate=True, cores=2)
    assert result.findings
    assert (Form.TRACKED in begun) is (first_seconds == 100)
