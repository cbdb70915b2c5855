"""Each instruction's meaning, written once, as a function that emits LLVM IR through a Hart."""

from isa.semantics import integer, multiply  # noqa: F401 (they register their meanings)
from isa.semantics.hart import MEANINGS, Hart, Trap

__all__ = ["MEANINGS", "Hart", "Trap"]
