"""Chooses the innermost loops that are translated with a table of their past."""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.layout import Form, Stop
from asc.vm.translator.graph import Graph, reachable
from asc.vm.translator.loop_masks import find_masks, only_computes

if TYPE_CHECKING:
    from asc.execution.guest import Guest

SAMPLES = 512  # crossings, at a few microseconds each
LEAST_REPEATS = 16  # among those
MOST_PERIOD = 2  # times its own instructions, from one crossing to the next
SAMPLE_INSTRUCTIONS = 1 << 18  # a loop that is not crossed within so many is over
WIDEST_STRIDE = 256  # crossings between samples, for a loop that has been tried before
SETTLING_INSTRUCTIONS = 1 << 23  # enough for a first run to translate the loop anew
TRIAL_INSTRUCTIONS = 1 << 22
LEAST_SHARE = 0.25  # of a trial's instructions; memoizing less does not pay for the look-ups
MOST_TRIALS = 2  # of one loop, as a first run waits for each to be translated


class _Shape(NamedTuple):
    inputs: list[int]
    size: int  # instructions


class Loops:
    def __init__(self, guest: "Guest", budget_bytes: int) -> None:
        self._guest, self._machine = guest, guest.machine
        self._most_loops = budget_bytes // (len(Form) * layout.LOOP_TABLE_BYTES)
        self._sightings: Counter[int] = Counter()
        self._trials: Counter[int] = Counter()

    def consider(self) -> None:
        """Translated code runs out of fuel at a header, so the pc picks a loop by its share of the time."""
        header, chosen = self._guest.state.pc, self._machine.memoized_loops
        if header in chosen or len(chosen) >= self._most_loops or self._trials[header] >= MOST_TRIALS:
            return
        self._sightings[header] += 1
        count = self._sightings[header]
        if count & count - 1 or not (shape := self._shape(header)):  # ever more rarely
            return
        if self._is_promising(header, shape, min(count * count, WIDEST_STRIDE)):
            self._trials[header] += 1
            self._machine.memoize_loops(chosen | {header})
            try:
                self._memoized_share(header, SETTLING_INSTRUCTIONS)
                if self._memoized_share(header, TRIAL_INSTRUCTIONS) >= LEAST_SHARE:
                    chosen |= {header}
            finally:  # a loop that could not be translated with a table must not keep one either
                self._machine.memoize_loops(chosen)

    def memoized_by_start(self) -> dict[int, int]:
        return {header: count for header in self._trials if (count := self._tally(header))}

    def _tally(self, header: int) -> int:
        return self._guest.state.arena.words[layout.loop_tally_offset(header) // 8]

    def _shape(self, header: int) -> _Shape | None:
        """None if it is not the header of a loop that can have a table."""
        regions = [region for region in self._machine.library.regions if header in region.headers]
        steps: dict[int, Step] = {}

        def visit(pc: int) -> Iterable[int]:
            step = self._machine.decoder.step_at(pc) if regions and pc in regions[0].steps else None
            if not step or not only_computes(step) or (pc != header and pc in regions[0].headers):
                return ()
            steps[pc] = step
            return step.successors

        reachable([header], visit)
        graph = Graph(steps, {header} & steps.keys(), set(), {header: [0]})
        if (loop := graph.loops.get(header)) and (masks := find_masks(graph, loop)):
            return _Shape(masks.inputs, sum(len(graph.blocks[node]) for node in loop.body))
        return None

    def _is_promising(self, header: int, shape: _Shape, stride: int) -> bool:
        """Whether the loop's inputs recur, and not much else runs between its crossings."""
        guest, words = self._guest, self._guest.state.arena.words
        countdown = layout.countdown_word(header)
        before, origin = words[countdown], guest.state.instructions
        seen, repeats, crossings = set(), 0, 0
        try:
            for _ in range(SAMPLES):
                words[countdown] = stride + 1
                stop = guest.advance(SAMPLE_INSTRUCTIONS)
                crossings += stride + 1 - words[countdown]
                if stop is Stop.WATCH:
                    key = tuple(words[number] for number in shape.inputs)
                    repeats += key in seen
                    seen.add(key)
                if stop is Stop.FUEL or repeats >= LEAST_REPEATS or not guest.running:
                    break
        finally:
            words[countdown] = before - crossings & layout.WORD_MASK  # the recognizer counts crossings by it
        is_dominant = guest.state.instructions - origin <= MOST_PERIOD * shape.size * crossings
        return repeats >= LEAST_REPEATS and is_dominant

    def _memoized_share(self, header: int, instructions: int) -> float:
        guest, before, end = self._guest, self._tally(header), self._guest.state.instructions + instructions
        while guest.running and guest.state.instructions < end:
            guest.advance(end - guest.state.instructions)
        return (self._tally(header) - before) / instructions
