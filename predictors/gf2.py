"""Generators made of shifts and XORs: xorshift, LFSRs and their kin."""

from collections import deque
from itertools import combinations

import numpy as np

from predictors.bitmaps import Basis, TableMap, join, word_of
from predictors.bits import HALF_BITS, HALF_MASK, WORD_BITS, repeated
from predictors.powers import Powers
from predictors.protocol import Distances, Words

EVIDENCE = 48  # Bits predicted rightly before a map is believed. A counter can look affine for a few steps.
PATIENCE = 2  # Misses running that a believed map survives. One stray state spoils two transitions.
WINDOW = 20  # Transitions between choices of groups: time for each bit of a generator to have flipped.
GROUP_SIZES = (2, 4, 3)  # Words that one generator's state may span, likeliest first.
NEIGHBOURHOOD = 6  # Noisy words, in a row, among which a group is sought.
MAX_GROUPS = 10  # Groups of several words that are tried at once. Each costs about 10 us a transition.


class _Hypothesis:
    """That the `sources` determine their own next values, and perhaps those of other words."""

    def __init__(self, sources: tuple[int, ...], words: int) -> None:
        self.sources = sources
        self._words = words
        self._start_over()

    def _start_over(self) -> None:
        self.explained: list[int] = []  # Empty until the map is believed; then the sources come first.
        self._basis = Basis(len(self.sources) * WORD_BITS, self._words * WORD_BITS)
        self._refuted = 0  # Output bits that have disagreed.
        self._evidence = 0
        self._misses = 0
        self._powers: Powers | None = None

    def learn(self, before: list[int], after: int) -> None:
        errors = self._basis.add(join(before, self.sources), after)
        if errors is None:
            self._evidence = 0
            self._explain([])
        elif any(word_of(errors, word) for word in self.sources):
            self._misses += 1
            if not self.explained or self._misses > PATIENCE:
                self._start_over()
        else:
            self._misses = 0
            self._refuted |= errors
            self._evidence += self._basis.rank - 1
            if self._evidence >= EVIDENCE:
                others = [word for word in range(self._words) if word not in self.sources]
                self._explain([*self.sources, *(w for w in others if not word_of(self._refuted, w))])

    def _explain(self, words: list[int]) -> None:
        if words != self.explained:
            self.explained = words
            self._powers = None

    def predict(self, state: list[int]) -> list[int]:
        return self._image(join(state, self.sources))

    def leap(self, state: Words, distances: Distances) -> Words:
        if self._powers is None:
            inputs = [0, *(1 << bit for bit in range(len(self.sources) * WORD_BITS))]
            self._powers = Powers(TableMap(np.array([self._image(bits) for bits in inputs], np.uint64)))
        return self._powers.leap(state[self.explained], distances)

    def _image(self, inputs: int) -> list[int]:
        outputs = self._basis.image(inputs)
        return [word_of(outputs, word) for word in self.explained]


class Gf2:
    """Learns affine maps over GF(2). One on n bits takes about n + 3 transitions.

    Fitting the whole state would take a transition for every bit of every unrelated word. So each word
    is tried alone, and so are small groups of the words that look like noise. Others stay as they are.

    >>> gf2, lfsr = Gf2(1), [1]
    >>> for _ in range(30):
    ...     lfsr.append(lfsr[-1] >> 1 ^ (lfsr[-1] & 1) * 0xB400)
    ...     gf2.learn(np.uint64(lfsr[-2:-1]), np.uint64(lfsr[-1:]))
    >>> gf2.leap(np.uint64([1234]), np.int64([2**16 - 1])).tolist()  # One whole period.
    [[1234]]
    """

    def __init__(self, words: int) -> None:
        self._words = words
        self._singles = [_Hypothesis((word,), words) for word in range(words)]
        self._groups: dict[tuple[int, ...], _Hypothesis] = {}
        self._recent: deque[tuple[list[int], int]] = deque(maxlen=WINDOW)
        self._flipped = np.zeros(words, np.uint64)
        self._seen = 0

    def learn(self, before: Words, after: Words) -> None:
        transition = before.tolist(), int.from_bytes(after.tobytes(), "little")
        for hypothesis in (*self._singles, *self._groups.values()):
            hypothesis.learn(*transition)
        self._recent.append(transition)
        self._flipped |= before ^ after
        self._seen += 1
        if self._seen % WINDOW == 0:
            self._choose_groups()
            self._flipped[:] = 0

    def predict(self, state: Words) -> Words:
        result = state.copy()
        for hypothesis in self._believed():
            result[hypothesis.explained] = hypothesis.predict(state.tolist())
        return result

    def leap(self, state: Words, distances: Distances) -> Words:
        states = repeated(state, len(distances))
        for hypothesis in self._believed():
            states[:, hypothesis.explained] = hypothesis.leap(state, distances)
        return states

    def _believed(self) -> list[_Hypothesis]:
        """List the maps in use, the simplest last so that it has the last word."""
        chosen: list[_Hypothesis] = []
        covered: set[int] = set()
        for hypothesis in (*self._singles, *self._groups.values()):
            if hypothesis.explained and covered.isdisjoint(hypothesis.sources):
                chosen.insert(0, hypothesis)
                covered.update(hypothesis.explained)
        return chosen

    def _choose_groups(self) -> None:
        solved = {word for hypothesis in self._believed() for word in hypothesis.explained}
        noisy = [
            word
            for word, flipped in enumerate(self._flipped.tolist())
            if word not in solved
            and flipped & HALF_MASK == HALF_MASK
            and flipped >> HALF_BITS in (0, HALF_MASK)
        ]
        candidates = [
            (first, *rest)
            for size in GROUP_SIZES
            for index, first in enumerate(noisy)
            for rest in combinations(noisy[index + 1 : index + NEIGHBOURHOOD], size - 1)
        ]
        candidates.sort(key=lambda group: group[-1] - group[0] - len(group))  # Fewest gaps first.
        groups = {sources: group for sources, group in self._groups.items() if group.explained}
        for sources in candidates[:MAX_GROUPS]:
            groups[sources] = self._groups.get(sources) or self._caught_up(sources)
        self._groups = groups

    def _caught_up(self, sources: tuple[int, ...]) -> _Hypothesis:
        hypothesis = _Hypothesis(sources, self._words)
        for transition in self._recent:
            hypothesis.learn(*transition)
        return hypothesis
