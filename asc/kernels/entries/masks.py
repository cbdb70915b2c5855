"""Grants the tracked form its windows, and so decides how each read enters the read mask.

A page that stretches do not write is *claimed*: all of it is an input, and loads from it cost nothing
more. Elsewhere lines are *opened*: their bytes are saved, for guards and for undoing, and every access
marks the bytes that it touches.
"""

from asc.kernels.entries import formats as f
from asc.kernels.raw import call, export, halves, kernel, octets, words
from asc.vm import layout
from asc.vm.layout import EACH_BYTE, PAGE, PAGE_BITS, WINDOW_HIGH, WINDOW_HISTORY, WINDOW_LOW, WINDOW_ROOM

SHY_CONFLICTS = 3  # a site whose claims were spoilt this often reads records that the loop also writes
CLAIM_GAP_BYTES = 16 * PAGE  # a window grows across so much, which covers the rows of a matrix
OPEN_GAP_BYTES = 512  # and across so much when it is opened, which covers stack frames
SCATTER_MISSES = 64  # a site with this many is scattered, and its window grows across far more
SCATTER_OPEN_BYTES = 1 << 20

_SLACK_BYTES = layout.SHORT_ACCESS_BYTES[layout.Form.TRACKED] - 1
_CONTENTS = f.HISTORY_CLAIMS | f.HISTORY_LINES


@kernel
def _claim(arena: int, start: int, end: int, claimer: int) -> bool:
    core, flags = words(arena), octets(arena + f.PAGE_FLAGS)
    for page in range(start >> PAGE_BITS, (end + PAGE - 1) >> PAGE_BITS):
        if flags[page] & f.VOLATILE:
            return False
    for page in range(start >> PAGE_BITS, (end + PAGE - 1) >> PAGE_BITS):
        if not flags[page]:
            flags[page] = f.CLAIMED
            halves(arena + f.PAGE_CLAIMERS)[page] = claimer
            words(arena + f.CLAIM_LOG)[core[f.CLAIM_COUNT]] = page
            core[f.CLAIM_COUNT] += 1
    return True


