"""Decides from the interpreter's counts which code is worth translating, and in what regions."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from operator import itemgetter
from typing import NamedTuple

from asc.vm.decoder import Decoder, Step
from asc.vm.layout import Form
from asc.vm.memory import BadAddress
from asc.vm.regions.profile import Profile
from asc.vm.regions.region import Region
from asc.vm.translator.graph import reachable
from isa.semantics.traits import Flow

HOT_EXECUTIONS = 2000  # an instruction that was interpreted this often may start a region
WARM_EXECUTIONS = 8  # and one that was interpreted this often joins a region that reaches it
REGION_LIMIT = 600  # instructions; LLVM's time grows faster than a function's size
COUNTING_BLOCK_LIMIT = 16  # instructions of cold code that are searched for a counter
ABSORB_LIMIT = 64  # instructions; a larger region is linked to rather than translated again,
LOOP_ABSORB_LIMIT = 250  # or larger than this if the new code is part of a tight loop, or of a jump table's
DISPATCH_LIMIT = 32  # instructions before a jump through a table, of which each case gets its own copy

# What work costs on a typical host. Only the ratios decide what is translated, so that is alike on all hosts.
INTERPRETED_SECONDS = 8e-9  # for an instruction
TRANSLATED_SECONDS = 8e-4
REGION_SECONDS = 5e-3


class Plan(NamedTuple):
    roots: set[int]
    steps: set[int]


def price(steps: Collection[int]) -> float:
    """About how long their translation takes."""
    return REGION_SECONDS + TRANSLATED_SECONDS * len(steps)


class Planner:
    def __init__(self, decoder: Decoder, profile: Profile, form: Form) -> None:
        self._decoder, self._profile, self._form = decoder, profile, form
        self._postponed: dict[int, float] = {}  # the heat at which each of these is worth another look

    def plan(
        self, regions: Collection[Region], pending: Collection[Region], others: Iterable[Region], share: float
    ) -> list[Plan]:
        """The regions whose interpretation has cost this share of their price, the most costly first.

        Code in the regions of the `others` counts as warm.
        """
        taken = set[int]().union(*(region.entries for region in regions))
        awaited = set[int]().union(*(region.steps for region in pending))
        heats = {
            pc: self._profile.heat(pc) for pc in self._profile.at_least(HOT_EXECUTIONS) - taken - awaited
        }
        hot = [pc for pc, heat in heats.items() if heat >= self._postponed.get(pc, 0)]
        if not any(heats[pc] * INTERPRETED_SECONDS >= share * TRANSLATED_SECONDS for pc in hot):
            return []  # no instruction has paid even its own part
        self._known = set[int]().union(*(region.steps for region in others))
        self._regions = [region for region in regions if not any(new.replaces(region) for new in pending)]
        self._pending = pending
        plans: list[Plan] = []
        for pc in sorted(hot):
            if pc not in taken:
                plan = self._plan(pc, plans)
                taken |= plan.steps
                if table := next((other for other in plans if self._is_case(plan.steps, other.steps)), None):
                    table.roots.update(plan.roots)
                    table.steps.update(plan.steps)
                elif plan.steps:
                    plans.append(plan)
                else:
                    self._postponed[pc] = 2 * self._profile.heat(pc)
        # What would absorb a region that is under way waits for it.
        ready = [plan for plan in plans if not any(self._would_absorb(plan, region) for region in pending)]
        shares = [(self._share(plan), plan) for plan in ready]
        for paid, plan in shares:
            if paid < share:
                growth = min(2.0, share / paid)
                self._postponed |= {pc: growth * self._profile.heat(pc) for pc in plan.steps}
        chosen = [plan for paid, plan in sorted(shares, key=itemgetter(0), reverse=True) if paid >= share]
        for pc in set[int]().union(*(plan.steps for plan in chosen)):
            self._postponed.pop(pc, None)
        return chosen

    def odds(self, branch: Step, earlier: Mapping[int, float]) -> float:
        taken, executions = self._profile.counts(branch.pc)
        if executions >= HOT_EXECUTIONS or branch.pc not in earlier:
            return (taken + 1) / (executions + 2)
        odds = earlier[branch.pc]
        # Translated branches are not counted. If the unlikely side has grown hot, the odds are out of date.
        return 0.5 if self._profile.heat(branch.successors[odds > 0.5]) >= HOT_EXECUTIONS else odds

    def _share(self, plan: Plan) -> float:
        return INTERPRETED_SECONDS * sum(map(self._profile.heat, plan.steps)) / price(plan.steps)

    def _would_absorb(self, plan: Plan, region: Region) -> bool:
        sources = (self._decoder.predecessors.get(root, set()) for root in plan.roots)
        is_next = self._any_unshared(region.entries & plan.steps) or any(
            region.steps & pcs for pcs in sources
        )
        return is_next and len(region.steps) <= LOOP_ABSORB_LIMIT

    def _is_case(self, steps: set[int], others: set[int]) -> bool:
        """Whether the steps lead into code with a jump table, and there is room for them beside it."""
        if len(steps | others) > REGION_LIMIT:
            return False
        own, theirs = (filter(None, map(self._decoder.step_at, pcs)) for pcs in (steps, others))
        return any(step.is_table_jump for step in theirs) and self._any_unshared(
            others.intersection(pc for step in own for pc in step.successors)
        )

    def _is_dispatch(self, root: int) -> bool:
        """Whether only a little warm code follows, which ends in a jump through a table.

        With copies of it, the cases are regions that go straight to each other, as threaded code does.
        """
        steps: list[Step] = []

        def onward(pc: int) -> Iterable[int]:
            if len(steps) > DISPATCH_LIMIT or not (step := self._is_warm(pc) and self._decoder.step_at(pc)):
                return ()
            steps.append(step)
            return step.successors

        reachable([root], onward)
        return len(steps) <= DISPATCH_LIMIT and any(step.is_table_jump for step in steps)

    def _any_unshared(self, addresses: Iterable[int]) -> bool:
        return not all(map(self._is_dispatch, addresses))

    def _is_warm(self, pc: int) -> bool:
        return pc in self._known or (pc in self._decoder.steps and self._profile.heat(pc) >= WARM_EXECUTIONS)

    def _may_loop(self, root: int) -> bool:
        """Whether warm code leads from here back to here without a call, or might through a table."""

        def onward(pc: int) -> Iterable[int]:
            step = self._decoder.step_at(pc) if self._is_warm(pc) else None
            return () if step is None or step.is_call else (root,) if step.is_table_jump else step.successors

        return root in reachable(onward(root), onward)

    def _plan(self, root: int, plans: list[Plan]) -> Plan:
        """Small regions next to the new one become part of it."""
        decoder = self._decoder
        limit = LOOP_ABSORB_LIMIT if self._may_loop(root) else ABSORB_LIMIT
        large = (region for region in (*self._regions, *self._pending) if len(region.steps) > limit)
        frontier = set[int]().union(*(region.entries for region in large), *(plan.roots for plan in plans))
        roots, steps = {root}, set[int]()

        def join(pc: int) -> Iterable[int]:
            if self._form is Form.TRACKED and pc not in self._known:
                self._known.update(self._counting_block(pc))
            if len(steps) >= REGION_LIMIT or not self._is_warm(pc):
                return ()
            if pc in frontier and (pc == root or not self._is_dispatch(pc)):
                return ()
            step = decoder.step_at(pc)
            if step is None or step.traits.flow is Flow.TRAP:
                return ()
            if (pc in decoder.volatile) != (root in decoder.volatile):
                return ()
            steps.add(pc)
            return step.successors

        reachable([root], join)
        sources = decoder.predecessors.get(root, set()) if steps else set()
        small = [region for region in self._regions if len(region.steps) <= limit]
        if sum(bool(region.steps & sources) for region in small) > 1 and self._is_dispatch(root):
            sources = set()
        neighbours = [
            region for region in small if region.steps & sources or self._any_unshared(region.entries & steps)
        ]
        for region in neighbours:
            if len(steps | region.steps) <= REGION_LIMIT:
                self._regions.remove(region)
                roots |= region.roots
                steps |= region.steps
        return Plan(roots, steps)

    def _counting_block(self, pc: int) -> list[int]:
        """The block from here, if it has a sum. However rare that is, only translated code marks it."""
        from asc.vm.translator.sums import find_sums
        from asc.vm.translator.terms import find_float_sums

        block: list[Step] = []
        with suppress(BadAddress):
            while len(block) < COUNTING_BLOCK_LIMIT and (step := self._decoder.step_at(pc)):
                block.append(step)
                if step.traits.flow is not Flow.NEXT:
                    break
                pc = step.next_pc
        return (
            [step.pc for step in block]
            if find_sums(tuple(block)) or find_float_sums(tuple(block)).logs
            else []
        )
