"""Assembled programs: their layout, how they start and end, and their debugging information."""

import struct
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from isa.assembler import assemble, assemble_file
from isa.encoding import decode
from isa.image import Location
from tests.isa.toolchain import gnu, read, run_in_qemu
from tests.toolchain import needs_gcc, needs_qemu

FREESTANDING = Path(__file__).parent / "sources" / "freestanding.c"


@needs_qemu
@pytest.mark.parametrize(
    ("source", "exit_code"),
    [
        ("li a0, 5", 0),
        ("c.li a0, 5", 0),
        ('.section .text, "awx"; 1: nop; sw zero, 1b, t0; li a0, 5', 0),
        ("li a0, 5; ret", 5),
        ("main: li a0, 1; ret; _start: li a0, 2; ret", 2),
        ("other: li a0, 1; ret; main: ret", 3),
        ("main: ld t0, 8(a1); lbu a0, (t0); ret", ord("x")),
        ("main: sub a0, a2, a1; ret", 32),
        ("main: li a0, 9", 0),
        ("li a0, SIZE; srli a0, a0, 32; ret; .equ SIZE, 0x2a12345678", 42),
        (".option pic; la a0, n; lw a0, (a0); ret; .data; n: .word 17", 17),
        (".option pic; .weak absent; la a0, absent; seqz a0, a0; ret", 1),
        (
            "main: la.tls.ie a0, t; add a0, a0, tp; lw a0, (a0); ret; .section .tdata; .word 1; t: .word 8",
            8,
        ),
        ('.section .patch, "awx"; lw t0, 2f; sw t0, 1f, t1; fence.i; 1: li a0, 1; ret; 2: li a0, 6', 6),
    ],
)
def test_start_and_end(source, exit_code, tmp_path):
    assert run_in_qemu(assemble(source), tmp_path, "x", "y") == exit_code


@pytest.fixture(scope="module")
def expected_exit_code(tmp_path_factory):
    executable = tmp_path_factory.mktemp("reference") / "program"
    gnu("gcc", "-static", FREESTANDING, "-o", executable)
    return subprocess.run(["qemu-riscv64", executable, "x"]).returncode


@needs_gcc
@needs_qemu
@pytest.mark.parametrize("options", ["-O0 -fPIC", "-O2 -fPIC -g", "-O2 -fno-pie -fcommon -mexplicit-relocs"])
def test_gcc_output_runs(options, expected_exit_code, tmp_path):
    image = assemble(gnu("gcc", "-S", *options.split(), FREESTANDING, "-o", "-"))
    assert run_in_qemu(image, tmp_path, "x") == expected_exit_code


@needs_gcc
@needs_qemu
@pytest.mark.skipif(not find_spec("ziglang"), reason="needs the ziglang package")
@pytest.mark.parametrize("options", ["-O0 -g", "-O2 -g -fPIC", "-Os -fno-pic"])
def test_clang_output_runs(options, expected_exit_code, tmp_path):
    target = ["-target", "riscv64-linux-musl", "-mcpu=baseline_rv64", "-fno-sanitize=undefined"]
    output = ["-fno-stack-protector", "-S", FREESTANDING, "-o", tmp_path / "program.s"]
    subprocess.run([sys.executable, "-m", "ziglang", "cc", *target, *options.split(), *output], check=True)
    assert run_in_qemu(assemble_file(tmp_path / "program.s"), tmp_path, "x") == expected_exit_code


def test_layout():
    image = assemble(".bss; big: .zero 1 << 33; .data; n: .word 1; .rodata; .byte 2; .text; _start: nop")
    text, constants, data = image.segments
    assert (text.address, text.writable, text.executable) == (0x10000, False, True)
    assert constants == (0x11000, b"\2", 1, False, False)
    assert data == (0x12000, b"\1\0\0\0", 4 + 2**33, True, False)
    assert image.entry == 0x10000
    assert image.symbols["_end"] == 0x12008 + 2**33
    assert image.symbols["__global_pointer$"] == 0x12800
    assert not image.executable_stack
    assert assemble('nop; .section .note.GNU-stack, "x", @progbits').executable_stack


def test_a_chain_of_branches_that_each_push_the_next_out_of_reach():
    links = [f"l{index + 1}:\nb{index}: beqz a0, l{index}\n.zero 4092\n" for index in range(200)]
    image = assemble("l0: .zero 5000\n" + "".join(links))
    for index in range(200):
        address = image.symbols[f"b{index}"]
        skip, jump = map(decode, struct.unpack("<II", read(image, address, 8)))
        assert (skip.name, skip.imm, jump.name) == ("bne", 8, "jal")
        assert address + 4 + jump.imm == image.symbols[f"l{index}"]


def test_files_as_people_save_them(tmp_path):
    path = tmp_path / "saved.asm"
    path.write_bytes(
        b'\xef\xbb\xbf.DATA\r\nText:\t.ASCII "\xe9\xc3\xa9" # caf\xe9\0\r\n.text\r\n\tLW A0, 4(SP) // last'
    )
    image = assemble_file(path)
    assert read(image, image.symbols["Text"], 3) == b"\xe9\xc3\xa9"
    assert read(image, image.entry, 4) == read(assemble("lw a0, 4(sp)"), image.entry, 4)
    assert image.locate(image.entry) == Location(None, str(path), 4, "LW A0, 4(SP)")


def test_addresses_have_names():
    image = assemble(
        "_start: nop\nloop:\n.L1: li a0, 0x12345  # Two words.\n j loop\n"
        ".data\ncount: .dword 0\ntable: .zero 32",
        "sum.s",
    )
    assert str(image.locate(image.entry + 8)) == "sum.s:3 in loop: li a0, 0x12345"
    assert image.locate(image.entry + 12).line == 4
    assert image.locate(0) == Location()
    count = image.symbols["count"]
    assert [image.name_data(count + offset) for offset in (-1, 0, 24, 40)] == [
        None,
        "count",
        "table+16",
        None,
    ]


def test_nothing_heavy_is_imported():
    code = (
        "import sys, isa.assembler, isa.elf; print(*{'numpy', 'elftools', 'llvmlite'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
