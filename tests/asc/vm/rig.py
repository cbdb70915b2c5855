"""A bare machine that runs in a chosen way, with its code translated up front."""

from typing import NamedTuple

from asc.vm import layout
from asc.vm.layout import PAGE, Form, Stop
from asc.vm.machine import Machine
from asc.vm.memory import Protection
from asc.vm.regions.planner import HOT_EXECUTIONS
from asc.vm.state import State
from isa.assembler import assemble

READ_WRITE = Protection.READ | Protection.WRITE
READ_EXECUTE = Protection.READ | Protection.EXECUTE
STACK_TOP, STACK_BYTES = 0x4000_0000, 16 << 20
AMPLE = 1 << 30  # instructions


class Way(NamedTuple):
    form: Form
    translated: bool

    def __str__(self):
        return f"{self.form.name.lower()}-{'translated' if self.translated else 'interpreted'}"


WAYS = [Way(form, translated) for translated in (False, True) for form in Form]
REFERENCE, TRANSLATED_WAYS = WAYS[0], WAYS[2:]


def machine_code(source):
    """Without the exit that the assembler puts at the end."""
    image = assemble(f"{source}\nend_of_code:")
    return image.segments[0].data[: image.symbols["end_of_code"] - image.entry]


class Rig:
    def __init__(self, way):
        self.way, self.state = way, State()
        self.memory, self.x, self.words = self.state.memory, self.state.x, self.state.arena.words
        self.machine = Machine(self.state)
        self.machine.set_form(way.form)

    @classmethod
    def of(cls, source, way, code_protection=READ_EXECUTE, up_front=True):
        """An assembled program, about to start, with a stack."""
        rig, image = cls(way), assemble(source)
        for segment in image.segments:
            protection = code_protection if segment.executable else READ_WRITE
            rig.place(segment.address, segment.data.ljust(segment.size, b"\0"), protection)
        rig.memory.map(STACK_TOP - STACK_BYTES, STACK_BYTES, READ_WRITE)
        rig.symbols, rig.state.pc, rig.x[layout.SP] = image.symbols, image.entry, STACK_TOP
        rig.code = next(
            range(part.address, part.address + part.size) for part in image.segments if part.executable
        )
        if up_front:
            rig.translate(rig.code)
        rig.arm_register_marks()
        return rig

    def place(self, address, data, protection=READ_WRITE):
        start = address - address % PAGE
        self.memory.map(start, -((start - address - len(data)) // PAGE) * PAGE, protection)
        self.memory.load(address, data)

    def translate(self, *ranges, rng=None):
        """Translate every instruction in these ranges of addresses. With `rng`, branches get random odds."""
        if self.way.translated:
            library = self.machine.library
            counters = self.heat(*ranges, rng=rng)
            library.translate_hot_code([library])
            for word in counters:
                self.words[word] = 0

    def heat(self, *ranges, executions=HOT_EXECUTIONS, rng=None):
        """Count every instruction in these ranges as interpreted so often. Gives the words that say so."""
        assert self.machine.library  # it forgets the counts of code that was mapped since
        decoder, counters = self.machine.decoder, []
        for code in ranges:
            pc = code.start
            while pc in code and (step := decoder.step_at(pc)):
                decoder.fill_slot(step)
                counters.append(self._counter(pc))
                taken = rng.choice([0, executions // 2, executions]) if rng else 0
                self.words[counters[-1]], pc = executions | taken << layout.TAKEN_SHIFT, step.next_pc
        return counters

    def times_interpreted(self, pc):
        return self.words[self._counter(pc)] % (1 << layout.TAKEN_SHIFT)

    def arm_register_marks(self):
        self.words[layout.UNTOUCHED] = self.words[layout.UNWRITTEN] = layout.WORD_MASK - 1

    def run(self, budget=AMPLE):
        return self.machine.run(budget, self.way.translated)

    def snapshot(self):
        """The count, the registers, and all memory but the depths of the stack."""
        memory = [
            self.memory.bytes[max(start, end - (64 << 10)) : end] for start, end, _ in self.memory.mappings
        ]
        return self.state.instructions, list(self.state.words), [part.tobytes() for part in memory]

    @staticmethod
    def _counter(pc):
        return layout.slot_offset(pc) // 8 + layout.SLOT_HEAT


def assert_keeps_in_step(rig, reference, rng):
    """To the first system call, in slices of random lengths."""
    stop = Stop.FUEL
    while stop is Stop.FUEL:
        stop = rig.run(rng.choice([1, 30, 1000]))
        reference.run(rig.state.instructions - reference.state.instructions)
        assert rig.snapshot() == reference.snapshot()
    assert stop is Stop.SYSTEM_CALL
