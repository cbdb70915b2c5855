"""Makes one entry of two that follow each other.

Only entries with the same masks on their guards are composed. The result then holds exactly when the
first does, so composing never turns a hit into a miss.
"""

from asc.kernels.entries import formats as f
from asc.kernels.places import run_count
from asc.kernels.raw import export, kernel, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, PAGE_BITS

_SPAN = (1 << f.RUN_REGISTER_SHIFT) - 1  # the address and the count in a run's header


@kernel
def _register_word(start: int, part: int, register: int) -> int:
    """What an entry reads from, writes to or adds to a register; 0 if it does not."""
    entry = words(start)
    at = entry[f.ENTRY_REGISTERS]
    for earlier in range(f.ENTRY_READS, part + 1):
        for other in range(register if earlier == part else layout.REGISTERS):
            at += entry[earlier] >> other & 1
    return int(entry[at]) if entry[part] >> register & 1 else 0


@kernel
def _carried(start: int, register: int, initial: int) -> int:
    """The value that a register has after an entry."""
    if words(start)[f.ENTRY_WRITES] >> register & 1:
        return _register_word(start, f.ENTRY_WRITES, register)
    return initial + _register_word(start, f.ENTRY_SUMS, register)


@kernel
def _leaves_word(start: int, address: int, before: int, wanted: int, mask: int) -> bool:
    entry, value = words(start), before
    at = entry[f.ENTRY_EFFECTS]
    while at < entry[f.ENTRY_REGISTERS]:
        word = (address - entry[at] % ADDRESS_SPACE) >> 3
        if 0 <= word < run_count(entry[at]):
            if entry[at] >> f.RUN_REGISTER_SHIFT:
                return False
            value ^= (value ^ entry[at + f.RUN_HEADER + word]) & entry[at + 1]
        at += f.RUN_HEADER + run_count(entry[at])
    return not (value ^ wanted) & mask


@kernel
def _leads_to(start: int, next_start: int) -> bool:
    """Whether each state that passes the first entry's guards passes the second's after it."""
    first, second = words(start), words(next_start)
    for word in range(f.ENTRY_READS, f.ENTRY_EFFECTS + 1):
        if word != f.ENTRY_SUMS and first[word] != second[word]:
            return False
    if first[f.ENTRY_END] != second[f.ENTRY_START] or first[f.ENTRY_NARROW] & first[f.ENTRY_WRITES]:
        return False
    for register in range(layout.REGISTERS):
        if first[f.ENTRY_READS] >> register & 1:
            after = _carried(start, register, _register_word(start, f.ENTRY_READS, register))
            if after != _register_word(next_start, f.ENTRY_READS, register):
                return False
    at = f.ENTRY_HEADER
    while at < first[f.ENTRY_EFFECTS]:
        header, mask = first[at], first[at + 1]
        if header != second[at] or mask != second[at + 1]:
            return False
        at += f.RUN_HEADER
        for word in range(run_count(header)):
            if not _leaves_word(start, header % ADDRESS_SPACE + 8 * word, first[at], second[at], mask):
                return False
            at += 1
    return bool(first[f.ENTRY_STATUS_AFTER] == second[f.ENTRY_STATUS_BEFORE])


@kernel
def _spoils_claim(start: int, batch_start: int) -> bool:
    entry, batch = words(start), words(batch_start)
    at = entry[f.ENTRY_EFFECTS]
    while at < entry[f.ENTRY_REGISTERS]:
        low = entry[at] % ADDRESS_SPACE
        high = low + 8 * run_count(entry[at])
        for claim in range(batch[f.BATCH_CLAIMS], batch[f.BATCH_WORDS], 2):
            if batch[claim] << PAGE_BITS < high and low < batch[claim + 1] << PAGE_BITS:
                return True
        at += f.RUN_HEADER + run_count(entry[at])
    return False


@kernel
def _sets_register_from_memory(start: int) -> bool:
    entry = words(start)
    at = entry[f.ENTRY_EFFECTS]
    while at < entry[f.ENTRY_REGISTERS] and entry[at] >> f.RUN_REGISTER_SHIFT <= f.RUN_ADDS:
        at += f.RUN_HEADER + run_count(entry[at])
    return bool(at < entry[f.ENTRY_REGISTERS])


@kernel
def _overwrites(start: int, header: int, mask: int) -> bool:
    entry = words(start)
    at = entry[f.ENTRY_EFFECTS]
    while at < entry[f.ENTRY_REGISTERS]:
        adds = entry[at] >> f.RUN_REGISTER_SHIFT >= f.RUN_ADDS
        if not (entry[at] ^ header) & _SPAN and not mask & ~entry[at + 1] and not adds:
            return True
        at += f.RUN_HEADER + run_count(entry[at])
    return False


@kernel
def _append_effects(start: int, next_start: int, result: int, size: int) -> int:
    """Those of the first entry that last, then the second's, in terms of the registers before the first."""
    both = words(result)
    for is_second in range(2):
        entry = words(next_start if is_second else start)
        at = entry[f.ENTRY_EFFECTS]
        while at < entry[f.ENTRY_REGISTERS]:
            length, register = f.RUN_HEADER + run_count(entry[at]), entry[at] >> f.RUN_REGISTER_SHIFT
            if is_second or not _overwrites(next_start, entry[at], entry[at + 1]):
                for word in range(length):
                    both[size + word] = entry[at + word]
                if 0 < register < f.RUN_ADDS and is_second:
                    both[size + f.RUN_HEADER] += _carried(start, register, 0)
                    if entry[f.ENTRY_WRITES] >> register & 1:
                        both[size] &= _SPAN
                size += length
            at += length
    return size


@export
def compose(batch_start: int, next_batch_start: int, result: int) -> int:
    """Compose the only entries of two batches. Return the result's words, or 0 if they do not fit."""
    start, next_start = batch_start + 8 * f.BATCH_HEADER, next_batch_start + 8 * f.BATCH_HEADER
    if words(start)[f.ENTRY_TERMS] or words(next_start)[f.ENTRY_TERMS]:
        return 0
    if not _leads_to(start, next_start) or _spoils_claim(start, next_batch_start):
        return 0
    if _sets_register_from_memory(start) or _sets_register_from_memory(next_start):
        return 0
    first, second, both = words(start), words(next_start), words(result)
    for word in range(first[f.ENTRY_EFFECTS]):
        both[word] = first[word]
    both[f.ENTRY_END], both[f.ENTRY_STATUS_AFTER] = second[f.ENTRY_END], second[f.ENTRY_STATUS_AFTER]
    both[f.ENTRY_LENGTH] += second[f.ENTRY_LENGTH]
    both[f.ENTRY_CROSSINGS] += second[f.ENTRY_CROSSINGS]
    both[f.ENTRY_SUMS] |= second[f.ENTRY_SUMS]
    size = both[f.ENTRY_REGISTERS] = _append_effects(start, next_start, result, first[f.ENTRY_EFFECTS])
    for part in range(f.ENTRY_READS, f.ENTRY_SUMS + 1):
        for register in range(layout.REGISTERS):
            if both[part] >> register & 1:
                both[size] = _register_word(start, part, register) * (part != f.ENTRY_WRITES)
                both[size] += _register_word(next_start, part, register) * (part != f.ENTRY_READS)
                size += 1
    both[f.ENTRY_WORDS] = size
    return int(size)
