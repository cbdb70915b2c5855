"""Names the places that could not be foreseen as a C programmer would: as variables and library calls."""

import re
from collections import Counter
from typing import NamedTuple

from asc.cache.entry import address_of
from asc.explain.code import Code
from asc.findings import Finding
from asc.vm import layout
from isa.encoding.names import FLOAT_REGISTERS, INTEGER_REGISTERS
from isa.image import Local

LEAST_BLAME = 0.1  # of the commonest culprit's count; a rarer one is an accident
STACK_BYTES = 1 << 23  # an address this close to sp is taken to be on the stack
_CHANGED_PAGES = layout.PAGE_VERSIONS // 8


class _Facility(NamedTuple):
    """A part of the C library that has state."""

    state: str
    functions: str
    variables: str  # their names in glibc and in musl


_HEAP = _Facility(
    "the heap's records",
    r"[mc]alloc|realloc|c?free|strn?dup|aligned_alloc|posix_memalign",
    r"main_arena|mp_|__curbrk|__malloc_context|__libc_malloc\w*",
)
_FACILITIES = (
    _HEAP,
    _Facility(
        "the stream's buffer",
        r"v?f?(?:print|scan)f(?:_chk)?|f?(?:put|get)(?:s|c|char)(?:_unlocked)?|fwrite|fread|fflush|getline",
        r"_IO_\w+|__std(?:in|out|err)_FILE",
    ),
    _Facility(
        "the generator's state",
        r"rand|random|[dlm]rand48",
        r"randtbl|unsafe_state|__libc_drand48_data|__seed48",
    ),
)


class Obstacles:
    def __init__(self, code: Code, finding: Finding) -> None:
        self._code, self._finding, self._body = code, finding, code.body(finding)
        self._locals = code.image.local_variables(finding.head, finding.registers)

    def names(self, culprits: Counter[int]) -> list[str]:
        """The worst comes first. Vague names are given only if there are no others."""
        blamed = culprits.most_common()
        places = [place for place, count in blamed if count >= LEAST_BLAME * blamed[0][1]]
        names = [name for place in places if (name := self._name(place))]
        return list(dict.fromkeys(names or map(self._vague_name, places)))

    def _name(self, place: int) -> str | None:
        if place < layout.REGISTERS:
            return self._register(place)
        if place == layout.STATUS:
            return "the floating-point flags or rounding mode"
        if place == layout.LAYOUT_VERSION:
            return self._library_call(_HEAP) or "changes to the memory map (brk or mmap)"
        if address_of(place) < 0:
            return None
        return self._on_stack(address_of(place)) or self._static(address_of(place))

    def _vague_name(self, place: int) -> str:
        if place < layout.REGISTERS:
            return _register_name(place)
        if (address := address_of(place)) < 0:
            page = (place - _CHANGED_PAGES) * layout.PAGE
            return f"{self._region(page)} that changed after another core had read it"
        return f"{self._region(address)} that one iteration writes and another reads"

    def _region(self, address: int) -> str:
        if any(-layout.PAGE < address - part.address < part.size for part in self._code.image.segments):
            return "static data"
        registers = self._finding.registers
        if not registers:
            return "memory"
        return "stack memory" if abs(address - registers[layout.SP]) < STACK_BYTES else "heap memory"

    def _register(self, number: int) -> str | None:
        code, finding = self._code, self._finding
        # A register that is not live at the head failed the guard of a segment.
        starts = (finding.head,) if number in finding.places else (*finding.segments, finding.head)
        writers = [step for step in code.steps(self._body) if step.destination == number and not step.is_call]
        for pc in (*starts, *(step.next_pc for step in writers[-1:])):
            if holders := [local for local in code.image.local_variables(pc) if local.register == number]:
                return f"`{holders[0].name}`"
        if not writers or not (text := code.locate(writers[-1].pc).text):
            return None
        subject = _register_name(number) if code.is_assembly(writers[-1].pc) else "a value"
        return f"{subject}, set at {code.line(writers[-1].pc)} by `{text}`"

    def _on_stack(self, address: int) -> str | None:
        return " or ".join(f"`{local.name}`" for local in self._locals if _overlaps(local, address)) or None

    def _static(self, address: int) -> str | None:
        symbols = (self._code.image.name_data(address + offset) for offset in (0, 4))  # two ints share a word
        names = dict.fromkeys(_variable_name(symbol) for symbol in symbols if symbol)
        for facility in _FACILITIES:
            if any(re.fullmatch(facility.variables, name) for name in names):
                return self._library_call(facility) or f"the C library ({facility.state})"
        return " or ".join(f"`{name}`" for name in names) or None

    def _library_call(self, facility: _Facility) -> str | None:
        """The loop's own call, or else one in a function that it calls."""
        code = self._code
        for addresses in (self._body, code.with_callees(self._body)):
            for callee, call in sorted(code.calls(addresses).items(), key=lambda item: item[1]):
                name = re.sub(r"^_*(?:isoc\d+_|libc_|IO_)?", "", code.function(callee) or "")
                if re.fullmatch(facility.functions, name):
                    return f"the call to {name} at {code.line(call)} ({facility.state})"
        return None


def _overlaps(local: Local, word: int) -> bool:
    return max(word, local.addresses.start) < min(word + 8, local.addresses.stop)


def _variable_name(symbol: str) -> str:
    """gcc calls a function's static variable "total.0", and clang calls it "main.total"."""
    return re.sub(r"(?:\.\d+)?(?:\+\d+)?$", "", symbol).rpartition(".")[2]


def _register_name(number: int) -> str:
    return f"register {(*INTEGER_REGISTERS, *FLOAT_REGISTERS)[number]}"
