import numpy as np
import pytest

from predictors.gf2 import Gf2
from predictors.lagged import Lagged
from predictors.modular import Modular
from tests.predictors.trajectories import (
    MASK32,
    assert_leaps,
    counter,
    noise,
    orbit,
    signed,
    teach,
    total,
    xorshift32,
    xorshift64,
    xorshift128,
    xorshift128plus,
)

# Name: (first state, step, bits of state).
SHIFT_REGISTERS = {
    "lfsr16": ((0xACE1,), lambda x: (x >> 1 ^ (x & 1) * 0xB400,), 16),
    "xorshift32": ((1,), xorshift32, 32),
    "xorshift32, sign-extended": ((1,), lambda x: (signed(*xorshift32(x & MASK32)),), 32),
    "xorshift64": ((88172645463325252,), xorshift64, 64),
    "xorshift64 and its last top byte": ((7, 0), lambda x, _: (*xorshift64(x), x >> 56), 64),
    "xorshift128": ((123456789, 362436069, 521288629, 88675123), xorshift128, 128),
    "xorshift128+": ((0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9), xorshift128plus, 128),
}


@pytest.mark.parametrize("stride", [1, 16])
@pytest.mark.parametrize("name", SHIFT_REGISTERS)
def test_gf2_is_not_delayed_by_unrelated_words(name, stride):
    start, step, bits = SHIFT_REGISTERS[name]
    states = np.hstack([counter(300, stride), total(300), noise(300), orbit(start, step, 300, stride)])
    assert_leaps(Gf2(states.shape[1]), states, bits + 5, slice(3, None))


def test_gf2_finds_a_pair_with_noise_between():
    pair = orbit((1, 2), xorshift128plus, 200, stride=9)
    assert_leaps(Gf2(3), np.hstack([pair[:, :1], noise(200), pair[:, 1:]]), 133, [0, 2])


def test_gf2_survives_a_stray_state():
    states = orbit((1,), xorshift64, 120)
    states[80] = 5
    assert_leaps(Gf2(1), states, 82)


def test_gf2_relearns_when_the_map_changes():
    states = np.vstack([orbit((1,), xorshift32, 50), orbit((1,), xorshift32, 100, stride=2)])
    assert_leaps(Gf2(1), states, 90)


def test_gf2_leaps_a_whole_period():
    gf2 = Gf2(1)
    teach(gf2, orbit((1,), xorshift32, 40))
    assert gf2.leap(np.uint64([99]), np.int64([2**32 - 1, 2**32])).tolist() == [[99], [*xorshift32(99)]]


@pytest.mark.parametrize("stride", [1, 100])
@pytest.mark.parametrize(
    ("a", "c", "m"),
    [
        (48271, 0, 2**31 - 1),
        (9301, 49297, 233280),
        (31, 7, 10**9 + 7),
        (2**40 + 15, 0, 2**61 - 1),
        (1103515245, 12345, 2**31),
        (0x5DEECE66D, 11, 2**48),
    ],
)
def test_modular_finds_the_modulus(a, c, m, stride):
    states = np.hstack([noise(100), orbit((42,), lambda x: ((a * x + c) % m,), 100, stride)])
    assert_leaps(Modular(2), states, 12, [1])


@pytest.mark.parametrize("step", [1500, 3000])
def test_modular_follows_a_cursor_round_its_buffer(step):
    start = 0x7A2C0
    states = orbit((start,), lambda x: (start + (x - start + step) % 4096,), 100)
    assert_leaps(Modular(1), states, 12)


def lagged_states(length, draws, size=31, lag=3, unit=4, base=0x75014, skipped=0):
    """A word of noise, a word for each cursor, a constant lane, the ring, and another word of noise."""
    ring, front, states = noise(1, 32)[0].view(np.uint32)[:size].tolist(), lag, []
    for count in (skipped, *[draws] * (length - 1)):
        for _ in range(count):
            ring[front] = (ring[front] + ring[front - lag]) & MASK32
            front = (front + 1) % size
        states.append([base + unit * front, 0, base + unit * ((front - lag) % size), 0, 3, *ring])
    return np.hstack([noise(length, seed=1), np.uint32(states).view(np.uint64), noise(length, seed=2)])


@pytest.mark.parametrize("draws", [40, 62, 63, 1000])
@pytest.mark.parametrize(
    "form", [{}, {"unit": 1, "base": 0}, {"size": 55, "lag": 24}, {"size": 63, "lag": 1}], ids=str
)
def test_lagged_learns_a_ring_from_two_transitions(form, draws):
    states = lagged_states(40, draws, **form)
    assert_leaps(Lagged(states.shape[1]), states, 2, slice(1, -1))


@pytest.mark.parametrize("skipped", [1, 17, 29])
def test_lagged_leaps_from_wherever_the_cursors_are(skipped):
    lagged = Lagged(20)
    teach(lagged, lagged_states(3, 100))
    assert_leaps(lagged, lagged_states(20, 100, skipped=skipped), 0, slice(1, -1))


def test_lagged_relearns_when_the_draws_change():
    lagged = Lagged(20)
    teach(lagged, lagged_states(5, 100))
    assert_leaps(lagged, lagged_states(20, 77), 2, slice(1, -1))


def test_lagged_takes_no_noise_for_a_ring():
    states, lagged = noise(50, 16), Lagged(16)
    teach(lagged, states)
    np.testing.assert_array_equal(lagged.predict(states[-1]), states[-1])


@pytest.mark.parametrize("factory", [Gf2, Modular])
def test_other_words_are_left_alone(factory):
    states = np.hstack([counter(200), total(200), noise(200)])
    predictor = factory(3)
    teach(predictor, states)
    np.testing.assert_array_equal(predictor.predict(states[-1]), states[-1])
