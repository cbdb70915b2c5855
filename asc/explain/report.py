"""Puts the explanation together: where the time went, what was skipped, and a verdict on each large loop."""

from collections import Counter
from collections.abc import Iterator

from asc.explain.code import Code
from asc.explain.memoized import describe_memoized
from asc.explain.parts import LEAST_SHARE, Part, Parts
from asc.explain.verdicts import SHORT_SECONDS, Verdicts
from asc.explain.wording import listed, percent
from asc.profiling.profile import Profile
from asc.result import Result, format_count

LEAST_INSTRUCTIONS = 1 << 21  # a shorter run has too few samples to share out
LEAST_SECONDS = 0.1  # of a cost that is worth naming


def explain(result: Result) -> str:
    """Where the time went, which loops ran ahead, and what stood in the way of the others."""
    if not result.image:
        return "This rank was a worker, and ran no program of its own."
    code = Code(result.image, result.profile.executed if result.profile else ())
    return "\n\n".join("\n".join(lines) for lines in _paragraphs(result, code) if lines)


def _paragraphs(result: Result, code: Code) -> Iterator[list[str]]:
    totals = [list(describe_memoized(result, code)), list(_describe_skipped(result))]
    if not (profile := result.profile):
        yield from totals
        yield list(_list_findings(result, code))
        yield ["For where the time went, and for causes, give asc.run `record=True`."]
    elif not profile.samples or profile.samples[-1].progress < LEAST_INSTRUCTIONS:
        yield from totals
        yield ["The run was too short for any loop to be worth sharing out."]
    else:
        parts = Parts(code, profile, result.findings)
        verdicts = Verdicts(result, profile, code, parts)
        yield list(_describe_time(result, profile, code, parts, verdicts))
        yield from totals
        yield from verdicts.paragraphs(parts.outermost)


def _describe_time(
    result: Result, profile: Profile, code: Code, parts: Parts, verdicts: Verdicts
) -> Iterator[str]:
    def lines(level: list[Part], depth: int) -> Iterator[str]:
        for part in level:
            yield f"{parts.share(part.work.seconds):8.0%}  {'  ' * depth}{part.name}"
            yield from lines(verdicts.shown_within(part), depth + 1)

    yield "Where the simulated time went:" if result.simulation else "Where the program's own time went:"
    yield from lines(parts.outermost, 0)
    if (share := parts.share(sum(parts.elsewhere.values()))) >= LEAST_SHARE:
        functions: Counter[str] = Counter()
        for pc, seconds in parts.elsewhere.items():
            functions.update({code.function(pc): seconds})
        names = listed(name for name, _ in functions.most_common())
        yield f"{share:8.0%}  in parts of under {percent(LEAST_SHARE)} each, in {names}"
    if not result.simulation:
        costs = {
            "building, starting and ending": result.wall_seconds - profile.wall_seconds,
            "translating, which later runs reuse": profile.translating_seconds,
            "waiting for input, a timer or a free core": profile.idle_seconds,
        }
        least = max(LEAST_SECONDS, LEAST_SHARE * result.wall_seconds)
        named = [f"{seconds:.1f} s went into {name}" for name, seconds in costs.items() if seconds >= least]
        yield f"The run took {result.wall_seconds:.1f} s{', of which ' * bool(named)}{'; '.join(named)}."


def _describe_skipped(result: Result) -> Iterator[str]:
    total, limit = format_count(result.instructions), 1 - 1 / result.cores
    cores = f"{result.cores:,} {'simulated ' if result.simulation else ''}cores"
    is_memoized = result.memoized / max(1, result.instructions) >= LEAST_SHARE
    if result.cores == 1:
        if not is_memoized:
            yield f"The {total} instructions ran on one core, so no loop was tried."
            yield "To see what more cores would skip, use --cores 2, or --simulate --cores 64."
    elif result.speculated * 1000 > result.instructions:
        share = result.speculated / result.instructions
        yield f"{percent(share)} of the {total} instructions were skipped: other cores had run them ahead."
        if round(share, 2) <= round(limit, 2) and not is_memoized:  # a slow main VM leaves the others more
            yield f"With {cores}, about {percent(limit)} is the most to expect."
    elif not is_memoized:
        amount = "Hardly any" if result.speculated else "None"
        yield f"{amount} of the {total} instructions were run ahead, on {cores}."
        busy_seconds = result.profile.wall_seconds - result.profile.idle_seconds if result.profile else 0.0
        if busy_seconds > 2 * SHORT_SECONDS and not (result.hits_by_worker or result.warnings):
            yield "ASC's own native code was not ready. It is compiled once and then kept, so run again."


def _list_findings(result: Result, code: Code) -> Iterator[str]:
    for finding in result.findings:
        pc = finding.head if finding.is_recursion else code.loop_statement(finding.head, finding.body)
        name = f"The {'recursion' if finding.is_recursion else 'loop'} at {code.where(pc)}"
        if finding.recognized and finding.skipped:
            yield f"{name} ran ahead, for {percent(finding.skipped / result.instructions)} of them all."
        elif finding.objection:
            yield f"{name} ran in order: {finding.objection}."
