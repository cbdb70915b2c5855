"""Decides whether a loop can run in vectors, and whether that pays."""

from collections.abc import Mapping
from typing import NamedTuple

from asc.vm.decoder import Step
from asc.vm.layout import FLOAT_REGISTERS
from asc.vm.translator.finish import Finish
from asc.vm.translator.graph import Graph, Loop, reachable
from asc.vm.translator.iteration import Iteration
from asc.vm.translator.vector.accesses import Family, clashes_with_itself, find_families, find_tiles, rivals
from asc.vm.translator.vector.dataflow import Dataflow, Start
from asc.vm.translator.vector.lanes import has_vector_form
from isa.semantics.host import vector_bytes

MOST_STEPS = 200  # a longer lap takes too long to translate twice, and has too many values for the host
MOST_LANES = 16  # guest registers are 64 bits wide, and LLVM cannot always narrow them
MOST_RIVALS = 24  # pairs of families, each of which takes a test on the way in
WORTHWHILE = 0.75  # of the scalar laps' cost
DIVISION_COST = 5  # in host instructions, for a scalar or a vector


class VectorPlan(NamedTuple):
    flow: Dataflow
    families: list[Family]
    lanes: int
    one_by_one: set[int]  # the nodes that are worked out for each lane in turn
    literals: Mapping[int, int]


def plan_vectors(
    graph: Graph, loop: Loop, iteration: Iteration, finish: Finish, literals: Mapping[int, int]
) -> VectorPlan | None:
    steps = [step for node in loop.body for step in graph.blocks[node]]
    if len(steps) > MOST_STEPS or any(map(_needs_its_turn, steps)):
        return None
    if not (flow := Dataflow(graph, loop, iteration, finish.block)).is_complete:
        return None
    accesses = {
        at: step
        for at, (step, _) in flow.results.items()
        if step.traits.access_bytes and step.pc not in literals
    }
    families = find_families(accesses.items(), iteration)
    if families is None or len(rivals(families)) > MOST_RIVALS:
        return None
    moving = [access for family in families if family.stride for access in family.members]
    lanes = min(vector_bytes() // min((access.size for access in moving), default=8), MOST_LANES)
    if any(clashes_with_itself(family, lanes) for family in families):
        return None
    tiles = [tile for family in families for tile in find_tiles(family)]
    shares = {access.place: len(tile) for tile in tiles for same in tile for access in same}
    one_by_one = flow.serial | {access.place for access in moving if access.place not in shares}
    one_by_one.update(
        at
        for at, (step, _) in flow.results.items()
        if not (step.traits.access_bytes or has_vector_form(step))
    )
    plan = VectorPlan(flow, families, lanes, one_by_one, literals)
    return plan if _pays(plan, shares) else None


def must_run(step: Step) -> bool:
    """Whether it may change memory or the flags."""
    return step.traits.stores or step.traits.uses_status or bool(step.traits.number_bits)


def _needs_its_turn(step: Step) -> bool:
    """True of atomic accesses, and of the instructions that look at the flags."""
    is_atomic = step.traits.access_bytes and (
        step.traits.uses_status or step.traits.loads == step.traits.stores
    )
    return bool(is_atomic) or step.instruction.name.startswith("csr")


def _pays(plan: VectorPlan, shares: dict[int, int]) -> bool:
    """Counts the host's instructions roughly. `shares` says how many accesses share each vector of memory."""
    flow, lanes, one_by_one = plan.flow, plan.lanes, plan.one_by_one
    wanted = [at for at, (step, _) in flow.results.items() if must_run(step)]
    needed = reachable([*wanted, *flow.arms, *(flow.ends[number] for number in flow.carried)], flow.inputs)
    work = {at for at in needed if not isinstance(flow.nodes[at], Start)}
    crossing = {
        source
        for at in work
        for source in flow.inputs(at)
        if source in work and (source in one_by_one) != (at in one_by_one)
    }
    integers = {
        at for at in crossing if at not in flow.results or flow.results[at].step.destination < FLOAT_REGISTERS
    }
    scalar, vector = 1, 2 + lanes * (len(crossing) + 2 * len(integers))  # those change register files too
    for at in work:
        step = flow.results[at].step if at in flow.results else None
        cost = DIVISION_COST if step and step.instruction.name.startswith(("fdiv", "fsqrt")) else 1
        is_wide = step is None or (0 < step.destination < FLOAT_REGISTERS and not step.traits.loads)
        scalar += cost
        vector += cost * (lanes if at in one_by_one else 2 if is_wide or shares.get(at, 1) > 1 else 1)
    return bool(work - one_by_one) and vector < WORTHWHILE * lanes * scalar
