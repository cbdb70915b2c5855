"""Times messages to a real rank and back."""

import time
from collections.abc import Callable
from contextlib import closing
from statistics import quantiles

import cluster
from asc.speculation.replica import UPDATE_BYTES

ECHO, KEEP = range(2)
TRIPS = 200
PAUSE_SECONDS = 2e-4  # after which the rank and its core have gone to sleep
BURSTS, BURST_MESSAGES = 24, 16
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
        trip_seconds = _time(trip, TRIPS)
        waking_seconds = _time(trip, TRIPS, PAUSE_SECONDS)
        burst_seconds = _time(burst, BURSTS)
        polls_seconds = _time(lambda: [ranks.receive(0) for _ in range(TRIPS)], BURSTS)
    return {
        "message_seconds": trip_seconds / 4,  # each end sends one and receives one
        "wake_seconds": max(0.0, waking_seconds - trip_seconds) / 2,
        "byte_seconds": burst_seconds / (BURST_MESSAGES * UPDATE_BYTES),
        "poll_seconds": polls_seconds / TRIPS,
    }


def _time(work: Callable[[], object], count: int, pause_seconds: float = 0.0) -> float:
    """The lower quartile, since other processes only ever add to a time."""
    seconds = []
    for _ in range(count):
        if pause_seconds:
            time.sleep(pause_seconds)
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return quantiles(seconds)[0]
