"""What c/mappings.c cannot show: endings, other processes, speculation and costs."""

import fcntl
import mmap
import os
from array import array
from pathlib import Path

import pytest

import asc
from asc.linux import mappings
from asc.linux.backing_file import BackingFile
from asc.vm.layout import Stop
from asc.vm.memory import PAGE, Protection
from isa.image import ProgramError

MIB = 1 << 20
SHARED, PRIVATE = 1, 2
EXIT = "li a0, 0; li a7, 93; ecall"


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "data").write_bytes(b"A" * PAGE)
    return path


def mapping_program(body, size=PAGE):
    """s0 is the file. `map` maps it, at a0 unless that is 0, and s1 is its first mapping."""
    return asc.assemble(f"""
        .data
        name:   .string "data"
        .text
        map:    li a1, {size}; li a2, 3; snez a3, a0; slli a3, a3, 4; ori a3, a3, 1
                mv a4, s0; li a5, 0; li a7, 222; ecall; ret
        _start: li a0, -100; la a1, name; li a2, 2; li a7, 56; ecall; mv s0, a0
                li a0, 0; call map; mv s1, a0
                {body}
    """)


def map_file(guest, size, protection=3, sharing=SHARED, name="data"):
    number = guest.open(name, 2 if protection & 2 else 0)
    address = guest.call("mmap", 0, size, protection, sharing, number, 0)
    assert guest.call("close", number) == 0
    return address


@pytest.mark.parametrize(("ending", "exit_code"), [(EXIT, 0), ("ld a0, 0(x0)", 139), ("spin: j spin", 152)])
def test_stores_reach_the_file_however_the_program_ends(data, ending, exit_code):
    program = mapping_program(f"li t0, 'Z'; sb t0, 1(s1); {ending}")
    assert asc.run(program, sequential=True, instruction_limit=1000).exit_code == exit_code
    assert data.read_bytes() == b"AZ".ljust(PAGE, b"A")


def test_and_at_ctrl_c(data):
    def interrupt(guest, stop):
        if stop is Stop.FUEL:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        asc.run(mapping_program("sb x0, 1(s1); spin: j spin"), sequential=True, on_pause=interrupt)
    assert data.read_bytes()[:3] == b"A\0A"


def test_stores_that_workers_made_reach_the_file(data, counted_clock):
    count, rounds = 4096, 4000
    os.truncate(data, 8 * count)
    body = f"""
                li s2, 0; li s3, {count}
        outer:  li t0, {rounds}; mv t1, s2
        inner:  add t1, t1, t0; addi t0, t0, -1; bnez t0, inner
                sd t1, 0(s1); addi s1, s1, 8; addi s2, s2, 1; bne s2, s3, outer
                {EXIT}
    """
    result = asc.run(mapping_program(body, 8 * count), simulate=True, cores=4, memo=False)
    assert any(result.hits_by_worker)
    assert array("q", data.read_bytes()).tolist() == [
        index + sum(range(rounds + 1)) for index in range(count)
    ]


@pytest.mark.parametrize("access", ["lb t0, 0(s1)", "sb t0, 0(s1)", "ld t0, -4(s1)"])
def test_an_access_past_the_end_of_the_file_is_a_bus_error(data, access):
    result = asc.run(mapping_program(f"li t0, {PAGE}; add s1, s1, t0; {access}", 2 * PAGE), sequential=True)
    assert result.exit_code == 135
    assert f"past the end of the mapped file {data}" in result.fault


def test_code_runs_through_one_mapping_as_it_is_written_through_another(data):
    body = f"""
        li a0, 0; call map; mv s2, a0; li a1, {PAGE}; li a2, 5; li a7, 226; ecall
        li t0, 0x0000806700100513; sd t0, 0(s1); fence.i; jalr s2; mv s3, a0  # li a0, 1; ret
        li t0, 0x00600513; sw t0, 0(s1); fence.i; jalr s2  # li a0, 6
        add a0, a0, s3; li a7, 93; ecall
    """
    assert asc.run(mapping_program(body), sequential=True).exit_code == 7


def test_one_access_to_a_page_through_two_mappings_is_refused(data):
    program = mapping_program(f"li t0, {PAGE}; sub a0, s1, t0; call map; sd x0, -4(s1); {EXIT}")
    with pytest.raises(ProgramError, match="through two mappings"):
        asc.run(program, sequential=True)


