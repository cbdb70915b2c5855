"""Guest memory that has moved to a shared file behaves as it did before."""

import os

import pytest

from asc.vm.layout import ADDRESS_SPACE, PAGE
from asc.vm.memory import Protection
from asc.vm.shared_file import SharedFile
from asc.vm.sparse import SparseMapping
from asc.vm.state import State

MIB = 1 << 20
WRITABLE = Protection.READ | Protection.WRITE
DENSE, SPARSE = 4 * MIB + PAGE, 1024 * MIB


def filled():
    state = State()
    state.memory.map(DENSE, 5 * MIB, WRITABLE)
    state.memory.map(SPARSE, 2048 * MIB, WRITABLE)
    state.memory.write(DENSE, bytes(range(256)) * (5 * MIB // 256))
    state.memory.write(SPARSE + 1000 * MIB + 5, b"far away")
    return state


def test_the_state_stays_the_same_and_untouched_pages_stay_untouched():
    state = filled()
    before, file = state.digest(), state.memory.share()
    assert state.digest() == before
    assert os.fstat(file.descriptor).st_blocks * 512 < 160 * MIB


def test_fresh_mappings_are_zeroed():
    shared, private = filled(), filled()
    shared.memory.share()
    for state in (shared, private):
        state.memory.unmap(DENSE + MIB, 3 * MIB)
        state.memory.map(DENSE + 2 * MIB, MIB, WRITABLE)
        state.memory.map(SPARSE + 1000 * MIB, PAGE, WRITABLE)
    assert shared.memory.read(DENSE + 2 * MIB, MIB) == bytes(MIB)
    assert shared.digest() == private.digest()


def test_writes_through_another_view_are_part_of_the_state():
    shared, private, view = filled(), filled(), SparseMapping(ADDRESS_SPACE)
    file = SharedFile.open(shared.memory.share().handle)
    view.map_file(0, ADDRESS_SPACE, file.descriptor, 0)
    view.bytes[SPARSE + 500 * MIB] = private.memory.bytes[SPARSE + 500 * MIB] = 7
    assert shared.digest() == private.digest()


def test_a_move_that_fails_midway_leaves_the_memory_private_and_whole(monkeypatch):
    state, original, calls = filled(), SparseMapping.collapse, iter(range(2))
    before = state.digest()
    monkeypatch.setattr(SparseMapping, "collapse", lambda *arguments: [next(calls), original(*arguments)])
    with pytest.raises(StopIteration):
        state.memory.share()
    assert state.digest() == before
    state.memory.map(DENSE, PAGE, WRITABLE)
    assert state.memory.read(DENSE, PAGE) == bytes(PAGE)


def test_a_handle_from_another_host_opens_nothing():
    file = SharedFile.create(PAGE)
    assert SharedFile.open(file.handle._replace(token=file.handle.token ^ 1)) is None
