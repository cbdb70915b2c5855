"""Predictors that break the protocol, each in one way."""

import itertools
import sys

import numpy as np


class Stepper:
    """Sound, and without `leap`."""

    def __init__(self, words):
        self.calls = 0

    def learn(self, before, after):
        pass

    def predict(self, state):
        return state + np.uint64(1)


class RaisesWhenBuilt(Stepper):
    def __init__(self, words):
        raise RuntimeError("no room")


class RaisesLate(Stepper):
    def learn(self, before, after):
        self.calls += 1
        if self.calls > 2:
            raise RuntimeError("tired")


class Exits(Stepper):
    def predict(self, state):
        sys.exit(3)


class ReturnsList(Stepper):
    def predict(self, state):
        return state.tolist()


class ReturnsFloats(Stepper):
    def predict(self, state):
        return state / 1


class ReturnsTooMuch(Stepper):
    def predict(self, state):
        return np.append(state, state)


class Mutates(Stepper):
    def learn(self, before, after):
        after.flags.writeable = True
        after[0] = 0


class LeapsFlat(Stepper):
    def leap(self, state, distances):
        return state.copy()


class LeapsTooFar(Stepper):
    def leap(self, state, distances):
        return state + distances.astype(np.uint64)[:, None] + np.uint64(1)


class SharesState(Stepper):
    ticks = itertools.count()

    def predict(self, state):
        return state + np.uint64(next(self.ticks))


class LearnsInPredict(Stepper):
    def predict(self, state):
        self.calls += 1
        return state + np.uint64(self.calls)


# Each with a part of the message that names its fault.
FAILING = {
    RaisesWhenBuilt: "no room",
    RaisesLate: "tired",
    Exits: "SystemExit",
    ReturnsList: "not list",
    ReturnsFloats: "float64",
    ReturnsTooMuch: "shape",
    Mutates: "WRITEABLE",
}
MISLEADING = {
    LeapsFlat: "shape",
    LeapsTooFar: "differs from repeated predict",
    SharesState: "two instances disagree",
    LearnsInPredict: "two instances disagree",
}
