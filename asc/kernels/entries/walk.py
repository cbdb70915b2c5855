"""Walks the machine along a route, from one crossing of its head to a later one.

Between crossings lie *segments*, which entries stand for, and *glue*, which everybody runs. A worker
records an entry for each segment, the main VM takes the entry instead of the segment if it can, and a
scout leaves the segment out, just to learn what comes after it. A route without segments treats a whole
stretch as one, and a scout runs it. A system call ends an entry, and the rest of its segment gets another.
"""

from asc.kernels.entries import formats as f
from asc.kernels.entries.apply import accesses_hold, apply_effects, claims_hold, guards_hold, is_remapped
from asc.kernels.entries.masks import quieten, release
from asc.kernels.entries.record import close_entry, open_entry
from asc.kernels.entries.terms import add_terms
from asc.kernels.places import slot_of
from asc.kernels.raw import call, export, kernel, words
from asc.vm import layout
from asc.vm.layout import PC, RA, SLOT_COUNTDOWN, SLOT_DEPTH, SP, Stop

WHOLE_STRETCH = 1

_WATCH, _SYSTEM_CALL = int(Stop.WATCH), int(Stop.SYSTEM_CALL)


@kernel
def _arm(arena: int, pc: int, depth: int) -> None:
    armed, slot = words(arena + 8 * f.ARMED), words(slot_of(arena, pc))
    if pc != words(arena)[f.HEAD]:
        slot[SLOT_COUNTDOWN], slot[SLOT_DEPTH] = 1, depth
        armed[0] += 1
        armed[armed[0]] = pc


@kernel
def _arm_only(arena: int, addresses: int, depth: int) -> None:
    """Stop at the addresses of a list in the control block, and at no others but the head."""
    core = words(arena)
    for index in range(core[f.ARMED]):
        slot = words(slot_of(arena, core[f.ARMED + 1 + index]))
        slot[SLOT_COUNTDOWN] = slot[SLOT_DEPTH] = 0
    core[f.ARMED] = 0
    for index in range(core[addresses]):
        _arm(arena, core[addresses + 1 + index], depth)


@kernel
def _next_entry(arena: int, index: int) -> int:
    """The address of the first entry that the walk has not passed, or 0."""
    core, batch = words(arena), words(arena + f.INBOX)
    while core[f.CURSOR] < batch[f.BATCH_CLAIMS]:
        start = arena + f.INBOX + 8 * core[f.CURSOR]
        ahead = words(start)[f.ENTRY_INDEX] - index
        if ahead > 0 or (ahead == 0 and words(start)[f.ENTRY_ORDINAL] >= core[f.ORDINAL]):
            return int(start)
        core[f.CURSOR] += words(start)[f.ENTRY_WORDS]
    return 0


@kernel
def _leave_segment(arena: int) -> None:
    core = words(arena)
    segment, length = core[f.INSIDE], core[f.CLOCK] - core[f.OPENED_CLOCK]
    if core[f.RECORDING] and length >= (1 if segment == WHOLE_STRETCH else f.SHORTEST_SEGMENT):
        close_entry(arena, words(slot_of(arena, core[f.HEAD]))[SLOT_COUNTDOWN])
    core[f.INSIDE] = core[f.RECORDING] = core[layout.LOGS] = 0


@kernel
def _take_entry(arena: int, index: int) -> bool:
    """Skip the segment that starts here if the inbox has an entry for it. False on a miss."""
    core, start = words(arena), _next_entry(arena, index)
    entry = words(start)
    if not start or entry[f.ENTRY_INDEX] != index or entry[f.ENTRY_ORDINAL] != core[f.ORDINAL]:
        return True
    core[f.CURSOR] += entry[f.ENTRY_WORDS]
    holds = claims_hold(arena) and guards_hold(arena, start)
    holds = holds and (not is_remapped(arena) or accesses_hold(arena, start))
    if not (holds and add_terms(arena, start)):
        core[f.MISSES] += 1
        return False
    apply_effects(arena, start)
    words(slot_of(arena, core[f.HEAD]))[SLOT_COUNTDOWN] -= entry[f.ENTRY_CROSSINGS]
    core[f.HITS] += 1
    core[f.SKIPPED] += entry[f.ENTRY_LENGTH]
    return True


