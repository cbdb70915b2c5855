"""The F and D extensions, but for their conversions."""

from collections.abc import Callable
from functools import partial

from isa.semantics import host, rounding
from isa.semantics.formats import (
    FORMATS,
    SINGLE,
    Format,
    Held,
    bits_of,
    exact_operand,
    format_of,
    operand,
)
from isa.semantics.hart import Hart, meaning
from isa.semantics.rounding import Rounded
from isa.semantics.values import I64, Code, Value

_SOURCES = "rs1", "rs2", "rs3"


def in_both_formats(stem: str, function: Callable[..., None], **options: object) -> None:
    for form in FORMATS:
        meaning(f"{stem}.{form.letter}")(partial(function, form=form, **options))


def operands(hart: Hart, form: Format, count: int) -> list[Value]:
    return [operand(hart.read_number(field, form.bits), form) for field in _SOURCES[:count]]


meaning("fld")(lambda hart: hart.write(hart.load(64), floating=True))
meaning("fsd")(lambda hart: hart.store(hart.read("rs2", floating=True)))
meaning("flw")(lambda hart: hart.write(Held(hart.load(32).reinterpret(SINGLE.kind)), floating=True))
meaning("fsw")(lambda hart: hart.store(hart.read("rs2", floating=True).low(32)))
meaning("fmv.d.x")(lambda hart: hart.write(hart.rs1, floating=True))
meaning("fmv.x.d")(lambda hart: hart.write(hart.read("rs1", floating=True)))
meaning("fmv.w.x")(lambda hart: hart.write(Held(hart.rs1.low(32).reinterpret(SINGLE.kind)), floating=True))
meaning("fmv.x.w")(lambda hart: hart.write(hart.read("rs1", floating=True).low(32).signed()))


def _compute(hart: Hart, form: Format, operation: Rounded, count: int = 2) -> None:
    result = rounding.apply(hart, operation, form, numbers := operands(hart, form, count))
    hart.computed(result, numbers, None)
    hart.write(Held(result, is_raw=True), floating=True)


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
    host.multiply_add(a, b, infinity.reinterpret(form.kind))


def _multiply_add(a: Value, b: Value, c: Value) -> Value:
    result = host.multiply_add(a, b, c)
    with a.code.when(host.came_out_nan(result), rare=True):
        _flag_invalid_product(a, b)
    return result


_FUSED = Rounded("fma", _multiply_add, lambda result, a, b, c: (a, b, result, c.negated()))


def _fuse(hart: Hart, form: Format, negates: bool, subtracts: bool) -> None:
    a, b, c = operands(hart, form, 3)
    signed = [a.negated() if negates else a, b, c.negated() if subtracts else c]
    if rounding.follows_host(hart):
        result = host.multiply_add(*signed)
        hart.computed(result, [a, b, c], partial(_flag_invalid_product, a, b))
    else:
        result = rounding.apply(hart, _FUSED, form, signed)
    hart.write(Held(result, is_raw=True), floating=True)


in_both_formats("fmadd", _fuse, negates=False, subtracts=False)
in_both_formats("fmsub", _fuse, negates=False, subtracts=True)
in_both_formats("fnmsub", _fuse, negates=True, subtracts=False)
in_both_formats("fnmadd", _fuse, negates=True, subtracts=True)


def _inject_sign(
    hart: Hart, form: Format, sign: Callable[[Value, Value], Value], if_same: Callable[[Hart, Held], Held]
) -> None:
    """With one register twice it is a move, a negation or an absolute value."""
    source, registers = (
        hart.field("rs1").constant,
        [hart.read_number(field, form.bits) for field in _SOURCES[:2]],
    )
    if source is None or source != hart.field("rs2").constant:
        a, b = (exact_operand(register, form) for register in registers)
        hart.write(Held(hart.code.intrinsic("copysign", form.kind, [a, sign(a, b)])), floating=True)
    elif isinstance(register := registers[0], Held) and register.form is form:
        hart.write(if_same(hart, register), floating=True)
    else:
        hart.write(if_same(hart, Held(exact_operand(register, form))), floating=True)


def _absolute(hart: Hart, register: Held) -> Held:
    """The canonical NaN is positive, so a raw number may stay raw."""
    size = hart.code.intrinsic("fabs", register.form.kind, [register.number])
    if register.is_raw:
        hart.computed(size, [register.number], None)
    return Held(size, register.is_raw)


def _product_of_signs(a: Value, b: Value) -> Value:
    return (bits_of(a) ^ bits_of(b)).reinterpret(a.kind)


in_both_formats("fsgnj", _inject_sign, sign=lambda _, b: b, if_same=lambda _, register: register)
in_both_formats(
    "fsgnjn",
    _inject_sign,
    sign=lambda _, b: b.negated(),
    if_same=lambda _, register: Held(register.exact.negated()),
)
in_both_formats("fsgnjx", _inject_sign, sign=_product_of_signs, if_same=_absolute)


def _extreme(hart: Hart, form: Format, which: str, merge: Callable[[Value, Value], Value]) -> None:
    """Two zeros are equal, and `merge` gives the sign of the result."""
    a, b = operands(hart, form, 2)

    def in_general() -> Value:
        is_a_number, is_b_number = (host.compare_quietly("ord", number, number) for number in (a, b))
        keeps_a = host.compare_quietly("ule" if which == "min" else "uge", a, b) & is_a_number
        keeps_b = host.compare_quietly("uge" if which == "min" else "ule", a, b) & is_b_number
        neutral = 0 if which == "min" else -1
        merged = merge(keeps_a.select(bits_of(a), neutral), keeps_b.select(bits_of(b), neutral))
        return (is_a_number | is_b_number).select(merged, form.canonical_nan).reinterpret(form.kind)

    def ordered() -> Value:
        one, other = host.extreme(which, a, b), host.extreme(which, b, a)
        return merge(bits_of(one), bits_of(other)).reinterpret(form.kind)

    if host.fits_register(a) and host.fits_register(b):
        result = hart.code.unless_rare(host.compare_quietly("uno", a, b).in_any_lane(), in_general, ordered)
    else:
        result = in_general()
    hart.write(Held(result), floating=True)


in_both_formats("fmin", _extreme, which="min", merge=Value.__or__)
in_both_formats("fmax", _extreme, which="max", merge=Value.__and__)


def _compare(hart: Hart, form: Format, holds: Callable[[Value, Value], Value]) -> None:
    a, b = operands(hart, form, 2)
    hart.write(holds(a, b).unsigned())


in_both_formats("feq", _compare, holds=partial(host.compare_quietly, "oeq"))
in_both_formats("flt", _compare, holds=partial(host.less, or_equal=False))
in_both_formats("fle", _compare, holds=partial(host.less, or_equal=True))


def _classify(hart: Hart, form: Format) -> None:
    """Bits 0 to 7 go from minus infinity to infinity; 8 is a signalling NaN, and 9 a quiet one."""

    def body(code: Code, bits: Value) -> Value:
        size, rank = bits & (1 << form.bits - 1) - 1, code.constant(4)
        for least in (1, 1 << form.fraction_bits, form.infinity, form.infinity + 1, form.canonical_nan):
            rank += (size >= least).unsigned()
        return code.constant(1) << (bits.less_signed(0) & (rank < 8)).select(rank ^ 7, rank)

    bits = bits_of(exact_operand(hart.read_number("rs1", form.bits), form))
    hart.write(hart.inline_if_translated(f"asc_classify_{form.letter}", I64, [bits], body))


in_both_formats("fclass", _classify)
