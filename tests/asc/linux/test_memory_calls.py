import resource
from errno import EEXIST, EFAULT, EINVAL, ENOMEM, EPERM
from pathlib import Path

import pytest

from asc.vm.memory import ADDRESS_SPACE, PAGE, BadAddress

MIB, GIB = 1 << 20, 1 << 30
FIXED, NOREPLACE = 0x32, 0x100022


def test_brk_grows_shrinks_and_comes_back_blank(guest):
    start = guest.call("brk", 0)
    assert guest.call("brk", start + 10_000) == start + 10_000
    guest.memory.write(start + 9_999, b"x")
    assert guest.call("brk", start) == start
    assert guest.memory.mapping_at(start) is None
    guest.call("brk", start + 10_000)
    assert guest.memory.read(start + 9_999, 1) == b"\0"


def test_mmap_stays_out_of_the_way_of_brk(guest):
    start = guest.call("brk", 0)
    assert guest.call("mmap", start + PAGE, 8 * MIB, 3, 0x22, -1, 0) > 0
    assert guest.allocate(4 * GIB) > 0
    assert guest.call("brk", start + 8 * GIB) == start + 8 * GIB


def test_past_the_limit_memory_is_refused(guest):
    start = guest.call("brk", 0)
    limit = guest.memory.limit
    block = guest.allocate(limit - GIB)
    assert guest.allocate(GIB) == -ENOMEM
    assert guest.allocate(2**64 - 1) == -ENOMEM
    assert guest.call("mremap", block, limit - GIB, limit, 1) == -ENOMEM
    assert guest.call("brk", start + GIB) == guest.call("brk", -1) == start
    guest.call("munmap", block, GIB)
    assert guest.allocate(GIB) > 0


def test_blocks_are_packed_and_holes_are_reused(guest):
    first, second, third = (guest.allocate(3 * PAGE) for _ in range(3))
    assert first - second == second - third == 3 * PAGE
    assert guest.call("munmap", second + PAGE, 1) == 0
    assert guest.memory.mapping_at(second + PAGE) is None
    assert guest.allocate(2 * PAGE) == third - 2 * PAGE
    assert guest.allocate(1) == second + PAGE


def test_a_fixed_mapping_replaces_only_when_asked(guest):
    block = guest.allocate(PAGE)
    guest.memory.write(block, b"x")
    assert guest.call("mmap", block, PAGE, 3, NOREPLACE, -1, 0) == -EEXIST
    assert guest.call("mmap", block, PAGE, 3, FIXED, -1, 0) == block
    assert guest.memory.read(block, 1) == b"\0"


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (("mmap", 0, 0, 3, 0x22, -1, 0), EINVAL),
        (("mmap", 0, PAGE, 3, FIXED, -1, 0), EPERM),
        (("mmap", GIB + 1, PAGE, 3, FIXED, -1, 0), EINVAL),
        (("mmap", ADDRESS_SPACE, PAGE, 3, FIXED, -1, 0), ENOMEM),
        (("munmap", 1, PAGE), EINVAL),
        (("munmap", GIB, -PAGE), EINVAL),
        (("mprotect", GIB, PAGE, 1), ENOMEM),
        (("madvise", GIB, PAGE, 4), ENOMEM),
        (("mremap", GIB, PAGE, 2 * PAGE, 1), EFAULT),
    ],
)
def test_bad_ranges_change_nothing(guest, call, error):
    before = list(guest.memory.mappings)
    assert guest.call(*call) == -error
    assert guest.memory.mappings == before


def test_mremap_moves_grows_in_place_and_shrinks(guest):
    block = guest.allocate(40 * MIB)
    guest.memory.write(block, b"first")
    guest.memory.write(block + 40 * MIB - 4, b"last")
    assert guest.call("mremap", block, 40 * MIB, 50 * MIB, 0) == -ENOMEM
    moved = guest.call("mremap", block, 40 * MIB, 50 * MIB, 1)
    assert guest.memory.mapping_at(block) is None
    assert guest.call("mremap", moved, 50 * MIB, 60 * MIB, 0) == moved
    assert guest.memory.read(moved, 5) + guest.memory.read(moved + 40 * MIB - 4, 5) == b"firstlast\0"
    assert guest.call("mremap", moved, 60 * MIB, PAGE, 0) == moved
    assert guest.memory.mapping_at(moved).end == moved + PAGE


def test_mremap_leaves_untouched_pages_untouched(guest):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    block, before = guest.allocate(256 * MIB), resident()
    assert guest.call("mremap", block, 256 * MIB, 512 * MIB, 1) > 0
    assert resident() - before < 32 * MIB


def test_mprotect_and_madvise(guest):
    block = guest.allocate(2 * PAGE)
    guest.memory.write(block + PAGE - 1, b"ab")
    assert guest.call("madvise", block, PAGE, 4) == 0
    assert guest.memory.read(block + PAGE - 1, 2) == b"\0b"
    assert guest.call("mprotect", block, 1, 1) == 0
    with pytest.raises(BadAddress):
        guest.memory.write(block, b"x")


def test_a_large_heap_grows_in_few_steps_and_gives_back_what_it_drops(guest):
    start = guest.call("brk", 0)
    layouts = set()
    for end in range(start + (64 << 20), start + (72 << 20), 64 << 10):
        assert guest.call("brk", end) == end
        guest.memory.write(end - 1, b"x")
        layouts.add(tuple(guest.memory.mappings))
    assert len(layouts) < 10
    guest.call("brk", end - (64 << 10))
    guest.call("brk", end)
    assert guest.memory.read(end - 1, 1) == b"\0"