@kernel
def _enter_segment(arena: int, segment: int, index: int) -> bool:
    core, head = words(arena), words(slot_of(arena, words(arena)[f.HEAD]))
    core[f.INSIDE] = segment
    is_call = segment != WHOLE_STRETCH and core[segment + f.SEGMENT_ENDS] == 0
    if segment != WHOLE_STRETCH:
        _arm_only(arena, segment + f.SEGMENT_ENDS, core[SP])
    if is_call:
        _arm(arena, core[RA], core[SP])
    hit = True
    if core[f.ROLE] == f.RECORD:
        open_entry(arena, index, head[SLOT_COUNTDOWN])
    elif core[f.ROLE] == f.FOLLOW:
        hit = _take_entry(arena, index)
    elif segment != WHOLE_STRETCH:
        head[SLOT_COUNTDOWN] -= core[PC] == core[f.HEAD]
        core[PC] = core[RA] if is_call else core[segment + f.SEGMENT_LAST_END]
    core[f.ORDINAL] += 1
    return hit


@kernel
def _cross_head(arena: int) -> bool:
    """Decide at which crossing to stop next. False if there is nothing to do until then."""
    core = words(arena)
    index, has_work = core[f.TARGET], True
    core[f.ORDINAL] = 0
    target = index + 1 if core[f.SEGMENT_COUNT] else core[f.LAST]
    if core[f.ROLE] == f.FOLLOW:
        start = _next_entry(arena, index)
        target = words(start)[f.ENTRY_INDEX] if start else core[f.LAST]
        has_work = target == index
        if has_work:
            target += max(1, words(start)[f.ENTRY_CROSSINGS])
    core[f.TARGET] = target
    words(slot_of(arena, core[f.HEAD]))[SLOT_COUNTDOWN] = target - index + 1
    return bool(has_work)


@kernel
def _end_segment(arena: int) -> int:
    """Return where the walk goes on. A loop that stops at its own start has been shortened."""
    core = words(arena)
    segment = core[f.INSIDE]
    _leave_segment(arena)
    if segment != WHOLE_STRETCH and core[segment + f.SEGMENT_ENDS]:
        if core[f.ROLE] == f.RECORD and core[PC] == core[segment + f.SEGMENT_START] != core[f.HEAD]:
            core[PC] = core[segment + f.SEGMENT_LAST_END]
        core[segment + f.SEGMENT_LAST_END] = core[PC]
    return int(core[PC])


@kernel
def _arm_glue(arena: int, segments: int) -> None:
    core = words(arena)
    _arm_only(arena, f.EXITS, core[f.DEPTH])
    for segment in range(f.SEGMENTS, f.SEGMENTS + segments * f.SEGMENT_WORDS, f.SEGMENT_WORDS):
        _arm(arena, core[segment + f.SEGMENT_START], 0)


@kernel
def _arrive(arena: int) -> int:
    """Act on a watched point. Return the walk's outcome, or -1 to go on."""
    core = words(arena)
    pc, index, has_work = core[PC], core[f.TARGET] - 1, True
    if core[f.INSIDE]:
        pc = _end_segment(arena)
    if core[f.CONFLICT] or 8 * core[f.OUTBOX_WORDS] > f.OUTBOX_BUDGET_BYTES:
        return f.FULL  # after a conflict, the claims would not be true of later entries
    for at in range(core[f.EXITS]):
        if pc == core[f.EXITS + 1 + at] and core[SP] >= core[f.DEPTH]:
            return f.LEFT
    at_head = pc == core[f.HEAD] and core[SP] >= core[f.DEPTH]
    if at_head:
        index += 1
        if index >= core[f.LAST]:
            return f.ARRIVED
        has_work = _cross_head(arena)
    segments = core[f.SEGMENT_COUNT] if has_work else 0
    for segment in range(f.SEGMENTS, f.SEGMENTS + segments * f.SEGMENT_WORDS, f.SEGMENT_WORDS):
        if pc == core[segment + f.SEGMENT_START] and (pc != core[f.HEAD] or core[SP] == core[f.DEPTH]):
            _enter_segment(arena, segment, index)
            return -1
    _arm_glue(arena, segments)
    if at_head and has_work and not segments and not _enter_segment(arena, WHOLE_STRETCH, index):
        return f.MISSED
    return -1


