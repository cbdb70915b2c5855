"""Which parts of the state are hashed to find a memo."""

from asc.kernels.entries import formats as f
from asc.kernels.memo import formats as m
from asc.kernels.memo.take import section
from asc.kernels.places import run_count
from asc.kernels.raw import kernel, lowest_bit, words
from asc.vm.layout import ADDRESS_SPACE, MEMORY, PC, SP, STATUS

_MULTIPLIER = 0x2545_F491_4F6C_DD1D


@kernel
def mix(digest: int, value: int) -> int:
    digest = (digest ^ value) * _MULTIPLIER
    return digest ^ digest >> 32


@kernel
def _word_at(arena: int, address: int) -> int:
    return int(words(arena + MEMORY + address % ADDRESS_SPACE)[0])


@kernel
def hash_inputs(arena: int, start: int) -> int:
    """Of the registers and the words of the stack that a shape names."""
    core, shape, remaining = words(arena), words(start), words(start)[m.SHAPE_REGISTERS]
    digest = mix(core[PC], remaining)
    while remaining:
        digest, remaining = mix(digest, core[lowest_bit(remaining)]), remaining & remaining - 1
    for at in range(m.SHAPE_STACK, m.SHAPE_STACK + 2 * shape[m.SHAPE_COUNT], 2):
        digest = mix(digest, _word_at(arena, core[SP] + shape[at]) & shape[at + 1])
    return digest


@kernel
def _hash_failing_guard(arena: int, start: int, end: int, origin: int) -> int:
    while start < end:
        run = words(start)
        for word in range(run_count(run[0])):
            value = _word_at(arena, run[0] + origin + 8 * word)
            if (value ^ run[f.RUN_HEADER + word]) & run[1]:
                return mix(mix(run[0], word), value & run[1])
        start += 8 * (f.RUN_HEADER + run_count(run[0]))
    return 0


@kernel
def hash_first_difference(arena: int, start: int) -> int:
    """Of the first input, registers aside, in which the state differs from a memo's. 0 if there is none."""
    core, entry = words(arena), section(start, m.MEMO_ENTRY)
    if core[STATUS] != words(entry)[f.ENTRY_STATUS_BEFORE]:
        return mix(-1, core[STATUS])
    if not words(start)[m.MEMO_LEAST_SP] <= core[SP] <= words(start)[m.MEMO_MOST_SP]:
        return -1 if core[SP] < words(start)[m.MEMO_LEAST_SP] else 1
    on_stack = _hash_failing_guard(
        arena, section(start, m.MEMO_STACK_GUARDS), section(start, m.MEMO_STACK_EFFECTS), core[SP]
    )
    effects = entry + 8 * words(entry)[f.ENTRY_EFFECTS]
    return on_stack or _hash_failing_guard(arena, entry + 8 * f.ENTRY_HEADER, effects, 0)


@kernel
def shape_at(point: int, index: int) -> int:
    return point + 8 * (m.POINT_SHAPES + index % m.MOST_SHAPES * m.SHAPE_WORDS)


@kernel
def _shape_draft(memo: int) -> int:
    """Name the draft's registers and its first guards on the stack. Return the shape's words."""
    draft, shape, count = words(memo + m.DRAFT), words(memo + m.SCRATCH), 0
    at = draft[m.MEMO_STACK_GUARDS]
    while at < draft[m.MEMO_STACK_EFFECTS]:
        for word in range(min(run_count(draft[at]), m.MOST_KEY_WORDS - count)):
            shape[m.SHAPE_STACK + 2 * count] = (draft[at] + 8 * word) % ADDRESS_SPACE
            shape[m.SHAPE_STACK + 2 * count + 1] = draft[at + 1]
            count += 1
        at += f.RUN_HEADER + run_count(draft[at])
    shape[m.SHAPE_REGISTERS], shape[m.SHAPE_COUNT] = draft[draft[m.MEMO_ENTRY] + f.ENTRY_READS], count
    return m.SHAPE_STACK + 2 * count


@kernel
def note_shape(memo: int, point: int) -> int:
    """Make sure that the point has the draft's shape, and return its address."""
    count, new, size = words(point)[m.POINT_SHAPE_COUNT], words(memo + m.SCRATCH), _shape_draft(memo)
    for index in range(min(count, m.MOST_SHAPES)):
        shape, word = words(shape_at(point, index)), 0
        while word < size and shape[word] == new[word]:
            word += 1
        if word == size:
            return shape_at(point, index)
    for word in range(size):
        words(shape_at(point, count))[word] = new[word]
    words(point)[m.POINT_SHAPE_COUNT] += 1
    return shape_at(point, count)
