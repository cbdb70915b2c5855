"""Trials have the main VM translate only what the run can afford."""

from types import SimpleNamespace

from asc.execution.allowance import GRACE_SECONDS, SPARE_SHARE
from asc.recognizer.translation_budget import TranslationBudget

PRICE = SPARE_SHARE * GRACE_SECONDS


def test_what_was_spent_is_earned_back_as_the_run_goes_on():
    def translate(_):
        machine.translating_seconds += PRICE

    machine = SimpleNamespace(
        translating_seconds=0.0, counting_price=lambda _: PRICE, count_crossings=translate, library=None
    )
    clock = SimpleNamespace(seconds=0.0, now=lambda: clock.seconds)
    budget = TranslationBudget(SimpleNamespace(machine=machine, clock=clock), True)
    assert budget.affords({0})
    budget.count_crossings({0})
    assert not budget.affords({0})
    clock.seconds = 2 * GRACE_SECONDS
    assert budget.affords({0})
