"""A bare machine that runs in a chosen way, with its code translated up front."""

from typing import NamedTuple

from asc.vm import layout
from asc.vm.layout import PAGE, Form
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
        """Make every instruction in these ranges of addresses hot. With `rng`, branches get random odds."""
        if self.way.translated:
            library, decoder, hot = self.machine.library, self.machine.decoder, []
            for code in ranges:
                pc = code.start
                while pc in code and (step := decoder.step_at(pc)):
                    decoder.fill_slot(step)
                    hot.append(self._heat(pc))
                    taken = rng.choice([0, HOT_EXECUTIONS // 2, HOT_EXECUTIONS]) if rng else 0
                    self.words[hot[-1]], pc = HOT_EXECUTIONS | taken << layout.TAKEN_SHIFT, step.next_pc
            library.translate_hot_code([library])
            for word in hot:
                self.words[word] = 0

    def times_interpreted(self, pc):
        return self.words[self._heat(pc)] % (1 << layout.TAKEN_SHIFT)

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
    def _heat(pc):
        return layout.slot_offset(pc) // 8 + layout.SLOT_HEAT
