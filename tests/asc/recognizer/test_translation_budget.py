"""Trials have the main VM translate only what the run can afford."""

from types import SimpleNamespace

from asc.recognizer.translation_budget import FIRST_SECONDS, SHARE, TranslationBudget


def test_what_was_spent_is_earned_back_as_the_run_goes_on():
    machine = SimpleNamespace(translating_seconds=0.0, counting_price=lambda _: FIRST_SECONDS)
    clock = SimpleNamespace(is_counted=False, now=lambda: 0.0)
    budget = TranslationBudget(SimpleNamespace(machine=machine, clock=clock), True)
    assert budget.affords({0})
    with budget.charging():
        machine.translating_seconds += FIRST_SECONDS
    assert not budget.affords({0})
    clock.now = lambda: 2 * FIRST_SECONDS / SHARE
    assert budget.affords({0})
