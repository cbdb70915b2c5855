import random
import re
import struct

import pytest

from isa.elf import load_elf
from isa.image import Location, ProgramError
from tests.isa.toolchain import gnu, read
from tests.toolchain import needs_gcc

pytestmark = needs_gcc

SOURCE = """long table[8] = {1, 2, 3};
int count;
int main(void) {
    return table[count];
}
"""
FREESTANDING = ("-nostdlib", "-Wl,-e,main")


def build(folder, *options):
    (folder / "program.c").write_text(SOURCE)
    gnu("gcc", *options, folder / "program.c", "-o", folder / "program")
    return folder / "program"


@pytest.fixture(scope="module")
def small_executable(tmp_path_factory):
    return build(tmp_path_factory.mktemp("small"), "-static", "-g", *FREESTANDING).read_bytes()


def test_a_static_executable_loads_as_readelf_describes_it(tmp_path):
    path = build(tmp_path, "-static")
    image, listing = load_elf(path), gnu("readelf", "-lW", path)
    loads = re.findall(r"LOAD +\S+ (\S+) \S+ (\S+) (\S+) (...)", listing)
    assert [(s.address, len(s.data), s.size, s.writable, s.executable) for s in image.segments] == [
        (int(address, 16), int(stored, 16), int(size, 16), "W" in flags, "E" in flags)
        for address, stored, size, flags in loads
    ]
    assert f"Entry point {image.entry:#x}" in listing
    address, count, size = image.program_headers
    assert read(image, address, count * size) == path.read_bytes()[64 : 64 + count * size]
    assert not image.executable_stack
    assert image.return_address is None
    assert image.locate(image.symbols["main"] + 2) == Location("main")


@pytest.mark.parametrize(
    "options",
    [
        ("-static", "-g"),
        ("-static", "-gdwarf-4", "-ffunction-sections", *FREESTANDING),
        ("-pie", "-Wl,--no-dynamic-linker", "-g", *FREESTANDING),
    ],
)
def test_addresses_have_names_and_lines(options, tmp_path):
    image = load_elf(build(tmp_path, *options))
    main, table = image.symbols["main"], image.symbols["table"]
    assert image.locate(main + 10) == Location("main", str(tmp_path / "program.c"), 4, "return table[count];")
    assert read(image, table + 16, 8) == struct.pack("<q", 3)
    assert image.name_data(table + 16) == "table+16"
    assert image.name_data(image.symbols["count"]) == "count"
    assert (image.locate(8), image.name_data(8)) == (Location(), None)


def test_a_stripped_executable_with_an_executable_stack(tmp_path):
    image = load_elf(build(tmp_path, "-static", "-s", "-zexecstack", *FREESTANDING))
    assert image.executable_stack
    assert (dict(image.symbols), image.locate(image.entry)) == ({}, Location())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "dynamically linked; .*-static"),
        (("-no-pie",), "dynamically linked; .*-static"),
        (("-shared", "-fPIC"), "shared library"),
        (("-c",), "object file; link it"),
        (("-static", "-march=rv32gc", "-mabi=ilp32", *FREESTANDING), "32-bit.*-march=rv64gc"),
        (("-static", "-march=rv64gcv", *FREESTANDING), "vector.*-march=rv64gc"),
    ],
)
def test_other_builds_are_refused_with_the_cause_and_the_fix(options, message, tmp_path):
    with pytest.raises(ProgramError, match=message):
        load_elf(build(tmp_path, *options))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:18] + b"\x3e\0" + content[20:], "x86-64, not for RISC-V; build it"),
        (lambda content: content[:20], "truncated"),
        (lambda content: content[:300], "truncated"),
        (lambda content: content[:-1], "truncated"),
        (lambda content: content[:24] + bytes(8) + content[32:], "no code at its entry point"),
        (lambda content: b"#!/bin/sh\n", "not an ELF executable"),
    ],
)
def test_foreign_and_damaged_files_are_refused(damage, message, small_executable, tmp_path):
    (tmp_path / "damaged").write_bytes(damage(small_executable))
    with pytest.raises(ProgramError, match=message):
        load_elf(tmp_path / "damaged")


def test_a_missing_file(tmp_path):
    with pytest.raises(ProgramError, match="No such file"):
        load_elf(tmp_path / "absent")


def test_any_damage_gets_a_result_or_a_clear_error(small_executable, tmp_path):
    generator, path, loaded = random.Random(6), tmp_path / "damaged", 0
    for _ in range(300):
        content = bytearray(small_executable)
        for _ in range(generator.randint(1, 8)):
            content[generator.randrange(generator.choice([300, len(content)]))] = generator.randrange(256)
        path.write_bytes(content)
        try:
            image = load_elf(path)
        except ProgramError as error:
            assert str(error).startswith(str(path))
        else:
            loaded += 1
            assert all(len(segment.data) <= segment.size for segment in image.segments)
            assert str(image.locate(image.entry))
    assert 0 < loaded < 300
