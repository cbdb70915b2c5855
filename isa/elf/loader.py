"""From an ELF file to an image.

The few headers that loading needs are unpacked here, because importing pyelftools takes longer than a
short program runs.
"""

import os
import re
import struct
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from isa.elf.debug_info import ElfInfo, ElfSymbols
from isa.extensions import has_vectors
from isa.image import Image, ProgramError, ProgramHeaders, Segment

MAGIC = b"\x7fELF"
FILE_LIMIT = 2 << 30  # Bytes. Code that reaches further than this does not link.
POSITION_INDEPENDENT_BASE = 0x10000  # Where a static-pie goes: where linkers start other executables.
_ADDRESS_LIMIT = 2**56  # The end of the largest user address space that RISC-V defines.

_CLASS_64, _LITTLE_ENDIAN = 2, 1
_ET_REL, _ET_EXEC, _ET_DYN = 1, 2, 3
_EM_RISCV = 243
_PT_LOAD, _PT_DYNAMIC, _PT_INTERP, _PT_GNU_STACK = 1, 2, 3, 0x6474E551
_PF_X, _PF_W = 1, 2
_DT_NEEDED, _DT_FLAGS_1, _DF_1_PIE = 1, 0x6FFFFFFB, 0x08000000
_SHT_RISCV_ATTRIBUTES = 0x70000003
_OTHER_MACHINES = {3: "x86", 8: "MIPS", 21: "PowerPC", 22: "s390", 40: "ARM", 62: "x86-64", 183: "AArch64"}

_FILE_HEADER = struct.Struct("<4xBB10xHH4xQQQ6xHHHH2x")
_PROGRAM_HEADER = struct.Struct("<IIQQ8xQQ8x")
_SECTION_HEADER = struct.Struct("<4xI16xQQ24x")  # Type, offset and size.
_DYNAMIC_ENTRY = struct.Struct("<QQ")

_REBUILD = "build it with riscv64-linux-gnu-gcc -static -march=rv64gc, or run its source instead"
_WITHOUT_VECTORS = "run its source instead, or build it and all its libraries with -march=rv64gc"


class _FileHeader(NamedTuple):
    word_class: int
    byte_order: int
    kind: int
    machine: int
    entry: int
    program_offset: int
    section_offset: int
    program_entry_size: int
    program_count: int
    section_entry_size: int
    section_count: int


class _ProgramHeader(NamedTuple):
    kind: int
    flags: int
    offset: int
    address: int
    file_size: int
    memory_size: int


