"""Talking to the test workers, and finding what a run has left behind."""

import contextlib
import os
import random
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

from cluster.environment import find_launcher
from tests.cluster.workers import PASS, PID

SERVE = "tests.cluster.workers:obey"
ROOT = Path(__file__).parents[2]
PATIENCE_SECONDS = 30  # only a failing test waits this long
MPIEXEC = Path(find_launcher()).with_name("mpiexec")
SURVIVE_KILLS = ["-disable-auto-cleanup", "sh", "-c", 'trap "" USR1; "$@"; exit', "sh"]
MARK = "CLUSTER_TEST_RUN"


def take(ranks):
    message = ranks.receive(PATIENCE_SECONDS)
    assert message is not None, ranks.failure
    return message.worker, message.tag, bytes(message.payload)


def worker_pids(ranks):
    ranks.broadcast(PID, b"")
    return [int(pid) for _, _, pid in sorted(take(ranks) for _ in range(ranks.workers))]


def check_order(ranks, seed, victims=(), number=signal.SIGSTOP):
    """Send at random, and signal each victim on the way. All the others must echo it all, in order."""
    rng, pids = random.Random(seed), worker_pids(ranks)
    tags = range(100, 400)
    moments = dict(zip(rng.sample(tags, len(victims)), victims, strict=True))
    expected = {worker: [] for worker in range(ranks.workers) if worker not in victims}
    for tag in tags:
        if tag in moments:
            os.kill(pids[moments[tag]], number)
        payload = rng.randbytes(rng.choice([0, 1, 50, 50, 9000, 200_000]))
        if rng.random() < 0.3:
            targets = list(expected)
            ranks.broadcast(tag, payload)
        else:
            targets = [rng.choice(list(expected))]
            ranks.send(targets[0], tag, payload)
        for worker in targets:
            expected[worker].append((worker, tag, payload))
    while any(expected.values()):
        reply = take(ranks)
        assert reply[0] in victims or reply == expected[reply[0]].pop(0)


def check_passing(ranks, route, ballast=b""):
    """Send a message from worker to worker. Each notes who sent it, and its own number."""
    ranks.send(route[0], PASS, bytes(route[1:]) + b"|" + ballast)
    trail = [number for hop in zip([route[0], *route], route, strict=False) for number in hop]
    assert take(ranks) == (route[-1], PASS, b"|" + ballast + bytes(trail))


def network_sockets(pids):
    held = set()
    for pid in pids:
        with contextlib.suppress(FileNotFoundError):  # it has ended
            held |= {os.path.realpath(entry).rpartition("/")[2] for entry in os.scandir(f"/proc/{pid}/fd")}
    tables = [table for pattern in ("tcp*", "udp", "udp6") for table in Path("/proc/net").glob(pattern)]
    rows = [row.split() for table in tables for row in table.read_text().splitlines()[1:]]
    return held & {f"socket:[{row[9]}]" for row in rows}


def wait_until(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


class Run:
    """Marks processes through their environment, so that other runs on the machine do not count."""

    def __init__(self):
        self.mark = uuid.uuid4().hex
        self._segments_before = _segments()

    def processes(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self.mark.encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
        return found

    def ranks(self):
        """The process of each rank that MPICH's launchers have started."""
        return {
            int(variable.removeprefix("PMI_RANK=")): pid
            for pid, words in self.commands().items()
            if "".join(words[1:2]).endswith("/asc-run") or words[2:4] == ["-m", "cluster.rank"]
            for variable in _strings(pid, "environ")
            if variable.startswith("PMI_RANK=")
        }

    def commands(self):
        return {pid: _strings(pid, "cmdline") for pid in self.processes()}

    def is_clean(self):
        return not self.processes() and _segments() <= self._segments_before

    def program(self, *arguments, launcher=(), **options):
        """Start one scenario of programs.py."""
        command = [*launcher, sys.executable, "-m", "tests.cluster.programs", *map(str, arguments)]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, cwd=ROOT, text=True, **pipes, **options)


def _strings(pid, name):
    with contextlib.suppress(OSError):  # it has ended
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace").split("\0")
    return []


def _segments():
    return {name for name in os.listdir("/dev/shm") if name.startswith(("mpich_", "ucx_"))}
