"""The translations of one program in one form: getting them, installing them and keeping them."""

import marshal
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from asc.vm import layout
from asc.vm.decoder import Decoder, Step
from asc.vm.layout import Form
from asc.vm.memory import Protection
from asc.vm.native import llvm
from asc.vm.native.blob import CodeSpace
from asc.vm.regions.backlog import Backlog, Task
from asc.vm.regions.job import Job
from asc.vm.regions.leaves import find_leaves
from asc.vm.regions.pattern import Abstraction, bind
from asc.vm.regions.planner import HOT_EXECUTIONS, Plan, Planner, price
from asc.vm.regions.profile import Profile
from asc.vm.regions.region import Region
from asc.vm.regions.store import Record, Store
from asc.vm.state import State
from asc.vm.translator.graph import Graph

BORROW_EXECUTIONS = 50  # an instruction that was interpreted this often is looked up in other programs
HELPING_SECONDS = 0.05  # of the backlog that a guest which waits for it takes on, before it looks again


class _Pending(NamedTuple):
    task: Task
    abstraction: Abstraction


class Library:
    def __init__(
        self,
        state: State,
        decoder: Decoder,
        form: Form,
        interpreter: bytes,
        memoized_loops: frozenset[int],
        backlog: Backlog,
    ) -> None:
        self._words, self._decoder, self._form = state.arena.words, decoder, form
        self._memoized_loops, self._backlog = memoized_loops, backlog
        self.linker = llvm.Linker()
        self.linker.load(interpreter)
        self.regions: dict[Region, Record] = {}
        self.pending: dict[Region, _Pending] = {}
        self.version = 0  # advances whenever the regions change
        self._translated: tuple[int, frozenset[int]] = (0, frozenset())  # as of a version
        self._space = CodeSpace(self.linker.address)
        self._loaded: dict[bytes, tuple[Region, int]] = {}  # with the address of its code
        self._profile = Profile(state.arena, decoder, self.linker.address("asc_find_hot"))
        self._planner = Planner(decoder, self._profile, form)
        self._watched: set[int] = set()
        self._looked_up: set[int] = set()
        self._odds: dict[int, float] = {}
        memory = state.memory
        text = [(start, end) for start, end, kind in memory.executable() if Protection.WRITE not in kind]
        contents = (memory.bytes[start:end] for start, end in text)
        self.store = Store(decoder, form, memoized_loops, (text, *contents))
        saved = self.store.load()
        self.has_run_before = saved is not None
        for record in saved or ():
            self._install(record)
        self._saved_steps, self._unsaved_steps = self._size(), 0

    @property
    def translated(self) -> frozenset[int]:
        """The instructions of all regions, with those that they have inlined."""
        if self._translated[0] != self.version:
            self._translated = self.version, frozenset().union(*(region.all_steps for region in self.regions))
        return self._translated[1]

    def export(self) -> bytes:
        """The regions of fixed code, for a library of the same program, form and host to adopt."""
        return marshal.dumps([record.placed for record in self._fixed_records()])

    def adopt(self, exported: bytes) -> None:
        """Have exactly the regions that another library exported."""
        wanted = dict.fromkeys(marshal.loads(exported))
        self._retire([region for region, record in self.regions.items() if record.placed not in wanted])
        present = {record.placed for record in self.regions.values()}
        for placed in wanted:
            if placed not in present:
                self._install(Record(placed, b"", ()))

    def hot_code(self) -> set[int]:
        """The instructions that are translated, or may soon be."""
        return self._profile.at_least(HOT_EXECUTIONS).union(*(region.steps for region in self.regions))

    def borrow(self) -> None:
        """Install what other programs have translated of the code that is being interpreted."""
        for pc in sorted(self._profile.at_least(BORROW_EXECUTIONS) - self._looked_up):
            self._looked_up.add(pc)
            if self._decoder.starts_block(pc) and not self._words[self._entry_word(pc)]:
                offers = ((record.unpack()[0], record) for record in self.store.borrow(pc))
                if offer := next((each for each in offers if not each[0].is_blind_to(self._watched)), None):
                    self._add(*offer)

    def translate_hot_code(self, forms: "Iterable[Library]", share: float = 0.0) -> None:
        """Begin on the code whose interpretation has cost this share of the price of translating it.

        Code that any of the forms has translated counts as warm.
        """
        others = [region for library in forms for region in library.regions]
        if plans := self._planner.plan(self.regions, self.pending, others, share):
            self._odds |= {pc: odds for region in others for pc, odds in region.odds}
            for plan in plans:
                self._begin(plan)
        # Interpreted code would give other masks, and volatile code may change meanwhile.
        if self._form is Form.TRACKED or any(
            region.steps & self._decoder.volatile for region in self.pending
        ):
            self.finish()
        self.collect()

    def collect(self) -> None:
        """Install the translations that are ready."""
        for region in [region for region, (task, _) in self.pending.items() if task.is_due]:
            self._complete(region)
        # Saving at each doubling costs as much as two saves, and a run that is killed keeps half.
        if self._unsaved_steps > (self._saved_steps if self._backlog.will_be_closed else 0):
            self._save()

    def help_out(self) -> None:
        """Do some of the translations that no other process has begun."""
        seconds = 0.0
        for region, (task, _) in list(self.pending.items()):
            if seconds < HELPING_SECONDS and task.take_back():
                self._complete(region)
                seconds += price(region.steps)

    def finish(self) -> None:
        """Install all the translations that have been planned."""
        while self.pending:
            free = (region for region, (task, _) in self.pending.items() if task.take_back())
            self._complete(next(free, None) or next(iter(self.pending)))

    def abandon(self) -> None:
        """Save the translations that are installed, and give up the rest."""
        if self._unsaved_steps or self.pending:
            self._save()
        for task, _ in self.pending.values():
            task.take_back()
        self.pending = {}

    def count_crossings(self, addresses: set[int]) -> None:
        """Make sure that all translated code counts the crossings of these, now and later."""
        if addresses <= self._watched:
            return
        self._watched |= addresses
        if blind := [region for region in (*self.regions, *self.pending) if region.is_blind_to(addresses)]:
            self._watched.update(*(region.counted - region.headers for region in blind))
            self._retire([region for region in blind if region in self.regions])
            for region in blind:
                if pending := self.pending.pop(region, None):
                    pending.task.take_back()
            for region in blind:
                if not any(other.steps > region.steps and other.replaces(region) for other in blind):
                    self._begin(Plan({*region.roots}, {*region.steps}))
            self.finish()
            self.collect()

    def retire_all(self) -> None:
        self._retire(list(self.regions))

    def forget_volatile(self) -> None:
        self._retire([region for region in self.regions if region.steps & self._decoder.volatile])

    def _save(self) -> None:
        self.store.save(self._fixed_records())
        self._saved_steps, self._unsaved_steps = self._size(), 0

    def _size(self) -> int:
        return sum(len(region.steps) for region in self.regions)

    def _fixed_records(self) -> list[Record]:
        volatile = self._decoder.volatile
        return [record for region, record in self.regions.items() if volatile.isdisjoint(region.steps)]

    def _begin(self, plan: Plan) -> None:
        decoder = self._decoder
        steps = {pc: step for pc in sorted(plan.steps) if (step := decoder.step_at(pc))}
        graph, odds_of = Graph(steps, plan.roots, self._watched, decoder.predecessors), self._odds_of
        may_inline = decoder.volatile.isdisjoint(steps)
        leaves = find_leaves(graph, decoder, odds_of, self._watched) if may_inline else {}
        inlined = {pc: step for leaf in leaves.values() for pc, step in leaf.steps.items()}
        odds = {pc: odds_of(step) for pc, step in (steps | inlined).items() if len(step.successors) == 2}
        places = (plan.roots, steps, graph.entries, graph.counted, graph.headers, inlined)
        abstraction = Abstraction(graph, leaves.values(), decoder)
        task = self._backlog.add(self._job(graph, leaves, odds, abstraction))
        self.pending[Region(tuple(odds.items()), *map(frozenset, places))] = _Pending(task, abstraction)

    def _odds_of(self, branch: Step) -> float:
        return self._planner.odds(branch, self._odds)

    def _job(
        self, graph: Graph, leaves: Mapping[int, Graph], odds: Mapping[int, float], abstraction: Abstraction
    ) -> Job:
        shift, predecessors = abstraction.shift, self._decoder.predecessors

        def moved(addresses: Iterable[int]) -> set[int]:
            return {pc + shift for pc in addresses}

        return Job(
            self._form,
            abstraction.base,
            dict(sorted(abstraction.instructions.items())),
            moved(graph.roots),
            moved(self._watched & graph.blocks.keys()),
            {pc + shift: moved(predecessors.get(pc, ())) for pc in graph.blocks},
            {pc + shift: share for pc, share in odds.items()},
            abstraction.literals,
            frozenset(moved(self._memoized_loops & graph.headers)),
            {call + shift: moved(leaf.steps) for call, leaf in leaves.items()},
        )

    def _complete(self, region: Region) -> None:
        task, abstraction = self.pending.pop(region)
        blob, holes = task.result()
        blob = bind(blob, holes, abstraction.origin, abstraction.references)
        self._add(region, self.store.record(region, blob, holes, abstraction.pattern))

    def _add(self, region: Region, record: Record) -> None:
        self._retire([other for other in self.regions if region.replaces(other)])
        self._install(record)
        self._profile.reset(region.steps)
        if self._decoder.volatile.isdisjoint(region.steps):
            self._unsaved_steps += len(region.steps)

    def _install(self, record: Record) -> None:
        if record.placed not in self._loaded:
            region, blob = record.unpack()
            self._loaded[record.placed] = region, self._space.load(blob)
        region, address = self._loaded[record.placed]
        self.version += 1
        self.regions[region] = record
        self._odds.update(region.odds)
        self._point_entries(region, address)

    def _retire(self, regions: list[Region]) -> None:
        self.version += bool(regions)
        for region in regions:
            del self.regions[region]
            self._point_entries(region, 0)
        lost = set[int]().union(*(region.entries for region in regions))
        for other, record in self.regions.items() if lost else ():
            if not lost.isdisjoint(other.entries):
                self._point_entries(other, self._loaded[record.placed][1])

    def _point_entries(self, region: Region, address: int) -> None:
        for pc in region.entries:
            if step := self._decoder.step_at(pc):
                self._decoder.fill_slot(step)
                self._words[self._entry_word(pc)] = address

    def _entry_word(self, pc: int) -> int:
        return layout.slot_offset(pc) // 8 + layout.SLOT_ENTRY + self._form
