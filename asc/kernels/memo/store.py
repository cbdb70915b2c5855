"""Keeps memos within a budget, and finds the candidates for a state. A hash only says where to look."""

from asc.kernels.memo import formats as m
from asc.kernels.memo.counts import count_bits
from asc.kernels.memo.keys import hash_first_difference, hash_inputs, mix, note_shape, shape_at
from asc.kernels.memo.take import holds
from asc.kernels.raw import bit_length, kernel, words

MOST_FORKS = 24  # in one look-up; past them, a new memo hides the one in its place
WORTH_BITS = 48  # a memo that stands for more instructions than this is worth no more
AGEING_BITS = 3  # each eviction that a memo goes unused counts as this many halvings of its worth

_RANKS = 256  # below the best possible one, that an eviction tells apart


@kernel
def _bucket(memo: int, digest: int) -> int:
    return int(memo + m.BUCKETS + 8 * (digest & words(memo)[m.BUCKET_MASK]))


@kernel
def _best_rank(memo: int) -> int:
    return int(WORTH_BITS + AGEING_BITS * words(memo)[m.GENERATION])


@kernel
def _rank(memo: int, start: int) -> None:
    """A memo pays by the instructions that it stands for, for each word that it takes."""
    worth = min(count_bits(start + 8 * m.MEMO_LENGTH), WORTH_BITS) - bit_length(words(start)[m.MEMO_WORDS])
    words(start)[m.MEMO_RANK] = max(words(start)[m.MEMO_RANK], _best_rank(memo) - WORTH_BITS + worth)


@kernel
def _newest(memo: int, digest: int) -> int:
    start = words(_bucket(memo, digest))[0]
    while start and words(start)[m.MEMO_HASH] != digest:
        start = words(start)[m.MEMO_NEXT]
    return int(start)


@kernel
def _hash_past_forks(memo: int, shape: int) -> int:
    """The hash under which a memo of this shape belongs in the present state.

    Where the place is taken by one that does not hold, the first input that differs from it is hashed as
    well, and so on. That finds the inputs that no shape names: globals, and what pointers lead to.
    """
    arena = words(memo)[m.ARENA]
    digest = hash_inputs(arena, shape)
    for _ in range(MOST_FORKS):
        start = _newest(memo, digest)
        difference = hash_first_difference(arena, start) if start else 0
        if not difference:
            break
        words(start)[m.MEMO_RANK] = _best_rank(memo)  # others are found only by way of it
        digest = mix(digest, difference)
    return digest


@kernel
def find(memo: int, point: int) -> int:
    """The address of a memo that holds in the present state, or 0."""
    for index in range(min(words(point)[m.POINT_SHAPE_COUNT], m.MOST_SHAPES)):
        start = _newest(memo, _hash_past_forks(memo, shape_at(point, index)))
        if start and holds(words(memo)[m.ARENA], start):
            _rank(memo, start)
            return start
    return 0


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
    return int(min(_best_rank(memo) - words(start)[m.MEMO_RANK], _RANKS - 1))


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
def keep_draft(memo: int, point: int) -> None:
    """The state must be the one in which the draft began."""
    control, draft = words(memo), words(memo + m.DRAFT)
    if draft[m.MEMO_WORDS] <= control[m.STORE_CAPACITY] // 2:
        if control[m.STORE_WORDS] + draft[m.MEMO_WORDS] > control[m.STORE_CAPACITY]:
            evict(memo, control[m.STORE_CAPACITY] // 2)
        draft[m.MEMO_HASH] = _hash_past_forks(memo, note_shape(memo, point))
        draft[m.MEMO_RANK] = _best_rank(memo) - _RANKS
        _rank(memo, memo + m.DRAFT)
        _append(memo, memo + m.DRAFT)
