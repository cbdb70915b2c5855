"""Finds the source lines that stand for a loop or a call."""

import os
import re
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import closing
from functools import cache

from asc.api import start
from asc.findings import Finding
from asc.recognizer.outline import Outline
from asc.vm.decoder import Step
from asc.vm.memory import BadAddress
from asc.vm.translator.graph import reachable
from isa.image import Image, Location
from isa.semantics.traits import Flow

_LOOP_STATEMENT = re.compile(r"\b(?:for|while)\s*\(")
_ASSEMBLY_SUFFIXES = (".s", ".S", ".asm")


class Code:
    def __init__(self, image: Image) -> None:
        self.image, self.locate = image, cache(image.locate)
        self._symbols = set(image.symbols.values())
        guest = start(image, environment={}, tracks_pages=False)  # only to decode: it never runs
        with closing(guest.process):
            self._decoder, self._outline = guest.machine.decoder, Outline(guest.machine)

    def steps(self, addresses: Iterable[int]) -> list[Step]:
        return [step for pc in sorted(addresses) if (step := self._step(pc))]

    def body(self, finding: Finding) -> Collection[int]:
        return finding.body or reachable([finding.head], self._successors)

    def with_callees(self, addresses: Iterable[int]) -> set[int]:
        """These instructions, and those of all functions that they call by name."""

        def onward(pc: int) -> list[int]:
            return [*self._successors(pc), *self.calls([pc])]

        return {*addresses, *reachable(self.calls(addresses), onward)}

    def calls(self, addresses: Iterable[int]) -> dict[int, int]:
        """The first call of each function, by the function's address."""
        calls = (step for step in reversed(self.steps(addresses)) if step.is_call)
        return {callee: call.pc for call in calls if (callee := self._outline.callee(call))}

    def is_loop_header(self, pc: int) -> bool:
        return pc not in self._symbols or any(loop.header == pc for loop in self._outline.loops_around(pc))

    def function(self, pc: int) -> str | None:
        """Without the suffix of a compiler's clone, such as ".part.0"."""
        name = self.locate(pc).function
        return name and name.partition(".")[0]

    def line(self, pc: int) -> str:
        """Such as "sum.c:12", or else the address."""
        location = self.locate(pc)
        return f"{os.path.basename(location.file or '')}:{location.line}" if _has_line(location) else hex(pc)

    def where(self, pc: int) -> str:
        return " in ".join(filter(None, (self.line(pc), self.function(pc))))

    def is_assembly(self, pc: int) -> bool:
        return (self.locate(pc).file or "").endswith(_ASSEMBLY_SUFFIXES)

    def loop_statement(self, head: int, body: Collection[int] = ()) -> int:
        """An instruction of a loop's `for` or `while`. The head is often one of its body, or even inlined."""
        if self.is_assembly(head):
            return head
        cycle = self._shortest_cycle(head)
        branches = [step for step in cycle if step.traits.flow is Flow.BRANCH]
        exits = [
            step
            for step in self.steps(body)
            if step.traits.flow is Flow.BRANCH and not all(pc in body for pc in step.successors)
        ]
        candidates = [step.pc for step in (*exits, *branches[-1:], *branches[:1])]
        statements = (pc for pc in candidates if _LOOP_STATEMENT.search(self.locate(pc).text or ""))
        return next(statements, None) or next((pc for pc in candidates if _has_line(self.locate(pc))), head)

    def _shortest_cycle(self, head: int) -> list[Step]:
        paths, seen = deque([[head]]), {head}
        while paths:
            path = paths.popleft()
            for pc in self._successors(path[-1]):
                if pc == head:
                    return [step for address in path if (step := self._step(address))]
                if pc not in seen:
                    seen.add(pc)
                    paths.append([*path, pc])
        return []

    def _successors(self, pc: int) -> tuple[int, ...]:
        """Nothing runs on into the next function, as it would seem to after a call of `abort`."""
        if (step := self._step(pc)) is None:
            return ()
        is_last = step.next_pc in self._symbols and not self.is_assembly(step.next_pc)
        return tuple(pc for pc in step.successors if not (is_last and pc == step.next_pc))

    def _step(self, pc: int) -> Step | None:
        try:
            return self._decoder.step_at(pc)
        except BadAddress:  # code that the program made as it ran
            return None


def _has_line(location: Location) -> bool:
    return bool(location.file and location.line)
