"""Times messages to a real rank and back."""

import time
from collections.abc import Callable
from contextlib import closing
from statistics import quantiles

import cluster
from asc.speculation.replica import UPDATE_BYTES

ECHO, KEEP = range(2)
TRIPS = 200
PAUSE_SECONDS = 2e-4  # before each, so that the rank has gone to sleep
BURSTS, BURST_MESSAGES = 8, 16
PATIENCE_SECONDS = 30


def serve(link: cluster.Link) -> None:
    while message := link.receive(None):
        if message.tag == ECHO:
            link.send(ECHO, b"")


def measure() -> dict[str, float]:
    update = bytes(UPDATE_BYTES)
    with closing(cluster.start(1, f"{__name__}:serve")) as ranks:

        def trip() -> None:
            ranks.send(0, ECHO, b"")
            if not ranks.receive(PATIENCE_SECONDS):
                raise cluster.ClusterError(ranks.failure or "a rank did not answer")

        def burst() -> None:
            for _ in range(BURST_MESSAGES):
                ranks.broadcast(KEEP, [update])
            trip()

        trip()
        trip_seconds, trip_cpu_seconds = _time(trip, TRIPS)
        burst_seconds, _ = _time(burst, BURSTS)
        polls_seconds, _ = _time(lambda: [ranks.receive(0) for _ in range(TRIPS)], BURSTS)
    message_seconds = min(trip_cpu_seconds / 2, trip_seconds / 4)  # each end sends one and receives one
    return {
        "message_seconds": message_seconds,
        "wake_seconds": trip_seconds / 2 - 2 * message_seconds,
        "byte_seconds": burst_seconds / (BURST_MESSAGES * UPDATE_BYTES),
        "poll_seconds": polls_seconds / TRIPS,
    }


def _time(work: Callable[[], object], count: int) -> tuple[float, float]:
    """Wall time and CPU time. Other processes only ever add to them, so each is the lower quartile."""
    walls, cpus = [], []
    for _ in range(count):
        time.sleep(PAUSE_SECONDS)
        wall, cpu = time.perf_counter(), time.thread_time()
        work()
        cpus.append(time.thread_time() - cpu)
        walls.append(time.perf_counter() - wall)
    return quantiles(walls)[0], quantiles(cpus)[0]
