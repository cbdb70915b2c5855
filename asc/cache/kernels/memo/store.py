"""Keeps memos within a budget, and finds the candidates for a state. A hash only says where to look."""

from asc.cache import formats as f
from asc.cache import memo_formats as m
from asc.cache.kernels.memo.counts import count_bits
from asc.cache.kernels.memo.take import holds
from asc.cache.kernels.places import run_count
from asc.cache.kernels.raw import bit_length, kernel, lowest_bit, words
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE

LONGEST_SEARCH = 6  # memos of one bucket; those further back differ in words that are not hashed
WORTH_BITS = 48  # a memo that stands for more instructions than this is worth no more
AGEING_BITS = 3  # each eviction that a memo goes unused counts as this many halvings of its worth

_RANKS = 256  # below the best possible one, that an eviction tells apart
_MULTIPLIER = 0x2545_F491_4F6C_DD1D


@kernel
def _mix(digest: int, value: int) -> int:
    digest = (digest ^ value) * _MULTIPLIER
    return digest ^ digest >> 32


@kernel
def _hash_registers(registers: int, mask: int) -> int:
    digest = _mix(words(registers)[layout.PC], mask)
    while mask:
        digest, mask = _mix(digest, words(registers)[lowest_bit(mask)]), mask & mask - 1
    return digest


@kernel
def _bucket(memo: int, digest: int) -> int:
    return int(memo + m.BUCKETS + 8 * (digest & words(memo)[m.BUCKET_MASK]))


@kernel
def _rank(memo: int, start: int) -> None:
    """A memo pays by the instructions that it stands for, for each word that it takes."""
    worth = min(count_bits(start + 8 * m.MEMO_LENGTH), WORTH_BITS) - bit_length(words(start)[m.MEMO_WORDS])
    words(start)[m.MEMO_RANK] = worth + AGEING_BITS * words(memo)[m.GENERATION]


@kernel
def find(memo: int, point: int) -> int:
    """The address of a memo that holds in the present state, or 0."""
    arena = words(memo)[m.ARENA]
    core = words(arena)
    for index in range(min(words(point)[m.POINT_SHAPE_COUNT], m.MOST_SHAPES)):
        shape = words(point + 8 * (m.POINT_SHAPES + index * m.SHAPE_WORDS))
        digest = _hash_registers(arena, shape[m.SHAPE_REGISTERS])
        for at in range(m.SHAPE_STACK, m.SHAPE_STACK + 2 * shape[m.SHAPE_COUNT], 2):
            address = (core[layout.SP] + shape[at]) % ADDRESS_SPACE
            digest = _mix(digest, core[(layout.MEMORY + address) >> 3] & shape[at + 1])
        start, tries = words(_bucket(memo, digest))[0], LONGEST_SEARCH
        while start and tries:
            if words(start)[m.MEMO_HASH] == digest and holds(arena, start):
                _rank(memo, start)
                return int(start)
            start, tries = words(start)[m.MEMO_NEXT], tries - 1
    return 0


@kernel
def _note_shape(point: int, new: int) -> None:
    count, size = words(point)[m.POINT_SHAPE_COUNT], m.SHAPE_STACK + 2 * words(new)[m.SHAPE_COUNT]
    for index in range(min(count, m.MOST_SHAPES)):
        shape, word = words(point + 8 * (m.POINT_SHAPES + index * m.SHAPE_WORDS)), 0
        while word < size and shape[word] == words(new)[word]:
            word += 1
        if word == size:
            return
    for word in range(size):
        words(point)[m.POINT_SHAPES + count % m.MOST_SHAPES * m.SHAPE_WORDS + word] = words(new)[word]
    words(point)[m.POINT_SHAPE_COUNT] += 1


@kernel
def _hash_draft(memo: int, frame: int) -> int:
    """Hash the draft's registers and its first guards on the stack, and tell its point which those are."""
    draft, shape = words(memo + m.DRAFT), words(memo + m.SCRATCH)
    shape[m.SHAPE_REGISTERS], count = words(frame)[m.FRAME_READS], 0
    digest, at = (
        _hash_registers(frame + 8 * m.FRAME_INITIAL, shape[m.SHAPE_REGISTERS]),
        draft[m.MEMO_STACK_GUARDS],
    )
    while at < draft[m.MEMO_STACK_EFFECTS]:
        for word in range(min(run_count(draft[at]), m.MOST_KEY_WORDS - count)):
            shape[m.SHAPE_STACK + 2 * count] = (draft[at] + 8 * word) % ADDRESS_SPACE
            shape[m.SHAPE_STACK + 2 * count + 1] = draft[at + 1]
            digest, count = _mix(digest, draft[at + f.RUN_HEADER + word] & draft[at + 1]), count + 1
        at += f.RUN_HEADER + run_count(draft[at])
    shape[m.SHAPE_COUNT] = count
    _note_shape(words(frame)[m.FRAME_POINT], memo + m.SCRATCH)
    return digest


@kernel
def _append(memo: int, source: int) -> None:
    control, size = words(memo), words(source)[m.MEMO_WORDS]
    start = memo + m.STORE + 8 * control[m.STORE_WORDS]
    for word in range(size):
        words(start)[word] = words(source)[word]
    bucket = words(_bucket(memo, words(start)[m.MEMO_HASH]))
    words(start)[m.MEMO_NEXT], bucket[0] = bucket[0], start
    control[m.STORE_WORDS] += size


@kernel
def _shortfall(memo: int, start: int) -> int:
    best = WORTH_BITS + AGEING_BITS * words(memo)[m.GENERATION]
    return int(min(best - words(start)[m.MEMO_RANK], _RANKS - 1))


@kernel
def evict(memo: int, room: int) -> None:
    """Keep the memos that pay best, up to `room` words."""
    control, histogram = words(memo), words(memo + m.HISTOGRAM)
    start, end = memo + m.STORE, memo + m.STORE + 8 * control[m.STORE_WORDS]
    for shortfall in range(_RANKS):
        histogram[shortfall] = 0
    while start < end:
        histogram[_shortfall(memo, start)] += words(start)[m.MEMO_WORDS]
        words(_bucket(memo, words(start)[m.MEMO_HASH]))[0] = 0
        start += 8 * words(start)[m.MEMO_WORDS]
    for shortfall in range(_RANKS):  # from here on it holds the words to drop, the oldest first
        kept = min(histogram[shortfall], room)
        histogram[shortfall], room = histogram[shortfall] - kept, room - kept
    start, control[m.STORE_WORDS] = memo + m.STORE, 0
    while start < end:
        size, shortfall = words(start)[m.MEMO_WORDS], _shortfall(memo, start)
        if histogram[shortfall] > 0:
            histogram[shortfall] -= size
        else:
            _append(memo, start)
        start += 8 * size
    control[m.GENERATION] += 1


@kernel
def keep_draft(memo: int, frame: int) -> None:
    control, draft = words(memo), words(memo + m.DRAFT)
    if draft[m.MEMO_WORDS] <= control[m.STORE_CAPACITY] // 2:
        if control[m.STORE_WORDS] + draft[m.MEMO_WORDS] > control[m.STORE_CAPACITY]:
            evict(memo, control[m.STORE_CAPACITY] // 2)
        draft[m.MEMO_HASH] = _hash_draft(memo, frame)
        _rank(memo, memo + m.DRAFT)
        _append(memo, memo + m.DRAFT)
