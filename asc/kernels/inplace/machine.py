"""Runs a machine, and opens and closes its windows, from native code."""

from asc.kernels.entries import formats as f
from asc.kernels.inplace import formats as p
from asc.kernels.places import slot_of
from asc.kernels.raw import call, kernel, words
from asc.vm import layout
from asc.vm.layout import SLOT_COUNTDOWN, WINDOW_HIGH, WINDOW_LOW, WINDOW_ROOM, Stop

WATCH, FUEL, UNDECODED = int(Stop.WATCH), int(Stop.FUEL), int(Stop.UNDECODED)
BAD_LOAD, BAD_STORE = int(Stop.BAD_LOAD), int(Stop.BAD_STORE)

_SLACK_BYTES = layout.SHORT_ACCESS_BYTES[layout.Form.PLAIN] - 1


@kernel
def is_refusal(stop: int) -> bool:
    return BAD_LOAD <= stop <= BAD_STORE


@kernel
def context_of(arena: int) -> int:
    return int(words(arena)[f.IN_PLACE])


@kernel
def countdown(arena: int, pc: int) -> int:
    return int(words(slot_of(arena, pc))[SLOT_COUNTDOWN])


@kernel
def set_countdown(arena: int, pc: int, value: int) -> None:
    """The machine makes `value` - 1 crossings, and stops before the next. With 0 it never stops."""
    words(slot_of(arena, pc))[SLOT_COUNTDOWN] = value


@kernel
def execute(arena: int, fuel: int) -> int:
    """Run to the next stop. The instructions count as EXECUTED, and not against the caller's fuel."""
    core = words(arena)
    kept, core[layout.FUEL] = core[layout.FUEL], fuel
    stop = call(core[layout.RUN], (arena, 1))
    words(context_of(arena))[p.EXECUTED] += fuel - core[layout.FUEL]
    core[layout.FUEL] = kept
    return stop


@kernel
def close_windows(arena: int) -> None:
    core = words(arena)
    for index in range(core[layout.OPEN_WINDOW_COUNT]):
        window = words(arena + words(arena + layout.OPEN_WINDOWS)[index])
        window[WINDOW_HIGH] = window[WINDOW_ROOM] = 0
    core[layout.OPEN_WINDOW_COUNT] = 0


@kernel
def open_window(arena: int, site: int, low: int, high: int) -> int:
    core, window = words(arena), words(arena + site)
    if not window[WINDOW_HIGH]:
        words(arena + layout.OPEN_WINDOWS)[core[layout.OPEN_WINDOW_COUNT]] = site
        core[layout.OPEN_WINDOW_COUNT] += 1
    window[WINDOW_LOW], window[WINDOW_HIGH] = low, high
    window[WINDOW_ROOM] = max(high - low - _SLACK_BYTES, 0)
    return 1


@kernel
def open_plain_window(arena: int, site: int, address: int, size: int) -> bool:
    """What the mappings allow. For a store, this also gives the pages a new version."""
    return call(words(arena)[layout.PLAIN_WIDEN], (arena, site, address, size)) != 0


@kernel
def narrow_window(arena: int, site: int, low: int, high: int) -> int:
    window = words(arena + site)
    return open_window(arena, site, max(low, window[WINDOW_LOW]), min(high, window[WINDOW_HIGH]))


@kernel
def refuse(arena: int, site: int) -> int:
    """Leave a site's window empty, but on the list of those that are open."""
    window = words(arena + site)
    window[WINDOW_LOW], window[WINDOW_ROOM] = window[WINDOW_HIGH], 0
    return 0


@kernel
def allowed_span(arena: int, stores: int, address: int, size: int) -> tuple[int, int]:
    """Ask the mappings on behalf of no instruction. The window that they grant, or an empty one."""
    site = layout.STORE_WINDOWS if stores else layout.LOAD_WINDOWS
    is_allowed = address >= 0 and open_plain_window(arena, site, address, size)
    low, high = words(arena + site)[WINDOW_LOW], words(arena + site)[WINDOW_HIGH]
    refuse(arena, site)
    return (low, high) if is_allowed else (0, 0)


@kernel
def may_access(arena: int, stores: int, address: int, size: int) -> bool:
    return allowed_span(arena, stores, address, size)[1] != 0
