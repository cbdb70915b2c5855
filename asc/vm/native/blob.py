"""A function's object code as one run of bytes, and the memory that holds many of those side by side.

LLVM's linker gives each object pages of its own, and takes longer over a symbol than a short run can afford.
"""

import ctypes
import mmap
import struct
from collections.abc import Callable
from typing import NamedTuple

CHUNK_BYTES = 4 << 20
ALIGNMENT = 64  # a cache line, and the widest vector

_SECTION, _SYMBOL, _RELOCATION = (struct.Struct(form) for form in ("<IIQQQQIIQQ", "<IBBHQQ", "<QIIq"))
_SYMBOL_TABLE, _RELOCATIONS, _ZEROS = 2, 4, 8  # kinds of sections
_LOADED = 2  # a flag of a section
_ABSOLUTE_BYTES = {1: 8, 10: 4, 11: 4}  # by the kind of an x86-64 relocation
_RELATIVE, _THROUGH_TABLE = (2, 4), (9, 41, 42)
_LEA, _MOV, _DISTANCE_BYTES = 0x8D, 0x8B, 4
_JUMP_THROUGH_NEXT_WORD = b"\xff\x25\x02\0\0\0\xcc\xcc"


class Blob(NamedTuple):
    code: bytes
    entry: int
    size: int  # with the zeros that follow the code
    imports: tuple[tuple[int, str], ...]  # the words that are to hold the addresses of functions


class Use(NamedTuple):
    """A place in the code for the value of a symbol that the object does not define."""

    offset: int
    size: int
    symbol: str
    addend: int


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def flatten(elf: bytes, function: str, constants: str) -> tuple[Blob, list[Use]]:
    """Link an ELF object with itself. Undefined symbols are functions, unless they start with `constants`."""
    (table,), (count,) = struct.unpack_from("<Q", elf, 40), struct.unpack_from("<H", elf, 60)
    sections = [_Section(*_SECTION.unpack_from(elf, table + at * _SECTION.size)) for at in range(count)]
    contents = [elf[section.offset : section.offset + section.size] for section in sections]
    (listing,) = (at for at, section in enumerate(sections) if section.kind == _SYMBOL_TABLE)
    names = contents[sections[listing].link]
    symbols = [
        (names[name : names.index(0, name)].decode(), home, value)
        for name, _, _, home, value, _ in _SYMBOL.iter_unpack(contents[listing])
    ]
    relocations = [
        (section.info, offset, kind, symbols[symbol], addend)
        for section, data in zip(sections, contents, strict=True)
        if section.kind == _RELOCATIONS and sections[section.info].flags & _LOADED
        for offset, kind, symbol, addend in _RELOCATION.iter_unpack(data)
    ]
    code, starts, stubs, uses = bytearray(), {}, {}, []
    for at, section in enumerate(sections):
        if section.flags & _LOADED and section.kind != _ZEROS:
            starts[at] = _append(code, contents[at], section.alignment)
    links: list[tuple[int, int, int]] = []  # a place, and its target as a section (or 0) and an offset
    word = len(_JUMP_THROUGH_NEXT_WORD)
    for owner, offset, kind, (name, home, value), addend in relocations:
        place, is_constant = starts[owner] + offset, name.startswith(constants)
        if is_constant and kind in _ABSOLUTE_BYTES:
            uses.append(Use(place, _ABSOLUTE_BYTES[kind], name, addend))
        elif is_constant and kind in _RELATIVE and code[place - 2] == _LEA:
            # LLVM takes every symbol to lie near the code. Load the value from a word that does.
            code[place - 2] = _MOV
            uses.append(Use(_append(code, bytes(8), 8), 8, name, addend + _DISTANCE_BYTES))
            links.append((place, 0, uses[-1].offset - _DISTANCE_BYTES))
        elif home and kind in _RELATIVE:
            links.append((place, home, value + addend))
        elif not (home or is_constant) and kind in (*_RELATIVE, *_THROUGH_TABLE):
            if name not in stubs:
                stubs[name] = _append(code, _JUMP_THROUGH_NEXT_WORD + bytes(8), 8)
            links.append((place, 0, stubs[name] + word * (kind in _THROUGH_TABLE) + addend))
        else:
            raise NotImplementedError(f"a relocation of kind {kind} against {name!r}")
    size = len(code)
    for at, section in enumerate(sections):
        if section.kind == _ZEROS:  # a page away from any code, or the host takes each store for a patch
            starts[at] = _round_up(size + mmap.PAGESIZE, ALIGNMENT)
            size = starts[at] + section.size + mmap.PAGESIZE
    for place, home, distance in links:
        struct.pack_into("<i", code, place, (starts[home] if home else 0) + distance - place)
    (entry,) = (starts[home] + value for name, home, value in symbols if name == function)
    return Blob(bytes(code), entry, size, tuple((at + word, name) for name, at in stubs.items())), uses


def _round_up(number: int, unit: int) -> int:
    return number + -number % max(unit, 1)


def _append(code: bytearray, data: bytes, alignment: int) -> int:
    start = _round_up(len(code), alignment)
    code += bytes(start - len(code)) + data
    return start


class CodeSpace:
    """Executable memory, which lasts as long as this object."""

    def __init__(self, find_function: Callable[[str], int]) -> None:
        self._find_function = find_function
        self._functions: dict[str, int] = {}
        self._chunks: list[mmap.mmap] = []
        self._used = 0

    def load(self, blob: Blob) -> int:
        """Gives the address of its function."""
        if not self._chunks or self._used + blob.size > len(self._chunks[-1]):
            access = mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC
            self._chunks.append(mmap.mmap(-1, max(CHUNK_BYTES, blob.size), mmap.MAP_PRIVATE, access))
            self._used = 0
        chunk, start = self._chunks[-1], self._used
        self._used = _round_up(start + blob.size, ALIGNMENT)
        chunk[start : start + len(blob.code)] = blob.code
        for offset, name in blob.imports:
            struct.pack_into("<Q", chunk, start + offset, self._address_of(name))
        return ctypes.addressof(ctypes.c_char.from_buffer(chunk)) + start + blob.entry

    def _address_of(self, name: str) -> int:
        if name not in self._functions:  # LLVM leaves what the host cannot do to the host's C library
            found = self._find_function(name) or ctypes.cast(ctypes.CDLL(None)[name], ctypes.c_void_p).value
            self._functions[name] = found or 0
        return self._functions[name]