def test_only_the_bytes_that_the_guest_changed_are_written(guest, data):
    block = map_file(guest, PAGE)
    guest.memory.write(block, b"1A3")
    with open(data, "r+b") as file, mmap.mmap(file.fileno(), PAGE) as theirs:
        theirs[1:4] = b"xAz"
        guest.call("getpid")
        assert theirs[:5] == guest.memory.read(block, 5) == b"1x3zA"


@pytest.mark.parametrize("way", ["write", "msync", "flock"])
def test_another_process_changes_a_large_file(guest, data, way):
    data.write_bytes(b"A" * MIB)
    block, number = map_file(guest, 2 * MIB, protection=1), guest.open("data")
    with open(data, "r+b", buffering=0) as file, mmap.mmap(file.fileno(), MIB) as theirs:
        theirs[PAGE] = ord("A")  # only a page's first store changes the file's dates
        guest.call("getpid")
        theirs[PAGE] = ord("Z")
        if way == "write":
            os.pwrite(file.fileno(), b"more", MIB)
    guest.call(
        *{"write": ["getpid"], "msync": [way, block, MIB, 2], "flock": [way, number, fcntl.LOCK_SH]}[way]
    )
    assert guest.memory.read(block + PAGE, 1) == b"Z"
    assert bool(guest.memory.mapping_at(block + MIB).protection) == (way == "write")


def test_a_file_that_another_process_has_cut_does_not_grow_again(guest, data):
    guest.memory.write(map_file(guest, PAGE), b"12345")
    os.truncate(data, 3)
    guest.process.close()
    assert data.read_bytes() == b"123"


def test_a_page_that_another_process_has_added_can_be_used_at_once(guest, data):
    block = map_file(guest, 2 * PAGE, sharing=PRIVATE)
    data.write_bytes(b"B" * 2 * PAGE)
    assert guest.process.admit(block + PAGE, Protection.READ)
    assert guest.memory.read(block + PAGE, 1) == b"B"


def test_holes_and_clean_pages_are_neither_read_nor_written(guest, data, monkeypatch):
    os.truncate(data, 2048 * MIB)
    chunks, read = BackingFile.chunks, []
    monkeypatch.setattr(BackingFile, "chunks", lambda *args: read.append(args[2] - args[1]) or chunks(*args))
    guest.memory.write(map_file(guest, 2048 * MIB) + 1000 * MIB, b"x")
    guest.process.close()
    assert 0 < sum(read) < 64 * MIB
    assert 512 * data.stat().st_blocks < 8 * MIB
    with open(data, "rb") as file:
        assert os.pread(file.fileno(), 2, 1000 * MIB) == b"x\0"


def test_mapped_files_take_a_bounded_number_of_descriptors(new_guest, monkeypatch):
    monkeypatch.setattr(mappings, "MOST_OPEN_FILES", 3)
    before = len(os.listdir("/proc/self/fd"))
    guest, blocks = new_guest(), []
    for name in "abcdefgh":
        Path(name).write_text(name)
        blocks.append(map_file(guest, PAGE, sharing=PRIVATE, name=name))
    assert len(os.listdir("/proc/self/fd")) == before + 3 + 3
    guest.memory.write(blocks[0], b"!")
    assert guest.call("madvise", blocks[0], PAGE, mmap.MADV_DONTNEED) == 0
    assert guest.memory.read(blocks[0], 1) == b"a"
    os.remove("b")
    with pytest.raises(ProgramError, match="moved or removed"):
        guest.call("madvise", blocks[1], PAGE, mmap.MADV_DONTNEED)
    guest.process.close()
    assert len(os.listdir("/proc/self/fd")) == before


def test_a_mapping_in_the_heap_ends_when_the_heap_shrinks(guest, data):
    start = guest.call("brk", 0)
    guest.call("brk", start + PAGE)
    guest.call("mmap", start, PAGE, 3, SHARED | 0x10, guest.open("data", 2), 0)
    guest.call("brk", start)
    guest.call("brk", start + PAGE)
    guest.memory.write(start, b"heap")
    guest.process.close()
    assert data.read_bytes() == b"A" * PAGE
