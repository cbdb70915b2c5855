"""Finds the floating-point sums of a block, in registers and in memory, and has their terms logged."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from asc.vm import layout
from asc.vm.decoder import Step
from asc.vm.native import sum_marks
from asc.vm.native.core import Core
from asc.vm.native.term_marks import Addition
from asc.vm.translator.graph import Block
from isa.semantics.formats import FORMATS
from isa.semantics.values import Value, Variable

# For each way to add: the fields that may hold the total, and whether the term is subtracted.
_ADDITIONS = {
    "fadd": (("rs1", "rs2"), False),
    "fsub": (("rs1",), True),
    "fmadd": (("rs3",), False),
    "fnmsub": (("rs3",), True),
}
_STORE_OF = {"fld": "fsd", "flw": "fsw"}
_TO_NEAREST, _DYNAMIC = 0, 7


class _MemorySum(NamedTuple):
    load: Step
    addition: Step
    store: Step


class FloatSums(NamedTuple):
    registers: tuple[int, ...]  # the block does nothing with these but add to them
    in_memory: tuple[_MemorySum, ...]

    @property
    def logs(self) -> int:
        """The bits of LOGS that concern the block."""
        return sum(1 << register for register in self.registers) | layout.LOGS_MEMORY * bool(self.in_memory)

    @property
    def unmarked(self) -> int:
        """The registers that may pose as untouched after the block."""
        totals = (step.destination for one in self.in_memory for step in one[:2])
        return sum(1 << register for register in {*self.registers, *totals})


def find_float_sums(block: Block) -> FloatSums:
    candidates = {step.destination for step in block if _adds_to(step, step.destination)}
    for step in block if candidates else ():
        candidates -= {step.destination, *step.sources} - {
            step.destination * _adds_to(step, step.destination)
        }
    loads = (at for at, step in enumerate(block) if step.instruction.name in _STORE_OF)
    sums = [found for at in loads if (found := _memory_sum(block, at))]
    stores = [one.store for one in sums]
    return FloatSums(tuple(sorted(candidates)), tuple(one for one in sums if stores.count(one.store) == 1))


def _adds_to(step: Step, total: int) -> bool:
    fields, _ = _ADDITIONS.get(step.instruction.name[:-2], ((), False))
    is_addend = total in (step.register(field, True) for field in fields)
    return is_addend and step.sources.count(total) == 1 and step.instruction.rm in (_TO_NEAREST, _DYNAMIC)


def _memory_sum(block: Block, at: int) -> _MemorySum | None:
    """A load whose value the block only adds one term to, and stores through the same register."""
    load, addition, store = block[at], None, None
    totals = {load.destination}
    for step in block[at + 1 :]:
        what = step.instruction
        if what.name.startswith("csr") and addition and not store:
            return None
        if totals.isdisjoint(step.sources):
            totals.discard(step.destination)
        elif not addition and _adds_to(step, load.destination):
            addition = step
            totals.add(step.destination)
        elif addition and not store and what.name == _STORE_OF[load.instruction.name]:
            if step.saved != addition.destination or what.rs1 != load.instruction.rs1:
                return None
            store = step
        else:
            return None
    if addition and store and addition.traits.number_bits == 8 * load.traits.access_bytes:
        return _MemorySum(load, addition, store)
    return None


class Terms:
    """Follows a block's floating-point sums while it is emitted."""

    def __init__(self, core: Core, block: Block, get: Callable[[int], Value]) -> None:
        """`get` gives a register's present value."""
        self._core, self._code, self._get = core, core.code, get
        self._sums = find_float_sums(block)
        self._by_pc = {step.pc: one for one in self._sums.in_memory for step in one}
        self._factors: list[Value] = []  # of the present step, if it is an addition
        self._open: dict[_MemorySum, sum_marks.Loaded] = {}
        self._additions: dict[_MemorySum, Addition] = {}
        self._records: dict[_MemorySum, Variable] = {}  # where each was logged, or 0
        # For each open sum, the addresses to which others have been stored since its load.
        self._stored_meanwhile: dict[_MemorySum, list[Value]] = defaultdict(list)
        self._totals: dict[int, tuple[_MemorySum, int]] = {}  # by register, with how the total is lent
        self._all_logged: dict[int, Variable] = {}  # for each register that has been added to

    def includes(self, step: Step) -> bool:
        return step.pc in self._by_pc

    def precede(self, step: Step) -> None:
        """Before the step is emitted, since it may overwrite its own operands."""
        if total := self._total_of(step):
            self._factors = [self._get(source) for source in step.sources if source != total]

    def take_load(self, step: Step, address: Value, is_marking: Value) -> bool:
        if one := self._by_pc.get(step.pc):
            write_marks = self._core.write_marks(address, 8 * step.traits.access_bytes).get()
            self._open[one] = sum_marks.Loaded(address, write_marks, is_marking)
        return one is not None

    def take_store(self, step: Step, address: Value) -> bool:
        if one := self._by_pc.get(step.pc):
            core, addition = self._core, self._additions[one]
            is_wanted = (core.word(layout.LOGS).get() & layout.LOGS_MEMORY).differs(0)
            for earlier in self._stored_meanwhile[one]:  # a store there drops a term that the log has kept
                is_wanted &= address.differs(earlier)
            for other in self._open:
                self._stored_meanwhile[other].append(address)
            record = self._records[one] = self._code.variable(self._code.constant(0))
            is_sum = sum_marks.store(
                core, self._open.pop(one), address, is_wanted & addition.may_be_logged(core)
            )
            with self._code.when(is_sum):
                record.set(addition.log(core, address + layout.MEMORY))
        return one is not None

    def follow(self, step: Step) -> None:
        self._totals.pop(step.destination, None)
        one = self._by_pc.get(step.pc)
        if one and step is one.load:
            self._totals[step.destination] = one, layout.LENDS_BEFORE
        elif self._total_of(step):
            name, result = step.instruction.name, self._get(step.destination)
            form = next(form for form in FORMATS if form.bits == step.traits.number_bits)
            addition = Addition(form, self._factors, _ADDITIONS[name[:-2]][1], result)
            if one:
                self._additions[one], self._totals[step.destination] = addition, (one, layout.LENDS_AFTER)
            else:
                self._log_in_register(step.destination, addition)

    def commit(self) -> None:
        """Follows the marks of the registers, at any way out of the block."""
        core, code = self._core, self._code
        for loaded in self._open.values():
            loaded.mark_as_plain(core)
        for register, (one, how) in self._totals.items():
            if record := self._records.get(one):
                with code.when(record.get().differs(0)):
                    sum_marks.borrow(core, register, record.get() | how)
        for register, all_logged in self._all_logged.items():
            with code.when(all_logged.get().differs(0)):
                core.word(layout.READ).set(core.word(layout.READ).get() & ~(1 << register))
                for mask in (core.word(layout.UNTOUCHED), core.word(layout.UNWRITTEN)):
                    mask.set(mask.get() | 1 << register)

    def _total_of(self, step: Step) -> int:
        """The register that holds the total, if the step is the addition of a sum; or else 0."""
        if (one := self._by_pc.get(step.pc)) and step is one.addition:
            return one.load.destination
        return step.destination * (step.destination in self._sums.registers)

    def _log_in_register(self, register: int, addition: Addition) -> None:
        """The masks are still those of the block's start."""
        core, code = self._core, self._code
        earlier = self._all_logged.get(register)
        wanted = core.word(layout.LOGS).get() & (earlier.get() if earlier else 1 << register)
        all_logged = self._all_logged[register] = code.variable(code.constant(0))
        with code.when(wanted.differs(0)):
            relative = wanted & core.word(layout.UNTOUCHED).get() & ~core.word(layout.BORROWED).get()
            with code.when(relative.differs(0) & addition.may_be_logged(core)):
                addition.log(core, code.constant(8 * register))
                all_logged.set(relative)
