"""Translations are kept on disk, and a cache that fails costs time only."""

import pytest

from asc.vm.layout import Stop
from asc.vm.regions.planner import ABSORB_LIMIT
from tests.asc.vm.rig import TRANSLATED_WAYS, Rig

SOURCE = "_start: li a1, 1000; loop: addi a0, a0, {}; addi a1, a1, -1; bnez a1, loop; ecall"
DAMAGES = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "one bit": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
}


def runs_translated(addend=3, up_front=False):
    rig = Rig.of(SOURCE.format(addend), TRANSLATED_WAYS[0], up_front=up_front)
    assert (rig.run(), rig.x[10]) == (Stop.SYSTEM_CALL, 1000 * addend)
    return rig.times_interpreted(rig.symbols["loop"]) == 0


def test_a_later_run_of_the_same_code_starts_translated(empty_cache):
    assert not runs_translated()
    assert runs_translated(up_front=True)
    assert runs_translated()
    assert not runs_translated(addend=4)


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_cache_is_refilled(damage, empty_cache):
    runs_translated(up_front=True)
    for file in empty_cache.iterdir():
        file.write_bytes(DAMAGES[damage](file.read_bytes()))
    assert not runs_translated()
    runs_translated(up_front=True)
    assert runs_translated()


def test_a_cache_that_cannot_be_written_is_done_without(empty_cache):
    empty_cache.write_text("a file is in the way")
    assert runs_translated(up_front=True)
    assert not runs_translated()


@pytest.mark.parametrize(("closing", "regions"), [("bnez a1, _start", 1), ("nop", 2)])
def test_a_late_path_is_translated_with_a_long_region_only_if_it_loops(closing, regions, empty_cache):
    padding = "addi a0, a0, 1;" * ABSORB_LIMIT
    source = f"_start: {padding} beqz a2, late; join: {closing}; ecall; late: addi a3, a3, 1; j join"
    rig = Rig.of(source, TRANSLATED_WAYS[0], up_front=False)
    rig.translate(range(rig.code.start, rig.symbols["late"]))
    rig.translate(range(rig.symbols["late"], rig.symbols["late"] + 8))
    assert len(rig.machine.library.regions) == regions


def test_a_library_adopts_exactly_what_another_exports(empty_cache):
    giver, taker = (Rig.of(SOURCE.format(3), TRANSLATED_WAYS[0], up_front=False) for _ in range(2))
    source, library = giver.machine.library, taker.machine.library
    nothing, version = library.export(), library.version
    giver.translate(giver.code)
    for exported in (source.export(), nothing, source.export()):
        library.adopt(exported)
        assert set(library.regions) == (set() if exported == nothing else set(source.regions))
        assert version < (version := library.version)
    library.adopt(source.export())
    assert library.version == version
    assert (taker.run(), taker.x[10]) == (Stop.SYSTEM_CALL, 3000)
    assert taker.times_interpreted(taker.symbols["loop"]) == 0
