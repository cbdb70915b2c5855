"""Operands for instructions: every pair of edge values, then seeded random ones that are rich in ties."""

import random
from functools import cache
from itertools import product

from asc.vm.layout import WORD_MASK

RANDOM_CASES = 1000
BOX = 0xFFFF_FFFF << 32
BOXED_NAN = BOX | 0x7FC0_0000
SHAPES = {"s": (8, 23), "d": (11, 52)}  # bits of exponent and of fraction

_SIZES = [0, 1, 2, 31, 32, 63, 64, 2**24 + 1, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**53 + 1, 2**63 - 1, 2**63]
INTEGER_EDGES = sorted({sign * size & WORD_MASK for size in _SIZES for sign in (1, -1)})


def random_integer(rng):
    """Some have one bit more than a format holds, and so lie halfway between two of its numbers."""
    length = rng.choice([rng.randint(1, 64), 25, 54, 64])
    size = (rng.getrandbits(length) | 1 << length - 1) << rng.choice(
        [0, rng.randint(0, 64 - length), 64 - length]
    )
    return rng.choice([size, size, -size]) & WORD_MASK


def _pack(letter, sign, exponent, fraction):
    exponent_bits, fraction_bits = SHAPES[letter]
    bits = (sign << exponent_bits | exponent) << fraction_bits | fraction
    return bits | BOX if letter == "s" else bits


@cache
def float_edges(letter):
    exponent_bits, fraction_bits = SHAPES[letter]
    top, ones, half = (1 << exponent_bits) - 1, (1 << fraction_bits) - 1, 1 << fraction_bits - 1
    bias = top >> 1
    sizes = [(0, 0), (0, 1), (0, 3), (0, ones), (1, 0), (top - 1, ones), (top, 0), (top, 1), (top, half + 5)]
    sizes += [(bias - 1, 0), (bias - 1, ones), (bias, 0), (bias, 1), (bias, half), (bias + 1, 0)]
    sizes += [
        (bias - fraction_bits - 1, 0),
        (top - fraction_bits - 2, 0),
    ]  # half a last place of 1, and of the largest
    edges = [_pack(letter, sign, *size) for size in sizes for sign in (0, 1)]
    return [*edges, 0x3F80_0000, 0xFFFF_FFFE_7F80_0001, BOX | 0x3F80_0000]  # boxed wrongly for one format


def random_float(rng, letter):
    exponent_bits, fraction_bits = SHAPES[letter]
    top = (1 << exponent_bits) - 1
    bias = top >> 1
    of_integers = [bias + power for power in (0, 0, 0, 0, 0, 22, 30, 31, 51, 62, 63)]
    of_singles = [bias + 127, max(0, bias - 127), max(0, bias - 149)]
    centre = rng.choice(
        [*of_integers, *of_singles, 0, 0, top, bias // 2, bias + bias // 2, rng.randrange(top)]
    )
    exponent = min(max(centre + rng.randint(-1, 1), 0), top - 1)
    length = rng.choice(
        [rng.randint(0, fraction_bits), 1, 2, fraction_bits // 2, min(24, fraction_bits), fraction_bits]
    )
    fraction = rng.choice([rng.getrandbits(length), rng.getrandbits(length) | 1, -1]) % (1 << length)
    return _pack(letter, rng.getrandbits(1), exponent, fraction << fraction_bits - length)


@cache
def triples(kind):
    """Operands for three registers. The kind is a format's letter, or `x` for integers."""
    rng = random.Random(kind)
    edges = INTEGER_EDGES if kind == "x" else float_edges(kind)

    def draw():
        return random_integer(rng) if kind == "x" else random_float(rng, kind)

    cases = [(a, b, rng.choice(edges)) for a, b in product(edges, repeat=2)]
    cases += [(draw(), draw(), draw()) for _ in range(RANDOM_CASES)]
    if kind != "x":
        # Both zeros, infinity, a quiet NaN, 1 and -1: the special cases of a multiply-add.
        cases += product([edges[index] for index in (0, 1, 12, 16, 22, 23)], repeat=3)
    rng.shuffle(cases)
    return cases
