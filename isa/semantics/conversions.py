"""Conversions between the floating-point formats and the integers."""

from functools import partial

from isa.semantics import host, rounding
from isa.semantics.floating import operands
from isa.semantics.formats import DOUBLE, FORMATS, SINGLE, Format, Held, bits_of, format_of, is_nan
from isa.semantics.hart import Hart, meaning
from isa.semantics.rounding import Mode, Rounded
from isa.semantics.values import I32, I64, Code, Value

_INTEGERS = {"w": (32, True), "wu": (32, False), "l": (64, True), "lu": (64, False)}  # bits, signed
_UNIT_EXPONENT = 1075  # of the doubles whose last bit is worth 1


def _conversion(name: str, form: Format) -> Rounded:
    return Rounded(name, partial(host.convert, kind=form.kind), lambda result, a: (a, None, result, None))


@meaning("fcvt.s.d")
def narrow(hart: Hart) -> None:
    result = rounding.apply(hart, _conversion("narrow", SINGLE), SINGLE, numbers := operands(hart, DOUBLE, 1))
    hart.computed(result, numbers, None)
    hart.write(Held(result, is_raw=True), floating=True)


@meaning("fcvt.d.s")
def widen(hart: Hart) -> None:
    rounding.chosen_mode(hart)
    (number,) = operands(hart, SINGLE, 1)
    hart.computed(result := host.convert(number, DOUBLE.kind), [number], None)
    hart.write(Held(result, is_raw=True), floating=True)


def _from_integer(hart: Hart, form: Format, bits: int, signed: bool) -> None:
    code, word = hart.code, hart.rs1.low(bits)
    integer = word.signed() if signed else word.unsigned()
    if bits == 64 and not signed:
        # The host converts signed integers. Half of a larger one rounds alike if it keeps the lost bit.
        is_large = integer.less_signed(0)
        half = _round_integer(hart, form, is_large.select(integer >> 1 | integer & 1, integer))
        factor = is_large.select(form.constant(code, 2), form.constant(code, 1))
        result = host.arithmetic("mul", half, factor)
    elif bits <= form.fraction_bits or rounding.follows_host(hart):
        rounding.chosen_mode(hart)
        result = host.convert(word if signed else integer, form.kind)
    else:
        result = _round_integer(hart, form, integer)
    hart.write(Held(result), floating=True)


def _round_integer(hart: Hart, form: Format, integer: Value) -> Value:
    operation = _conversion("from_integer", form)
    if rounding.follows_host(hart) or not hart.rounds_as_host:
        return rounding.apply(hart, operation, form, [integer])
    exact_limit = 2 << form.fraction_bits
    return hart.code.unless_rare(
        integer + exact_limit > 2 * exact_limit,
        lambda: rounding.apply(hart, operation, form, [integer]),
        lambda: operation.compute(integer),
    )


def _to_integer(hart: Hart, form: Format, bits: int, signed: bool) -> None:
    (number,), mode = operands(hart, form, 1), rounding.chosen_mode(hart)
    highest = (1 << bits - signed) - 1

    def in_general() -> Value:
        double = number if form is DOUBLE else host.convert(number, DOUBLE.kind)
        limits = map(hart.code.constant, (highest, (highest + 1) * signed))
        return hart.code.subroutine("asc_to_integer", I64, [mode, double, *limits], _saturating)

    def in_range() -> Value:
        if rounding.follows_host(hart):
            return host.to_integer(number, truncates=False)
        return _round_statically(number, Mode(mode.constant or 0))

    truncates = mode.constant == Mode.TOWARDS_ZERO
    if hart.rounds_as_host and signed and (truncates or rounding.follows_host(hart)):
        # The host raises the right flags, and differs only in what it gives for a number out of range.
        whole = host.to_integer(number, truncates, I32 if bits == 32 else I64)
        result = hart.code.unless_rare(
            whole.equals(highest + 1), lambda: in_general().low(bits), lambda: whole
        )
    elif hart.rounds_as_host:
        # Below the limit, the host can convert it and the result fits, even when rounded up.
        limit = form.encode(min(highest, 1 << 62) * (1 - 2.0**-SINGLE.fraction_bits))
        size = bits_of(number) & (1 << form.bits - signed) - 1
        result = hart.code.unless_rare(size >= limit, in_general, in_range)
    else:
        result = in_general()
    hart.write(result.low(bits).signed())


def _round_statically(number: Value, mode: Mode) -> Value:
    """Truncate, which raises `inexact` as it should, and then correct. No other step rounds."""
    whole = host.to_integer(number, truncates=True)
    if mode is Mode.TOWARDS_ZERO:
        return whole
    form = format_of(number)
    rest = bits_of(host.arithmetic("sub", number, host.convert(whole, form.kind)))
    size, negative = (rest & (1 << form.bits - 1) - 1).unsigned(), rest.less_signed(0)
    step = _rounds_away(whole.like(mode), negative, whole, size, form.encode(0.5)).unsigned()
    return whole + negative.select(-step, step)


def _rounds_away(mode: Value, negative: Value, whole: Value, rest: Value, half: int) -> Value:
    """Whether the size goes up from `whole`. `rest` is anything that is ordered as the fraction is."""
    on_tie = mode.equals(Mode.TIES_AWAY).select(1, whole & 1)
    is_nearest = mode.equals(Mode.NEAREST_EVEN) | mode.equals(Mode.TIES_AWAY)
    is_outwards = mode.equals(negative.select(Mode.DOWN, Mode.UP))
    return is_nearest.select(rest > rest.like(half) - on_tie, is_outwards & rest.differs(0))


def _saturating(code: Code, mode: Value, number: Value, highest: Value, most_negative: Value) -> Value:
    """Any double as an integer, whose size may reach `highest` or, below zero, `most_negative`."""
    bits, fraction_bits = number.reinterpret(I64), DOUBLE.fraction_bits
    negative, exponent = bits.less_signed(0) & ~is_nan(number), (bits << 1) >> fraction_bits + 1
    significand = bits & (1 << fraction_bits) - 1 | exponent.differs(0).unsigned() << fraction_bits
    left = exponent.maximum(_UNIT_EXPONENT) - _UNIT_EXPONENT
    right = (left + _UNIT_EXPONENT - exponent).minimum(63)
    whole, rest = (significand << left.minimum(63)) >> right, (significand << 1) << (right ^ 63)
    size = whole + _rounds_away(mode, negative, whole, rest, 1 << 63).unsigned()
    limit = negative.select(most_negative, highest)
    is_invalid = (left > 63 - fraction_bits) | (size > limit)
    # The flags come from converting a number that raises just those.
    valid_sample = rest.differs(0).select(DOUBLE.constant(code, 0.5), DOUBLE.constant(code, 0))
    host.to_integer(is_invalid.select(DOUBLE.nan(code), valid_sample), truncates=True)
    size = is_invalid.select(limit, size)
    return negative.select(-size, size)


for _form in FORMATS:
    for _name, (_bits, _signed) in _INTEGERS.items():
        meaning(f"fcvt.{_form.letter}.{_name}")(
            partial(_from_integer, form=_form, bits=_bits, signed=_signed)
        )
        meaning(f"fcvt.{_name}.{_form.letter}")(partial(_to_integer, form=_form, bits=_bits, signed=_signed))
