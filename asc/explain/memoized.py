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
    yield (
        f"{percent(result.memoized / total)} of the {format_count(total)} instructions were memoized: "
        "the program had run them before, from the same inputs."
    )
    places: Counter[str] = Counter()
    for pc, count in result.memoized_by_start.items():
        places[_place(code, pc)] += count
    for place, count in places.most_common(MOST_PLACES):
        if count / total >= LEAST_SHARE:
            yield f"    {percent(count / total)} of the run, in {place}."


def _place(code: Code, pc: int) -> str:
    if code.is_loop_header(pc):
        return f"the loop at {code.where(code.loop_statement(pc))}"
    return f"calls to {code.function(pc) or 'the function'} at {code.line(pc)}"
