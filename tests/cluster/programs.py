"""Main processes for the tests to start: python -m tests.cluster.programs NAME ARGUMENTS..."""

import os
import signal
import sys
import time

import cluster
from tests.cluster.support import SERVE, check_order, check_passing, take, wait_until, worker_pids
from tests.cluster.workers import DAWDLE, ECHO, FILL, HANG, PASS, RAISE


def starting(workers):
    cluster.start(int(workers), SERVE)
    print("started", flush=True)
    time.sleep(60)


def with_stuck_workers():
    ranks = cluster.start(3, SERVE)
    os.kill(worker_pids(ranks)[1], signal.SIGSTOP)
    ranks.send(0, HANG, b"")
    take(ranks)
    print("stuck", flush=True)
    if sys.stdin.readline() == "raise\n":
        raise RuntimeError


def joined():
    ranks = cluster.join(SERVE)
    if ranks is None:
        sys.exit()
    return ranks


def echo_input(code):
    ranks = joined()
    ranks.broadcast(ECHO, sys.stdin.buffer.read())
    print(cluster.launched_ranks(), sorted(take(ranks) for _ in range(ranks.workers)))
    ranks.close()
    sys.exit(int(code))


def large_messages():
    ranks = joined()
    payload = os.urandom(1 << 20) * 40
    ranks.broadcast(ECHO, payload)
    wait_until(lambda: ranks.backlog == 0)
    print(all(take(ranks)[2] == payload for _ in range(ranks.workers)))


def join_repeatedly():
    for round_ in range(3):
        if ranks := cluster.join(SERVE):
            ranks.send(0, ECHO, b"%d" % round_)
            print(take(ranks)[2].decode())
            check_passing(ranks, [0, 1, 1, 0])
            ranks.send(0, PASS, bytes([1, 0] * 200) + b"|")  # still on its way at the end
            for _ in range(20):  # whose answers must not reach the next cluster
                ranks.broadcast(FILL, b"100000")
            ranks.close()


def pass_across_clusters():
    """Worker 0 is sent a message in the first cluster and one in the second, while it is stopped."""
    if ranks := cluster.join(SERVE):
        sleeper = worker_pids(ranks)[0]
        os.kill(sleeper, signal.SIGSTOP)
        ranks.send(1, PASS, b"\0|stale")
        ranks.send(1, ECHO, b"")
        take(ranks)
        ranks.close()
    if ranks := cluster.join(SERVE):
        ranks.send(1, PASS, b"\0|fresh")
        ranks.send(1, ECHO, b"")
        take(ranks)
        os.kill(sleeper, signal.SIGCONT)
        print(take(ranks)[2][1:6].decode(), ranks.receive(0.1))


def join_alone_again():
    joined().close()
    ranks = cluster.join(SERVE)
    wait_until(lambda: ranks.failure)
    print(ranks.failure)


def fail_early():
    joined()
    raise RuntimeError("a user's error")


def fail_in_worker():
    ranks = joined()
    ranks.send(0, RAISE, b"")
    wait_until(lambda: ranks.failure)
    ranks.send(1, ECHO, b"alive")
    print(ranks.failure, take(ranks))


def lose_worker(signal_name, code):
    ranks = joined()
    sys.modules["cluster.job"].LEAVE_SECONDS = 0.5
    os.kill(worker_pids(ranks)[0], signal.Signals[signal_name])
    for _ in range(100):
        ranks.broadcast(ECHO, b"x" * 20_000)
        assert take(ranks)[0] == 1
    ranks.close()
    print("survived")
    sys.exit(int(code))


def leave_busy_worker():
    ranks = joined()
    sys.modules["cluster.job"].LEAVE_SECONDS = 1.0
    ranks.send(0, DAWDLE, b"2.5")
    take(ranks)


def keep_order(signal_name):
    ranks = joined()
    sys.modules["cluster.job"].LEAVE_SECONDS = 0.5
    check_order(ranks, seed=0)
    check_order(ranks, seed=1, victims=[0, 2], number=signal.Signals[signal_name])
    print("in order")


def flood_stopped_worker():
    ranks = joined()
    sys.modules["cluster.mpi_wire"].LOST_SECONDS = 0.1
    victim = worker_pids(ranks)[0]
    os.kill(victim, signal.SIGSTOP)
    payload = bytes(1 << 20)
    for _ in range(100):
        ranks.send(0, ECHO, payload)
    wait_until(lambda: ranks.failure)
    wait_until(lambda: ranks.backlog == 0)
    print(ranks.failure)
    os.kill(victim, signal.SIGCONT)


def await_interrupt():
    ranks = joined()
    worker_pids(ranks)
    try:
        print("waiting", flush=True)
        ranks.receive(60)
    except KeyboardInterrupt:
        print(f"interrupted with {len(worker_pids(ranks))} workers alive")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
