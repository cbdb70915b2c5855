"""Checks an entry against the true state, and applies it. Nothing else decides a hit."""

from asc.kernels.entries import formats as f
from asc.kernels.places import run_count
from asc.kernels.raw import call, halves, kernel, lowest_bit, sign_extended, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, MEMORY, PAGE_BITS, PC, STATUS


@kernel
def blame(arena: int, place: int) -> bool:
    culprits = words(arena + 8 * f.CULPRITS)
    if culprits[0] < f.MOST_CULPRITS:
        culprits[0] += 1
        culprits[culprits[0]] = place
    return False


@kernel
def is_remapped(arena: int) -> bool:
    """Whether the mappings have changed since the inbox's batch was made."""
    return bool(words(arena + f.INBOX)[f.BATCH_LAYOUT] != words(arena)[layout.LAYOUT_VERSION])


@kernel
def is_allowed(arena: int, window: int, address: int, size: int) -> bool:
    granted = call(words(arena)[layout.PLAIN_WIDEN], (arena, window, address, size))
    return bool(granted) or blame(arena, layout.LAYOUT_VERSION)


@kernel
def accesses_hold(arena: int, start: int) -> bool:
    """Check that an entry could still read its guards and write its effects without a fault."""
    entry, at = words(start), f.ENTRY_HEADER
    while at < entry[f.ENTRY_REGISTERS]:
        window = layout.LOAD_WINDOWS if at < entry[f.ENTRY_EFFECTS] else layout.STORE_WINDOWS
        count = run_count(entry[at])
        if not is_allowed(arena, window, entry[at] % ADDRESS_SPACE, 8 * count):
            return False
        at += f.RUN_HEADER + count
    return True


@kernel
def claims_hold(arena: int) -> bool:
    """Check the guards that all entries of the inbox share."""
    core, batch = words(arena), words(arena + f.INBOX)
    if core[f.CHECKED_STAMPS] == core[layout.STAMPS]:
        return True
    if batch[f.BATCH_LAYOUT] < core[layout.CODE_LAYOUT]:
        return blame(arena, layout.LAYOUT_VERSION)
    versions, epoch = halves(arena + layout.PAGE_VERSIONS), batch[f.BATCH_EPOCH]
    for claim in range(batch[f.BATCH_CLAIMS], batch[f.BATCH_WORDS], 2):
        start, end = batch[claim] << PAGE_BITS, batch[claim + 1] << PAGE_BITS
        if is_remapped(arena) and not is_allowed(arena, layout.LOAD_WINDOWS, start, end - start):
            return False
        for page in range(batch[claim], batch[claim + 1]):
            if versions[page] > epoch:
                return blame(arena, layout.PAGE_VERSIONS // 8 + page)
    core[f.CHECKED_STAMPS] = core[layout.STAMPS]
    return True


@kernel
def runs_hold(arena: int, start: int, end: int, origin: int) -> bool:
    """Check the packed runs from `start` to `end`, whose addresses count from `origin`."""
    core, holds = words(arena), True
    while start < end:
        run = words(start)
        place, count = (MEMORY + (run[0] + origin) % ADDRESS_SPACE) >> 3, run_count(run[0])
        for word in range(count):
            if (core[place + word] ^ run[f.RUN_HEADER + word]) & run[1]:
                holds = blame(arena, place + word)
        start += 8 * (f.RUN_HEADER + count)
    return holds


@kernel
def guards_hold(arena: int, start: int) -> bool:
    core, entry, holds = words(arena), words(start), True
    if core[PC] != entry[f.ENTRY_START]:
        return False
    if core[STATUS] != entry[f.ENTRY_STATUS_BEFORE]:
        holds = blame(arena, STATUS)
    remaining, at = entry[f.ENTRY_READS], entry[f.ENTRY_REGISTERS]
    while remaining:
        if core[lowest_bit(remaining)] != entry[at]:
            holds = blame(arena, lowest_bit(remaining))
        remaining, at = remaining & (remaining - 1), at + 1
    remaining = entry[f.ENTRY_NARROW]
    while remaining:
        if core[lowest_bit(remaining)] != sign_extended(core[lowest_bit(remaining)]):
            holds = blame(arena, lowest_bit(remaining))
        remaining &= remaining - 1
    return runs_hold(arena, start + 8 * f.ENTRY_HEADER, start + 8 * entry[f.ENTRY_EFFECTS], 0) and holds


@kernel
def _relative(arena: int, register: int, difference: int, narrow: int) -> int:
    total = words(arena)[register] + difference
    return sign_extended(total) if narrow >> register & 1 else int(total)


@kernel
def stamp(arena: int, page: int) -> None:
    core, versions = words(arena), halves(arena + layout.PAGE_VERSIONS)
    if versions[page] != core[layout.EPOCH]:
        core[layout.STAMPS] += 1
        versions[page] = core[layout.EPOCH]
        halves(arena + layout.GROUP_VERSIONS)[page >> layout.GROUP_BITS] = core[layout.EPOCH]


@kernel
def write_runs(arena: int, start: int, end: int, origin: int, narrow: int) -> None:
    core = words(arena)
    while start < end:
        run = words(start)
        address, mask = (run[0] + origin) % ADDRESS_SPACE, run[1]
        count, register = run_count(run[0]), run[0] >> f.RUN_REGISTER_SHIFT
        memory = words(arena + MEMORY + address)
        if not register:
            for word in range(count):
                memory[word] ^= (memory[word] ^ run[f.RUN_HEADER + word]) & mask
        elif register < f.RUN_ADDS:
            memory[0] = _relative(arena, register, run[f.RUN_HEADER], narrow)
        elif register == f.RUN_ADDS:
            memory[0] ^= (memory[0] ^ (memory[0] & mask) + run[f.RUN_HEADER]) & mask
        else:
            total = (memory[0] >> lowest_bit(mask)) + run[f.RUN_HEADER]
            core[register - f.RUN_ADDS] = total if mask == -1 else sign_extended(total)
        for page in range(address >> PAGE_BITS, ((address + 8 * count - 1) >> PAGE_BITS) + 1):
            stamp(arena, page)
        start += 8 * (f.RUN_HEADER + count)


@kernel
def apply_effects(arena: int, start: int) -> None:
    core, entry = words(arena), words(start)
    at, narrow = entry[f.ENTRY_REGISTERS], entry[f.ENTRY_NARROW]
    write_runs(arena, start + 8 * entry[f.ENTRY_EFFECTS], start + 8 * at, 0, narrow)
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
