"""A simulated run, and the speedups that it gives."""

import math

from asc.cache.native import Kernels
from asc.clock import Clock
from asc.guest import Guest
from asc.options import Options
from asc.result import Simulation
from asc.simulation.crew import SimulatedCrew
from asc.simulation.pool import SimulatedPool
from asc.speculation.scheduler import Scheduler
from asc.speculation.verifier import Verifier
from asc.vm.state import State

# Measured with warm caches: from the command to the guest's first instruction, and from there until
# a first worker is useful. The guest runs alone meanwhile. More ranks are taken to start as a tree.
PROCESS_START_SECONDS = 0.12
WORKER_START_SECONDS = 0.45
SECONDS_PER_DOUBLING_OF_RANKS = 0.05


class _Stopwatch(Verifier):
    """Executes each skipped stretch off the clock, to time what the sequential run would have taken."""

    def __init__(self, state: State, clock: Clock) -> None:
        super().__init__(state)
        self._clock, self._began = clock, 0.0
        self.following_seconds = 0.0  # what the main VM took for the same stretches

    def catch_up(self) -> None:
        with self._clock.stopped():
            super().catch_up()
        self._began = self._clock.now()

    def compare(self) -> None:
        self.following_seconds += self._clock.now() - self._began
        with self._clock.stopped():
            super().compare()


class Simulator:
    def __init__(self, guest: Guest, kernels: Kernels, cores: int, options: Options) -> None:
        self._guest, self._cores = guest, cores
        with guest.clock.stopped() as self._began:
            self._pool = SimulatedPool(guest, kernels, cores - 1, options)
            self._stopwatch = _Stopwatch(guest.state, guest.clock)
        crew = SimulatedCrew(guest, kernels, cores - 1)
        self.scheduler = Scheduler(guest, self._pool, crew, options, self._stopwatch)

    def figures(self) -> Simulation:
        parallel, stopwatch = self._guest.clock.now() - self._began, self._stopwatch
        fork_join = self.scheduler.fork_join
        sequential = (
            self.scheduler.follower.running_seconds
            - fork_join.learning_seconds
            - stopwatch.following_seconds
            + stopwatch.executing_seconds
        )
        alone = min(
            sequential, WORKER_START_SECONDS + SECONDS_PER_DOUBLING_OF_RANKS * math.log2(self._cores - 1)
        )
        with_startup = PROCESS_START_SECONDS + alone + parallel * (1 - alone / sequential)
        return Simulation(
            cycle_speedup=max(self._guest.progress, 1)
            / max(self._pool.cycles + fork_join.waited_instructions, 1),
            modelled_speedup=sequential / parallel,
            modelled_speedup_with_startup=(PROCESS_START_SECONDS + sequential) / with_startup,
            modelled_seconds=parallel,
            modelled_cpu_seconds=parallel + self._pool.worker_seconds + sum(fork_join.seconds_by_worker),
            sequential_seconds=sequential,
        )
