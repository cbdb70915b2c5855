"""The account of one burst of memoizing calls, which says how long to go on."""

import math

MOST_STAKE_SECONDS = 0.25
CREDIT_SECONDS = 0.01  # of its gains, plus a quarter of its time, that a burst may spend waiting for more
CLEAR_MARGIN = 20  # times the measured speed of the plain VM, whose true speed is never so much higher
LEAST_TERM_SECONDS = 0.03  # ending a burst discards its entries in progress


class Burst:
    """Recording pays only once hundreds of instructions are memoized for each that is executed.

    In a recursion that leverage keeps multiplying, and elsewhere it soon levels off. So each time that
    it has doubled, the burst may lose a few times what it has spent, and the more the nearer it is to paying.
    """

    def __init__(self, rate: float, term: float) -> None:
        """`rate` is the speed to beat, in instructions a second.

        It may be wrong, so a burst that beats it narrowly ends after `term` seconds, for a new measurement.
        """
        self._rate, self._term = rate, max(term, LEAST_TERM_SECONDS)
        self._executed = self._memoized = 0
        self._spent = self._balance = self._raised_stake = 0.0  # seconds
        self._next_leverage = 1.0

    @property
    def gain(self) -> float:
        """In seconds."""
        return self._memoized / self._rate - self._spent

    def goes_on(self, stake: float) -> bool:
        """`stake` is the seconds that it may lose if its leverage does not grow."""
        if self._spent > self._term and 0 < self.gain < CLEAR_MARGIN * self._spent:
            return False
        return self._balance > -max(stake, self._raised_stake)

    def note(self, executed: int, memoized: int, seconds: float) -> None:
        self._executed += executed
        self._memoized += memoized
        self._spent += seconds
        self._balance = min(self._balance + memoized / self._rate - seconds, CREDIT_SECONDS + self._spent / 4)
        if (leverage := self._memoized / max(self._executed, 1)) >= self._next_leverage:
            self._next_leverage = 2 * leverage
            self._raised_stake = min(self._spent * (1 + 2 * math.sqrt(leverage)), MOST_STAKE_SECONDS)
        if self.gain > 0:
            self._raised_stake = 0.0
