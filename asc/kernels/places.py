"""What several kernels need to find their way in the arena and in entries."""

from asc.kernels.entries import formats as f
from asc.kernels.raw import kernel
from asc.vm import layout


@kernel
def slot_index(pc: int) -> int:
    return pc >> 1 & layout.SLOT_COUNT - 1


@kernel
def slot_of(arena: int, pc: int) -> int:
    return arena + layout.SLOTS + slot_index(pc) * layout.SLOT_BYTES


@kernel
def run_count(header: int) -> int:
    """How many words a run of memory holds."""
    return header >> f.RUN_COUNT_SHIFT & f.RUN_LONGEST
