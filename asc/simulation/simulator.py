"""A simulated run, and the speedups that it gives."""

import random

from asc.execution.clock import SHARING_BYTE_SECONDS
from asc.execution.guest import Guest
from asc.kernels.loader import Kernels
from asc.options import Options
from asc.result import Simulation
from asc.scheduler import Scheduler
from asc.simulation.baseline import Baseline
from asc.simulation.costs import Costs
from asc.simulation.crew import SimulatedCrew
from asc.simulation.pool import SimulatedPool

LONGEST_HEAD_START_INSTRUCTIONS = 1 << 22  # a few milliseconds


class Simulator:
    def __init__(self, guest: Guest, kernels: Kernels, cores: int, costs: Costs, options: Options) -> None:
        self._guest, self._workers, self._costs = guest, cores - 1, costs
        with guest.clock.stopped() as self._began:
            self._pool = SimulatedPool(guest, kernels, self._workers, costs, options)
            self._baseline = Baseline(guest.state, guest.clock, options.verify)
            self._crew = SimulatedCrew(guest, kernels, self._workers, costs)
        self.scheduler = Scheduler(guest, self._pool, self._crew, options, self._baseline)
        if options.seed:  # real runs differ in where the guest is when the recognizer looks
            self.scheduler.follower.run_free(
                random.Random(options.seed).randrange(LONGEST_HEAD_START_INSTRUCTIONS)
            )

    def figures(self) -> Simulation:
        pool, fork_join = self._pool, self.scheduler.fork_join
        parallel = self._guest.clock.now() - self._began
        if self._guest.state.arena.shared_file and not self._crew.has_shared:  # for views, and off the clock
            parallel += SHARING_BYTE_SECONDS * pool.held_bytes
        running = self.scheduler.follower.running_seconds - fork_join.learning_seconds
        # Where workers beat the plain VM, by luck of translation or by memoizing, one core could do so too.
        work = running + pool.running_seconds + sum(fork_join.seconds_by_worker)
        sequential = min(running + self._baseline.saved_seconds, work)
        started = self._workers if pool.bytes_moved or self._crew.context.mailbox else 0
        workers_seconds = pool.worker_seconds + pool.messaging_seconds + self._crew.cpu_seconds(parallel)
        return Simulation(
            cycle_speedup=max(self._guest.progress, 1) / max(pool.cycles + fork_join.waited_instructions, 1),
            modelled_speedup=sequential / parallel,
            modelled_speedup_with_startup=self._costs.speedup_with_startup(sequential, parallel, started),
            modelled_seconds=parallel,
            modelled_cpu_seconds=parallel + workers_seconds,
            sequential_seconds=sequential,
        )
