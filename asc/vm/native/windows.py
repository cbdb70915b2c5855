"""The bounds check. Each access site has a window, within which it needs to ask nobody.

A miss calls the arena's WIDEN function, which grants a new window or refuses. Whoever needs to know
about accesses closes the windows and grants them sparingly, so the check that safety needs anyway
also finds the pages that are written and the ranges that are read.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.layout import PAGE, PAGE_BITS, SHORT_ACCESS_BYTES, WINDOW_HIGH, WINDOW_LOW, WINDOW_ROOM, Form
from asc.vm.native import misses
from asc.vm.native.core import Core
from isa.semantics import host
from isa.semantics.values import I32, I64, POINTER, Value

WIDEN_TYPE = ir.FunctionType(I64, [POINTER, I64, I64, I64])  # (arena, window, address, size) -> granted
Check = Callable[[Core, Value | int, Value, Value, Any, Form], None]

# Scattered stores would miss for ever. After about a millisecond of that, whole extents count as written.
REPEAT_MISS_LIMIT = 1 << 16


def check(core: Core, window: Value | int, address: Value, size: Value, refused: Any, form: Form) -> None:
    """Go on if `size` bytes at `address` may be accessed, and otherwise branch to `refused`."""
    code = core.code
    miss, granted = code.label(), code.label()
    if form is Form.PLAIN and size.constant is not None and size.constant <= SHORT_ACCESS_BYTES[form]:
        distance = _distance(core, window, address)
        code.branch(distance >= core.window(window, WINDOW_ROOM).get(), miss, granted, rare=True)
        code.place(miss)
    else:
        # The signed comparison rejects the addresses at which the end could wrap around.
        code.escape_if(address.less_signed(core.window(window, WINDOW_LOW).get()), miss)
        code.branch(address + size > core.window(window, WINDOW_HIGH).get(), miss, granted, rare=True)
        code.place(miss)
        distance = _distance(core, window, address)
    code.branch(misses.is_refused(core, address.like(window), distance, size), refused, granted, rare=True)
    code.place(granted)


def ask(core: Core, window: Value | int, address: Value, size: Value, refused: Any, _: Form) -> None:
    """As `check`, in less code and more time."""
    distance = _distance(core, window, address)
    core.code.escape_if(misses.is_refused(core, address.like(window), distance, size), refused)


def lacks_room(core: Core, window: Value | int, address: Value) -> Value:
    """If not, a short access is allowed, and a tracked load need not mark."""
    return _distance(core, window, address) >= core.window(window, WINDOW_ROOM).get()


def is_marking(core: Core, window: Value | int) -> Value:
    return core.window(window, WINDOW_ROOM).get().equals(0)


def _distance(core: Core, window: Value | int, address: Value) -> Value:
    if getattr(address.ir, "opname", "") == "add":  # or LLVM adds the offset last, which takes longer
        address = host.opaque(address)
    return address - core.window(window, WINDOW_LOW).get()


def define_widen(module: Any) -> None:
    """The plain answer to a miss: the whole extent or, for stores within an epoch, its stamped pages."""
    core = Core.of_new_function(module, "asc_widen", WIDEN_TYPE)
    code = core.code
    _, window, address, size = code.arguments
    stores, end = window >= layout.STORE_WINDOWS, address + size
    extent = _find_extent(core, stores, address)
    start, stop = (core.window(extent, word).get() for word in (layout.EXTENT_START, layout.EXTENT_END))
    with code.when((address < start) | (address >= stop) | (end > stop)):
        code.give(0)
    old_low, old_high = core.window(window, WINDOW_LOW).get(), core.window(window, WINDOW_HIGH).get()
    with code.when(old_high.equals(0)):
        count = core.word(layout.OPEN_WINDOW_COUNT)
        core.window(count.get() * 8 + layout.OPEN_WINDOWS, 0).set(window)
        count.set(count.get() + 1)

    def grant(low: Value, high: Value) -> None:
        core.window(window, WINDOW_LOW).set(low)
        core.window(window, WINDOW_HIGH).set(high)
        slack = SHORT_ACCESS_BYTES[Form.PLAIN] - 1
        core.window(window, WINDOW_ROOM).set((high - low).maximum(slack) - slack)
        code.give(1)

    epoch, stamp = core.word(layout.EPOCH).get(), core.window(extent, layout.EXTENT_STAMP)
    with code.when(~stores | epoch.equals(0) | stamp.get().equals(epoch)):
        grant(start, stop)
    repeats = core.word(layout.REPEAT_MISSES)
    with code.when(_stamp(core, address, end, epoch).equals(0)):
        repeats.set(repeats.get() + 1)
        with code.when(repeats.get() > REPEAT_MISS_LIMIT):
            _stamp(core, start, stop, epoch)
            stamp.set(epoch)
            grant(start, stop)
    low, high = (address & -PAGE).maximum(start), ((end + (PAGE - 1)) & -PAGE).minimum(stop)
    with code.when((old_low <= high) & (low <= old_high) & old_high.differs(0)):
        grant(low.minimum(old_low), high.maximum(old_high))
    grant(low, high)


def _find_extent(core: Core, stores: Value, address: Value) -> Value:
    """The last extent that starts at or below the address, or else the first."""
    code = core.code
    table = stores.select(layout.WRITABLE_EXTENTS, layout.READABLE_EXTENTS)
    first = code.variable(code.constant(0))
    count = code.variable(core.word(stores.select(layout.WRITABLE_COUNT, layout.READABLE_COUNT)).get())
    with code.when(count.get().equals(0)):
        code.give(0)
    with code.repeat_while(lambda: count.get() > 1):
        half = count.get() >> 1
        middle = first.get() + half
        start = core.window(table + middle * layout.EXTENT_BYTES, layout.EXTENT_START).get()
        first.set((start <= address).select(middle, first.get()))
        count.set(count.get() - half)
    return table + first.get() * layout.EXTENT_BYTES


def _stamp(core: Core, start: Value, end: Value, epoch: Value) -> Value:
    """Give the pages of a range the epoch as their version, and count those that did not have it."""
    code = core.code
    page, fresh = code.variable(start >> PAGE_BITS), code.variable(code.constant(0))
    with code.repeat_while(lambda: page.get() << PAGE_BITS < end):
        version = core.cell(page.get() * 4 + layout.PAGE_VERSIONS, "window", I32)
        fresh.set(fresh.get() + version.get().differs(epoch.low(32)).unsigned())
        version.set(epoch.low(32))
        group = page.get() >> layout.GROUP_BITS
        core.cell(group * 4 + layout.GROUP_VERSIONS, "window", I32).set(epoch.low(32))
        page.set(page.get() + 1)
    core.word(layout.STAMPS).set(core.word(layout.STAMPS).get() + fresh.get())
    return fresh.get()
