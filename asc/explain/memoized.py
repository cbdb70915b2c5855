"""Says what the run skipped because it had run it before."""

from collections import Counter
from collections.abc import Iterator

from asc.explain.code import Code
from asc.explain.wording import percent
from asc.result import Result, format_count

MOST_PLACES = 5
LEAST_SHARE = 0.01  # of the run's instructions


def describe_memoized(result: Result, code: Code) -> Iterator[str]:
    total = result.instructions
    if result.memoized * 1000 <= total:  # so little comes of any probe
        return
    yield (
        f"{percent(result.memoized / total)} of the {format_count(total)} instructions were memoized: "
        "the program had run them before, from the same inputs."
    )
    places: Counter[str] = Counter()
    for pc, count in result.memoized_by_start.items():
        places[_place(code, pc)] += count
    for place, count in places.most_common(MOST_PLACES):
        if count / total >= LEAST_SHARE:
            yield f"    {percent(count / total)} of them all, in {place}."


def _place(code: Code, pc: int) -> str:
    loops = code.loops.around(pc)
    if loops and (pc == loops[-1].header or pc != code.loops.unwinder.function_start(pc)):
        return f"the loop at {code.where(pc, code.locate_loop(loops[-1]))}"
    return f"calls to {code.function(pc)} at {code.line(pc)}"
