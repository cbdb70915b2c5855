"""Finds the loads of a block that are only added to and stored again, and has them marked as sums."""

from collections.abc import Callable

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.native import sum_marks
from asc.vm.native.core import Core
from asc.vm.translator.graph import Block, Graph, Loop
from asc.vm.translator.terms import Terms
from isa.semantics.values import Value

_STORE_OF = {"ld": "sd", "lw": "sw"}


def find_sums(block: Block) -> dict[int, int]:
    """The pc of each such load, by the pc of its store."""
    loads = (at for at, step in enumerate(block) if step.instruction.name in _STORE_OF and step.destination)
    sums = {block[at].pc: store for at in loads if (store := _only_store(block, at)) is not None}
    stores = list(sums.values())
    return {store: load for load, store in sums.items() if stores.count(store) == 1}


def counts_between_calls(graph: Graph, loop: Loop) -> bool:
    """The fast version of a loop marks no sums. One that also makes calls is better off without it."""
    calls = any(graph.blocks[node][-1].is_call for node in graph.cycles[loop.header])
    return calls and any(find_sums(graph.blocks[node]) for node in loop.body)


def _only_store(block: Block, at: int) -> int | None:
    load, store, was_added_to = block[at], None, False
    totals, written = {load.destination}, {step.destination for step in block[:at] if not step.accumulates}
    for step in block[at + 1 :]:
        uses = [source for source in step.sources if source in totals]
        if not uses:
            totals.discard(step.destination)
        elif _adds_to(step, uses, written) and step.traits.sum_bits >= 8 * load.traits.access_bytes:
            totals.add(step.destination)
            was_added_to = True
        elif was_added_to and store is None and _stores_back(step, load, totals):
            store = step.pc
        else:
            return None
        written |= set() if step.accumulates else {step.destination}
    return store


def _adds_to(step: Step, totals: list[int], written: set[int]) -> bool:
    """A register that may itself be relative cannot take in a total."""
    addends = [step.register(field, False) for field in step.traits.addends]
    takes_in = step.accumulates and step.destination not in {*totals, *written}
    return len(totals) == 1 and totals[0] in addends and step.destination > layout.SP and not takes_in


def _stores_back(step: Step, load: Step, totals: set[int]) -> bool:
    name, offset = step.instruction.name, step.instruction.imm
    is_counterpart = name == _STORE_OF[load.instruction.name] and offset == load.instruction.imm
    return is_counterpart and step.instruction.rs1 not in totals


class Sums:
    """Follows a block's sums while it is emitted. Those of floats are left to `terms`."""

    def __init__(self, core: Core, block: Block, get: Callable[[int], Value]) -> None:
        self.terms = Terms(core, block, get)
        self._core, self._load_of = core, find_sums(block)
        self._open: dict[int, sum_marks.Loaded] = {}  # by the pc of the load
        self._closed: dict[int, tuple[Value, Value]] = {}  # the address, and whether it was a sum
        self._totals: dict[
            int, dict[int, int]
        ] = {}  # register -> the pc of each load in it -> how it is lent

    def includes(self, step: Step) -> bool:
        return step.pc in self._load_of or step.pc in self._load_of.values() or self.terms.includes(step)

    def take_load(self, step: Step, address: Value, is_marking: Value) -> bool:
        if step.pc in self._load_of.values():
            write_marks = self._core.write_marks(address, 8 * step.traits.access_bytes).get()
            self._open[step.pc] = sum_marks.Loaded(address, write_marks, is_marking)
        return step.pc in self._open or self.terms.take_load(step, address, is_marking)

    def take_store(self, step: Step, address: Value) -> bool:
        if loaded := self._open.pop(load := self._load_of.get(step.pc, -1), None):
            self._closed[load] = address, sum_marks.store(self._core, loaded, address)
        return loaded is not None or self.terms.take_store(step, address)

    def follow(self, step: Step) -> None:
        self.terms.follow(step)
        loads = {load: how for source in step.sources for load, how in self._totals.get(source, {}).items()}
        self._totals.pop(step.destination, None)
        if step.pc in self._open:
            is_double = step.traits.access_bytes == 8
            self._totals[step.destination] = {
                step.pc: layout.LENDS_DOUBLE if is_double else layout.LENDS_WORD
            }
        elif loads and step.destination:
            regular = layout.LENDS_DOUBLE if step.traits.sum_bits == 64 else layout.LENDS_WORD
            self._totals[step.destination] = {
                load: how if how == regular and len(loads) == 1 else 0 for load, how in loads.items()
            }

    def commit(self) -> None:
        """Follows the marks of the registers, at any way out of the block."""
        self.terms.commit()
        for loaded in self._open.values():
            loaded.mark_as_plain(self._core)
        for register, loads in self._totals.items():
            for load in sorted(loads.keys() & self._closed.keys()):
                address, is_sum = self._closed[load]
                with self._core.code.when(is_sum):
                    sum_marks.borrow(self._core, register, address | loads[load])
