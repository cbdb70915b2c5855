"""One run, from the first instruction to the last: how many cores it uses, and when they join in."""

import importlib
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import cluster
from asc.execution.failures import Failures
from asc.execution.guest import Guest
from asc.host.settings import SHORT_SWITCH_INTERVAL
from asc.kernels.loader import Kernels, kernel_source
from asc.memo.memoizer import Memoizer
from asc.options import Options, usable_cores
from asc.result import Result, Simulation
from predictors import KNOWN

if TYPE_CHECKING:
    from asc.report.recorder import Recorder
    from asc.scheduler import Scheduler

SERVE = "asc.rank:serve"

HEAD_START_SECONDS = 0.05  # a guest that ends within this never pays for numpy, numba or MPI
# The kernels compile once, in some seconds. A run this long waits for that, or the next would start over.
FINISH_COMPILING_AFTER_SECONDS = 1.0


class Session:
    def __init__(
        self, options: Options, ranks: cluster.Cluster | None, notify: Callable[[str], None]
    ) -> None:
        """`ranks` are those of the launcher that started this process, if one did."""
        self._options, self._ranks, self._notify = options, ranks, notify
        self._failures = Failures()
        self._scheduler: Scheduler | None = None
        self._recorder: Recorder | None = None
        self.cores = self._count_cores()
        self.speculates = self.cores > 1
        if self.speculates and options.simulate:
            from asc.simulation.costs import present_costs

            self._costs = present_costs(notify)

    def run(self, guest: Guest, records: bool = False) -> Result:
        """The result's CPU time is that of the workers alone."""
        profiler = None
        if records:
            from asc.profiling.profiler import Profiler
            from asc.report.recorder import Recorder

            profiler = Profiler(guest)
            self._recorder = Recorder(guest, self.cores, self._options.simulate)
        simulation, began = None, guest.clock.now()
        self._equip(guest)
        with self._failures.contained("speculation"):
            if self.speculates and self._options.simulate:
                simulation = self._simulate(guest)
            elif self.speculates and (kernels := self._warm_up(guest)):
                self._speculate(guest, kernels)
        result = self._end_speculation()
        while guest.exit_code is None:
            guest.advance()
            guest.look_back()
        seconds = guest.clock.now() - began
        timeline = self._recorder.finish() if self._recorder else None
        profile = profiler.finish() if profiler else None
        if (guest.memoizer or self.speculates) and seconds > FINISH_COMPILING_AFTER_SECONDS:
            kernel_source().finish()
        if self._options.simulate and not simulation:
            simulation = Simulation(1.0, 1.0, 1.0, seconds, seconds, seconds)
        memoizer, guest.memoizer = guest.memoizer, None  # or the two would keep each other's memory alive
        return replace(
            result,
            exit_code=guest.exit_code,
            fault=guest.fault,
            image=guest.image,
            instructions=guest.state.instructions,
            speculated=guest.skipped,
            memoized=guest.memoized,
            memoized_by_start=memoizer.memoized_by_start() if memoizer else {},
            hits=guest.hits,
            memo_hits=memoizer.hits if memoizer else 0,
            misses=guest.misses,
            cores=self.cores,
            simulation=simulation,
            timeline=timeline,
            profile=profile,
            warnings=tuple(self._failures.warnings),
        )

    def close(self) -> None:
        if self._ranks:
            self._ranks.close()

    def _equip(self, guest: Guest) -> None:
        if self._options.memo and not self._options.sequential:
            guest.memoizer = Memoizer(guest, self._options, self.cores, self._failures)
        if self._options.verify and not self._options.sequential:
            from asc.speculation.verifier import Verifier

            guest.verifier = Verifier(guest.state)

    def _count_cores(self) -> int:
        wanted, usable = self._options.cores, usable_cores()
        if self._options.sequential:
            return 1
        if self._options.simulate:
            return wanted or usable
        if self._ranks:
            return self._ranks.workers + 1
        if wanted and wanted > usable:
            self._notify(f"using the {usable} cores that are here, not {wanted}; --simulate models {wanted}")
        return min(wanted or usable, usable)

    def _warm_up(self, guest: Guest) -> Kernels | None:
        """Run the guest while what speculation needs is loaded beside it. None if the guest ends first."""
        end = guest.clock.now() + HEAD_START_SECONDS
        while guest.running and guest.clock.now() < end:
            guest.advance()
        guest.look_back()
        if not guest.running:
            return None
        if guest.clock.is_counted:  # the host's speed must not decide when speculation begins
            return kernel_source().wait()
        importer = threading.Thread(target=self._import_speculation)
        with SHORT_SWITCH_INTERVAL:
            importer.start()
            while guest.running and (importer.is_alive() or not kernel_source().poll()):
                guest.advance()
                guest.look_back()
        return kernel_source().poll() if guest.running else None

    def _import_speculation(self) -> None:
        members = [f"predictors.{name}" for name in self._options.factories if name in KNOWN]
        for module in ("asc.scheduler", *members):
            importlib.import_module(module)

    def _speculate(self, guest: Guest, kernels: Kernels) -> None:
        from asc.inplace.crew import RankCrew
        from asc.scheduler import Scheduler
        from asc.speculation.pool import RankPool

        if not self._ranks:
            self._fit_cores_to_shared_memory()
            if self.cores == 1:
                return
        pool = RankPool(self._start_ranks, guest.clock, self.cores - 1)
        crew = RankCrew(guest, kernels, self.cores - 1, pool)
        self._schedule(Scheduler(guest, pool, crew, self._options, guest.verifier))

    def _fit_cores_to_shared_memory(self) -> None:
        if (cores := cluster.most_local_workers() + 1) < self.cores:
            self._notify(
                f"using {cores} of {self.cores} cores, since /dev/shm has too little room for workers; "
                "in a container, raise --shm-size"
            )
            self.cores = cores

    def _start_ranks(self) -> cluster.Cluster:
        self._ranks = self._ranks or cluster.start(self.cores - 1, SERVE)
        return self._ranks

    def _simulate(self, guest: Guest) -> Simulation:
        with guest.clock.stopped():  # the model has its own figure for starting up
            from asc.simulation.simulator import Simulator

            self._import_speculation()
            kernels = kernel_source().wait()
        simulator = Simulator(guest, kernels, self.cores, self._costs, self._options)
        self._schedule(simulator.scheduler)
        return simulator.figures()

    def _schedule(self, scheduler: "Scheduler") -> None:
        self._scheduler = scheduler
        if self._recorder:
            scheduler.watch(self._recorder)
        scheduler.run()

    def _end_speculation(self) -> Result:
        """Stop the workers, and return what they and the scheduler have to report."""
        scheduler, self._scheduler = self._scheduler, None
        if not scheduler:
            return Result(0)
        if self._ranks and self._ranks.failure:
            self._failures.warn(f"a worker failed, which cost time only: {self._ranks.failure}")
        fork_join, pool = scheduler.fork_join, scheduler.pool
        for worker in fork_join.crew.lost:
            self._failures.warn(f"a worker failed, which cost time only: worker {worker} was lost in a job")
        for name, traceback in (scheduler.recognizer.failures | fork_join.recognizer.failures).items():
            self._failures.warn(f"predictor {name} failed, and was left out:\n{traceback.rstrip()}")
        hits = scheduler.hits_by_worker + fork_join.hits_by_worker
        return Result(
            0,
            hits_by_worker=tuple(hits[worker] for worker in range(self.cores - 1)),
            findings=scheduler.findings,
            worker_seconds=pool.worker_seconds + sum(fork_join.seconds_by_worker),
            bytes_moved=pool.bytes_moved,
            cpu_seconds=self._ranks.close() if self._ranks else 0.0,
        )
