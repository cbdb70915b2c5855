"""Bounds the translating that trials cause on the main VM, which the clock does not see."""

from collections.abc import Iterator
from contextlib import contextmanager

from asc.execution.guest import Guest

FIRST_SECONDS = 0.25  # that any run may spend on it,
SHARE = 0.15  # plus this much of its time. Later runs find the translations in the cache.


class TranslationBudget:
    def __init__(self, guest: Guest, is_binding: bool) -> None:
        """It must not bind where decisions are to be those of a warm cache."""
        self._guest, self._is_binding, self._spent = guest, is_binding and not guest.clock.is_counted, 0.0

    def affords(self, addresses: set[int]) -> bool:
        """Whether a trial may begin that has the crossings of these counted."""
        left = self._allowance - self._spent
        return not self._is_binding or self._guest.machine.counting_price(addresses) <= max(left, 0.0)

    @property
    def _allowance(self) -> float:
        return FIRST_SECONDS + SHARE * self._guest.clock.now()

    @contextmanager
    def charging(self) -> Iterator[None]:
        machine, before = self._guest.machine, self._guest.machine.translating_seconds
        try:
            yield
        finally:
            self._spent += machine.translating_seconds - before
