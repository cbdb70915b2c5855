"""Each instruction's meaning, written once, as a function that emits LLVM IR through a Hart."""

# Importing these registers their meanings.
from isa.semantics import atomic, bits, control, conversions, floating, integer, multiply  # noqa: F401
from isa.semantics.hart import MEANINGS, Hart, Trap

__all__ = ["MEANINGS", "Hart", "Trap"]
