"""Runs the machine while it looks up, records and nests memos.

A frame opens at a point that has no memo for the state, and closes just before its function returns or
when its loop is left. That only makes memos likely to recur: a frame is true wherever it closes.
"""

from asc.kernels.memo import formats as m
from asc.kernels.memo.counts import add_count
from asc.kernels.memo.follow import LONGEST_BLOCK, decoded_slot, follow_block, is_return, site_of
from asc.kernels.memo.pack import pack_draft
from asc.kernels.memo.store import evict, find, keep_draft
from asc.kernels.memo.take import absorb, apply
from asc.kernels.raw import call, export, kernel, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, PC, SP, Stop

SHORTEST_MEMO = 24  # instructions; following fewer costs no more than a hit
GRACE_MISSES = 512  # a point with this many misses,
MISSES_PER_HIT = 16  # and this many more for each hit, is out of favour:
SAMPLED_VISITS = 31  # only one in so many of its visits counts
WORDS_PER_STRIDE = 384  # of the last memo, for each miss that a descent passes over between two frames
BYTES_PER_STRIDE = 768  # of stack, in a descent whose memos are not yet known to be large
MOST_DESCENT_BYTES = 1 << 16  # that count; sp may have moved to another stack
SLICE_WORK = 1 << 18  # words of memos, about a millisecond's worth, after which Python has a look

_FUEL, _WATCH, _UNDECODED = int(Stop.FUEL), int(Stop.WATCH), int(Stop.UNDECODED)
_FRAME_BYTES, _RECORD_BYTES = 8 * m.FRAME_WORDS, 8 * m.RECORD_WORDS
_RECORDS_END = m.RECORDS + m.MOST_RECORDS * _RECORD_BYTES  # the table has room for one more block beyond it


@kernel
def _point_at(memo: int, pc: int) -> int:
    control, site = words(memo), words(site_of(memo, pc))
    if not site[m.SITE_POINT] and control[m.POINT_COUNT] < m.MOST_POINTS:
        site[m.SITE_POINT] = memo + m.POINTS + 8 * m.POINT_WORDS * control[m.POINT_COUNT]
        words(site[m.SITE_POINT])[m.POINT_PC] = pc
        control[m.POINT_COUNT] += 1
    return int(site[m.SITE_POINT])


@kernel
def _note_call(memo: int, pc: int) -> None:
    control, start = words(memo), _point_at(memo, pc)
    if start and words(start)[m.POINT_OPEN_FRAMES]:
        control[m.REENTRIES] += 1
        control[m.REENTERED_POINTS] += not words(start)[m.POINT_IS_REENTERED]
        words(start)[m.POINT_IS_REENTERED] = 1


@kernel
def _open(memo: int, point: int, loop: int) -> None:
    control = words(memo)
    top = control[m.TOP] + _FRAME_BYTES if control[m.TOP] else memo + m.FRAMES
    if top == memo + m.FRAMES + m.MOST_FRAMES * _FRAME_BYTES:
        return
    control[m.TOP], frame, core = top, words(top), words(control[m.ARENA])
    frame[m.FRAME_POINT], frame[m.FRAME_DEPTH], frame[m.FRAME_LOOP] = point, control[m.DEPTH], loop
    words(point)[m.POINT_OPEN_FRAMES] += 1
    frame[m.FRAME_FIRST_RECORD], frame[m.FRAME_READS] = control[m.NEXT_RECORD], 0
    frame[m.FRAME_TABLES] = memo
    frame[m.FRAME_DOWN] = frame[m.FRAME_UP] = ADDRESS_SPACE
    frame[m.FRAME_LENGTH], frame[m.FRAME_LENGTH + 1] = 1, 0
    for word in range(layout.STATE_WORDS):
        frame[m.FRAME_INITIAL + word], frame[m.FRAME_TAGS + word] = core[word], word << m.PART_BITS


@kernel
def _pop(memo: int, rewinds: int) -> None:
    """To rewind is to put the frame's words of memory back as they were, for the frame around it to see."""
    control = words(memo)
    frame, memory = words(control[m.TOP]), words(control[m.ARENA] + layout.MEMORY)
    for start in range(frame[m.FRAME_FIRST_RECORD], control[m.NEXT_RECORD], _RECORD_BYTES):
        record = words(start)
        words(memo + m.LATEST_RECORDS + record[m.RECORD_ADDRESS])[0] = record[m.RECORD_OUTER]
        if rewinds and record[m.RECORD_WRITTEN]:
            memory[record[m.RECORD_ADDRESS] >> 3] = record[m.RECORD_INITIAL]
    words(frame[m.FRAME_POINT])[m.POINT_OPEN_FRAMES] -= 1
    control[m.NEXT_RECORD], control[m.DESCENT_SP] = frame[m.FRAME_FIRST_RECORD], 0
    control[m.TOP] = 0 if control[m.TOP] == memo + m.FRAMES else control[m.TOP] - _FRAME_BYTES


@kernel
def _abandon(memo: int) -> None:
    while words(memo)[m.TOP]:
        _pop(memo, False)


@kernel
def _close(memo: int) -> None:
    """Go back to the state in which the frame began, store it, and take it as if it were a hit."""
    control, frame = words(memo), words(words(memo)[m.TOP])
    pack_draft(memo)
    if frame[m.FRAME_LENGTH] >= m.MOST_LIMBS - 1:
        _abandon(memo)
        return
    _pop(memo, True)
    for word in range(layout.STATE_WORDS):
        words(control[m.ARENA])[word] = frame[m.FRAME_INITIAL + word]
    if frame[m.FRAME_LENGTH] > 1 or frame[m.FRAME_LENGTH + 1] >= SHORTEST_MEMO:
        keep_draft(memo, frame[m.FRAME_POINT])
        control[m.LAST_WORDS] = words(memo + m.DRAFT)[m.MEMO_WORDS]
    if control[m.TOP]:
        absorb(memo, memo + m.DRAFT, frame[m.FRAME_INITIAL + SP])
    apply(memo, memo + m.DRAFT)
    control[m.WORK] += words(memo + m.DRAFT)[m.MEMO_WORDS]


