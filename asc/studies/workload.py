"""A program with all its inputs, so that every run of a study does the same."""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from asc import api
from asc.options import SCOUT, Options
from asc.result import Result
from isa.image import Image
from predictors import KNOWN, Spec

SEED_LIMIT = 1 << 32  # numpy's


@dataclass(frozen=True)
class Workload:
    name: str
    image: Image
    args: Sequence[object] = ()
    stdin: bytes = b""
    seed: int = 0
    latency: float = Options.latency
    bandwidth: float = Options.bandwidth

    def __post_init__(self) -> None:
        if not 0 <= self.seed < SEED_LIMIT:
            raise ValueError(f"the seed must be from 0 to {SEED_LIMIT - 1}, not {self.seed}")

    def repeated(self, count: int) -> list["Workload"]:
        """With one seed after another."""
        return [replace(self, seed=(self.seed + number) % SEED_LIMIT) for number in range(count)]

    def run(self, **options: Any) -> Result:
        """`options` are those of `asc.run`."""
        with self.seeded(options.get("predictors", ())):
            return api.run(
                self.image,
                self.args,
                stdin=self.stdin,
                capture=True,
                environment={},
                repeatable=True,
                digest=False,
                memo=False,  # a study measures speculation alone
                latency=self.latency,
                bandwidth=self.bandwidth,
                seed=self.seed,
                **options,
            )

    @contextmanager
    def seeded(self, predictors: Sequence[Spec]) -> Iterator[None]:
        """Seed the global generators, which only a custom predictor may draw from, and restore them after."""
        if all(spec in (*KNOWN, SCOUT) for spec in predictors):
            yield
            return
        import numpy as np

        python_state, numpy_state = random.getstate(), np.random.get_state()
        random.seed(self.seed)
        np.random.seed(self.seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
