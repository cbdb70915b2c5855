import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from predictors.congruences import fit_affine
from predictors.linear import Linear
from tests.predictors.trajectories import (
    MASK,
    MASK32,
    assert_leaps,
    counter,
    double,
    lcg64,
    noise,
    orbit,
    signed,
    teach,
    total,
)


def lcg32(x):
    return x * 1664525 + 1013904223


# Name: (first state, step, transitions that are enough).
RECURRENCES = {
    "counter": ((5,), lambda i: (i + 1,), 1),
    "count down through zero": ((40,), lambda i: (i - 3,), 2),
    "pointer past 2^53": ((2**60 + 1,), lambda p: (p + 24,), 2),
    "lcg64": ((1,), lcg64, 2),
    "lcg32, zero-extended": ((1,), lambda x: (lcg32(x) & MASK32,), 6),
    "lcg32, sign-extended": ((1,), lambda x: (signed(lcg32(x)),), 6),
    "weyl32": ((0,), lambda x: (signed(x + 0x9E3779B9),), 8),
    "packed counters": ((7 << 32,), lambda x: (x + (2 << 32) + 1,), 2),
    "packed lcg and counter": ((1,), lambda x: (lcg32(x) & MASK32 | (x >> 32) + 1 << 32,), 4),
    "sum of a counter": ((0, 0), lambda i, s: (i + 1, s + i), 5),
    "square": ((3, 9), lambda i, _: (i + 1, (i + 1) ** 2), 5),
    "cube": ((0, 0, 0), lambda i, s, c: (i + 1, s + 2 * i + 1, c + 3 * s + 3 * i + 1), 6),
    "pointer before its index": ((4096, 0, 0), lambda p, i, s: (p + 8, i + 1, s + i), 5),
    "fibonacci": ((0, 1), lambda a, b: (b, a + b), 5),
    "fibonacci32": ((2**30, 2**30 + 5), lambda a, b: (b, signed(a + b)), 10),
    "derived from an lcg": ((1, 0), lambda x, _: (*lcg64(x), 8 * x + 4096), 6),
}


@pytest.mark.parametrize("stride", [1, 3, 64])
@pytest.mark.parametrize("name", RECURRENCES)
def test_learns_and_leaps(name, stride):
    start, step, enough = RECURRENCES[name]
    assert_leaps(Linear(len(start)), orbit(start, step, 100, stride), enough)


@pytest.mark.parametrize("step", [1.0, -0.25, 1000.0])
def test_doubles_advance_across_binades(step):
    states = np.array([[double(3 + step * i)] for i in range(3000)], np.uint64)
    assert_leaps(Linear(1), states, 2)


def test_a_32_bit_counter_is_followed_past_its_wrap():
    assert_leaps(Linear(1), orbit((2**31 - 4,), lambda i: (signed(i + 1),), 50), 4)


def test_unpredictable_words_do_not_spoil_a_joint_fit():
    squares = orbit((0, 0), lambda i, s: (i + 1, s + i), 200, stride=6)
    assert_leaps(Linear(4), np.hstack([noise(200), total(200), squares]), 8, slice(2, 4))


def test_a_joint_fit_among_many_counters():
    pointers = [counter(50, 8 * (n + 1), 4096) for n in range(62)]
    states = np.hstack([*pointers, orbit((0, 0), lambda i, s: (i + 1, s + i), 50)])
    assert_leaps(Linear(64), states, 5)


@pytest.mark.parametrize("name", ["counter", "lcg64", "fibonacci", "square"])
def test_recovers_from_a_stray_state(name):
    start, step, _ = RECURRENCES[name]
    states = orbit(start, step, 60)
    states[20] = 12345
    assert_leaps(Linear(len(start)), states, 23)


def test_follows_a_change_of_regime():
    states = np.vstack([counter(20), noise(40), orbit((9,), lcg64, 30)])
    assert_leaps(Linear(1), states, 63)


def test_leaps_ten_million_steps():
    linear = Linear(2)
    teach(linear, orbit((1, 0), lambda x, i: (5 * x, i + 1), 4))
    [far] = linear.leap(np.uint64([1, 0]), np.int64([10**7]))
    assert far.tolist() == [pow(5, 10**7, 2**64), 10**7]


words = st.builds(lambda x, shift: x << shift & MASK, st.integers(0, MASK), st.integers(0, 63))


@settings(deadline=None, derandomize=True, database=None)
@given(st.tuples(words, words, words), st.lists(st.tuples(words, words), min_size=4, max_size=6))
def test_a_fit_is_found_whenever_one_exists(truth, inputs):
    a, b, c = truth
    samples = [(x, y, (a * x + b * y + c) & MASK) for x, y in inputs]
    [fit] = fit_affine(samples, inputs=2, bits=64, spare=1)
    (p, q), r = fit
    assert [(x, y, (p * x + q * y + r) & MASK) for x, y in inputs] == samples
