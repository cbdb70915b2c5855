"""The arena, as emitted code sees it."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from asc.vm import layout
from asc.vm.layout import Form
from asc.vm.placeholders import is_placeholder
from isa.semantics.formats import DOUBLE, SINGLE
from isa.semantics.hart import rounding_mode
from isa.semantics.host import HOST_ROUNDING_MODES
from isa.semantics.values import I8, I64, POINTER, Code, Value, add_attributes


def register_type(number: int) -> Any:
    return DOUBLE.kind if number >= layout.FLOAT_REGISTERS else I64


# The busiest registers stay in the host's, and out of date in the arena, until the interpreter takes over.
# A host makes only about one store a cycle, and would spill any more integer registers than these.
PINNED = layout.RA, layout.SP, layout.FP, layout.S1, layout.A0, layout.A1, layout.A5, layout.FA0
_PINNED_TYPES = [register_type(number) for number in PINNED]
# Translated code takes (pc, fuel, the pinned registers, arena), and gives all of those but the arena.
REGION_TYPE = ir.FunctionType(
    ir.LiteralStructType([I64, I64, *_PINNED_TYPES]), [I64, I64, *_PINNED_TYPES, POINTER]
)
REGION_CONVENTION = "x86_regcallcc"  # it returns many values, each in the register that it came in
KEEPS_NO_REGISTERS = '"no_callee_saved_registers"'

# What LLVM may assume not to overlap: each kind of data, and the kind that includes it.
_ALIAS_TREE = {
    **dict.fromkeys(("register", "slot", "row", "data"), ""),
    **dict.fromkeys(("window", "memory", "mark"), "data"),
}


class Cell:
    """A typed place in the arena."""

    def __init__(self, core: "Core", offset: Value | int, kind: Any, alias: str) -> None:
        self._core, self._code, self._offset = core, core.code, offset
        self._kind, self._tag = kind, core.alias_tag(alias)
        self._alignment = 1 if alias in ("memory", "mark") or kind != I64 else 8

    @property
    def _pointer(self) -> Any:
        return self._core.pointer(self._offset).ir

    def get(self) -> Value:
        load = self._code.builder.load(self._pointer, align=self._alignment, typ=self._kind)
        load.set_metadata("tbaa", self._tag)
        return self._code.wrap(load)

    def set(self, value: Value | int) -> None:
        value = value if isinstance(value, Value) else self._code.constant(value, self._kind.width)
        self._code.builder.store(value.ir, self._pointer, self._alignment).set_metadata("tbaa", self._tag)


class Core:
    """Wraps a function whose only pointer parameter is the arena."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.arena = next(argument for argument in code.arguments if argument.ir.type == POINTER)
        self._tags: dict[str, Any] = {}
        self._pointers: dict[int, Value] = {}

    @classmethod
    def of_new_function(cls, module: Any, name: str, kind: Any, defines_subroutines: bool = True) -> "Core":
        function = ir.Function(module, kind, name)
        function.attributes.add("nounwind")
        return cls(Code(function, defines_subroutines))

    def pointer(self, offset: Value | int) -> Value:
        index = offset if isinstance(offset, Value) else self.code.constant(offset)
        # LLVM folds a placeholder into an access only if the two are in one block.
        if (known := index.constant) is None or is_placeholder(known):
            return self._offset(self.code.builder, index)
        if known not in self._pointers:  # a first run waits for every instruction that is emitted
            with self.code.at_start() as builder:
                self._pointers[known] = self._offset(builder, index)
        return self._pointers[known]

    def _offset(self, builder: Any, index: Value) -> Value:
        return self.code.wrap(builder.gep(self.arena.ir, [index.ir], source_etype=I8))

    def cell(self, offset: Value | int, alias: str, kind: Any = I64) -> Cell:
        return Cell(self, offset, kind, alias)

    def word(self, index: Value | int) -> Cell:
        """A word of the control block."""
        return self.cell(index * 8, "register")

    def register(self, number: int) -> Cell:
        """A guest register, in the type that suits the host's registers."""
        return self.cell(number * 8, "register", register_type(number))

    def slot_of(self, pc: Value) -> Value:
        return (pc >> 1) % layout.SLOT_COUNT * layout.SLOT_BYTES + layout.SLOTS

    def slot(self, slot: Value | int, word: int) -> Cell:
        return self.cell(slot + 8 * word, "slot")

    def window(self, window: Value | int, word: int) -> Cell:
        return self.cell(window + 8 * word, "window")

    def memory(self, address: Value, bits: int) -> Cell:
        return self.cell(address + layout.MEMORY, "memory", ir.IntType(bits))

    def float_memory(self, address: Value, bits: int) -> Cell:
        """The same bytes as `memory`, for a load that is to go straight to a float register of the host."""
        return self.cell(address + layout.MEMORY, "memory", (DOUBLE if bits == DOUBLE.bits else SINGLE).kind)

    def write_marks(self, address: Value, bits: int, lanes: int = 0) -> Cell:
        return self._marks(address + layout.WRITE_MARKS, bits, lanes)

    def read_marks(self, address: Value, bits: int, lanes: int = 0) -> Cell:
        return self._marks(address + layout.READ_MARKS, bits, lanes)

    def _marks(self, offset: Value, bits: int, lanes: int) -> Cell:
        kind = ir.IntType(bits)
        return self.cell(offset, "mark", ir.VectorType(kind, lanes) if lanes else kind)

    def counts_crossing(self, slot: Value | int, sp: Value) -> Value:
        return sp >= self.slot(slot, layout.SLOT_DEPTH).get()

    def rounds_as_host(self, status: Value) -> Value:
        return rounding_mode(status) < HOST_ROUNDING_MODES

    def entry(self, slot: Value | int, form: Form) -> Value:
        return self.slot(slot, layout.SLOT_ENTRY + form).get()

    def address_of(self, function: Any) -> Value:
        return self.code.wrap(self.code.builder.ptrtoint(function, I64))

    def call_address(self, address: Value, kind: Any, arguments: Sequence[Value], **options: Any) -> Any:
        builder = self.code.builder
        callee = builder.inttoptr(address.ir, kind.as_pointer())
        return builder.call(callee, [value.ir for value in arguments], **options)

    def call_region(self, entry: Value, arguments: Sequence[Value], tail: str = "") -> Any:
        arguments = [*arguments, self.arena]
        call = self.call_address(entry, REGION_TYPE, arguments, cconv=REGION_CONVENTION, tail=tail)
        add_attributes(call, KEEPS_NO_REGISTERS)
        return call

    def unpack(self, result: Any) -> list[Value]:
        return [self.code.wrap(self.code.builder.extract_value(result, at)) for at in range(len(result.type))]

    def host_stack(self) -> Value:
        """About where the host's stack pointer is."""
        frame = self.code.call("llvm.addressofreturnaddress.p0", POINTER, [])
        return self.code.wrap(self.code.builder.ptrtoint(frame.ir, I64))

    def alias_tag(self, name: str) -> Any:
        if name not in self._tags:
            node = self._alias_node(name)
            self._tags[name] = self.code.module.add_metadata([node, node, I64(0)])
        return self._tags[name]

    def _alias_node(self, name: str) -> Any:
        fields = [name, self._alias_node(_ALIAS_TREE[name]), I64(0)] if name else ["arena"]
        return self.code.module.add_metadata(fields)
