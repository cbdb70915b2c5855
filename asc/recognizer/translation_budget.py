"""Bounds the translating that trials cause on the main VM, which the clock does not see."""

from asc.execution.allowance import SPARE_SHARE, Allowance
from asc.execution.guest import Guest


class TranslationBudget:
    def __init__(self, guest: Guest, is_binding: bool) -> None:
        """It must not bind where decisions are to be those of a warm cache."""
        self._machine, self._is_binding = guest.machine, is_binding
        self._allowance = Allowance(guest.clock.now, SPARE_SHARE)

    def affords(self, addresses: set[int]) -> bool:
        """Whether a trial may begin that has the crossings of these counted."""
        return not self._is_binding or self._machine.counting_price(addresses) <= max(self._allowance.left, 0)

    def count_crossings(self, addresses: set[int]) -> None:
        machine, before = self._machine, self._machine.translating_seconds
        machine.count_crossings(addresses)
        machine.library  # noqa: B018 (it is brought up to date when it is asked for)
        self._allowance.spent += machine.translating_seconds - before
