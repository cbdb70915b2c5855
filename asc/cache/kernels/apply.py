"""Checks an entry against the true state, and applies it. Nothing else decides a hit."""

from asc.cache import formats as f
from asc.cache.kernels.raw import halves, kernel, lowest_bit, sign_extended, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, MEMORY, PAGE_BITS, PC, STATUS


@kernel
def _blame(arena: int, place: int) -> bool:
    culprits = words(arena + 8 * f.CULPRITS)
    if culprits[0] < f.MOST_CULPRITS:
        culprits[0] += 1
        culprits[culprits[0]] = place
    return False


@kernel
def claims_hold(arena: int) -> bool:
    """Check the guards that all entries of the inbox share."""
    core, batch = words(arena), words(arena + f.INBOX)
    if core[f.CHECKED_STAMPS] == core[layout.STAMPS]:
        return True
    if batch[f.BATCH_LAYOUT] != core[layout.LAYOUT_VERSION]:
        return _blame(arena, layout.LAYOUT_VERSION)
    versions, epoch = halves(arena + layout.PAGE_VERSIONS), batch[f.BATCH_EPOCH]
    for claim in range(batch[f.BATCH_CLAIMS], batch[f.BATCH_WORDS], 2):
        for page in range(batch[claim], batch[claim + 1]):
            if versions[page] > epoch:
                return _blame(arena, layout.PAGE_VERSIONS // 8 + page)
    core[f.CHECKED_STAMPS] = core[layout.STAMPS]
    return True


@kernel
def guards_hold(arena: int, start: int) -> bool:
    core, entry, holds = words(arena), words(start), True
    if core[PC] != entry[f.ENTRY_START]:
        return False
    if core[STATUS] != entry[f.ENTRY_STATUS_BEFORE]:
        holds = _blame(arena, STATUS)
    remaining, at = entry[f.ENTRY_READS], entry[f.ENTRY_REGISTERS]
    while remaining:
        if core[lowest_bit(remaining)] != entry[at]:
            holds = _blame(arena, lowest_bit(remaining))
        remaining, at = remaining & (remaining - 1), at + 1
    remaining = entry[f.ENTRY_NARROW]
    while remaining:
        if core[lowest_bit(remaining)] != sign_extended(core[lowest_bit(remaining)]):
            holds = _blame(arena, lowest_bit(remaining))
        remaining &= remaining - 1
    at = f.ENTRY_HEADER
    while at < entry[f.ENTRY_EFFECTS]:
        place, count = (MEMORY + entry[at] % ADDRESS_SPACE) >> 3, entry[at] >> f.RUN_COUNT_SHIFT
        for word in range(count):
            if (core[place + word] ^ entry[at + f.RUN_HEADER + word]) & entry[at + 1]:
                holds = _blame(arena, place + word)
        at += f.RUN_HEADER + count
    return holds


@kernel
def _relative(arena: int, register: int, difference: int, narrow: int) -> int:
    total = words(arena)[register] + difference
    return sign_extended(total) if narrow >> register & 1 else int(total)


@kernel
def apply_effects(arena: int, start: int) -> None:
    core, entry, versions = words(arena), words(start), halves(arena + layout.PAGE_VERSIONS)
    at, narrow = entry[f.ENTRY_EFFECTS], entry[f.ENTRY_NARROW]
    while at < entry[f.ENTRY_REGISTERS]:
        address, mask = entry[at] % ADDRESS_SPACE, entry[at + 1]
        count, register = entry[at] >> f.RUN_COUNT_SHIFT & f.RUN_LONGEST, entry[at] >> f.RUN_REGISTER_SHIFT
        memory = words(arena + MEMORY + address)
        at += f.RUN_HEADER
        for word in range(count):
            memory[word] ^= (memory[word] ^ entry[at + word]) & mask
        if register:
            memory[0] = _relative(arena, register, entry[at], narrow)
        for page in range(address >> PAGE_BITS, ((address + 8 * count - 1) >> PAGE_BITS) + 1):
            core[layout.STAMPS] += versions[page] != core[layout.EPOCH]
            versions[page] = core[layout.EPOCH]
        at += count
    for part in range(f.ENTRY_READS, f.ENTRY_SUMS + 1):
        remaining = entry[part]
        while remaining:
            register = lowest_bit(remaining)
            if part == f.ENTRY_WRITES:
                core[register] = entry[at]
            elif part == f.ENTRY_SUMS:
                core[register] = _relative(arena, register, entry[at], narrow)
            remaining, at = remaining & (remaining - 1), at + 1
    core[PC], core[STATUS] = entry[f.ENTRY_END], entry[f.ENTRY_STATUS_AFTER]
