"""Calls one function of the guest again and again, as a scout does to move a random generator on."""

from asc.kernels.entries import formats as f
from asc.kernels.raw import call, export, words
from asc.vm import layout
from asc.vm.layout import PC, Stop

_WATCH, _UNDECODED = int(Stop.WATCH), int(Stop.UNDECODED)


@export
def repeat_call(arena: int, translated: int) -> int:
    """A Driver. Each call begins with the registers in INITIAL and returns to 0, where the pc is at first."""
    core = words(arena)
    while core[f.CALLS_LEFT]:
        if not core[PC]:
            for register in range(f.CALL_REGISTERS):
                core[register] = core[f.INITIAL + register]
            core[PC] = core[f.INITIAL + PC]
        stop = call(core[layout.RUN], (arena, translated))
        if stop != _UNDECODED or core[PC]:
            return stop
        core[f.CALLS_LEFT] -= 1
    return _WATCH
