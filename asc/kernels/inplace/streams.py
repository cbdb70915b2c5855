"""Predicts which bytes each step of a run will write, from where two steps at its start write.

The main VM runs those two steps for real, with `observe` granting its windows. A wrong prediction costs
time only, since `grant` enforces whatever was predicted.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.machine import context_of, may_access, narrow_window, open_plain_window
from asc.kernels.raw import export, halves, kernel, sign_extended, words
from asc.vm import layout
from asc.vm.layout import MEMORY, PAGE, PAGE_BITS

RECORD_BYTES = 256  # accesses that follow the same index and lie this close belong to one stream
NEIGHBOUR_STEPS = 4  # a load of what a step this near writes is a dependence, and no coincidence

_STREAM_BYTES = 8 * p.STREAM_WORDS


@kernel
def stream_at(context: int, index: int) -> int:
    return context + p.STREAMS + index * _STREAM_BYTES


@kernel
def index_at(arena: int, address: int, stride: int) -> int:
    """An entry of a table whose entries lie `stride` bytes apart."""
    return (
        sign_extended(halves(arena + MEMORY + address)[0])
        if stride & 7
        else words(arena + MEMORY + address)[0]
    )


@kernel
def record_of(context: int, site: int) -> int:
    return context + p.SITES + (site - layout.LOAD_WINDOWS) // layout.WINDOW_BYTES * 8 * p.SITE_WORDS


@kernel
def _observed_load(arena: int, index: int) -> int:
    """The record of an open window's site, if that is a load which ran in this step. Otherwise 0."""
    context, site = context_of(arena), words(arena + layout.OPEN_WINDOWS)[index]
    record = record_of(context, site)
    is_load = site < layout.STORE_WINDOWS and words(record)[p.SITE_STEP] == words(context)[p.STEP_NUMBER]
    return record if is_load else 0


@kernel
def _extent(stream: int) -> int:
    """The end of the bytes that the observed step may write."""
    fields = words(stream)
    if fields[p.STREAM_TABLE]:
        return int(fields[p.STREAM_HIGH])
    return int(fields[p.STREAM_LOW] + abs(fields[p.STREAM_STRIDE]))


@kernel
def _join(stream: int, stride: int, address: int, end: int) -> bool:
    """Take in an access, if it moves with the stream and one step can hold both."""
    fields = words(stream)
    low, high = min(address, fields[p.STREAM_LOW]), max(end, fields[p.STREAM_HIGH])
    if fields[p.STREAM_TABLE]:
        fits = high - low <= fields[p.STREAM_HIGH] - fields[p.STREAM_LOW] + end - address + RECORD_BYTES
    else:
        fits = high - low <= abs(stride)
    if fits and stride == fields[p.STREAM_STRIDE]:
        fields[p.STREAM_LOW], fields[p.STREAM_HIGH] = low, high
    return bool(fits and stride == fields[p.STREAM_STRIDE])


@kernel
def _find_table(arena: int, stream: int) -> None:
    """Look for a load of an index, or better a pointer, that has changed in proportion to the stream."""
    fields = words(stream)
    for index in range(words(arena)[layout.OPEN_WINDOW_COUNT]):
        record = _observed_load(arena, index)
        if record and 4 <= abs(words(record)[p.SITE_STRIDE]) <= 8 and fields[p.STREAM_SCALE] != 1:
            table, stride = words(record)[p.SITE_FIRST], words(record)[p.SITE_STRIDE]
            change = index_at(arena, table, stride) - index_at(arena, table - stride, stride)
            if change and fields[p.STREAM_STRIDE] % change == 0 and fields[p.STREAM_STRIDE] // change > 0:
                fields[p.STREAM_TABLE], fields[p.STREAM_TABLE_STRIDE] = table, stride
                fields[p.STREAM_SCALE] = fields[p.STREAM_STRIDE] // change


@kernel
def _stream_for(arena: int, stride: int, address: int, end: int) -> int:
    """The stream that an access belongs to, which may be a new one. 0 if it belongs to none."""
    context = context_of(arena)
    own, pattern = words(context), words(words(context)[p.PLAN])[p.PLAN_PATTERN]
    for index in range(own[p.STREAM_COUNT] - 1, -1, -1):
        stream = stream_at(context, index)
        is_inside = words(stream)[p.STREAM_LOW] <= address and end <= _extent(stream)
        if _join(stream, stride, address, end) or is_inside:
            return stream
    if not stride or own[p.STREAM_COUNT] == p.MOST_STREAMS:
        return 0
    stream = stream_at(context, own[p.STREAM_COUNT])
    fields = words(stream)
    fields[p.STREAM_LOW], fields[p.STREAM_HIGH], fields[p.STREAM_STRIDE] = address, end, stride
    fields[p.STREAM_TABLE] = fields[p.STREAM_SCALE] = 0
    if pattern == p.FROM_INDEX:
        _find_table(arena, stream)
    own[p.STREAM_COUNT] += 1
    return stream


@kernel
def _add_scratch(context: int, page: int) -> bool:
    own = words(context)
    for index in range(own[p.SCRATCH_COUNT] - 1, -1, -1):
        if own[p.SCRATCH + index] == page:
            return True
    if own[p.SCRATCH_COUNT] == p.MOST_PRIVATE_PAGES // 2:
        return False
    own[p.SCRATCH + own[p.SCRATCH_COUNT]] = page
    own[p.SCRATCH_COUNT] += 1
    return True