def load_elf(path: str | os.PathLike[str]) -> Image:
    name = os.fspath(path)
    try:
        with open(name, "rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise ProgramError(f"{name} is not an ELF executable; {_REBUILD}")
            if os.fstat(file.fileno()).st_size > FILE_LIMIT:
                raise ProgramError(f"{name} is larger than the limit of {FILE_LIMIT >> 30} GiB")
            content = MAGIC + file.read()
    except OSError as error:
        raise ProgramError(f"cannot read {name}: {error.strerror}") from None
    return parse_elf(content, name)


def parse_elf(content: bytes, name: str) -> Image:
    """`name` stands for the executable in messages."""
    return _Executable(name, content).image()


def architecture_of(content: bytes, name: str) -> str:
    """The extensions that an executable or an object file was built for; empty if it does not say."""
    return _Executable(name, content).architecture() if content.startswith(MAGIC) else ""


class _Executable:
    def __init__(self, name: str, content: bytes) -> None:
        self._name = name
        self._content = content
        self._header = _FileHeader(*_FILE_HEADER.unpack(self._bytes(0, _FILE_HEADER.size)))

    def image(self) -> Image:
        header = self._header
        self._check_machine()
        entries = self._table(
            _PROGRAM_HEADER, header.program_offset, header.program_count, header.program_entry_size
        )
        parts = [_ProgramHeader(*entry) for entry in entries]
        self._check_static(parts)
        if has_vectors(self.architecture()):
            raise self._refusal("uses the vector extension, which does not run here", _WITHOUT_VECTORS)
        base = POSITION_INDEPENDENT_BASE if header.kind == _ET_DYN else 0
        loads = [part for part in parts if part.kind == _PT_LOAD and part.memory_size]
        info = ElfInfo(self._content, base)
        return Image(
            self._name,
            base + header.entry,
            self._segments(loads, base),
            ElfSymbols(info),
            self._program_headers(loads, base),
            executable_stack=any(part.kind == _PT_GNU_STACK and part.flags & _PF_X for part in parts),
            debug_info=info,
        )

    def _refusal(self, cause: str, fix: str = _REBUILD) -> ProgramError:
        return ProgramError(f"{self._name} {cause}; {fix}")

    def _damaged(self, cause: str) -> ProgramError:
        return self._refusal(f"is damaged: {cause}", "copy or build it again")

    def _bytes(self, offset: int, size: int) -> bytes:
        if size and offset + size > len(self._content):
            cause = f"is truncated: it has {len(self._content)} bytes of at least {offset + size}"
            raise self._refusal(cause, "copy or build it again")
        return self._content[offset : offset + size]

    def _table(self, entry: struct.Struct, offset: int, count: int, size: int) -> Iterator[tuple[int, ...]]:
        if count and size != entry.size:
            raise self._damaged(f"a header has {size} bytes, not {entry.size}")
        return entry.iter_unpack(self._bytes(offset, count * size))

    def _check_machine(self) -> None:
        header = self._header
        if header.byte_order != _LITTLE_ENDIAN:
            raise self._refusal("is for a big-endian machine, not for RV64")
        if header.machine != _EM_RISCV:
            machine = _OTHER_MACHINES.get(header.machine, f"machine number {header.machine}")
            raise self._refusal(f"is for {machine}, not for RISC-V")
        if header.word_class != _CLASS_64:
            raise self._refusal("is a 32-bit executable, and only RV64 runs here")
        if header.kind == _ET_REL:
            raise self._refusal("is an object file", "link it with riscv64-linux-gnu-gcc -static")
        if header.kind not in (_ET_EXEC, _ET_DYN):
            raise self._refusal("is not an executable")

    def _check_static(self, parts: list[_ProgramHeader]) -> None:
        tags: dict[int, int] = {}
        if dynamic := next((part for part in parts if part.kind == _PT_DYNAMIC), None):
            size = _DYNAMIC_ENTRY.size
            entries = self._table(_DYNAMIC_ENTRY, dynamic.offset, dynamic.file_size // size, size)
            tags = {entry[0]: entry[1] for entry in entries}
        has_interpreter = any(part.kind == _PT_INTERP for part in parts)
        if self._header.kind == _ET_DYN and not has_interpreter and not tags.get(_DT_FLAGS_1, 0) & _DF_1_PIE:
            raise self._refusal("is a shared library, not a program", "link a program with -static")
        if has_interpreter or _DT_NEEDED in tags:
            raise self._refusal("is dynamically linked", "link it again with -static")

    def architecture(self) -> str:
        header = self._header
        sections = self._table(
            _SECTION_HEADER, header.section_offset, header.section_count, header.section_entry_size
        )
        attributes = next((place for kind, *place in sections if kind == _SHT_RISCV_ATTRIBUTES), (0, 0))
        architecture = re.search(rb"rv64\w+", self._bytes(*attributes))
        return architecture[0].decode() if architecture else ""

    def _segments(self, loads: list[_ProgramHeader], base: int) -> tuple[Segment, ...]:
        loads = sorted(loads, key=lambda load: load.address)
        if any(load.file_size > load.memory_size for load in loads):
            raise self._damaged("a segment holds more than its size")
        if any(base + load.address + load.memory_size > _ADDRESS_LIMIT for load in loads):
            raise self._refusal("lies outside the addresses of a Linux program")
        if any(first.address + first.memory_size > second.address for first, second in pairwise(loads)):
            raise self._damaged("its segments overlap")
        entry = self._header.entry
        if not any(load.flags & _PF_X and 0 <= entry - load.address < load.memory_size for load in loads):
            raise self._refusal(f"has no code at its entry point {entry:#x}", "define _start in .text")
        return tuple(
            Segment(
                base + load.address,
                self._bytes(load.offset, load.file_size),
                load.memory_size,
                writable=bool(load.flags & _PF_W),
                executable=bool(load.flags & _PF_X),
            )
            for load in loads
        )

    def _program_headers(self, loads: list[_ProgramHeader], base: int) -> ProgramHeaders | None:
        header = self._header
        for load in loads:
            if 0 <= (distance := header.program_offset - load.offset) < load.file_size:
                address = base + load.address + distance
                return ProgramHeaders(address, header.program_count, header.program_entry_size)
        return None
