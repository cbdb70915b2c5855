"""Which predictor earns its place: each alone, each left out, the published four and all."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple, NotRequired, TypedDict

from asc.execution.clock import counting, is_counting
from asc.execution.guest import LIMIT_STATUS
from asc.notebook import Trajectory
from asc.options import DEFAULT_PREDICTORS, SCOUT, Options
from asc.result import Result
from asc.studies.earnings import earnings
from asc.studies.isolation import Isolation
from asc.studies.recording import FURTHEST_INSTRUCTIONS, record
from asc.studies.study import Study, describe_link
from asc.studies.tables import Column
from asc.studies.workload import Workload
from isa.assembler.errors import printable
from predictors import PUBLISHED, Spec, by_name, resolve
from predictors.evaluation import Evaluation, evaluate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUITE = (
    *("collatz.s", "threesum.c", "integrate.c", "table.c", "heat.c"),  # counters
    *("montecarlo.c", "option.c", "dice.c"),  # generators
    *("ising.s", "shuffled_list.c", "nqueens.c"),  # lists and a recursion
    *("gray_code.s", "sparse_noise.s", "rotation.s", "hashchain.s"),  # other patterns of bits, and none
)
CORES = 4  # few enough for a short stretch to keep them busy
STRETCH_INSTRUCTIONS = 10**9  # about half a second: some 30 simulations of it fit well in a minute
NAMES_CHARACTERS = 60  # of the list of live words in a note


class AblationRow(TypedDict):
    program: str
    configuration: str
    weights: str
    predictors: str
    bit_error_rate: float | None
    state_accuracy: float | None
    regret: float | None
    simulated_cores: int
    simulated_instructions: int
    simulated_hit_rate: float | None
    simulated_skipped_share: float
    simulated_speedup: float
    simulated_wasted_cpu_seconds: float
    failed_predictors: str
    # With more than one repeat
    bit_error_rate_low: NotRequired[float | None]
    bit_error_rate_high: NotRequired[float | None]
    state_accuracy_low: NotRequired[float | None]
    state_accuracy_high: NotRequired[float | None]
    regret_low: NotRequired[float | None]
    regret_high: NotRequired[float | None]
    simulated_hit_rate_low: NotRequired[float | None]
    simulated_hit_rate_high: NotRequired[float | None]
    simulated_skipped_share_low: NotRequired[float]
    simulated_skipped_share_high: NotRequired[float]
    simulated_speedup_low: NotRequired[float]
    simulated_speedup_high: NotRequired[float]
    simulated_wasted_cpu_seconds_low: NotRequired[float]
    simulated_wasted_cpu_seconds_high: NotRequired[float]


class Configuration(NamedTuple):
    label: str
    members: tuple[str, ...]
    multiplicative: bool

    @property
    def voters(self) -> tuple[str, ...]:
        return tuple(name for name in self.members if name != SCOUT)

    @property
    def weighs(self) -> bool:
        """A lone voter decides every bit whatever its weight, so both kinds of weights are one experiment."""
        return self.multiplicative or len(self.voters) < 2


def configurations(names: tuple[str, ...]) -> list[Configuration]:
    ensembles = {"all": names, "published four": PUBLISHED}
    ensembles |= {f"only {name}": (name,) for name in names}
    ensembles |= {f"without {name}": tuple(other for other in names if other != name) for name in names}
    return [
        Configuration(label, members, multiplicative)
        for label, members in ensembles.items()
        for multiplicative in (True, False)
        if members
    ]


class Ablation(Study[AblationRow]):
    name = "ablate"
    columns = (
        Column("configuration", "predictors"),
        Column("weights", "weights"),
        Column("bit_error_rate", "bit errors", ".3%"),
        Column("state_accuracy", "states right", ".1%"),
        Column("regret", "regret", "+.3%"),
        Column("simulated_hit_rate", "hit rate*", ".1%"),
        Column("simulated_skipped_share", "skipped*", ".1%"),
        Column("simulated_speedup", "speedup*", ".2f"),
        Column("simulated_wasted_cpu_seconds", "wasted CPU s*", ".3f"),
    )
    varying = tuple(column.key for column in columns[2:])

    def __init__(
        self,
        workloads: Sequence[Workload],
        predictors: Sequence[Spec] = DEFAULT_PREDICTORS,
        cores: int = CORES,
        instructions: float | None = None,
        repeats: int = 1,
    ) -> None:
        if cores < 2:
            raise ValueError(f"predictors have nothing to do with fewer than 2 cores, such as {cores}")
        if instructions is not None and not instructions >= 1:
            raise ValueError(f"at least 1 instruction must be simulated, not {instructions}")
        Options(cores, simulate=True, predictors=tuple(predictors))  # which checks them
        named = by_name(predictors, [SCOUT])
        self._specs = by_name(DEFAULT_PREDICTORS) | named
        self._factories = resolve([*PUBLISHED, *predictors], [SCOUT])
        self._cores, self._limit, self._configurations = cores, instructions, configurations(tuple(named))
        super().__init__(workloads, len(self._configurations), repeats)
        self._extents: dict[str, str] = {}
        with counting():
            clock = "counted" if is_counting() else "CPU"
        self.notes.append(
            f"* Simulated on {cores:,} cores, on the {clock} clock and without start-up; "
            f"{describe_link(workloads[0])}."
        )

    def rows_of(self, workload: Workload) -> Iterator[AblationRow]:
        stretch, repeats = self._limit or STRETCH_INSTRUCTIONS, workload.repeated(self.repeats)

        def run(repeat: Workload, members: Sequence[str], weighs: bool) -> Result:
            specs = [self._specs[name] for name in members]
            options = {"predictors": specs, "multiplicative": weighs, "instruction_limit": stretch}
            return self.heed(repeat, repeat.run(simulate=True, cores=self._cores, **options))

        # Every predictor helps to choose the loop, so that weak ones are judged on the one that matters.
        with (isolation := Isolation()).warming():
            survey = run(workload, tuple(self._specs), True)
            furthest = self._limit or FURTHEST_INSTRUCTIONS
            trajectories = [record(repeat, survey.findings, furthest) for repeat in repeats]
        self._note(workload, stretch if survey.exit_code == LIMIT_STATUS else math.inf, trajectories[0])

        @cache
        def simulate(number: int, members: tuple[str, ...], weighs: bool) -> Result:
            with isolation.afresh():
                return run(repeats[number], members, weighs)

        @cache
        def replay(number: int, voters: tuple[str, ...], weighs: bool) -> Evaluation | None:
            if (trajectory := trajectories[number]) is None or not voters:
                return None
            with repeats[number].seeded(voters):
                return evaluate({name: self._factories[name] for name in voters}, trajectory.states, weighs)

        for one in self._configurations:
            outcomes = (
                (simulate(number, one.members, one.weighs), replay(number, one.voters, one.weighs))
                for number in range(self.repeats)
            )
            yield self.summary([self._row(workload, one, *outcome) for outcome in outcomes])

    def overview(self) -> list[str]:
        return earnings(self.rows)

    def figure_names(self) -> list[str]:
        stems = (re.sub(r"\W+", "_", PurePath(workload.name).stem)[:64] for workload in self.workloads)
        return [f"ablate-{number}-{stem}" for number, stem in enumerate(stems, start=1)]

    def figures(self) -> "Iterator[Figure]":
        from asc.studies.figures import ablation_figure

        for program, extent in self._extents.items():
            if rows := [row for row in self.rows if row["program"] == program]:
                yield ablation_figure(rows, extent)

    def _note(self, workload: Workload, stretch: float, trajectory: Trajectory | None) -> None:
        extent = f"its first {stretch:,.0f} instructions" if stretch < math.inf else "the whole run"
        self._extents[workload.name] = extent
        accuracy = "It has no loop that is long enough to replay."
        if trajectory:
            head = workload.image.locate(trajectory.ip)._replace(text=None)
            words = textwrap.shorten(", ".join(trajectory.names), NAMES_CHARACTERS, placeholder=" ...")
            accuracy = (
                f"Accuracy is replayed on {len(trajectory.states)} states of {words}, "
                f"with a stride of {trajectory.stride:,} and seed {workload.seed}, at {printable(str(head))}."
            )
        self.notes.append(f"{workload.name}: the simulations cover {extent}. {accuracy}")

    def _row(
        self, workload: Workload, configuration: Configuration, result: Result, replay: Evaluation | None
    ) -> AblationRow:
        failures = replay.failures if replay else {}
        for name, traceback in failures.items():
            self.say_once(f"predictor {name} failed, and was left out:\n{traceback.rstrip()}")
        if len(failures) == len(configuration.voters):
            replay = None
        model, look_ups = result.simulation, result.hits + result.misses
        assert model
        return AblationRow(
            program=workload.name,
            configuration=configuration.label,
            weights="multiplicative" if configuration.multiplicative else "equal",
            predictors=",".join(configuration.members),
            bit_error_rate=replay.bit_error_rate if replay else None,
            state_accuracy=replay.state_accuracy if replay else None,
            regret=replay.regret if replay else None,
            simulated_cores=result.cores,
            simulated_instructions=result.instructions,
            simulated_hit_rate=result.hits / look_ups if look_ups else None,
            simulated_skipped_share=result.speculated / max(result.instructions, 1),
            simulated_speedup=model.modelled_speedup,
            simulated_wasted_cpu_seconds=max(0.0, model.modelled_cpu_seconds - model.sequential_seconds),
            failed_predictors=",".join(failures),
        )
