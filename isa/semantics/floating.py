"""The F and D extensions, but for their conversions."""

from collections.abc import Callable
from functools import partial

from isa.semantics import host, rounding
from isa.semantics.formats import (
    DOUBLE,
    FORMATS,
    SINGLE,
    Format,
    bits_of,
    exact_operand,
    format_of,
    hold,
    is_nan,
    operand,
    parts_of,
)
from isa.semantics.hart import Hart, meaning
from isa.semantics.rounding import Rounded
from isa.semantics.values import I64, Code, Value, came_out_nan

_SOURCES = "rs1", "rs2", "rs3"


def in_both_formats(stem: str, function: Callable[..., None], **options: object) -> None:
    for form in FORMATS:
        meaning(f"{stem}.{form.letter}")(partial(function, form=form, **options))


def operands(hart: Hart, form: Format, count: int) -> list[Value]:
    return [operand(hart.read(field, floating=True), form) for field in _SOURCES[:count]]


meaning("fld")(lambda hart: hart.write(hart.load(64), floating=True))
meaning("fsd")(lambda hart: hart.store(hart.read("rs2", floating=True)))
meaning("flw")(lambda hart: hart.write(hold(hart.load(32).reinterpret(SINGLE.kind)), floating=True))
meaning("fsw")(lambda hart: hart.store(hart.read("rs2", floating=True).low(32)))
meaning("fmv.d.x")(lambda hart: hart.write(hart.rs1, floating=True))
meaning("fmv.x.d")(lambda hart: hart.write(hart.read("rs1", floating=True)))
meaning("fmv.w.x")(lambda hart: hart.write(hold(hart.rs1.low(32).reinterpret(SINGLE.kind)), floating=True))
meaning("fmv.x.w")(lambda hart: hart.write(hart.read("rs1", floating=True).low(32).signed()))


def _compute(hart: Hart, form: Format, operation: Rounded, count: int = 2) -> None:
    result = rounding.apply(hart, operation, form, numbers := operands(hart, form, count))
    hart.computed(result, numbers, None)
    hart.write(hold(result, is_raw=True), floating=True)


_ADD = Rounded("add", partial(host.arithmetic, "add"), lambda result, a, b: (result, None, a, b))
_SUB = Rounded("sub", partial(host.arithmetic, "sub"), lambda result, a, b: (a, None, result, b))
_MUL = Rounded("mul", partial(host.arithmetic, "mul"), lambda result, a, b: (a, b, result, None))
_DIV = Rounded("div", partial(host.arithmetic, "div"), lambda result, a, b: (result, b, a, None))
for _operation in (_ADD, _SUB, _MUL, _DIV):
    in_both_formats(f"f{_operation.name}", _compute, operation=_operation)
in_both_formats("fsqrt", _compute, operation=Rounded("sqrt", host.square_root, None), count=1)


def _flag_invalid_product(a: Value, b: Value) -> None:
    """Zero times infinity is invalid even beside a NaN. Beside a like infinity nothing else raises a flag."""
    form = format_of(a)
    infinity = (bits_of(a) ^ bits_of(b)) & 1 << form.bits - 1 | form.infinity
    host.multiply_add(a, b, infinity.reinterpret(form.kind), negates=False, subtracts=False)


def _multiply_add(a: Value, b: Value, c: Value) -> Value:
    result = host.multiply_add(a, b, c, negates=False, subtracts=False)
    with a.code.when(came_out_nan(result), rare=True):
        _flag_invalid_product(a, b)
    return result


_FUSED = Rounded("fma", _multiply_add, lambda result, a, b, c: (a, b, result, c.negated()))


def _fuse(hart: Hart, form: Format, negates: bool, subtracts: bool) -> None:
    a, b, c = operands(hart, form, 3)
    if rounding.follows_host(hart):
        result = host.multiply_add(a, b, c, negates, subtracts)
        hart.computed(result, [a, b, c], partial(_flag_invalid_product, a, b))
    else:
        signed = [a.negated() if negates else a, b, c.negated() if subtracts else c]
        result = rounding.apply(hart, _FUSED, form, signed)
    hart.write(hold(result, is_raw=True), floating=True)


in_both_formats("fmadd", _fuse, negates=False, subtracts=False)
in_both_formats("fmsub", _fuse, negates=False, subtracts=True)
in_both_formats("fnmsub", _fuse, negates=True, subtracts=False)
in_both_formats("fnmadd", _fuse, negates=True, subtracts=True)


def _inject_sign(hart: Hart, form: Format, sign: Callable[[Value, Value], Value]) -> None:
    a, b = (exact_operand(hart.read(field, floating=True), form) for field in _SOURCES[:2])
    hart.write(hold(hart.code.call(f"llvm.copysign.f{form.bits}", form.kind, [a, sign(a, b)])), floating=True)


def _copy_sign(hart: Hart, form: Format) -> None:
    """With one register twice it is a move, which need not look at the number."""
    source = hart.field("rs1").constant
    if source is None or source != hart.field("rs2").constant:
        _inject_sign(hart, form, lambda _, b: b)
    elif form is DOUBLE:
        hart.write(hart.read("rs1", floating=True), floating=True)
    else:
        parts = parts_of(hart.read("rs1", floating=True))
        hart.write(hold(parts.single, parts.is_raw), floating=True)


in_both_formats("fsgnj", _copy_sign)
in_both_formats("fsgnjn", _inject_sign, sign=lambda _, b: b.negated())
in_both_formats("fsgnjx", _inject_sign, sign=lambda a, b: (bits_of(a) ^ bits_of(b)).reinterpret(a.ir.type))


def _extreme(hart: Hart, form: Format, which: str, merge: Callable[[Value, Value], Value]) -> None:
    a, b = operands(hart, form, 2)

    def not_nan() -> Value:
        return is_nan(a).select(is_nan(b).select(form.nan(hart.code), b), a)

    def ordered() -> Value:
        # Of two zeros the host picks the second, so the two orders have both signs to merge.
        one, other = host.arithmetic(which, a, b), host.arithmetic(which, b, a)
        return merge(bits_of(one), bits_of(other)).reinterpret(form.kind)

    hart.write(hold(hart.code.unless_rare(host.unordered(a, b), not_nan, ordered)), floating=True)


in_both_formats("fmin", _extreme, which="min", merge=Value.__or__)
in_both_formats("fmax", _extreme, which="max", merge=Value.__and__)


def _compare(hart: Hart, form: Format, holds: Callable[[Value, Value], Value]) -> None:
    a, b = operands(hart, form, 2)
    hart.write(holds(a, b).unsigned())
    hart.compared(partial(host.unordered, a, b))


in_both_formats("feq", _compare, holds=host.equal)
in_both_formats("flt", _compare, holds=partial(host.less, or_equal=False))
in_both_formats("fle", _compare, holds=partial(host.less, or_equal=True))


def _classify(hart: Hart, form: Format) -> None:
    """Bits 0 to 7 go from minus infinity to infinity; 8 is a signalling NaN, and 9 a quiet one."""

    def body(code: Code, bits: Value) -> Value:
        size, rank = bits & (1 << form.bits - 1) - 1, code.constant(4)
        for least in (1, 1 << form.fraction_bits, form.infinity, form.infinity + 1, form.canonical_nan):
            rank += (size >= least).unsigned()
        return code.constant(1) << (bits.less_signed(0) & (rank < 8)).select(rank ^ 7, rank)

    bits = bits_of(exact_operand(hart.read("rs1", floating=True), form))
    hart.write(hart.inline_if_translated(f"asc_classify_{form.letter}", I64, [bits], body))


in_both_formats("fclass", _classify)
