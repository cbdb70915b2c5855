"""The translations of one program in one form: what to translate, and keeping it for later runs."""

import marshal
import os
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from asc import disk_cache
from asc.vm import layout
from asc.vm.decoder import Decoder, Step
from asc.vm.layout import Form
from asc.vm.memory import BadAddress, Protection
from asc.vm.native import llvm
from asc.vm.state import State
from asc.vm.translator.graph import Graph, reachable
from isa.semantics.traits import Flow

HOT_EXECUTIONS = 2000  # an instruction that was interpreted this often starts a region
WARM_EXECUTIONS = 8  # and one that was interpreted this often joins a region that reaches it
REGION_LIMIT = 600  # instructions; LLVM's time grows faster than a function's size
COUNTING_BLOCK_LIMIT = 16  # instructions of cold code that are searched for a counter
ABSORB_LIMIT = 64  # instructions; a larger region is linked to rather than translated again,
LOOP_ABSORB_LIMIT = 250  # or larger than this if the new code is part of a tight loop, or of a jump table's


class Region(NamedTuple):
    symbol: str
    odds: tuple[tuple[int, float], ...]  # for each branch, the share of its executions that took it
    roots: frozenset[int]
    steps: frozenset[int]
    entries: frozenset[int]
    counted: frozenset[int]  # where it counts crossings
    headers: frozenset[int]


