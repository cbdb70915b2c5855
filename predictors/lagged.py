"""Additive lagged Fibonacci generators, x[n] = x[n - lag] + x[n - size] modulo 2**32, such as glibc's rand().

The last `size` numbers lie in a *ring* of 32-bit *lanes*, or halves of words. The *front* is the place
of the oldest, which the next draw replaces. Read from there, the ring is a *window* on the sequence.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from predictors.bits import HALF_BITS, repeated, unpack
from predictors.congruences import fit_affine
from predictors.powers import Matrix, Powers
from predictors.protocol import Distances, Words

LAGS = {31: 3, 55: 24, 63: 1}  # By size: the C libraries' default, Knuth's, and the libraries' largest.
NOISY_BITS = 10  # That flip in two transitions, at least: 24 do on average in a ring, and few in a cursor.
STRAY_LANES = 3  # Of other noise, which may adjoin a ring.
CURSOR_UNITS = (1, 4)  # An index, or a pointer.

Lanes = NDArray[np.uint32]


class _Cursor(NamedTuple):
    """A lane that holds base + unit * a place in the ring, which is so far `behind` the front."""

    lane: int
    behind: int
    unit: int
    base: int


class _Ring(NamedTuple):
    first: int
    size: int
    front: int  # When it was fitted. Without cursors it stays there.
    turn: int  # Of the front, in one transition.
    cursors: list[_Cursor]
    powers: Powers  # Of the map from one window to the next.

    def leap(self, state: Words, distances: Distances) -> Words:
        lanes, states, front = state.view(np.uint32), repeated(state, len(distances)), self.front
        for lane, behind, unit, base in self.cursors[:1]:
            front = ((int(lanes[lane]) - base) // unit + behind) % self.size
        window = np.roll(lanes[self.first :][: self.size], -front).astype(np.uint64)
        fronts = front + distances % self.size * self.turn
        places = self.first + (fronts[:, None] + np.arange(self.size)) % self.size
        np.put_along_axis(states.view(np.uint32), places, self.powers.leap(window, distances), axis=1)
        for lane, behind, unit, base in self.cursors:
            states.view(np.uint32)[:, lane] = base + unit * ((fronts - behind) % self.size)
        return states


class Lagged:
    """Learns one ring from two transitions, however many draws each makes. Other lanes stay as they are.

    >>> x = [pow(3, i + 40, 2**32 - 5) for i in range(31)]
    >>> while len(x) < 4000:
    ...     x.append((x[-3] + x[-31]) % 2**32)
    >>> lagged = Lagged(16)
    >>> rings = [np.uint32([0, *x[n : n + 31]]).view(np.uint64) for n in range(0, 3900, 62)]
    >>> lagged.learn(rings[0], rings[1]), lagged.learn(rings[1], rings[2])
    (None, None)
    >>> bool((lagged.leap(rings[2], np.int64([60])) == rings[62]).all())
    True
    """

    def __init__(self, words: int) -> None:
        self._recent: deque[Lanes] = deque(maxlen=3)
        self._ring: _Ring | None = None
        self._has_room = 2 * words >= min(LAGS)

    def learn(self, before: Words, after: Words) -> None:
        if not self._has_room:
            return
        if not self._recent or (self._recent[-1] != before.view(np.uint32)).any():
            self._recent.clear()
            self._recent.append(before.view(np.uint32))
        self._recent.append(after.view(np.uint32))
        if len(self._recent) == self._recent.maxlen and not self._explains(before, after):
            self._ring = next(_fits(np.array(self._recent)), self._ring)

    def predict(self, state: Words) -> Words:
        result: Words = self.leap(state, np.ones(1, np.int64))[0]
        return result

    def leap(self, state: Words, distances: Distances) -> Words:
        return self._ring.leap(state, distances) if self._ring else repeated(state, len(distances))

    def _explains(self, before: Words, after: Words) -> bool:
        if not (ring := self._ring):
            return False
        errors = (self.predict(before) ^ after).view(np.uint32)
        return not errors[[*range(ring.first, ring.first + ring.size), *(c.lane for c in ring.cursors)]].any()


def _fits(states: Lanes) -> Iterator[_Ring]:
    """The rings that three states in a row show."""
    for first, size in _noisy_ranges(states):
        rings = states[:, first : first + size]
        for front, turn in _fronts(rings):
            fronts = [(front + step * turn) % size for step in range(len(states))]
            if step_map := _window_map(np.roll(rings[0], -fronts[0]), np.roll(rings[1], -fronts[1])):
                cursors = _cursors(states, fronts, size) if turn else []
                yield _Ring(first, size, front, turn, cursors, Powers(step_map))


def _noisy_ranges(states: Lanes) -> Iterator[tuple[int, int]]:
    flipped = (states[0] ^ states[1] | states[1] ^ states[2]).view(np.uint64)
    is_noisy = unpack(flipped).reshape(-1, HALF_BITS).sum(axis=1) >= NOISY_BITS
    for start, end in np.flatnonzero(np.diff(is_noisy, prepend=False, append=False)).reshape(-1, 2).tolist():
        for size in LAGS:
            if end - start <= size + STRAY_LANES:
                yield from ((first, size) for first in range(start, end - size + 1))


def _fronts(rings: Lanes) -> list[list[int]]:
    """Each [first front, turn] for which the three windows lie equally far apart on one sequence.

    With a[i] - a[i - lag] as its weights, a sum over b backwards depends only on the sum of the positions
    of windows a and b. So the first and the last window give the same as the middle one with itself.
    """
    size = rings.shape[1]
    places = np.arange(size)
    windows = rings[:, (places[:, None] + places) % size]  # By state, front and place.
    weights, backwards = windows.copy(), windows[:, :, ::-1]
    weights[:, :, LAGS[size] :] -= windows[:, :, : -LAGS[size]]
    outer, inner = weights[0] @ backwards[2].T, (weights[1] @ backwards[1].T).diagonal()
    fronts, turns = places[:, None], places
    pairs = np.argwhere(outer[fronts, (fronts + 2 * turns) % size] == inner[(fronts + turns) % size])
    return list(pairs.tolist())


def _window_map(before: Lanes, after: Lanes) -> Matrix | None:
    """Sliding both windows along the sequence gives as many examples as a fit needs."""
    size = len(before)
    terms = list(np.identity(size, np.uint32))  # Each number of the sequence, in terms of a window.
    while len(terms) < 2 * size + 1:
        terms.append(terms[-LAGS[size]] + terms[-size])
    sequence, slides = np.array(terms), range(size + 2)
    old, new = (sequence @ before).tolist(), (sequence @ after).tolist()
    [fit] = fit_affine([[*old[i : i + size], new[i]] for i in slides], size, HALF_BITS, spare=1)
    if fit is None:
        return None
    coefficients = np.array(fit.coefficients).astype(np.uint32)
    return Matrix(np.array([coefficients @ sequence[i : i + size] for i in range(size)], np.uint64).T)


def _cursors(states: Lanes, fronts: list[int], size: int) -> list[_Cursor]:
    """The two places that a draw adds are told apart by having one base."""
    by_base = defaultdict(list)
    for unit in CURSOR_UNITS:
        for behind in (0, LAGS[size]):
            bases = states - unit * ((np.array(fronts)[:, None] - behind) % size)
            for lane in np.flatnonzero((bases == bases[0]).all(axis=0)).tolist():
                cursor = _Cursor(lane, behind, unit, int(bases[0, lane]))
                by_base[unit, cursor.base].append(cursor)
    return max(by_base.values(), key=len, default=[])
