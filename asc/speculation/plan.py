"""What the recognizer hands to the allocator."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from asc.speculation.messages import Route
from predictors.ensemble import Ensemble

PATIENCE_PERIODS = 64  # iterations differ, but a head that stays away this long has been left some other way
LEAST_PATIENCE_INSTRUCTIONS = 1 << 27


@dataclass(frozen=True)
class Plan:
    route: Route
    stride: int  # crossings in one step of the predictors
    period: float  # instructions from one crossing to the next, when it was recognized
    places: NDArray[np.int64]  # the live, changing words
    ensemble: Ensemble | None  # None if workers scout their way to where they start


def patience(period: float) -> int:
    """How many instructions to wait for the next crossing."""
    return max(LEAST_PATIENCE_INSTRUCTIONS, int(PATIENCE_PERIODS * period))
