"""Hosts of cores, joined by links: what a message costs, and when a broadcast reaches each worker."""

from collections import Counter
from typing import NamedTuple

from asc.options import Options
from asc.simulation.costs import Costs
from asc.speculation.speculator import SLICE_SECONDS
from cluster.tree import children
from cluster.wire import nap_after

NOTICE_SECONDS = SLICE_SECONDS / 2  # until a worker that is busy sees a message
MEMORY_PASSES = 2  # of each byte that a worker receives: into its buffer, and into its replica


class Wave(NamedTuple):
    """A broadcast on its way down the tree."""

    start: float  # when the first worker has it
    hop_seconds: float


class Network:
    def __init__(self, workers: int, costs: Costs, options: Options) -> None:
        self._costs, self._bandwidth = costs, options.bandwidth
        self.flight_seconds = options.latency
        self.depths, self.fan_outs = [0] * workers, [0] * workers
        links: Counter[tuple[str, int]] = Counter()
        for parent in range(workers):
            for child in children(parent, workers):
                self.depths[child] = self.depths[parent] + 1
                self.fan_outs[parent] += 1
                if self._host_of(parent) != self._host_of(child):
                    links.update([("from", self._host_of(parent)), ("to", self._host_of(child))])
        self._levels, self.is_one_host = max(self.depths), workers < costs.host_cores
        # A broadcast holds up the next for as long as the busiest link or memory takes with its copies.
        self._byte_seconds = max(
            max(links.values(), default=0) / options.bandwidth,
            MEMORY_PASSES * min(workers, costs.host_cores) / costs.host_bandwidth(workers + 1),
        )
        self._last = Wave(0.0, 0.0)

    def transfer_seconds(self, size: int) -> float:
        """What a message takes of its sender's time, and again of its receiver's."""
        return self._costs.message_seconds + size / self._bandwidth

    def main_seconds(self, size: int) -> float:
        """The same for the main VM, which on one host reaches its ranks through a socket."""
        through_socket = self._costs.message_seconds + size * self._costs.byte_seconds
        return max(self.transfer_seconds(size), through_socket * self.is_one_host)

    def carrying_seconds(self, size: int) -> float:
        """What a broadcast and its confirmation cost a worker at either end of an edge of the tree."""
        return self.transfer_seconds(size) + self._costs.message_seconds * bool(self._levels)

    def way_seconds(self, worker: int, size: int) -> float:
        """From the main VM to a worker, or back. On one host, the first worker relays for the others."""
        if worker and self.is_one_host:
            return 2 * (self.flight_seconds + self.transfer_seconds(size)) + NOTICE_SECONDS
        return self.flight_seconds

    def broadcast(self, sent_at: float, size: int, idle_seconds: float | None) -> Wave:
        """`idle_seconds` is None while the workers are busy. Idle ones nap ever longer."""
        start = max(self._last.start, sent_at + self.flight_seconds) + size * self._byte_seconds
        notice = (
            NOTICE_SECONDS if idle_seconds is None else nap_after(idle_seconds) / 2 + self._costs.wake_seconds
        )
        hop = self.flight_seconds + notice + 2 * self.transfer_seconds(size)
        if self._levels:  # it cannot overtake the one before
            hop = max(hop, self._last.hop_seconds - (start - self._last.start) / self._levels)
        self._last = Wave(start, hop)
        return self._last

    def arrival(self, wave: Wave, worker: int) -> float:
        return wave.start + self.depths[worker] * wave.hop_seconds

    def _host_of(self, worker: int) -> int:
        return (worker + 1) // self._costs.host_cores
