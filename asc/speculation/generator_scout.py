"""Brings a route's random generator to where a job sets out, without running the iterations between."""

from typing import NamedTuple

from asc.speculation.messages import Generator, Job
from asc.speculation.walker import Walker


class _Milestone(NamedTuple):
    series: int
    crossing: int
    values: list[int]


class GeneratorScout:
    """It goes on from where it was for its last job, if that is nearer than the main VM."""

    def __init__(self, walker: Walker) -> None:
        self._walker, self._state = walker, walker.machine.state
        self._last: _Milestone | None = None

    def advance(self, job: Job) -> None:
        """The machine holds the job's registers. If the generator goes astray, the job will miss."""
        if not (generator := self._walker.route.generator) or job.lag <= 0:
            return
        crossings, last, places = job.lag, self._last, (*generator.places, *generator.counters)
        if last and last.series == job.series >= 0 and 0 <= job.origin - last.crossing < crossings:
            crossings = job.origin - last.crossing
            for place, value in zip(places, last.values, strict=True):
                self._walker.patch(place, value)
        has_arrived = self._draw(generator, generator.draws * crossings, job.budget)
        values = [self._state.arena.words[at] for at in places]
        self._last = _Milestone(job.series, job.origin, values) if has_arrived else None

    def _draw(self, generator: Generator, draws: int, budget: int) -> bool:
        words, registers = self._state.arena.words, self._state.words.tolist()
        used = words[generator.counters[0]] if generator.counters else generator.block
        calls, left_over = divmod(min(used, generator.block) + draws - 1, generator.block)
        has_arrived = self._walker.repeat_call(generator.call, max(calls, 0), budget)
        for place, value in enumerate(registers):
            words[place] = value
        for place in generator.counters:
            self._walker.patch(place, left_over + 1)
        return has_arrived
