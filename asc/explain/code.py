"""Finds the user's own lines for an instruction, a loop or a call."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache

import asc.loading
from asc.profiling.loops import Loop, Loops
from asc.speculation.findings import Finding
from asc.vm.decoder import Step
from isa.elf.debug_info import source_lines
from isa.image import Image, Location
from isa.semantics.traits import Flow

_LOOP_STATEMENT = re.compile(r"\b(?:for|while)\s*\(|(?i:^(?:\d+\s+)?(?:\w+\s*:\s*)?do\b)")
_ASSEMBLY_SUFFIXES = (".s", ".S", ".asm")
# Where compilers and package managers keep their headers and the sources of their libraries.
_LIBRARY_PATH = re.compile(r"^/(?:usr|opt)/(?:.*/)?(?:include|lib)/|/include/c\+\+/|/ziglang/")
_OUR_RUNTIME = os.path.join(os.path.dirname(asc.loading.__file__), "runtime")


class Code:
    def __init__(self, image: Image, executed: Collection[int] = ()) -> None:
        self.image, self.loops = image, Loops(image, executed)
        # The locations of an instruction and of the calls by which it was inlined, innermost first.
        self.inlined = cache(lambda pc: [image.locate(pc), *image.debug_info.inlined_at(pc)])
        self.is_library = cache(self._is_library)
        self.loop_statement = cache(self._loop_statement)
        main = image.symbols.get("main")
        self._has_source = main is not None and _has_line(image.locate(main))

    def locate(self, pc: int) -> Location:
        """For code that was inlined from a library's header, the line that uses it."""
        return next(filter(is_users, self.inlined(pc)), self.inlined(pc)[0])

    def users_place(self, stack: Sequence[int]) -> int:
        """Of an instruction and the calls around it, the innermost that is not a library's."""
        return next((pc for pc in stack if not self.is_library(pc)), stack[0])

    def library_call(self, stack: Sequence[int]) -> str | None:
        """Such as "the call to rand at walk.c:9", if the instruction lies within one."""
        pc = self.users_place(stack)
        if (inlined := self.inlined(pc)).index(self.locate(pc)):
            name = inlined[inlined.index(self.locate(pc)) - 1].function
        elif pc != stack[0]:
            callee = (step := self.loops.step(pc)) and self.loops.callee(step)
            name = self.inlined(callee or stack[stack.index(pc) - 1])[-1].function
        else:
            return None
        return f"the call to {name or 'a library'} at {self.line(pc)}"

    def body(self, finding: Finding) -> Collection[int]:
        return finding.body or self.loops.steps_from(finding.head).keys()

    def calls(self, addresses: Iterable[int]) -> dict[int, int]:
        """The first call of each function, by the function's address."""
        calls = (step for step in reversed(self._steps(addresses)) if step.is_call)
        return {callee: call.pc for call in calls if (callee := self.loops.callee(call))}

    def function(self, pc: int) -> str:
        """The one whose code holds an instruction, whatever was inlined there."""
        return self.inlined(pc)[-1].function or f"the function at {pc:#x}"

    def line(self, pc: int) -> str:
        """Such as "sum.c:12", or else the address."""
        return _line(self.locate(pc), pc)

    def where(self, pc: int, location: Location | None = None) -> str:
        location = location or self.locate(pc)
        return " in ".join(filter(None, (_line(location, pc), location.function)))

    def locate_loop(self, loop: Loop) -> Location:
        """Its test may bear a line of its body, or of a loop within it. The source then tells."""
        location = self._locate_test(loop)
        inner = {each for pc in loop.body for each in self.loops.around(pc) if each.body < loop.body}
        statements = len(_LOOP_STATEMENT.findall(location.text or ""))
        if statements > (location in map(self._locate_test, inner)) or self.is_assembly(loop.header):
            return location
        outer = [self.locate_loop(each) for each in self.loops.around(loop.header) if each.body > loop.body]
        statement = _statement_around(location)
        return statement if statement and statement not in outer else location

    def _locate_test(self, loop: Loop) -> Location:
        return self.locate(self.loop_statement(loop.header, loop.body))

    def is_assembly(self, pc: int) -> bool:
        return (self.locate(pc).file or "").endswith(_ASSEMBLY_SUFFIXES)

    def _is_library(self, pc: int) -> bool:
        """Whether its whole function is. In a program without lines, nothing can be told apart."""
        start = self.loops.unwinder.function_start(pc)
        if start not in (None, pc):
            return self.is_library(start)
        return self._has_source and not is_users(self.inlined(pc)[-1])

    def _loop_statement(self, head: int, body: frozenset[int]) -> int:
        """An instruction of a loop's `for`, `while` or `do`. The head is often one of its body."""
        if self.is_assembly(head):
            return head
        steps = self._steps(body)
        exits = [step for step in steps if step.traits.flow is Flow.BRANCH and not body >= {*step.successors}]
        latches = [step for step in steps if head in step.successors and step.traits.flow is not Flow.NEXT]
        candidates = [step.pc for step in (*(step for step in latches if step in exits), *exits, *latches)]
        statements = (pc for pc in candidates if _LOOP_STATEMENT.search(self.locate(pc).text or ""))
        return next(statements, None) or next((pc for pc in candidates if _has_line(self.locate(pc))), head)

    def _steps(self, addresses: Iterable[int]) -> list[Step]:
        return [step for pc in sorted(addresses) if (step := self.loops.step(pc))]


def is_users(location: Location) -> bool:
    path = location.file or ""
    return _has_line(location) and not (_LIBRARY_PATH.search(path) or path.startswith(_OUR_RUNTIME))


def _line(location: Location, pc: int) -> str:
    return f"{os.path.basename(location.file or '')}:{location.line}" if _has_line(location) else hex(pc)


def _statement_around(location: Location) -> Location | None:
    """The nearest loop statement, by the indentation of the lines above."""
    *lines, own = source_lines(location.file or "")[: location.line or 0] or [""]
    indent = _indent(own)
    for number, text in reversed(list(enumerate(lines, 1))):
        if (
            _indent(text) < indent
            and text.strip(" \t\r\n{")
            and not text.lstrip().startswith(("#", "!", "/"))
        ):
            if _LOOP_STATEMENT.search(text.strip()):
                return location._replace(line=number, text=text.strip())
            indent = _indent(text)
    return None


def _indent(text: str) -> int:
    return len(text.expandtabs()) - len(text.expandtabs().lstrip())


def _has_line(location: Location) -> bool:
    return bool(location.file and location.line)
