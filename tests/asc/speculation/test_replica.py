"""A replica equals the main VM's memory, at a cost that follows the pages touched."""

import random

import pytest

from asc import api
from asc.speculation import replica as replica_module
from asc.speculation.replica import Feed, Replica, changed_ranges
from asc.speculation.verifier import Verifier
from asc.vm.layout import PAGE
from asc.vm.machine import Machine
from asc.vm.memory import Protection
from asc.vm.state import State
from isa.assembler import assemble

GIB = 1 << 30
HEAP = 4 * GIB
DATA = Protection.READ | Protection.WRITE

SCATTER = """
_start: li s0, 0; li s1, 200000; li s2, 1 << 32
again:  andi t0, s0, 63; slli t0, t0, 24; add t0, t0, s2
        addi s0, s0, 1; sd s0, 0(t0); bne s0, s1, again
        ecall
"""


@pytest.fixture
def state():
    state = State()
    state.memory.begin_epoch()
    return state


def send(feed, replica):
    """Return the size of the updates, in whole pages."""
    updates = [b"".join(parts) for parts in feed.updates()]
    for update in updates:
        replica.update(update)
    return sum(map(len, updates)) // PAGE


@pytest.mark.parametrize("seed", range(3))
def test_a_replica_follows_any_writes_and_mappings(state, seed):
    rng, memory, feed, replica = random.Random(seed), state.memory, Feed(state), Replica()
    memory.map(0, PAGE, DATA)
    for _ in range(300):
        start, size = rng.randrange(400, 1100) * PAGE, rng.choice([1, 3, 200]) * PAGE
        if (choice := rng.random()) < 0.3:
            memory.map(start, size, DATA)
        elif choice < 0.4:
            memory.unmap(start, size)
        elif choice < 0.9 and (mapping := memory.mapping_at(start)):
            data = rng.choice([b"\0", b"\1"]) * min(size, mapping.end - start)
            memory.write(start + 9, data[9:])
        elif choice >= 0.9:
            send(feed, replica)
            assert replica.state.digest() == state.digest()


def test_untouched_and_blank_pages_are_not_sent(state):
    memory, feed, replica = state.memory, Feed(state), Replica()
    for _ in range(2):
        memory.map(HEAP, GIB, DATA)
        memory.write(HEAP + GIB // 2, bytes(100 * PAGE) + b"x")
    assert feed.fits_in(GIB // 100)
    assert send(feed, replica) == 1
    assert replica.state.digest() == state.digest()


def test_scattered_stores_send_only_their_pages():
    guest = api.start(assemble(SCATTER))
    state, feed, replica = guest.state, Feed(guest.state), Replica()
    state.memory.map(HEAP, GIB, DATA)
    send(feed, replica)
    guest.machine.run(1 << 30)
    guest.process.close()
    assert changed_ranges(state.memory, feed.epoch) == [(HEAP, HEAP + GIB)]
    assert send(feed, replica) == 64
    replica.state.words[:] = state.words
    assert replica.state.digest() == state.digest()


def test_a_replica_gives_back_what_is_unmapped(state):
    memory, feed, replica = state.memory, Feed(state), Replica()
    memory.map(0, 100 * PAGE, DATA)
    memory.write(0, b"x" * 100 * PAGE)
    send(feed, replica)
    memory.unmap(PAGE, 99 * PAGE)
    send(feed, replica)
    assert list(replica.state.memory.touched(0, 100 * PAGE)) == [(0, PAGE)]


def test_pending_bytes_are_counted_again_only_after_much_has_changed(state, monkeypatch):
    memory, feed, searches = state.memory, Feed(state), []
    monkeypatch.setattr(
        replica_module, "changed_ranges", lambda *both: searches.append(both) or changed_ranges(*both)
    )
    memory.map(0, 500 * PAGE, DATA)
    for page in range(500):
        memory.write(page * PAGE, b"x")
        assert feed.pending_bytes() == feed.pending_bytes() == (page + 1) * PAGE
    assert len(searches) < 50


def test_the_verifier_forgets_code_that_was_rewritten_meanwhile(state):
    machine, verifier = Machine(state), Verifier(state)
    state.memory.map(PAGE, PAGE, DATA | Protection.EXECUTE)
    for number in (5, 6):
        load_immediate = 0x513 | number << 20
        state.memory.write(PAGE, load_immediate.to_bytes(4, "little"))
        state.pc = PAGE
        verifier.catch_up()
        machine.run_exactly(1)
        verifier.compare()
        assert state.x[10] == number
