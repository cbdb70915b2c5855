"""Says of each large loop whether it ran ahead and, if not, why."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from asc.explain.causes import Cause, applies_within, causes_of, changes_for
from asc.explain.code import Code
from asc.explain.parts import LEAST_SHARE, Part, Parts
from asc.explain.wording import capitalized, listed, percent, quoted, roughly
from asc.inplace.recognizer import SHORTEST_RUN_INSTRUCTIONS
from asc.profiling.dependences import Kind
from asc.profiling.inquiry import Inquiry
from asc.profiling.profile import Profile
from asc.profiling.trace import Trace
from asc.result import Result
from asc.speculation.findings import Finding, Objection

GOOD_SHARE = 0.6  # of the most that the cores can skip; a loop with less gets a reason
TRIFLING_SHARE = 0.03  # of a loop's instructions, which a rehearsal may skip
FEW_ITERATIONS = 8
SHORT_SECONDS = 1.5  # finding a loop and starting the other cores can take this long

_BLAMES_DATA = Objection.DEPENDENT, Objection.MISPREDICTED, Objection.CONFLICT


class _Said(NamedTuple):
    """About the loops around one."""

    causes: tuple[Cause, ...] = ()
    has_change: bool = False  # or needs none


class Verdicts:
    def __init__(self, result: Result, profile: Profile, code: Code, parts: Parts) -> None:
        self._result, self._code, self._parts = result, code, parts
        self._inquiry = Inquiry(code.image, code.loops, profile)
        self._good_share = GOOD_SHARE * (1 - 1 / max(2, result.cores))
        self._said, self._trace = _Said(), cache(self._find_trace)

    def shown_within(self, part: Part) -> list[Part]:
        """Samples cannot see into a loop while it runs ahead, so the shares there would be too small."""
        return [] if self._own_share(part) >= self._good_share else part.inner

    def paragraphs(self, parts: list[Part], said: _Said | None = None) -> Iterator[list[str]]:
        for part in parts:
            self._said = said or _Said()
            if not part.is_library or self._has_large_loops(part):
                lines = [*([quoted(part.text)] if part.text else []), *self._why(part)]
                yield [f"{capitalized(part.name)} {self._outcome(part)}.", *(f"    {line}" for line in lines)]
            yield from self.paragraphs(self.shown_within(part), self._said)

    def _has_large_loops(self, call: Part) -> bool:
        """Those of a short call are only steps of the loop that makes it."""
        share = self._parts.share(call.loops.total())
        trace = self._trace(call) if share >= LEAST_SHARE and call.around else None
        is_long = trace is not None and len(trace.crossings) >= FEW_ITERATIONS and not _is_short(trace)
        return share >= LEAST_SHARE and (is_long or not call.around)

    def _find_trace(self, part: Part) -> Trace | None:
        loop = max(part.loops, key=part.loops.__getitem__, default=None)
        return self._inquiry.trace(loop, part.moments[loop]) if loop and not loop.is_threaded else None

    def _outcome(self, part: Part) -> str:
        if (share := self._own_share(part)) >= TRIFLING_SHARE:
            return "ran ahead on other cores" if share >= self._good_share else "ran ahead in part"
        if _is_memoized(part):
            return "was mostly memoized"
        if _skipped_share(part, part.work.speculated) >= TRIFLING_SHARE and self._helps_within(part):
            return "ran in order, while loops within it ran ahead"
        return "ran in order" if not self._is_carried(part) else "ran ahead only with a loop around it"

    def _why(self, part: Part) -> Iterator[str]:
        finding = max(part.findings, key=lambda each: (each.skipped, bool(each.objection)), default=None)
        if finding and (share := self._own_share(part)) >= TRIFLING_SHARE:
            yield f"Skipped: {percent(share)} of its instructions, {self._manner(finding)}."
            if share >= self._good_share:
                yield from ["That includes the loops within it."] * self._has_inner_loops(part)
                return
            if not finding.objection:
                yield "Why no more: the other cores joined late, or had other work. A longer run gains more."
                return
        if _is_memoized(part):
            yield "The program had done most of that work before, from the same inputs."
        elif part.is_recursion:
            yield f"Why: {finding.objection if finding and finding.objection else self._untried(part)}."
        else:
            yield from self._diagnose(part, finding)

    def _diagnose(self, part: Part, finding: Finding | None) -> Iterator[str]:
        objection = finding.objection if finding else None
        if any(loop.is_threaded for loop in part.loops):
            yield "Why: it jumps from case to case, as an interpreter does, and has no counter."
        elif not (trace := self._trace(part)):
            yield f"Why: {objection or self._untried(part)}."
            yield "Its variables were not examined: no copy of the program got to it in time without input."
        elif (length := trace.run_instructions) and _is_short(trace):
            yield (
                f"Why: a run of {'its loop' if part.is_library else 'it'} takes only about {roughly(length)} "
                f"instructions, and sharing one out needs {roughly(SHORTEST_RUN_INSTRUCTIONS)}."
            )
        elif part.is_library:
            is_dependent = any(cause.kind < Kind.PREVIOUS for cause in causes_of(self._code, trace))
            reason = Objection.DEPENDENT if is_dependent else self._other_reason(part, trace, objection)
            yield f"Why: it is a loop of the library, and {reason}."
        else:
            yield from self._blame(part, trace, objection)

    def _blame(self, part: Part, trace: Trace, objection: Objection | None) -> Iterator[str]:
        causes, said = causes_of(self._code, trace), self._said
        if not any(cause.kind is Kind.RECURRENCE for cause in causes):
            causes = [cause for cause in said.causes if applies_within(cause, trace)][:1] + causes
        calls = [call.name for call in part.inner if 2 * call.work.seconds > part.work.seconds]
        is_library_bound = any(
            cause.kind in (Kind.SYSTEM_CALL, Kind.LIBRARY) and call in cause.sentence
            for cause in causes
            for call in calls
        )
        is_cause = is_library_bound or any(cause.is_decisive for cause in causes)
        if not is_cause:
            yield f"Why: {self._other_reason(part, trace, objection)}."
            causes = causes if objection in _BLAMES_DATA else []
        for index, cause in enumerate(causes):
            label = "Why" if is_cause and not index else "Also"
            if any(cause.sentence == outer.sentence for outer in said.causes):
                yield f"{label}: as in the loop around it, {cause.sentence}."
            else:
                yield f"{label}: {cause.sentence}."
                yield from (
                    f"    {at} {quoted(text)}" for at, text in cause.quotes.items() if text != part.text
                )
        is_served = _skipped_share(part, part.work.speculated) >= self._good_share
        changes = [] if is_served or is_library_bound or said.has_change else changes_for(causes, trace)
        yield from (f"Change: {change}" for change in changes)
        needs_none = not is_cause and not objection  # so the loops within it need none either
        self._said = _Said(
            (*said.causes, *causes), said.has_change or needs_none or bool(changes and is_cause)
        )

    def _other_reason(self, part: Part, trace: Trace, objection: Objection | None) -> str:
        """For a loop whose traced iterations needed nothing much from each other."""
        if trace.run_instructions and len(trace.crossings) < FEW_ITERATIONS:
            return f"each run of it has only about {len(trace.crossings)} iterations"
        if not trace.iteration_instructions and not objection:
            return "its iterations are too long, or too few, to be learnt from"
        if objection in _BLAMES_DATA:
            return (
                "its iterations look independent, but ASC could not predict their inputs or where they write"
            )
        return f"its iterations look independent, but {objection or self._untried(part)}"

    def _untried(self, part: Part) -> str:
        result = self._result
        if result.cores == 1:
            return "there was no other core"
        if not result.hits_by_worker:
            return "the run ended before the other cores were ready"
        if self._helps_within(part):
            return "the loops within it had the other cores"
        if self._is_carried(part):
            return "a loop around it had the other cores"
        if any(finding.recognized for finding in part.findings):
            return "it was recognized too late for the other cores to help"
        if max(part.work.seconds, part.last_second - part.first_second) < SHORT_SECONDS:
            return "it was over too soon: finding a loop and starting the other cores can take a second"
        return "ASC did not get to try it, since looking may take only a small share of a run"

    def _manner(self, finding: Finding) -> str:
        if finding.is_in_place:
            return "as whole iterations, in place"
        if finding.is_recursion:
            return "as single calls, with all that they call" if finding.segments else "as subtrees of calls"
        if not finding.segments:
            return "as whole iterations"
        segments = listed(self._segment(start, finding) for start in finding.segments)
        return f"as the costly part of each iteration: {segments}"

    def _segment(self, start: int, finding: Finding) -> str:
        code = self._code
        if call := code.calls(finding.body).get(start):
            return f"the call to {code.function(start)} at {code.line(call)}"
        if loops := code.loops.around(start):
            return f"the inner loop at {code.where(start, code.locate_loop(loops[-1]))}"
        return f"the calls to {code.function(start)}"

    def _has_inner_loops(self, part: Part) -> bool:
        around = self._code.loops.around
        is_nest = any(around(pc)[-1:] != around(loop.header)[-1:] for loop in part.loops for pc in loop.body)
        return is_nest or not all(inner.is_library for inner in part.inner)

    def _own_share(self, part: Part) -> float:
        return _skipped_share(part, sum(finding.skipped for finding in part.findings))

    def _helps_within(self, part: Part) -> bool:
        own = sum(finding.skipped for finding in part.findings)
        others = _skipped_share(part, part.work.speculated - own)
        return others >= TRIFLING_SHARE and not self._is_carried(part)

    def _is_carried(self, part: Part) -> bool:
        holders = (outer for outer, seconds in part.around.items() if 2 * seconds >= part.work.seconds)
        return any(self._own_share(outer) >= TRIFLING_SHARE for outer in holders)


def _skipped_share(part: Part, instructions: int) -> float:
    followed = sum(finding.executed + finding.skipped for finding in part.findings)
    return instructions / max(1, part.work.executed + part.work.speculated, followed, instructions)


def _is_short(trace: Trace) -> bool:
    return (trace.run_instructions or SHORTEST_RUN_INSTRUCTIONS) < SHORTEST_RUN_INSTRUCTIONS


def _is_memoized(part: Part) -> bool:
    return part.work.memoized > part.work.executed + part.work.speculated