class Library:
    def __init__(
        self, state: State, decoder: Decoder, form: Form, interpreter: bytes, memoized_loops: frozenset[int]
    ) -> None:
        self._memoized_loops = memoized_loops
        self._words, self._decoder, self._form = state.arena.words, decoder, form
        self.linker = llvm.Linker()
        self.linker.load(interpreter)
        self.regions: dict[Region, bytes] = {}  # with the object code that holds each
        self.version = 0  # advances whenever the regions change
        self._loaded: set[bytes] = set()
        self._watched: set[int] = set()
        self._odds: dict[int, float] = {}
        memory = state.memory
        text = [(start, end) for start, end, kind in memory.executable() if Protection.WRITE not in kind]
        self._key = llvm.cache_key(
            int(form), sorted(memoized_loops), text, *(memory.bytes[start:end] for start, end in text)
        )
        if saved := disk_cache.read(self._key):
            self.adopt(saved)

    def export(self) -> bytes:
        """The regions of fixed code, for a library of the same program, form and host to adopt."""
        batches: dict[bytes, list[tuple[object, ...]]] = {}
        for region, object_code in self.regions.items():
            if not region.steps & self._decoder.volatile:
                batches.setdefault(object_code, []).append(tuple(region))
        return marshal.dumps(list(batches.items()))

    def adopt(self, exported: bytes) -> None:
        """Have exactly the regions that another library exported."""
        batches = [(code, [Region(*fields) for fields in batch]) for code, batch in marshal.loads(exported)]
        wanted = {region for _, batch in batches for region in batch}
        self._retire([region for region in self.regions if region not in wanted])
        for object_code, batch in batches:
            if missing := [region for region in batch if region not in self.regions]:
                self._install(object_code, missing)

    def translate_hot_code(self, forms: "Iterable[Library]") -> None:
        """Code that any of the forms has translated counts as warm."""
        known = {pc for library in forms for region in library.regions for pc in region.steps}
        self._odds = {pc: odds for library in forms for region in library.regions for pc, odds in region.odds}
        entries = {pc for region in self.regions for pc in region.entries}
        plans: list[tuple[set[int], set[int]]] = []
        planned: set[int] = set()
        for pc in sorted(self._decoder.steps):
            if self._heat(pc) >= HOT_EXECUTIONS and pc not in planned and pc not in entries:
                roots, steps = self._plan(pc, known, plans)
                planned |= steps
                if table := next((plan for plan in plans if self._is_case(steps, plan[1])), None):
                    table[0].update(roots)
                    table[1].update(steps)
                else:
                    plans.append((roots, steps))
        self._translate([plan for plan in plans if plan[1]])
        for pc in planned:
            self._words[layout.slot_offset(pc) // 8 + layout.SLOT_HEAT] = 0

    def count_crossings(self, addresses: set[int]) -> None:
        """Make sure that all translated code counts the crossings of these, now and later."""
        if not addresses <= self._watched:
            self._watched |= addresses
            blind = [region for region in self.regions if addresses & (region.steps - region.counted)]
            self._watched.update(*(region.counted - region.headers for region in blind))
            self._retire(blind)
            self._translate([({*region.roots}, {*region.steps}) for region in blind])

    def retire_all(self) -> None:
        self._retire(list(self.regions))

    def forget_volatile(self) -> None:
        self._retire([region for region in self.regions if region.steps & self._decoder.volatile])

    def _is_case(self, steps: set[int], others: set[int]) -> bool:
        """Whether the steps lead into code with a jump table, and there is room for them beside it."""
        if len(steps | others) > REGION_LIMIT:
            return False
        own, theirs = (filter(None, map(self._decoder.step_at, pcs)) for pcs in (steps, others))
        return any(others.intersection(step.successors) for step in own) and any(
            step.is_table_jump for step in theirs
        )

    def _is_warm(self, pc: int, known: set[int]) -> bool:
        return pc in known or (pc in self._decoder.steps and self._heat(pc) >= WARM_EXECUTIONS)

    def _may_loop(self, root: int, known: set[int]) -> bool:
        """Whether warm code leads from here back to here without a call, or might through a table."""

        def onward(pc: int) -> Iterable[int]:
            step = self._decoder.step_at(pc) if self._is_warm(pc, known) else None
            return () if step is None or step.is_call else (root,) if step.is_table_jump else step.successors

        return root in reachable(onward(root), onward)

    def _heat(self, pc: int) -> int:
        return self._counts(pc)[1]

    def _counts(self, pc: int) -> tuple[int, int]:
        """How often the interpreter took the branch at `pc`, and how often it came there."""
        return divmod(self._words[layout.slot_offset(pc) // 8 + layout.SLOT_HEAT], 1 << layout.TAKEN_SHIFT)

    def _estimate_odds(self, branch: Step) -> float:
        taken, executions = self._counts(branch.pc)
        if executions >= HOT_EXECUTIONS or branch.pc not in self._odds:
            return (taken + 1) / (executions + 2)
        odds = self._odds[branch.pc]
        # Translated branches are not counted. If the unlikely side has grown hot, the odds are out of date.
        return 0.5 if self._heat(branch.successors[odds > 0.5]) >= HOT_EXECUTIONS else odds

    def _plan(
        self, root: int, known: set[int], plans: list[tuple[set[int], set[int]]]
    ) -> tuple[set[int], set[int]]:
        """The roots and steps of a new region. Small regions next to it become part of it."""
        decoder = self._decoder
        limit = LOOP_ABSORB_LIMIT if self._may_loop(root, known) else ABSORB_LIMIT
        large = [region for region in self.regions if len(region.steps) > limit]
        frontier = {pc for region in large for pc in region.entries} | {
            pc for roots, _ in plans for pc in roots
        }
        steps: set[int] = set()

        def join(pc: int) -> Iterable[int]:
            if self._form is Form.TRACKED and pc not in known:
                known.update(self._counting_block(pc))
            if len(steps) >= REGION_LIMIT or pc in frontier or not self._is_warm(pc, known):
                return ()
            step = decoder.step_at(pc)
            if step is None or step.traits.flow is Flow.TRAP:
                return ()
            if (pc in decoder.volatile) != (root in decoder.volatile):
                return ()
            steps.add(pc)
            return step.successors

        reachable([root], join)
        roots = {root}
        sources = decoder.predecessors.get(root, set()) if steps else set()
        small = [region for region in self.regions if region not in large]
        for region in [region for region in small if region.entries & steps or region.steps & sources]:
            if len(steps | region.steps) <= REGION_LIMIT:
                self._retire([region])
                roots |= region.roots
                steps |= region.steps
        return roots, steps

    def _counting_block(self, pc: int) -> list[int]:
        """The block from here, if it adds to memory. However rare, only translated code marks a sum."""
        from asc.vm.translator.sums import find_sums

        block: list[Step] = []
        with suppress(BadAddress):
            while len(block) < COUNTING_BLOCK_LIMIT and (step := self._decoder.step_at(pc)):
                block.append(step)
                if step.traits.flow is not Flow.NEXT:
                    break
                pc = step.next_pc
        return [step.pc for step in block] if find_sums(tuple(block)) else []

    def _translate(self, plans: list[tuple[set[int], set[int]]]) -> None:
        if not plans:
            return
        from llvmlite import ir

        from asc.vm.translator.addresses import Accesses
        from asc.vm.translator.region import RegionEmitter

        module, regions = ir.Module(), []
        for roots, addresses in plans:
            steps = {pc: step for pc in sorted(addresses) if (step := self._decoder.step_at(pc))}
            odds = {pc: self._estimate_odds(step) for pc, step in steps.items() if len(step.successors) == 2}
            graph = Graph(steps, roots, self._watched, self._decoder.predecessors)
            sets = [frozenset(pcs) for pcs in (roots, steps, graph.entries, graph.counted, graph.headers)]
            # Adopted object code comes from other processes, whose symbols must differ from these.
            regions.append(Region(f"region_{min(roots):x}_{os.urandom(8).hex()}", tuple(odds.items()), *sets))
            accesses = Accesses(graph, self._decoder.literal, self._form)
            RegionEmitter(module, regions[-1].symbol, graph, odds, accesses, self._form, self._memoized_loops)
        self._install(llvm.compile_module(module, is_lowered=True), regions)
        disk_cache.write(self._key, self.export())

    def _install(self, object_code: bytes, regions: list[Region]) -> None:
        if object_code not in self._loaded:
            self._loaded.add(object_code)
            self.linker.load(object_code)
        self.version += 1
        for region in regions:
            self.regions[region] = object_code
            self._odds.update(region.odds)
            self._point_entries(region, self.linker.address(region.symbol))

    def _retire(self, regions: list[Region]) -> None:
        self.version += bool(regions)
        for region in regions:
            del self.regions[region]
            self._point_entries(region, 0)
        for other in self.regions:
            if any(other.entries & region.entries for region in regions):
                self._point_entries(other, self.linker.address(other.symbol))

    def _point_entries(self, region: Region, address: int) -> None:
        for pc in region.entries:
            if step := self._decoder.step_at(pc):
                self._decoder.fill_slot(step)
                self._words[layout.slot_offset(pc) // 8 + layout.SLOT_ENTRY + self._form] = address
