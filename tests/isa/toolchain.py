"""GNU's tools and qemu, as independent references."""

import shutil
import struct
import subprocess

import pytest

from isa.assembler import assemble
from isa.elf import load_elf
from isa.encoding import Instruction, encode
from tests.toolchain import QEMU

PREFIX = "riscv64-linux-gnu-"
BIT_MANIPULATION = "_zba_zbb_zbs"  # binutils 2.40 lacks Zicond
needs_binutils = pytest.mark.skipif(not shutil.which(PREFIX + "as"), reason="needs RISC-V binutils")


def gnu(tool, *arguments):
    result = subprocess.run([PREFIX + tool, *map(str, arguments)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_same_as_gnu(source, folder, march="rv64g"):
    """Build with GNU as and ld, with each segment where ours is, and compare all the bytes."""
    image = assemble(source, str(folder / "program.s"))
    starts = {(segment.writable, segment.executable): segment.address for segment in image.segments}
    (folder / "program.s").write_text(source)
    (folder / "layout.ld").write_text(f"""
        SECTIONS {{
            .text {starts[False, True]} : {{ *(.text.unlikely) *(.text.startup) *(.text .text.*) }}
            .rodata {starts.get((False, False), "")} : {{ *(.rodata .rodata.*) }}
            . = {starts.get((True, False), ".")};
            .data : {{ *(.data .data.*) }}
            .sdata : {{ *(.srodata*) *(.sdata*) }}
            .sbss : {{ *(.sbss*) }}
            .bss : {{ *(.bss .bss.*) *(COMMON) }}
            /DISCARD/ : {{ *(.eh_frame) }}
        }}""")
    gnu(
        "as",
        f"-march={march}{BIT_MANIPULATION}",
        "-mno-relax",
        "-I",
        folder,
        folder / "program.s",
        "-o",
        folder / "program.o",
    )
    gnu("ld", "--no-relax", "-T", folder / "layout.ld", folder / "program.o", "-o", folder / "program")
    reference = load_elf(folder / "program")
    for segment in image.segments:
        end = image.symbols["_etext"] if segment.executable else segment.address + len(segment.data)
        ours, theirs = (read(each, segment.address, end - segment.address) for each in (image, reference))
        if ours != theirs:
            offset = next(index for index in range(len(ours)) if ours[index] != theirs[index])
            place = image.locate(segment.address + offset)
            pytest.fail(
                f"{place}: {ours[offset : offset + 8].hex()}, not {theirs[offset : offset + 8].hex()}"
            )
    shared = image.symbols.keys() & reference.symbols.keys()
    assert {name: image.symbols[name] % 2**64 for name in shared} == {
        name: reference.symbols[name] for name in shared
    }


def read(image, address, size):
    memory = bytearray(size)
    for segment in image.segments:
        start, end = max(address, segment.address), min(address + size, segment.address + len(segment.data))
        if start < end:
            memory[start - address : end - address] = segment.data[
                start - segment.address : end - segment.address
            ]
    return bytes(memory)


def run_in_qemu(image, folder, *arguments):
    """Wrap an assembled image in an ELF file that sets ra as a loader must, and return its exit code."""
    page, loader = 4096, 0x20000 + image.segments[-1].address + image.segments[-1].size & -4096
    upper = image.return_address + 0x800 & -4096
    steps = (
        Instruction("lui", rd=1, imm=upper),
        Instruction("addi", rd=1, rs1=1, imm=image.return_address - upper),
        Instruction("jal", imm=image.entry - loader - 8),
    )
    code = struct.pack("<3I", *map(encode, steps))
    segments = [*image.segments, (loader, code, len(code), False, True)]
    headers = struct.pack("<4s3B9x", b"\x7fELF", 2, 1, 1)
    headers += struct.pack("<HHIQQQI6H", 2, 243, 1, loader, 64, 0, 4, 64, 56, len(segments), 0, 0, 0)
    body = b""
    for address, data, size, writable, executable in segments:
        flags = 4 | writable << 1 | executable
        headers += struct.pack("<II6Q", 1, flags, page + len(body), address, address, len(data), size, page)
        body += data + bytes(-len(data) % page)
    path = folder / "wrapped"
    path.write_bytes(headers.ljust(page, b"\0") + body)
    path.chmod(0o755)
    return subprocess.run([QEMU, path, *arguments], timeout=30).returncode
