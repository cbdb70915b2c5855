"""A worker on the main VM's host views the guest's memory, and holds little of its own."""

import mmap
import random
import shutil
from pathlib import Path

import pytest

from asc.kernels.loader import kernel_source
from asc.speculation import speculator, view
from asc.speculation.messages import Job, Tag
from asc.speculation.replica import Feed
from asc.speculation.worker import Worker
from asc.vm import layout
from asc.vm.layout import PAGE, SP
from asc.vm.memory import Protection
from isa.assembler import assemble
from tests.asc.commands.conftest import own_directory  # noqa: F401 (a fixture)
from tests.asc.commands.support import MPIEXEC, ending, needs_two_cores, with_stats
from tests.asc.speculation.crossings import AMPLE, Run, shared_feed, update
from tests.cluster.conftest import run  # noqa: F401

MIB = 1 << 20
HEAP = 1 << 32
DATA = Protection.READ | Protection.WRITE
LOOP = """
_start: la s0, data; li s1, 1 << 32; li s2, 4096
head:   {}
        j head
done:   .bss; .balign 4096
data:   .space 4096
"""


class Pair:
    """A main VM with 64 MiB of heap, and a worker that views it."""

    def __init__(self, body="nop"):
        self.main, self.worker = Run(assemble(LOOP.format(body))), Worker(kernel_source().wait())
        self.memory, self.seen = self.main.state.memory, self.worker.replica.state.memory
        # Linux merges neighbouring mappings whose flags agree. This one sets the worker's arena apart.
        self.worker.replica.state.arena._advise(0, layout.ARENA_BYTES, mmap.MADV_DONTFORK)
        self.memory.map(HEAP, 64 * MIB, DATA)
        self.feed = shared_feed(self.main.state)
        self.worker.take(Tag.ROUTE, self.main.walker.route._replace(written_pages=(HEAP // PAGE,)).pack())

    def speculate(self, crossings, is_cut=bool):
        update(self.worker, self.feed)
        return self.worker.speculate(Job(0, 0, crossings, AMPLE, self.main.state.words.tobytes()), is_cut)

    def private_bytes(self):
        """Of the worker's whole arena, by Linux's account."""
        arena, total = self.worker.replica.state.arena.address, 0
        for fields in map(str.split, Path("/proc/self/smaps").read_text().splitlines()):
            if "-" in fields[0]:
                start = int(fields[0].split("-")[0], 16)
            elif fields[0] == "Anonymous:" and arena + layout.MEMORY <= start < arena + layout.ARENA_BYTES:
                total += 1024 * int(fields[1])
        return total


def test_a_guard_holds_what_was_read_although_the_main_vm_changes_it_and_back(monkeypatch):
    monkeypatch.setattr(speculator, "FIRST_SLICE_INSTRUCTIONS", 100)
    monkeypatch.setattr(speculator, "SLICE_SECONDS", 0)
    pair, values = Pair("ld t0, 0(s1); add s3, s3, t0"), iter([b"\0", b"\7"])
    batch = pair.speculate(1000, lambda: pair.memory.write(HEAP, next(values, b"\0")))
    assert pair.main.follower.follow(0, 1000, AMPLE, batch).hits == 1
    assert pair.main.state.x[19] == 0


def test_an_update_brings_only_short_runs_and_the_stack_which_then_stay_as_they_were():
    pair = Pair()
    update(pair.worker, pair.feed)
    stack = pair.main.state.x[SP] & -PAGE
    ranges = (HEAP, 8 * MIB), (HEAP + 16 * MIB, PAGE), (stack - MIB, MIB + PAGE)
    for start, size in ranges:
        pair.memory.write(start, b"a" * size)
    messages = [b"".join(parts) for parts in pair.feed.updates(serves_copies=False)]
    assert sum(map(len, messages)) // PAGE == 2
    for message in messages:
        pair.worker.take(Tag.UPDATE, message)
    for start, size in ranges:
        pair.memory.write(start, b"b" * size)
    assert [pair.seen.read(address, 1) for address in (HEAP, HEAP + 16 * MIB, stack)] == [b"b", b"a", b"a"]


def test_code_that_the_main_vm_replaces_stays_as_it_was_until_the_next_update(monkeypatch):
    monkeypatch.setattr(view, "KEPT_BYTES", -1)
    pair = Pair()
    pair.memory.write(HEAP, b"a" * MIB)
    update(pair.worker, pair.feed)
    pair.memory.protect(HEAP, MIB, Protection.READ | Protection.EXECUTE)
    update(pair.worker, pair.feed)
    pair.memory.write(HEAP + 2 * MIB, b"c")
    pair.speculate(1)
    pair.memory.unmap(HEAP, MIB)
    assert pair.seen.read(HEAP, MIB) == b"a" * MIB


def test_a_view_and_a_copy_that_joins_late_follow_any_writes_and_mappings():
    pair, remote, rng = Pair(), Worker(kernel_source().wait()), random.Random(0)
    remote.replica.may_view = False
    for step in range(40):
        for _ in range(5):
            start, size = HEAP + rng.randrange(400) * PAGE, rng.choice([1, 3, 40]) * PAGE
            if rng.random() < 0.2:
                pair.memory.map(start, size, DATA)
            else:
                pair.memory.write(start, rng.choice([b"\0", rng.randbytes(1)]) * size)
        is_served = step >= 20
        for parts in pair.feed.updates(is_served):
            for worker in (pair.worker, remote):
                worker.take(Tag.UPDATE, b"".join(parts))
        assert remote.replica.is_complete == is_served
        for worker in (pair.worker, remote)[: 1 + is_served]:
            assert worker.replica.state.memory.read(HEAP, 2 * MIB) == pair.memory.read(HEAP, 2 * MIB)


def test_a_copy_that_was_not_sent_everything_refuses_to_speculate():
    pair = Pair()
    pair.worker.replica.may_view = False
    with pytest.raises(RuntimeError, match="cannot map"):
        pair.speculate(1)


def test_a_copy_gives_back_its_pages_when_it_becomes_a_view():
    pair = Pair()
    pair.memory.write(HEAP, b"a" * 16 * MIB)
    update(pair.worker, Feed(pair.main.state))
    assert pair.private_bytes() >= 16 * MIB
    update(pair.worker, pair.feed)
    assert pair.private_bytes() < MIB


def test_private_pages_are_bounded_within_a_job_and_over_many(monkeypatch):
    monkeypatch.setattr(view, "MOST_OPENED_BYTES", 2 * MIB)
    monkeypatch.setattr(view, "KEPT_BYTES", MIB)
    pair = Pair("sd s2, 0(s1); add s1, s1, s2")
    for _ in range(6):
        batch = pair.speculate(10_000)
        assert 0 < batch.reached < 10_000 and not batch.is_final
        assert 2 * MIB < pair.private_bytes() < 4 * 2 * MIB + MIB
        assert pair.main.follower.follow(0, batch.reached, AMPLE, batch).hits == 1


@needs_two_cores
def test_no_rank_of_this_host_is_sent_a_large_guest(run, counted_clock):  # noqa: F811
    program = shutil.copy(Path(__file__).with_name("table.s"), ".")
    expected = ending(*with_stats(program, "--sequential"))
    for launcher in ((), (MPIEXEC, "-n", "2")):
        done, stats = with_stats(program, "--cores", 2, "--no-memo", launcher=launcher)
        assert ending(done, stats) == expected
        assert all(stats["hits_by_worker"])
        assert stats["bytes_moved"] < 8 * MIB
