"""Sequences of the kinds that programs produce, each computed step by step."""

import random
import struct
from itertools import pairwise

import numpy as np

MASK = 2**64 - 1
MASK32 = 2**32 - 1


def orbit(start, step, length, stride=1):
    """Return every `stride`-th state from `start`, a tuple of words that `step` takes as arguments."""
    states, state = [], start
    for _ in range(length):
        states.append(state)
        for _ in range(stride):
            state = tuple(word & MASK for word in step(*state))
    return np.array(states, np.uint64)


def noise(length, words=1, seed=0):
    return np.random.default_rng(seed).integers(2**64, size=(length, words), dtype=np.uint64)


def counter(length, step=1, start=0):
    return orbit((start,), lambda i: (i + step,), length)


def total(length):
    draw = random.Random(0)
    return orbit((0,), lambda x: (x + draw.randrange(10**6),), length)


def signed(value):
    return ((value & MASK32) ^ 2**31) - 2**31


def double(value):
    return struct.unpack("Q", struct.pack("d", value))[0]


def lcg64(x):
    return (x * 6364136223846793005 + 1442695040888963407,)


def xorshift32(x):
    x ^= x << 13 & MASK32
    x ^= x >> 17
    return (x ^ x << 5 & MASK32,)


def xorshift64(x):
    x ^= x << 13 & MASK
    x ^= x >> 7
    return (x ^ x << 17,)


def xorshift128(x, y, z, w):
    t = x ^ x << 11 & MASK32
    return y, z, w, w ^ w >> 19 ^ t ^ t >> 8


def xorshift128plus(a, b):
    a ^= a << 23 & MASK
    return b, a ^ b ^ a >> 17 ^ b >> 26


def teach(learner, states):
    """Teach a predictor or an ensemble each transition, and return what `learn` said."""
    return [learner.learn(before, after) for before, after in pairwise(states)]


def assert_leaps(predictor, states, seen, words=slice(None)):
    """After `seen` transitions the predictor must know all the remaining states."""
    teach(predictor, states[: seen + 1])
    future = states[seen:, words]
    np.testing.assert_array_equal(predictor.predict(states[seen])[words], future[1])
    np.testing.assert_array_equal(predictor.leap(states[seen], np.arange(len(future)))[:, words], future)