@kernel
def _follow(arena: int, site: int, stride: int, address: int, end: int) -> bool:
    """Narrow a window, so that the site asks again when it leaves its stream or its page."""
    context, stream = context_of(arena), _stream_for(arena, stride, address, end)
    if stream:
        fields = words(stream)
        if fields[p.STREAM_TABLE] and end >= fields[p.STREAM_HIGH]:  # only misses show how long a row is
            fields[p.STREAM_HIGH] += (end - fields[p.STREAM_LOW]) // 16
        narrow_window(arena, site, fields[p.STREAM_LOW], max(end, _extent(stream)))
        return True
    narrow_window(arena, site, address & -PAGE, end + PAGE - 1 & -PAGE)
    return (
        not stride
        and _add_scratch(context, address >> PAGE_BITS)
        and _add_scratch(context, end - 1 >> PAGE_BITS)
    )


@kernel
def _stride_from_another_store(context: int, address: int, size: int) -> int:
    """Compilers give each branch a store of its own. Look for one that wrote an element earlier."""
    own, best = words(context), 0
    for store in range(own[p.STORES]):
        distance = address - own[p.STORES + 1 + store]
        if not distance:
            return 0
        for counter in range(words(own[p.PLAN])[p.PLAN_COUNTERS]):
            step = own[p.STEPS + counter]
            if (distance == step or distance == step * size) and abs(distance) > abs(best):
                best = distance
    return best


@export
def observe(arena: int, site: int, address: int, size: int) -> int:
    """The WIDEN of the two observed steps. The first has an even number."""
    context = context_of(arena)
    own, record = words(context), words(record_of(context, site))
    if not open_plain_window(arena, site, address, size):
        return 0
    stores, is_second_step = site >= layout.STORE_WINDOWS, own[p.STEP_NUMBER] & 1
    if record[p.SITE_STEP] != own[p.STEP_NUMBER]:
        ran_before = record[p.SITE_STEP] == own[p.STEP_NUMBER] - 1
        record[p.SITE_STRIDE] = address - record[p.SITE_FIRST] if ran_before else 0
        record[p.SITE_STEP], record[p.SITE_FIRST] = own[p.STEP_NUMBER], address
        if stores and is_second_step and not ran_before:
            record[p.SITE_STRIDE] = _stride_from_another_store(context, address, size)
        elif stores and not is_second_step and own[p.STORES] < p.MOST_STORES:
            own[p.STORES] += 1
            own[p.STORES + own[p.STORES]] = address
    stride = record[p.SITE_STRIDE]
    from_loads = words(own[p.PLAN])[p.PLAN_PATTERN] == p.FROM_LOADS
    if is_second_step and not own[p.OBSTACLE] and (stores or (from_loads and stride)):  # noqa: SIM102
        if not _follow(arena, site, 0 if stores and from_loads else stride, address, address + size):
            own[p.OBSTACLE] = p.SCATTERED
    return 1


@kernel
def _note_load(context: int, stream: int, address: int, stride: int) -> None:
    own, fields = words(context), words(stream)
    if address < fields[p.STREAM_LOW]:  # a step may read a little of its row before the part that it writes
        _join(stream, stride, address, address + 1)
    length, offset = abs(fields[p.STREAM_STRIDE]), address - fields[p.STREAM_LOW]
    if fields[p.STREAM_TABLE]:
        return
    step = offset // length * (1 if fields[p.STREAM_STRIDE] > 0 else -1)
    is_in_run = 0 < step < own[p.END] // words(own[p.PLAN])[p.PLAN_STEP]
    if not stride and is_in_run and (own[p.BARRIER] < 0 or step < own[p.BARRIER]):
        own[p.BARRIER] = step
    if stride == fields[p.STREAM_STRIDE] and 0 < abs(step) <= NEIGHBOUR_STEPS:
        own[p.OBSTACLE], words(own[p.PLAN])[p.PLAN_CULPRIT] = p.DEPENDENT, (MEMORY + address) // 8


@kernel
def consider_loads(arena: int) -> None:
    """After the second step, see how its loads lie against the streams."""
    context = context_of(arena)
    words(context)[p.BARRIER] = -1
    for index in range(words(arena)[layout.OPEN_WINDOW_COUNT]):
        record = _observed_load(arena, index)
        for stream in range(words(context)[p.STREAM_COUNT] if record else 0):
            load = words(record)
            _note_load(context, stream_at(context, stream), load[p.SITE_FIRST], load[p.SITE_STRIDE])


@kernel
def step_bytes(context: int) -> int:
    total = 0
    for index in range(words(context)[p.STREAM_COUNT]):
        total += _extent(stream_at(context, index)) - words(stream_at(context, index))[p.STREAM_LOW]
    return total


@kernel
def written_span(arena: int, stream: int, first: int, end: int) -> tuple[int, int]:
    """What a stream writes in the steps from `first` to `end`. With a table, that must be one step."""
    fields = words(stream)
    low, stride, table = fields[p.STREAM_LOW], fields[p.STREAM_STRIDE], fields[p.STREAM_TABLE]
    if not table and stride > 0:
        return low + first * stride, low + end * stride
    if not table:
        return low + (end - 1) * stride, low + (first - 1) * stride
    apart = fields[p.STREAM_TABLE_STRIDE]
    if not may_access(arena, 0, table + first * apart, abs(apart)):
        return 0, 0
    shift = (index_at(arena, table + first * apart, apart) - index_at(arena, table, apart)) * fields[
        p.STREAM_SCALE
    ]
    return low + shift, fields[p.STREAM_HIGH] + shift
