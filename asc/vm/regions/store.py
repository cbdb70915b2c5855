"""Keeps each program's translations on disk, with an index by which other programs find them."""

import marshal
import zlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from asc.host import disk_cache
from asc.vm.decoder import Decoder
from asc.vm.layout import Form
from asc.vm.native import llvm
from asc.vm.native.blob import Blob
from asc.vm.regions.job import Hole
from asc.vm.regions.pattern import Pattern, bind, origin_of
from asc.vm.regions.region import Region

SIGNATURE_BYTES = 40  # of code, from an entry on
INDEX_LIMIT = 1 << 15  # signatures, of which a large program has about a thousand; the oldest go
DONOR_LIMIT = 3  # programs that the index lists for one signature

_C_J_MASK, _C_J = 0xE003, 0xA001


class Record(NamedTuple):
    """A translation, in parts that are unpacked only when they are needed."""

    placed: bytes  # the region and its code, for the program that has it
    template: bytes  # what it takes to move it; empty if it cannot be moved
    signatures: tuple[tuple[int, int], ...]  # of its entries, each with the entry's position

    def unpack(self) -> tuple[Region, Blob]:
        region, blob = marshal.loads(self.placed)
        return Region(*region), Blob(*blob)


def _pack(region: Region, blob: Blob) -> bytes:
    return marshal.dumps((tuple(region), tuple(blob)))


class Store:
    def __init__(self, decoder: Decoder, form: Form, memoized_loops: frozenset[int], text: Iterable[object]):
        """`text` stands for the program's code."""
        self._decoder, self._form, self._memoized_loops = decoder, form, memoized_loops
        self._key = llvm.cache_key(int(form), sorted(memoized_loops), *text)
        self._donors: dict[str, dict[int, list[tuple[Record, int]]]] = {}

    def load(self) -> list[Record] | None:
        """None if the program has left nothing here."""
        return _read_records(self._key)

    def save(self, records: list[Record]) -> None:
        disk_cache.write(self._key, marshal.dumps([tuple(record) for record in records]))
        if signatures := {signature for record in records for signature, _ in record.signatures}:
            index = self._read_index()  # anew, since other runs add to it
            for signature in signatures:
                others = (donor for donor in index.pop(signature, ()) if donor != self._key)
                index[signature] = (self._key, *others)[:DONOR_LIMIT]
            disk_cache.write(self._index_key, marshal.dumps(dict(list(index.items())[-INDEX_LIMIT:])))

    @cached_property
    def was_tracked(self) -> bool:
        """Whether an earlier run has noted that."""
        return disk_cache.read(disk_cache.key("tracked", self._key)) is not None

    def note_tracked(self) -> None:
        if not self.was_tracked:
            disk_cache.write(disk_cache.key("tracked", self._key), b"")

    def record(self, region: Region, blob: Blob, holes: list[Hole], pattern: Pattern | None) -> Record:
        """Of code that is bound already."""
        if pattern is None:
            return Record(_pack(region, blob), b"", ())
        origin = origin_of(region.all_steps)
        template = marshal.dumps((tuple(pattern), holes, self._memoized_in(region, origin)))
        signatures = tuple((self._signature(pc), pc - origin) for pc in sorted(region.entries))
        return Record(_pack(region, blob), template, signatures)

    def borrow(self, pc: int) -> Iterator[Record]:
        """Other programs' translations that are valid here and have this entry, the latest first."""
        signature = self._signature(pc)
        for donor in self._index.get(signature, ()):
            for record, position in self._offers(donor).get(signature, ()):
                if moved := self._move(record, pc - position):
                    yield moved

    def _move(self, record: Record, origin: int) -> Record | None:
        pattern, holes, memoized = marshal.loads(record.template)
        if (references := Pattern(*pattern).match(self._decoder, origin)) is None:
            return None
        region, blob = record.unpack()
        region = region.moved(origin - origin_of(region.all_steps))
        if memoized != self._memoized_in(region, origin):
            return None
        return record._replace(placed=_pack(region, bind(blob, holes, origin, references)))

    def _memoized_in(self, region: Region, origin: int) -> list[int]:
        return sorted(header - origin for header in region.headers & self._memoized_loops)

    def _offers(self, donor: str) -> dict[int, list[tuple[Record, int]]]:
        if donor not in self._donors:
            offers = self._donors[donor] = {}
            for record in reversed(_read_records(donor) or []) if donor != self._key else ():
                for signature, position in record.signatures:
                    offers.setdefault(signature, []).append((record, position))
        return self._donors[donor]

    def _signature(self, pc: int) -> int:
        """A hash of the code from here on, without the immediates that a linker fills in."""
        code, at, kept = self._decoder.fixed_bytes(pc, SIGNATURE_BYTES), 0, bytearray()
        while at < len(code):
            if code[at] & 3 == 3:
                kept.append(code[at] & 0x7F)
                at += 2
            elif (code[at] | code[at + 1] << 8) & _C_J_MASK != _C_J:
                kept += code[at : at + 2]
            at += 2
        return zlib.crc32(kept)

    @cached_property
    def _index_key(self) -> str:
        return llvm.cache_key("index", int(self._form))

    @cached_property
    def _index(self) -> dict[int, tuple[str, ...]]:
        return self._read_index()

    def _read_index(self) -> dict[int, tuple[str, ...]]:
        return marshal.loads(saved) if (saved := disk_cache.read(self._index_key)) else {}


def _read_records(key: str) -> list[Record] | None:
    return [Record(*fields) for fields in marshal.loads(saved)] if (saved := disk_cache.read(key)) else None
