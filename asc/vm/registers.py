"""A VM's registers by name."""

import operator
import struct
from typing import Any, Self

from asc.vm import layout
from asc.vm.state import State
from isa.encoding.names import FLOAT_REGISTERS, INTEGER_REGISTERS

WORD_NAMES = (*INTEGER_REGISTERS, *FLOAT_REGISTERS, "status", "pc")


class Registers(dict[str, int]):
    """Their values at one moment; floating-point registers give their bits. Assignments reach the state."""

    def __init__(self, state: State) -> None:
        super().__init__(zip(WORD_NAMES, state.words, strict=True))
        self._state = state

    def __setitem__(self, name: str, value: float) -> None:
        """A floating-point register also takes a float, as a double."""
        if name not in WORD_NAMES:
            raise KeyError(f"there is no register {name!r}; choose from {', '.join(WORD_NAMES)}")
        if isinstance(value, float) and name in FLOAT_REGISTERS:
            (value,) = struct.unpack("Q", struct.pack("d", value))
        if not hasattr(value, "__index__") or not -(1 << 63) <= (word := operator.index(value)) < 1 << 64:
            raise ValueError(f"{name} holds an integer of 64 bits, and not {value!r}")
        if name == WORD_NAMES[0] and word:
            raise ValueError(f"{name} is always 0")
        if name == "pc" and not (word % 2 == 0 and self._state.memory.mapping_at(word)):
            raise ValueError(f"no instruction can lie at {word:#x}")
        self._state.words[WORD_NAMES.index(name)] = word = word & layout.WORD_MASK
        super().__setitem__(name, word)

    def update(self, *others: Any, **values: Any) -> None:
        for name, value in dict(*others, **values).items():
            self[name] = value

    def __ior__(self, values: Any) -> Self:  # type: ignore[override, misc]  # dict's is overloaded
        self.update(values)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is a plain dictionary."""
        return dict, (dict(self),)