@kernel
def _would_stop(arena: int) -> bool:
    slot = words(slot_of(arena, words(arena)[PC]))
    return bool(slot[SLOT_COUNTDOWN] == 1 and words(arena)[SP] >= slot[SLOT_DEPTH])


@kernel
def _stop_at_next_crossing(arena: int) -> None:
    core = words(arena)
    head = words(slot_of(arena, core[f.HEAD]))
    core[f.TARGET] -= head[SLOT_COUNTDOWN] - 1
    head[SLOT_COUNTDOWN] = 1


@kernel
def _interrupt_segment(arena: int) -> None:
    core = words(arena)
    core[f.INTERRUPTED] = core[f.INSIDE]
    _leave_segment(arena)
    _stop_at_next_crossing(arena)


@kernel
def _resume_segment(arena: int) -> None:
    """After a system call. The guards of the next entry check the call's result."""
    core = words(arena)
    core[f.INSIDE], core[f.INTERRUPTED] = core[f.INTERRUPTED], 0
    if core[f.ROLE] == f.FOLLOW:
        _take_entry(arena, core[f.TARGET] - 1)
    elif not core[f.CONFLICT] and 8 * core[f.OUTBOX_WORDS] <= f.OUTBOX_BUDGET_BYTES:
        open_entry(arena, core[f.TARGET] - 1, 1)
    core[f.ORDINAL] += 1


@export
def walk(arena: int, translated: int) -> int:
    """A Driver for the machine."""
    core = words(arena)
    if core[f.INTERRUPTED]:
        _resume_segment(arena)
    if core[f.RECORDING]:
        quieten(arena)
    while True:
        fuel = core[layout.FUEL]
        stop = call(core[layout.RUN], (arena, translated))
        core[f.CLOCK] += fuel - core[layout.FUEL]
        if stop == _SYSTEM_CALL and core[f.INSIDE] and core[f.ROLE] != f.SCOUT:
            _interrupt_segment(arena)
        if stop != _WATCH:
            return stop
        core[f.OUTCOME] = _arrive(arena)
        while core[f.OUTCOME] < 0 and _would_stop(arena):  # an entry or a scout has led to a watched point
            core[f.OUTCOME] = _arrive(arena)
        if core[f.OUTCOME] >= 0:
            return stop


@export
def arm(arena: int) -> int:
    _arm_glue(arena, words(arena)[f.SEGMENT_COUNT])
    return 0


@export
def shorten_segment(arena: int, multiple: int) -> int:
    """Only for trials: the state after a shortened loop is not the guest's."""
    core = words(arena)
    start = core[core[f.INSIDE] + f.SEGMENT_START]
    slot = words(slot_of(arena, start))
    if slot[SLOT_COUNTDOWN] <= 0:  # it has fallen from 0 with each iteration
        countdown = slot[SLOT_COUNTDOWN] % multiple + 1
        _arm(arena, start, 0)
        slot[SLOT_COUNTDOWN] = countdown
    return 0


@export
def break_off(arena: int) -> int:
    """Close the open entry here, and run only glue until the next crossing."""
    core = words(arena)
    _leave_segment(arena)
    core[f.INTERRUPTED] = 0
    _arm_only(arena, f.EXITS, core[f.DEPTH])
    _stop_at_next_crossing(arena)
    return 0


@export
def end_walk(arena: int, tracked: int, undo: int) -> int:
    """Follows `break_off`."""
    core = words(arena)
    head = words(slot_of(arena, core[f.HEAD]))
    _arm_only(arena, 0, 0)  # x0 reads as an empty list
    head[SLOT_COUNTDOWN] = head[SLOT_DEPTH] = 0
    if tracked:
        release(arena, undo)
    core[f.OUTBOX_WORDS] = f.BATCH_HEADER
    return 0