@kernel
def open_lines(arena: int, start: int, end: int, stores: int) -> bool:
    """Save the lines of a range that are not open yet. False if that would pass a budget.

    A view of the main VM's memory may change at any moment, until a store makes the page private.
    So each line is written back as it was saved, and its guards hold the very bytes that are then read.
    """
    core, flags, is_open = words(arena), octets(arena + f.PAGE_FLAGS), octets(arena + f.LINE_IS_OPEN)
    if 8 * core[f.SAVED_WORDS] + end - start > f.OPEN_BUDGET_BYTES:
        return False
    if 0 < core[f.MOST_OPENED_PAGES] <= core[f.OPENED_PAGES]:
        return False
    was_opened, zero = octets(arena + f.PAGE_WAS_OPENED), core[f.ZERO]
    for line in range(start >> f.LINE_BITS, (end + f.LINE - 1) >> f.LINE_BITS):
        address = line << f.LINE_BITS
        page = address >> PAGE_BITS
        if stores:
            if flags[page] == f.CLAIMED:
                core[f.CONFLICT] = 1
                claimer = words(arena + halves(arena + f.PAGE_CLAIMERS)[page])
                claimer[WINDOW_HISTORY] += claimer[WINDOW_HISTORY] & f.HISTORY_CONFLICTS < SHY_CONFLICTS
            flags[page] |= f.VOLATILE
        if not is_open[line]:
            is_open[line] = 1
            core[f.OPENED_PAGES] += not was_opened[page]
            was_opened[page] = 1
            count, saved = core[f.RANGE_COUNT], core[f.SAVED_WORDS]
            ranges = words(arena + f.RANGES + 24 * count)
            if count > core[f.FIRST_UNSEALED_RANGE] and ranges[-2] == address:
                ranges[-2] += f.LINE
            else:
                ranges[0], ranges[1], ranges[2] = address, address + f.LINE, saved
                core[f.RANGE_COUNT] += 1
            copy, memory = words(arena + f.SAVED_BYTES + 8 * saved), words(arena + layout.MEMORY + address)
            for word in range(f.LINE // 8):
                copy[word] = memory[word]
                memory[word] = copy[word] ^ zero  # without `zero`, this store would be optimized away
            core[f.SAVED_WORDS] += f.LINE // 8
    return True


@kernel
def _grant(site_address: int, low: int, high: int, contents: int) -> int:
    window = words(site_address)
    window[WINDOW_LOW], window[WINDOW_HIGH] = low, high
    window[WINDOW_ROOM] = high - low - _SLACK_BYTES if contents & f.HISTORY_CLAIMS else 0
    window[WINDOW_HISTORY] = window[WINDOW_HISTORY] & ~_CONTENTS | contents
    return 1


@kernel
def _note_quiet(arena: int, start: int, end: int) -> None:
    """Registers are saved just below the entry's first sp, so the gap that is kept lies around that."""
    core = words(arena)
    if start < core[f.INITIAL + layout.SP]:
        core[f.QUIET_BELOW] = max(core[f.QUIET_BELOW], end)
    else:
        core[f.QUIET_ABOVE] = min(core[f.QUIET_ABOVE], start)


@kernel
def _annex(arena: int, site: int, start: int, end: int, upward: int) -> bool:
    """Add the bytes beside a window of claims, which reach into a volatile page, to the read mask at once."""
    edge = (end - 1) & -PAGE if upward else (start + PAGE) & -PAGE
    if upward:
        holds, neighbour, start = (
            start >= edge or _claim(arena, start, edge, site),
            edge - 1,
            max(start, edge),
        )
    else:
        holds, neighbour, end = end <= edge or _claim(arena, edge, end, site), edge, min(end, edge)
    holds = holds and octets(arena + f.PAGE_FLAGS)[neighbour >> PAGE_BITS] == f.CLAIMED
    if not (holds and open_lines(arena, start, end, 0)):
        return False
    reads, writes = octets(arena + layout.READ_MARKS), octets(arena + layout.WRITE_MARKS)
    for address in range(start, end):
        reads[address] |= writes[address] ^ layout.WRITTEN
    _note_quiet(arena, start, end)
    return True


@export
def widen(arena: int, site: int, address: int, size: int) -> int:
    """Answer a miss on a site's window. Return 0 if the access is refused.

    Exactness rests on what a window may hold. That of a store holds only open lines, so every write is marked
    and can be undone. That of a load holds open lines, where it marks what it reads, or else claimed pages
    and bytes that are marked already, where it need not. The rest of this only makes misses rare: a window
    grows towards where its site goes next, and a site whose claims keep being written stops claiming.
    """
    window, end, stores = words(arena + site), address + size, site >= layout.STORE_WINDOWS
    old_low, old_high = window[WINDOW_LOW], window[WINDOW_HIGH]
    if not call(words(arena)[layout.PLAIN_WIDEN], (arena, site, address, size)):
        return 0
    if not stores and not words(arena)[f.RECORDING]:  # no entry rests on what glue reads
        window[WINDOW_HISTORY] &= ~_CONTENTS
        return 1
    window[WINDOW_HISTORY] += f.HISTORY_MISS
    misses, conflicts = window[WINDOW_HISTORY] // f.HISTORY_MISS, window[WINDOW_HISTORY] & f.HISTORY_CONFLICTS
    scatters = misses >= SCATTER_MISSES
    may_join = window[WINDOW_LOW] <= old_low < old_high <= window[WINDOW_HIGH]
    contents = window[WINDOW_HISTORY] & _CONTENTS if may_join else 0
    page_start, page_end = address & -PAGE, (end + PAGE - 1) & -PAGE
    if not stores and conflicts < SHY_CONFLICTS:
        gap_start, gap_end = min(page_end, old_high), max(page_start, old_low)
        is_bold = not window[WINDOW_HISTORY] & (f.HISTORY_DIVIDED | f.HISTORY_CONFLICTS)
        is_near = gap_end - gap_start <= CLAIM_GAP_BYTES or (scatters and is_bold)
        joins = is_near and contents & f.HISTORY_CLAIMS != 0
        if _claim(arena, page_start, page_end, site):
            if joins and _claim(arena, gap_start, gap_end, site):
                ahead = min(
                    page_end + min((old_high - old_low) // 8 & -PAGE, CLAIM_GAP_BYTES), window[WINDOW_HIGH]
                )
                if is_bold and page_start == old_high and _claim(arena, page_end, ahead, site):
                    page_end = ahead  # a long stream would otherwise miss on every page
                return _grant(arena + site, min(page_start, old_low), max(page_end, old_high), contents)
            window[WINDOW_HISTORY] |= f.HISTORY_DIVIDED * joins
            return _grant(arena + site, page_start, page_end, f.HISTORY_CLAIMS)
        # A busy table may share its first or last page with variables, and must not lose its window to that.
        upward = address > old_high
        if joins and scatters and (upward or end < old_low):  # noqa: SIM102
            if _annex(arena, site, min(address, old_high), max(end, old_low), upward):
                return _grant(arena + site, min(address, old_low), max(end, old_high), _CONTENTS)
    low, high = address & -f.LINE, (end + f.LINE - 1) & -f.LINE
    gap_start, gap_end = min(high, old_high), max(low, old_low)
    is_near = gap_end - gap_start <= (SCATTER_OPEN_BYTES if scatters else OPEN_GAP_BYTES)
    joins = is_near and contents == f.HISTORY_LINES
    if joins and address >= old_low:  # a stream: open as much again ahead of it
        high = min(high + old_high - old_low, page_end)
    elif joins:
        low = max(low - old_high + old_low, page_start)
    low, high = low & -f.LINE, (high + f.LINE - 1) & -f.LINE
    if not open_lines(arena, low, high, stores):
        window[WINDOW_LOW], window[WINDOW_ROOM] = window[WINDOW_HIGH], 0
        return 0
    if joins and (gap_end <= gap_start or open_lines(arena, gap_start, gap_end, stores)):
        low, high = min(low, old_low), max(high, old_high)
    return _grant(arena + site, low, high, f.HISTORY_LINES)


@kernel
def quieten(arena: int) -> None:
    """Stop the marking of loads whose window, but for its ends, holds only bytes that are marked."""
    core = words(arena)
    reads, writes = words(arena + layout.READ_MARKS), words(arena + layout.WRITE_MARKS)
    for index in range(core[layout.OPEN_WINDOW_COUNT]):
        site = words(arena + layout.OPEN_WINDOWS)[index]
        window = words(arena + site)
        first, end = window[WINDOW_LOW] >> 3, window[WINDOW_HIGH] >> 3
        if site >= layout.STORE_WINDOWS or window[WINDOW_ROOM] or end - first > SCATTER_OPEN_BYTES // 8:
            continue
        while first < end and reads[first] | writes[first] != EACH_BYTE:
            first += 1
        while first < end and reads[end - 1] | writes[end - 1] != EACH_BYTE:
            end -= 1
        word = first
        while word < end and reads[word] | writes[word] == EACH_BYTE:
            word += 1
        holds_copies = 8 * first < core[layout.SAVED_HIGH] and core[layout.SAVED_LOW] < 8 * end
        if first < word == end and not holds_copies:
            window[WINDOW_LOW], window[WINDOW_HIGH] = 8 * first, 8 * end
            window[WINDOW_ROOM] = 8 * (end - first) - _SLACK_BYTES
            _note_quiet(arena, 8 * first, 8 * end)


@kernel
def seal(arena: int) -> None:
    """Clear all marks and close the lines and their windows. What they saved stays, for undoing."""
    core, sites, kept = words(arena), words(arena + layout.OPEN_WINDOWS), 0
    for index in range(core[f.FIRST_UNSEALED_RANGE], core[f.RANGE_COUNT]):
        opened = words(arena + f.RANGES + 24 * index)
        for line in range(opened[0] >> f.LINE_BITS, opened[1] >> f.LINE_BITS):
            octets(arena + f.LINE_IS_OPEN)[line] = 0
            for word in range(line * (f.LINE // 8), (line + 1) * (f.LINE // 8)):
                words(arena + layout.READ_MARKS)[word] = words(arena + layout.WRITE_MARKS)[word] = 0
    core[f.FIRST_UNSEALED_RANGE] = core[f.RANGE_COUNT]
    for index in range(core[layout.OPEN_WINDOW_COUNT]):
        window = words(arena + sites[index])
        if window[WINDOW_HISTORY] & _CONTENTS == f.HISTORY_CLAIMS:
            sites[kept] = sites[index]
            kept += 1
        else:
            window[WINDOW_HIGH] = window[WINDOW_ROOM] = 0
            window[WINDOW_HISTORY] &= f.HISTORY_CONFLICTS
    core[layout.OPEN_WINDOW_COUNT] = kept


@export
def poke(arena: int, address: int, value: int) -> int:
    """Write a predicted word, in a way that can be undone."""
    if not call(words(arena)[layout.PLAIN_WIDEN], (arena, layout.STACK_WINDOW, address, 8)):
        return 0
    stack = words(arena + layout.STACK_WINDOW)
    stack[WINDOW_LOW], stack[WINDOW_ROOM] = stack[WINDOW_HIGH], 0
    if open_lines(arena, address, address + 8, 1):
        words(arena + layout.MEMORY + address)[0] = value
    return 1


@kernel
def release(arena: int, undo: int) -> None:
    """End a speculation: move its claims to the outbox, and undo its writes if asked to."""
    core, flags, outbox = words(arena), octets(arena + f.PAGE_FLAGS), words(arena + f.OUTBOX)
    seal(arena)
    size = outbox[f.BATCH_CLAIMS] = core[f.OUTBOX_WORDS]
    for index in range(core[f.CLAIM_COUNT]):
        first = end = words(arena + f.CLAIM_LOG)[index]
        if flags[first] & f.CLAIMED:
            while flags[first - 1] & f.CLAIMED and first > 0:
                first -= 1
                flags[first] &= f.VOLATILE
            while flags[end] & f.CLAIMED and end < layout.ADDRESS_SPACE // PAGE:
                flags[end] &= f.VOLATILE
                end += 1
            outbox[size], outbox[size + 1] = first, end
            size += 2
    outbox[f.BATCH_WORDS] = size
    for index in range(core[f.RANGE_COUNT] - 1 if undo else -1, -1, -1):
        opened = words(arena + f.RANGES + 24 * index)
        memory, copy = words(arena + layout.MEMORY + opened[0]), words(arena + f.SAVED_BYTES + 8 * opened[2])
        for word in range((opened[1] - opened[0]) >> 3):
            memory[word] = copy[word]
    for index in range(core[layout.OPEN_WINDOW_COUNT]):
        window = words(arena + words(arena + layout.OPEN_WINDOWS)[index])
        window[WINDOW_HIGH] = window[WINDOW_ROOM] = 0
        window[WINDOW_HISTORY] &= f.HISTORY_CONFLICTS
    core[layout.OPEN_WINDOW_COUNT] = core[f.CLAIM_COUNT] = core[f.CONFLICT] = 0
    core[f.RANGE_COUNT] = core[f.FIRST_UNSEALED_RANGE] = core[f.SAVED_WORDS] = 0
