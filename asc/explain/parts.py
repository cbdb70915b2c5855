"""Shares out a run's time among its loops, recursions and library calls, and nests them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from asc.explain.code import Code
from asc.profiling.loops import Loop
from asc.profiling.profile import Profile, Sample, Work
from asc.speculation.findings import Finding

LEAST_SHARE = 0.05  # of the time; a smaller part is not worth a reader's
RECURSIVE_FRAMES = 3  # a function that is entered twice may only be a common way to make calls
NESTED_SHARE = 0.9  # of a part's time, which must lie within another for it to be shown there


@dataclass(eq=False)
class Part:
    """The copies that a compiler has made of one loop are one part."""

    name: str  # such as "the loop at sum.c:12 in main"
    text: str | None  # of that line
    is_recursion: bool = False
    is_library: bool = False
    work: Work = field(default_factory=Work)  # with all that lies within it
    loops: Counter[Loop] = field(default_factory=Counter)  # the seconds of each copy, or of a library's loops
    moments: dict[Loop, list[int]] = field(default_factory=dict)  # the progress at which each was sampled
    first_second: float = math.inf  # of its samples, on the run's clock
    last_second: float = 0.0
    findings: list[Finding] = field(default_factory=list)
    around: Counter["Part"] = field(default_factory=Counter)  # its seconds within each other part
    inner: list["Part"] = field(default_factory=list)


Chain = dict[Part, Loop | None]  # the parts around an instruction, from the outermost in


class Parts:
    def __init__(self, code: Code, profile: Profile, findings: Sequence[Finding]) -> None:
        self._code, self._parts, self.seconds = code, dict[str, Part](), 0.0
        self._holders: dict[Loop | int, Part] = {}  # of loops, and of recursive functions
        # The seconds outside the large parts, by the user's instruction.
        self.elsewhere: dict[int, float] = defaultdict(float)
        stacks = [self._unwind(sample) for sample in profile.samples]
        chains = {stack: self._chain(stack) for stack in dict.fromkeys(stacks)}
        for sample, stack in zip(profile.samples, stacks, strict=True):
            self._add(chains[stack], sample.work, sample.progress)
        for finding in findings:
            if part := self._part_of(finding):
                part.findings.append(finding)
        self._add_plans_in_place(profile.in_place_seconds, [chains[stack] for stack in stacks])
        self.outermost = self._nest()
        for sample, stack in zip(profile.samples, stacks, strict=True):
            if not any(map(self._is_large, chains[stack])):
                self.elsewhere[code.users_place(stack)] += sample.work.seconds

    def share(self, seconds: float) -> float:
        return min(1.0, seconds / self.seconds) if self.seconds else 0.0

    def _is_large(self, part: Part) -> bool:
        return self.share(part.work.seconds) >= LEAST_SHARE

    def _unwind(self, sample: Sample) -> tuple[int, ...]:
        words = dict(zip(sample.addresses, sample.words, strict=True))
        frames = self._code.loops.unwinder.frames(sample.pc, sample.registers, lambda at: words.get(at, 0))
        return tuple(frame.pc for frame in frames)

    def _chain(self, stack: tuple[int, ...]) -> Chain:
        code, chain, call = self._code, Chain(), None
        starts = [code.loops.unwinder.function_start(pc) for pc in stack]
        frames, recursion_end = Counter(starts), len(stack)
        for index, pc in reversed(list(enumerate(stack))):
            loops, start = code.loops.around(pc), starts[index]
            if not code.is_library(pc):
                call = None
                if start and frames[start] >= RECURSIVE_FRAMES and index < recursion_end:
                    recursion_end = starts.index(start)  # functions that call each other are one recursion
                    name = f"the recursion of {code.function(start)} at {code.line(start)}"
                    self._holders[start] = self._intern(Part(name, None, is_recursion=True))
                    chain.setdefault(self._holders[start], None)
                for loop in loops:
                    chain.setdefault(self._loop_part(loop), loop)
            elif call := call or self._call_part(stack[index:]):
                chain[call] = chain.get(call) or next(iter(loops), None)
                self._holders |= dict.fromkeys(loops, call)
        return chain

    def _loop_part(self, loop: Loop) -> Part:
        if loop.is_threaded:
            return self._intern(Part(f"the dispatch loop of {self._code.function(loop.header)}", None))
        if loop not in self._holders:
            location = self._code.locate_loop(loop)
            self._holders[loop] = self._intern(
                Part(f"the loop at {self._code.where(loop.header, location)}", location.text)
            )
        return self._holders[loop]

    def _call_part(self, stack: tuple[int, ...]) -> Part | None:
        name, text = self._code.library_call(stack), self._code.locate(self._code.users_place(stack)).text
        return self._intern(Part(name, text, is_library=True)) if name else None

    def _intern(self, part: Part) -> Part:
        return self._parts.setdefault(part.name, part)

    def _add(self, chain: Chain, work: Work, moment: int | None) -> None:
        self.seconds += work.seconds
        for depth, (part, loop) in enumerate(chain.items()):
            part.work = part.work.plus(work)
            part.around.update(dict.fromkeys(list(chain)[:depth], work.seconds))
            if moment is not None:
                part.first_second, part.last_second = min(part.first_second, self.seconds), self.seconds
            if loop:
                part.loops.update({loop: work.seconds})
                part.moments.setdefault(loop, []).extend([] if moment is None else [moment])

    def _part_of(self, finding: Finding) -> Part | None:
        """The recognizer may have drawn a loop's bounds a little differently."""
        if finding.is_recursion:
            return self._holders.get(finding.head)
        loops = self._code.loops.around(finding.head)
        if not (loop := min(loops, key=lambda loop: len(loop.body ^ finding.body), default=None)):
            return None
        return self._loop_part(loop) if finding.skipped else self._holders.get(loop)

    def _add_plans_in_place(self, seconds: float, chains: list[Chain]) -> None:
        """Their accounts say how much each loop ran, and the samples say from where."""
        planned = [
            (part, each) for part in self._parts.values() for each in part.findings if each.is_in_place
        ]
        executed = sum(finding.executed for _, finding in planned)
        for part, finding in planned:
            ways = [dict(_up_to(part, chain)) for chain in chains if part in chain] or [{part: None}]
            ran, skipped = finding.executed // len(ways), finding.skipped // len(ways)
            for way in ways if executed else ():
                self._add(way, Work(seconds * ran / executed, ran, skipped), None)

    def _nest(self) -> list[Part]:
        """Each goes under the smallest that holds it. The largest come first."""
        large = sorted(filter(self._is_large, self._parts.values()), key=lambda part: -part.work.seconds)
        holders = {
            part: [outer for outer in large if part.around[outer] >= NESTED_SHARE * part.work.seconds]
            for part in large
        }
        outermost: list[Part] = []
        for part in large:
            parent = max(holders[part], key=lambda outer: len(holders[outer]), default=None)
            (parent.inner if parent else outermost).append(part)
        return outermost


def _up_to(last: Part, chain: Chain) -> Iterator[tuple[Part, Loop | None]]:
    for part, loop in chain.items():
        yield part, loop
        if part is last:
            return
