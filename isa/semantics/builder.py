"""llvmlite's builder, with quicker forms of the commonest instructions.

Its own take as long to build and print as LLVM takes to select instructions for them, and a first run waits
for that. These write their text at once, and leave the checking of types to LLVM's parser.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

from llvmlite import ir

_I1, _VOID, _LABEL, _POINTER = ir.IntType(1), ir.VoidType(), ir.LabelType(), ir.PointerType()
_PREDICATES = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_numbers = count()


class Label(ir.Block):  # type: ignore[misc]
    """A new basic block at the end of a function."""

    def __init__(self, function: Any) -> None:
        self.parent, self.type, self.scope = function, _LABEL, function.scope
        self.instructions: list[Any] = []
        self.terminator = None
        self._name = f"b{next(_numbers)}"
        function.blocks.append(self)

    def get_reference(self) -> str:
        return f"%{self._name}"

    def descr(self, lines: list[str]) -> None:
        lines.append("\n".join([f"{self._name}:", *map(str, self.instructions), ""]))


class _Instruction(ir.Value):  # type: ignore[misc]
    def __init__(self, kind: Any, opname: str, operands: Sequence[Any], rest: str) -> None:
        self.type, self.opname, self.operands = kind, opname, operands
        self._reference = f"%v{next(_numbers)}"
        self._text = f"{opname} {rest}" if kind is _VOID else f"{self._reference} = {opname} {rest}"

    def __str__(self) -> str:
        return self._text

    def get_reference(self) -> str:
        return self._reference

    def set_metadata(self, name: str, node: Any) -> None:
        self._text += f", !{name} {node.get_reference()}"


class _Call(_Instruction):
    def __init__(self, function: Any, arguments: Sequence[Any]) -> None:
        kind = function.ftype.return_type
        callee = f"{function.calling_convention} {kind!s} {function.get_reference()}"
        rest = f"{callee}({', '.join(map(_typed, arguments))})"
        super().__init__(
            _VOID if isinstance(kind, ir.VoidType) else kind, "call", (function, *arguments), rest
        )
        self.attributes: set[str] = set()
        self._call, self._text = self._text, ""  # attributes come before any metadata

    def __str__(self) -> str:
        return f"{self._call} {' '.join(sorted(self.attributes))}{self._text}"


def _typed(value: Any) -> str:
    return f"{value.type!s} {value.get_reference()}"


def _aligned(align: int | None) -> str:
    return f", align {align}" if align else ""


def _binary(opname: str) -> Callable[["Builder", Any, Any], Any]:
    def emit(self: "Builder", left: Any, right: Any) -> Any:
        assert left.type is right.type or left.type == right.type  # the text gives only one of them
        return self._add(left.type, opname, (left, right), f"{_typed(left)}, {right.get_reference()}")

    return emit


def _cast(opname: str) -> Callable[["Builder", Any, Any], Any]:
    def emit(self: "Builder", value: Any, kind: Any) -> Any:
        return (
            value if value.type == kind else self._add(kind, opname, (value,), f"{_typed(value)} to {kind!s}")
        )

    return emit


def _comparison(sign: str) -> Callable[["Builder", str, Any, Any], Any]:
    def emit(self: "Builder", operator: str, left: Any, right: Any) -> Any:
        kind = ir.VectorType(_I1, left.type.count) if isinstance(left.type, ir.VectorType) else _I1
        predicate = sign * (operator not in ("==", "!=")) + _PREDICATES[operator]
        return self._add(kind, "icmp", (left, right), f"{predicate} {_typed(left)}, {right.get_reference()}")

    return emit


class Builder(ir.IRBuilder):  # type: ignore[misc]
    add, sub, mul, and_, or_, xor = map(_binary, ("add", "sub", "mul", "and", "or", "xor"))
    shl, lshr, ashr = map(_binary, ("shl", "lshr", "ashr"))
    trunc, zext, sext, bitcast = map(_cast, ("trunc", "zext", "sext", "bitcast"))
    icmp_signed, icmp_unsigned = map(_comparison, "su")

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        operands = condition, if_true, if_false
        return self._add(if_true.type, "select", operands, ", ".join(map(_typed, operands)))

    def gep(self, pointer: Any, indices: Sequence[Any], source_etype: Any = None) -> Any:
        if source_etype is None:
            return super().gep(pointer, indices)
        operands = pointer, *indices
        rest = f"{source_etype!s}, {', '.join(map(_typed, operands))}"
        return self._add(_POINTER, "getelementptr", operands, rest)

    def load(self, pointer: Any, align: int | None = None, typ: Any = None) -> Any:
        kind = pointer.type.pointee if typ is None else typ
        return self._add(
            kind, "load", (pointer,), f"{kind!s}, ptr {pointer.get_reference()}{_aligned(align)}"
        )

    def store(self, value: Any, pointer: Any, align: int | None = None) -> Any:
        rest = f"{_typed(value)}, ptr {pointer.get_reference()}{_aligned(align)}"
        return self._add(_VOID, "store", (value, pointer), rest)

    def call_function(self, function: Any, arguments: Sequence[Any]) -> Any:
        self._insert(call := _Call(function, arguments))
        return call

    def branch(self, target: Any) -> Any:
        return self._terminate((target,), f"label {target.get_reference()}")

    def cbranch(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        rest = f"{_typed(condition)}, label {if_true.get_reference()}, label {if_false.get_reference()}"
        return self._terminate((condition, if_true, if_false), rest)

    def _terminate(self, operands: Sequence[Any], rest: str) -> Any:
        return self._set_terminator(_Instruction(_VOID, "br", operands, rest))

    def _add(self, kind: Any, opname: str, operands: Sequence[Any], rest: str) -> Any:
        self._insert(instruction := _Instruction(kind, opname, operands, rest))
        return instruction
