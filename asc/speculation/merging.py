"""Joins the batches of neighbouring jobs, so that the main VM gets few, and applies few entries."""

import ctypes
from array import array
from collections.abc import Iterable, Sequence

from asc.kernels.entries import formats as f
from asc.kernels.loader import Kernels
from asc.speculation.entry import Batch, Buffer
from asc.vm.memory import merge_ranges

LARGEST_COMPOSED_WORDS = 256  # applying a larger entry costs what its bytes cost, whether composed or not

_COSTS = f.BATCH_INSTRUCTIONS, f.BATCH_NANOSECONDS
_TAIL = f.BATCH_REACHED, f.BATCH_PERIOD, f.BATCH_IS_FINAL


class Merger:
    def __init__(self, kernels: Kernels) -> None:
        self._compose = kernels.function("compose", 3)

    def merge(self, batches: Iterable[Batch]) -> list[Batch]:
        """The result is in the order of execution, with one batch for each unbroken range, unless large."""
        chains: list[list[Batch]] = []
        for batch in sorted(batches, key=lambda batch: batch.start):
            last = chains[-1][-1] if chains else None
            if last and last.is_final:
                for word in _COSTS:
                    last.words[word] += batch.words[word]
            elif not last or not _continues(last, batch) or _is_full(chains[-1]):
                chains.append([batch.copy() if batch.is_final else batch])
            elif composed := self._composed(last, batch):
                chains[-1][-1] = composed
            else:
                chains[-1].append(batch.copy() if batch.is_final else batch)
        return [
            _joined(chain, [one.packed_entries for one in chain]) if chain[1:] else chain[0]
            for chain in chains
        ]

    def _composed(self, first: Batch, second: Batch) -> Batch | None:
        if not (_has_one_small_stretch(first) and _has_one_small_stretch(second)):
            return None
        scratch = bytearray().join((first.packed, second.packed, bytes(16 * LARGEST_COMPOSED_WORDS)))
        address, result = (
            ctypes.addressof(ctypes.c_char.from_buffer(scratch)),
            len(first.packed) + len(second.packed),
        )
        size = self._compose(address, address + len(first.packed), address + result)
        return _joined((first, second), [scratch[result : result + 8 * size]]) if size else None


def _continues(first: Batch, second: Batch) -> bool:
    return first.reached == second.start and all(
        first.words[word] == second.words[word] for word in (f.BATCH_EPOCH, f.BATCH_LAYOUT)
    )


def _is_full(chain: Sequence[Batch]) -> bool:
    return sum(len(batch.packed) for batch in chain) > f.OUTBOX_BUDGET_BYTES


def _has_one_small_stretch(batch: Batch) -> bool:
    size = batch.words[f.BATCH_CLAIMS] - f.BATCH_HEADER
    entry = batch.words[f.BATCH_HEADER :]
    return (
        0 < size <= LARGEST_COMPOSED_WORDS
        and entry[f.ENTRY_WORDS] == size
        and entry[f.ENTRY_CROSSINGS] == batch.reached - batch.start
    )


def _joined(chain: Sequence[Batch], entries: Sequence[Buffer]) -> Batch:
    pages = [batch.words[batch.words[f.BATCH_CLAIMS] :] for batch in chain]
    claims = merge_ranges(
        sorted(pair for words in pages for pair in zip(words[::2], words[1::2], strict=True))
    )
    header = array("Q", chain[0].words[: f.BATCH_HEADER])
    header[f.BATCH_CLAIMS] = f.BATCH_HEADER + sum(map(len, entries)) // 8
    header[f.BATCH_WORDS] = header[f.BATCH_CLAIMS] + 2 * len(claims)
    for word in _COSTS:
        header[word] = sum(batch.words[word] for batch in chain)
    for word in _TAIL:
        header[word] = chain[-1].words[word]
    return Batch(
        bytearray().join((header, *entries, array("Q", [page for claim in claims for page in claim])))
    )
