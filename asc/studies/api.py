"""`asc.ablate` and `asc.scale`: what `asc-study` does, from Python."""

import os
from collections.abc import Sequence

from asc import api
from asc.options import DEFAULT_PREDICTORS, Options, listed
from asc.studies import ablation, scaling
from asc.studies.power import PowerModel
from asc.studies.workload import Workload
from isa.assembler.errors import printable
from isa.image import Image
from predictors import Spec

Programs = Image | api.Path | Sequence[api.Program]


def ablate(
    programs: Programs = ablation.SUITE,
    args: Sequence[object] = (),
    *,
    predictors: "Sequence[Spec] | Spec" = DEFAULT_PREDICTORS,
    cores: int = ablation.CORES,
    instructions: float | None = None,
    seed: int = 0,
    repeats: int = 1,
    stdin: bytes = b"",
    cflags: Sequence[str] = (),
    latency: float = Options.latency,
    bandwidth: float = Options.bandwidth,
    out: api.Path | None = None,
    progress: bool = True,
) -> list[ablation.AblationRow]:
    """A row for each program, ensemble and kind of weights. `instructions` bounds each simulation."""
    workloads = load_workloads(programs, args, cflags, stdin, seed, latency, bandwidth)
    return ablation.Ablation(workloads, listed(predictors), cores, instructions, repeats).conduct(
        out, progress
    )


def scale(
    programs: Programs,
    args: Sequence[object] = (),
    *,
    predictors: "Sequence[Spec] | Spec" = DEFAULT_PREDICTORS,
    cores: Sequence[int] = scaling.CORES,
    simulate: bool = False,
    power: PowerModel = scaling.POWER,
    seed: int = 0,
    repeats: int = 1,
    stdin: bytes = b"",
    cflags: Sequence[str] = (),
    latency: float = Options.latency,
    bandwidth: float = Options.bandwidth,
    out: api.Path | None = None,
    progress: bool = True,
) -> list[scaling.ScalingRow]:
    """A row for each program and number of cores. `simulate` adds a simulated one to each measured one."""
    workloads = load_workloads(programs, args, cflags, stdin, seed, latency, bandwidth)
    study = scaling.Scaling(workloads, listed(predictors), cores, power, repeats, simulate)
    return study.conduct(out, progress)


def load_workloads(
    programs: Programs,
    args: Sequence[object],
    cflags: Sequence[str],
    stdin: bytes,
    seed: int,
    latency: float,
    bandwidth: float,
) -> list[Workload]:
    """Load them all first, so that a mistake in the last does not wait for the study of the others."""
    Options(latency=latency, bandwidth=bandwidth)  # which checks them
    workloads: dict[str, Workload] = {}
    for program in [programs] if isinstance(programs, Image | str | os.PathLike) else programs:
        image = api.load(program, cflags, api.print_notice)
        name = printable(os.fspath(program) if isinstance(program, str | os.PathLike) else image.name)
        if name in workloads:
            name = f"{name} ({len(workloads) + 1})"
        workloads[name] = Workload(name, image, args, stdin, seed, latency, bandwidth)
    if not workloads:
        raise ValueError("no program was given")
    return list(workloads.values())
