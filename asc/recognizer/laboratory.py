"""Has a worker carry out a trial's experiments, while the main VM runs on."""

from collections.abc import Callable
from typing import TypeVar, cast

from asc.execution.guest import SLICE_INSTRUCTIONS
from asc.speculation.experiments import Experiment, unpack
from asc.speculation.findings import Objection
from asc.speculation.follower import Follower
from asc.speculation.messages import Tag, pack_record
from asc.speculation.pool import Pool
from asc.speculation.supply import Supply

FIRST_WAIT_INSTRUCTIONS = 1 << 18  # between looks for an answer. The waits then grow by a quarter.
SILENT_SECONDS = 20.0  # a worker that takes longer, even with all its translating, is taken for lost

Answer = TypeVar("Answer")


class Rejected(Exception):
    def __init__(self, objection: Objection) -> None:
        super().__init__(objection)
        self.objection = objection


class Interrupted(Exception):
    """The trial cannot go on, for a reason that says nothing about its loop."""


class Laboratory:
    def __init__(
        self,
        follower: Follower,
        pool: Pool,
        supply: Supply,
        run_guest: Callable[[int], object],
        free_workers: Callable[[], object],
        must_give_way: Callable[[], bool],
    ) -> None:
        """`run_guest` takes a number of instructions. `free_workers` ends any other work that holds them,
        unless that work has become so promising that a trial `must_give_way`.
        """
        self.follower, self._pool, self._supply = follower, pool, supply
        self._run_guest, self._free_workers, self._must_give_way = run_guest, free_workers, must_give_way
        self.has_started = False
        self.worker_seconds = 0.0  # that experiments have taken, apart from translating

    @property
    def workers(self) -> int:
        return len(self._pool.available())

    def start_workers(self) -> None:
        if not self.has_started:
            self.has_started = True
            self._pool.broadcast(Tag.START, [])

    def is_ready(self) -> bool:
        return bool(workers := self.workers) and self._supply.is_affordable(workers)

    def take_snapshot(self) -> bytes:
        """Bring the replicas up to date, and return the registers that go with them."""
        if not self.follower.guest.running or not self.is_ready():
            raise Interrupted
        self._supply.send_updates()
        return self.follower.guest.state.words.tobytes()

    def run(self, experiment: Experiment[Answer]) -> Answer:
        guest, wait = self.follower.guest, FIRST_WAIT_INSTRUCTIONS
        if not (workers := self._pool.available()) or self._must_give_way():
            raise Interrupted
        self._free_workers()
        self._pool.ask(workers[0], pack_record(experiment))
        deadline = guest.clock.now() + SILENT_SECONDS
        while (reply := self._pool.answer()) is None:
            if not guest.running or guest.clock.now() > deadline:
                raise Interrupted
            self._run_guest(wait)
            wait = min(wait * 5 // 4, SLICE_INSTRUCTIONS)
        seconds, answer = unpack(reply)
        self.worker_seconds += seconds
        return cast(Answer, answer)
