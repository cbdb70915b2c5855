"""Chooses the findings that matter, and puts them into sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence

from asc.explain.code import Code
from asc.explain.memoized import describe_memoized
from asc.explain.obstacles import Obstacles
from asc.explain.wording import percent
from asc.findings import Finding
from asc.result import Result, format_count

LEAST_SHARE = 0.05  # of the run's instructions; a smaller loop or function is not worth a reader's time
MOST_LOOPS = 5
MOST_NAMES = 4
NEAR_LIMIT = 0.9  # of the most that the cores can skip; past it, an occasional miss is no obstacle
SHORT_SECONDS = 1.5  # finding a loop and starting the other cores can take this long


def explain(result: Result) -> str:
    """Which loops were recognized, what share of the run was skipped, and what stood in the way."""
    if result.memoized * 1000 > result.instructions and result.image:  # less comes of any probe
        code = Code(result.image)
        paragraphs = [list(describe_memoized(result, code))]
        if result.cores > 1 and (
            result.speculated or result.memoized / result.instructions < 1 - LEAST_SHARE
        ):
            paragraphs += map(list, _Report(result, code).paragraphs())
        return "\n\n".join(map("\n".join, paragraphs))
    if result.cores == 1 or result.image is None:
        return (
            f"All {result.instructions:,} instructions ran in order on one core, so no loop was tried.\n"
            "To see what more cores would skip, use --cores 2, or --simulate --cores 64."
        )
    return "\n\n".join("\n".join(lines) for lines in _Report(result, Code(result.image)).paragraphs())


class _Report:
    def __init__(self, result: Result, code: Code) -> None:
        self._result, self._code = result, code
        self._limit = 1 - 1 / result.cores
        tried = [finding for finding in result.findings if finding.recognized or finding.objection]
        self._tried = [(finding, code.with_callees(code.body(finding))) for finding in tried]

    def paragraphs(self) -> Iterator[Sequence[str]]:
        result = self._result
        cores = f"{result.cores:,} {'simulated ' if result.simulation else ''}cores"
        total = format_count(result.instructions)
        if result.speculated:
            yield (
                f"{self._share(result.speculated)} of the {total} instructions were skipped: "
                "other cores had run them ahead of time.",
                f"With {cores}, about {percent(self._limit)} is the most to expect.",
            )
        else:
            verb = "run ahead" if result.memoized else "skipped"
            yield (f"None of the {total} instructions were {verb}, on {cores}.",)
        loops = self._loops()
        for finding in loops:
            heading, *details = self._describe(finding)
            yield heading, *(f"    {line}" for line in details)
        if remarks := list(self._remarks(loops)):
            yield remarks

    def _loops(self) -> list[Finding]:
        """The largest first, and none that only repeats what a loop around it says."""
        chosen: list[tuple[Finding, set[int]]] = []
        for finding, extent in sorted(self._tried, key=lambda pair: (-self._weight(pair[1]), -len(pair[1]))):
            around = [outer for outer, addresses in chosen if finding.head in addresses]
            weight = (
                finding.executed + finding.skipped if finding.recognized and around else self._weight(extent)
            )
            adds_nothing = not finding.recognized and any(
                outer.recognized or outer.culprits or not finding.culprits for outer in around
            )
            if weight / self._result.instructions >= LEAST_SHARE and not adds_nothing:
                chosen.append((finding, extent))
        return [finding for finding, _ in chosen[:MOST_LOOPS]]

    def _weight(self, extent: set[int]) -> int:
        """An estimate of the instructions that ran there. A function counts for each loop that calls it."""
        followed = (one.executed + one.skipped for one in self._result.findings if one.head in extent)
        return sum(followed) + sum(count for pc, count in self._result.samples.items() if pc in extent)

    def _describe(self, finding: Finding) -> Iterator[str]:
        code = self._code
        pc = finding.head if finding.is_recursion else code.loop_statement(finding.head, finding.body)
        verdict = "was recognized" if finding.recognized else "could not be run ahead"
        yield f"The {'recursion' if finding.is_recursion else 'loop'} at {code.where(pc)} {verdict}."
        if text := code.locate(pc).text:
            yield f"| {text}"
        obstacles = Obstacles(code, finding)
        if finding.recognized:
            yield f"Skipped here: {self._share(finding.skipped)} of the run, as {self._parts(finding)}."
        if finding.recognized and finding.segments and not finding.is_recursion and not finding.objection:
            names = obstacles.names(Counter(finding.unforeseen) or finding.culprits)
            reason = f", because of {_listed(names)}" if names else ""
            yield f"The rest of each iteration ran in order{reason}."
            return
        if finding.objection:
            yield f"{'Given up' if finding.recognized else 'Why'}: {finding.objection}."
        fell_short = finding.skipped < NEAR_LIMIT * self._limit * (finding.executed + finding.skipped)
        if (finding.objection or fell_short) and (names := obstacles.names(finding.culprits)):
            yield f"In the way: {_listed(names)}."

    def _parts(self, finding: Finding) -> str:
        if not finding.segments:
            return "whole subtrees of calls" if finding.is_recursion else "whole iterations"
        if finding.is_recursion:
            return "single calls, with all that they call"
        code = self._code
        calls = code.calls(code.with_callees(finding.body)) | code.calls(finding.body)
        parts = (
            f"the call to {code.function(start) or hex(start)} at {code.line(calls[start])}"
            if start in calls
            else f"the inner loop at {code.where(code.loop_statement(start))}"
            for start in finding.segments
        )
        return f"the costly part of each iteration: {_listed(list(dict.fromkeys(parts)))}"

    def _remarks(self, loops: list[Finding]) -> Iterator[str]:
        """Accounts for what ran while no loop was being followed."""
        result, recognized, described = self._result, set(), set()
        for finding, extent in self._tried:
            if finding in loops:
                described |= extent
                recognized |= extent if finding.recognized and not finding.objection else set()
        seconds = result.simulation.sequential_seconds if result.simulation else result.wall_seconds
        if not loops and seconds < SHORT_SECONDS:
            yield "The run was too short: finding a loop and starting the other cores takes about a second."
            return
        waiting = sum(count for pc, count in result.samples.items() if pc in recognized)
        if waiting / result.instructions >= LEAST_SHARE:
            yield f"About {self._share(waiting)} of the run went by in recognized code, with no help as yet."
        elsewhere: Counter[str] = Counter()
        for pc, count in result.samples.items():
            if pc not in described:
                elsewhere[self._code.function(pc) or "unnamed code"] += count
        if elsewhere.total() / result.instructions >= 2 * LEAST_SHARE:
            names = _listed([name for name, _ in elsewhere.most_common()])
            yield f"About {self._share(elsewhere.total())} of the run was in other code: {names}."
        if not result.findings:
            yield "No loop was tried. After an install, the first run needs some seconds to get ready."

    def _share(self, instructions: int) -> str:
        return percent(instructions / max(self._result.instructions, 1))


def _listed(names: Sequence[str]) -> str:
    *most, last = [*names[:MOST_NAMES], *["others"] * (len(names) > MOST_NAMES)]
    return f"{', '.join(most)} and {last}" if most else last
