"""Finds the slice of a loop that updates a random generator: one function, called at a steady rate."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from asc.kernels.entries.formats import CALL_REGISTERS
from asc.speculation.entry import place_of
from asc.speculation.messages import Generator, Job, Route
from asc.speculation.speculator import Speculator
from asc.vm import functions, layout

CALL_INSTRUCTIONS = 100  # what the way into and out of each repeated call costs
LARGEST_SHARE = 0.3  # of the loop's instructions, for the slice

Rows = Sequence[Sequence[int]]


class Slicing(NamedTuple):
    """Repeats each function that the job calls by itself, and sees which places then end as the job's do."""

    route: Route
    job: Job
    unforeseen: frozenset[int]

    def run(self, speculator: Speculator, is_cut: Callable[[], bool]) -> Generator | None:
        def observe(route: Route, job: Job, places: Sequence[int]) -> tuple[Rows, int]:
            speculator.walker.set_route(route, is_interpreted=True)  # which counts every function's calls
            return speculator.observe(job, places, is_cut)

        pages = (place_of(page * layout.PAGE) for page in self.route.written_pages)
        memory = (place for first in pages for place in range(first, first + layout.PAGE // 8))
        places = [*range(layout.REGISTERS), *memory]
        truth, instructions = observe(self.route, self.job, places)
        if len(truth) < 3:
            return None
        changed = {at: row for at, *row in zip(places, *truth, strict=True) if row.count(row[0]) < len(row)}
        crossings, starts = (len(truth) - 1) * self.job.stride, _called_functions(speculator)
        countdowns = [layout.countdown_word(start) for start in starts]
        counts, _ = observe(self.route, self.job, countdowns)
        if len(counts) != len(truth):  # one of the two runs used up its budget
            return None
        found = []
        for start, *column in zip(starts, *counts, strict=True):
            calls = [before - after & layout.WORD_MASK for before, after in pairwise(column)]
            if not (generator := next(self._rates(calls, changed), None)):
                continue
            first_call = self.job._replace(last=0, stride=1)
            if not (registers := observe(Route(start), first_call, range(CALL_REGISTERS))[0]):
                continue
            generator = generator._replace(call=(start, *registers[0]))
            leap = self.job._replace(origin=crossings, start=crossings, last=crossings, lag=crossings)
            ends, cost = observe(self.route._replace(generator=generator), leap, list(changed))
            if not ends:
                continue
            right = {at for (at, row), end in zip(changed.items(), ends[0], strict=True) if row[-1] == end}
            state = {at for at in right if at >= layout.STATE_WORDS}.difference(generator.counters)
            cost += CALL_INSTRUCTIONS * sum(calls)
            if state & self.unforeseen and cost < LARGEST_SHARE * instructions:
                rank = len(right & self.unforeseen), -cost
                found.append((rank, generator._replace(places=tuple(sorted(state)))))
        return max(found)[1] if found else None

    def _rates(self, calls: Sequence[int], changed: dict[int, list[int]]) -> Iterator[Generator]:
        """Either all steps call a function equally often, or each call refills a block of numbers.

        `changed` has the words at each step. One of them is then the position in the block.
        """
        if len(set(calls)) == 1:
            if calls[0] and not calls[0] % self.job.stride:
                yield Generator((), (), calls[0] // self.job.stride)
            return
        fewest, most = calls.index(min(calls)), calls.index(max(calls))
        for row in (changed[at] for at in sorted(self.unforeseen & changed.keys())):
            steps = [after - before for before, after in pairwise(row)]
            block = steps[fewest] - steps[most]  # one more refill sets the position back by a block
            draws = {step + block * count for step, count in zip(steps, calls, strict=True)}
            if len(draws) == 1 and 0 < min(row) <= max(row) <= block and not min(draws) % self.job.stride:
                counters = tuple(at for at in changed if changed[at] == row)
                yield Generator((), (), min(draws) // self.job.stride, block, counters)


def _called_functions(speculator: Speculator) -> list[int]:
    decoder = speculator.walker.machine.decoder
    calls = [step for step in decoder.steps.values() if step.is_call]
    return sorted({start for call in calls if (start := functions.callee(decoder, call)) in decoder.steps})