@kernel
def _is_finished(memo: int, slot: int, site: int) -> bool:
    frame = words(words(memo)[m.TOP])
    has_left = words(site)[m.SITE_LOOPS] < frame[m.FRAME_LOOP]
    return frame[m.FRAME_DEPTH] >= words(memo)[m.DEPTH] and (has_left or is_return(slot))


@kernel
def _tally(memo: int, site: int) -> int:
    """A loop's first iteration is often an inlined call, which recurs even where the later ones do not."""
    comes_round = 0 < words(site)[m.SITE_HEADS] <= words(memo)[m.LOOPS]
    return int(words(site)[m.SITE_POINT] + 8 * (m.POINT_TALLIES + comes_round * m.TALLY_WORDS))


@kernel
def _is_landmark(memo: int) -> bool:
    """Each frame of a deep descent would hold all the stack below it, so only some are opened.

    The first always is, and a later descent soon meets one of the others.
    """
    control, sp = words(memo), words(words(memo)[m.ARENA])[SP]
    if not control[m.DESCENT_SP]:
        control[m.DESCENT_SP] = sp
    elif control[m.TO_PASS] > 0:
        control[m.TO_PASS] -= 1
        return False
    descended = min(control[m.DESCENT_SP] - sp, MOST_DESCENT_BYTES)
    control[m.TO_PASS] = max(control[m.LAST_WORDS] // WORDS_PER_STRIDE, descended // BYTES_PER_STRIDE)
    return True


@kernel
def _visit(memo: int, site: int) -> bool:
    """Take a memo if one holds, and otherwise start to record one. True on a hit."""
    control, start = words(memo), words(site)[m.SITE_POINT]
    tally, sp = words(_tally(memo, site)), words(control[m.ARENA])[SP]
    tally[m.TALLY_VISITS] += 1
    is_in_favour = tally[m.TALLY_MISSES] < GRACE_MISSES + MISSES_PER_HIT * tally[m.TALLY_HITS]
    if sp & 7 or not (is_in_favour or tally[m.TALLY_VISITS] % SAMPLED_VISITS == 0):
        return False
    found = find(memo, start)
    if not found:
        if _is_landmark(memo):
            tally[m.TALLY_MISSES] += is_in_favour
            _open(memo, start, words(site)[m.SITE_HEADS])
        return False
    control[m.DESCENT_SP] = 0
    if control[m.NEXT_RECORD] + _RECORD_BYTES * words(found)[m.MEMO_WORDS] > memo + _RECORDS_END:
        _abandon(memo)
    if control[m.TOP]:
        absorb(memo, found, sp)
    apply(memo, found)
    add_count(memo + 8 * m.MEMOIZED, found + 8 * m.MEMO_LENGTH)
    add_count(start + 8 * m.POINT_MEMOIZED, found + 8 * m.MEMO_LENGTH)
    tally[m.TALLY_HITS] += 1
    control[m.HITS] += 1
    control[m.WORK] += words(found)[m.MEMO_WORDS]
    return True


@kernel
def _run_block(memo: int) -> int:
    control, arena = words(memo), words(memo)[m.ARENA]
    core, depth = words(arena), control[m.DEPTH]
    fuel, patience = core[layout.FUEL], core[layout.PATIENCE]
    count = core[layout.FUEL] = follow_block(memo, fuel)
    core[layout.PATIENCE] = LONGEST_BLOCK + 1
    stop = call(core[layout.RUN], (arena, 0))
    core[layout.FUEL], core[layout.PATIENCE] = fuel - count + core[layout.FUEL], patience
    if stop != _FUEL or control[m.NEXT_RECORD] > memo + _RECORDS_END:
        _abandon(memo)
    if control[m.TOP]:
        words(control[m.TOP])[m.FRAME_LENGTH + 1] += count
    if control[m.DEPTH] > depth:
        _note_call(memo, core[PC])
    return stop


@export
def memoize(memo: int) -> int:
    """Like a Driver, but for its parameter. It stops with WATCH when it has done a slice's work."""
    control, arena = words(memo), words(memo)[m.ARENA]
    core, stop = words(arena), _FUEL
    if control[m.LAYOUT] != core[layout.LAYOUT_VERSION]:  # which also advances when code is rewritten
        control[m.LAYOUT] = core[layout.LAYOUT_VERSION]
        _abandon(memo)
        evict(memo, 0)
    control[m.WORK] = 0
    while stop == _FUEL and core[layout.FUEL] > 0:
        slot, site = decoded_slot(arena, core[PC]), site_of(memo, core[PC])
        if not slot:
            stop = _UNDECODED
        elif control[m.WORK] > SLICE_WORK:
            stop = _WATCH
        elif control[m.TOP] and _is_finished(memo, slot, site):
            _close(memo)
        else:
            if not words(site)[m.SITE_POINT] or is_return(slot) or not _visit(memo, site):
                stop = _run_block(memo)
            control[m.LOOPS] = words(site)[m.SITE_LOOPS]
    return stop


@export
def abandon_frames(memo: int) -> int:
    """For when the machine has run without `memoize`."""
    _abandon(memo)
    return 0


@export
def add_loop(memo: int, header: int) -> int:
    site = words(site_of(memo, header))
    if not site[m.SITE_POINT] and _point_at(memo, header):
        site[m.SITE_HEADS] = site[m.SITE_LOOPS]
    return 0
