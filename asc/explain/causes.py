"""Names what a loop's iterations pass on as the source does, and says which change removes it."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from asc.explain.code import Code, is_users
from asc.explain.wording import listed
from asc.profiling.dependences import Dependence, Kind, find_dependences
from asc.profiling.trace import Site, Trace
from isa.encoding import names

MOST_QUOTES = 2  # for each kind of cause
LONG_ITERATION_INSTRUCTIONS = 20_000  # beside which seeding a generator, or storing a term, costs little

# Such as `a[i][j] =`, `p->force[i].x +=`, `u(i, j) =` or `count[k]++`. One may lie within another.
_ASSIGNED_ARRAY = re.compile(
    r"(?<![\w.>%])(?!(?:if|for|while)\b)(?=(\w+(?:(?:\.|->|%)\w+)*)"
    r"(?:(?:\[(?:[^][]|\[[^][]*\])*\])+|\([^;=()]*\))[\w.]*\s*(?:[-+*/]?=(?!=)|\+\+|--))"
)
_GRAVE = Kind.RECURRENCE, Kind.NEIGHBOURS, Kind.GENERATOR, Kind.SCATTER
_CAUSES = {
    Kind.RECURRENCE: "each iteration starts from {}, as the one before left it",
    Kind.NEIGHBOURS: "each iteration reads what earlier ones have just put in {}",
    Kind.GENERATOR: "one random generator or hash runs on through all iterations: {}",
    Kind.SCATTER: "different iterations add to the same places in {}",
    Kind.FLOAT_SUM: "all iterations add to {}, and floating-point sums must keep their order",
    Kind.POSITION: "each iteration takes its position from {}, where the one before left it",
    Kind.SYSTEM_CALL: "it makes system calls, in {}, and only the main core may do that",
    Kind.LIBRARY: "the library keeps state from one iteration to the next, in {}",
    Kind.MINOR: "each iteration updates {}",
    Kind.PREVIOUS: "each iteration looks at {}, as an earlier one set it",
}
_CHANGES = {
    Kind.NEIGHBOURS: (
        "if the method allows, write the results to a second array. Otherwise reorder the work, so that an "
        "inner loop visits elements that do not need each other, such as a diagonal, or every other one."
    ),
    Kind.GENERATOR: (
        "if it is a generator, seed it afresh at the start of each iteration, from the loop's index. "
        "The random numbers will differ."
    ),
    Kind.SCATTER: (
        "let each iteration write only what is its own: loop over the places that receive, and gather the "
        "terms of each. For pairs, that means giving up the symmetric update, which doubles the work and so "
        "pays only on more than two cores. For counts, give each block of iterations an array of its own, "
        "and add those up afterwards."
    ),
    Kind.FLOAT_SUM: (
        "let each iteration sum from zero into its own element of an array, and add those up after the loop. "
        "The rounding may differ."
    ),
    Kind.POSITION: "store each result at the loop's index, and close the gaps after the loop.",
    **dict.fromkeys(
        (Kind.SYSTEM_CALL, Kind.LIBRARY),
        "move that call out: read and allocate before the loop, and print from an array after it.",
    ),
    Kind.MINOR: "store each iteration's result in an array, and combine those after the loop.",
}
_BLOCKS = "put a loop over blocks of many thousand iterations around this one"
_CHANGES_IF_SHORT = _CHANGES | {
    Kind.GENERATOR: (
        f"if it is a generator, {_BLOCKS}, and seed it afresh for each block, from the block's index. "
        "The random numbers will differ."
    ),
    Kind.FLOAT_SUM: (
        f"{_BLOCKS}, sum each block from zero into an array, and add those up afterwards. "
        "The rounding will differ."
    ),
}


class Cause(NamedTuple):
    kind: Kind
    sentence: str
    quotes: dict[str, str]  # lines of source, by where they are
    dependences: Sequence[Dependence]
    is_decisive: bool  # or else the costly part of each iteration could run ahead all the same


def causes_of(code: Code, trace: Trace) -> list[Cause]:
    """The gravest first. Minor ones are given only if there are no others."""
    dependences = [_as_seen_by_user(code, each) for each in find_dependences(trace)]
    generators = [each for each in dependences if each.kind is Kind.GENERATOR]
    owners = {owner for each in generators for owner in _owners(code, each, trace)}
    kept = generators + [each for each in dependences if owners.isdisjoint(_owners(code, each, trace))]
    if is_long(trace):  # what such an iteration does only a few times is run in order, at little cost
        kept = [each for each in kept if each.kind in _GRAVE or _is_dense_sum(each, trace)] or kept
    kinds = {each.kind for each in kept}
    if Kind.RECURRENCE in kinds:
        kinds &= {Kind.RECURRENCE, Kind.GENERATOR}
    elif len(kinds) > 1:
        kinds.discard(Kind.PREVIOUS)
    return [_cause(code, kind, [each for each in kept if each.kind is kind], trace) for kind in sorted(kinds)]


def is_long(trace: Trace) -> bool:
    return (trace.iteration_instructions or LONG_ITERATION_INSTRUCTIONS) >= LONG_ITERATION_INSTRUCTIONS


def _is_dense_sum(dependence: Dependence, trace: Trace) -> bool:
    return dependence.kind is Kind.FLOAT_SUM and dependence.reader.count > 3 * len(trace.crossings)


def applies_within(cause: Cause, trace: Trace) -> bool:
    """Whether an inner loop reads at random what it may also write, though its trace has no such write."""
    scattered = {site.step.pc for site in trace.sites if site.is_scattered}
    within = trace.loop.body | {site.step.pc for site in trace.sites}
    return cause.kind is Kind.RECURRENCE and any(
        each.reader.step.pc in scattered and each.site.step.pc in within for each in cause.dependences
    )


def changes_for(causes: Sequence[Cause], trace: Trace) -> list[str]:
    """Nothing, unless all the causes can be removed."""
    changes = _CHANGES if is_long(trace) else _CHANGES_IF_SHORT
    if not all(cause.kind in changes for cause in causes):
        return []
    return list(dict.fromkeys(changes[cause.kind] for cause in causes))


def _as_seen_by_user(code: Code, dependence: Dependence) -> Dependence:
    is_hidden = all(code.is_library(site.step.pc) for site in (dependence.site, dependence.reader))
    is_state = is_hidden and dependence.kind not in (Kind.GENERATOR, Kind.SYSTEM_CALL, Kind.PREVIOUS)
    return dependence._replace(kind=Kind.LIBRARY) if is_state else dependence


def _owners(code: Code, dependence: Dependence, trace: Trace) -> Iterator[str]:
    """The variable, call or function that it belongs to. All that a generator keeps is one cause."""
    stack, is_generator = dependence.reader.stack, dependence.kind is Kind.GENERATOR
    call, function = code.library_call(stack), code.locate(code.users_place(stack)).function
    is_called = function != code.locate_loop(trace.loop).function
    owns_bits = is_called and not call and (is_generator or dependence.is_random)
    yield from filter(None, (_variable(code, dependence), call, function if owns_bits else None))


def _cause(code: Code, kind: Kind, dependences: list[Dependence], trace: Trace) -> Cause:
    dependences = sorted(dependences, key=lambda each: (each.site is each.reader, -each.site.count))
    subjects = [subject for each in dependences if (subject := _subject(code, each))]
    written = [each for each in dependences if each.site is not each.reader]
    lines = {code.line(pc := code.users_place(each.site.stack)): pc for each in written or dependences}
    shown = list(lines.values())[:MOST_QUOTES]
    subject = listed(subjects) if subjects else _unnamed(code, dependences[0])
    quotes = {code.line(pc): text for pc in shown if (text := code.locate(pc).text)}
    is_dense = any(_is_dense_sum(each, trace) for each in dependences)
    is_decisive = kind in _GRAVE or is_dense or (kind is not Kind.PREVIOUS and not is_long(trace))
    return Cause(kind, _CAUSES[kind].format(subject), quotes, dependences, is_decisive)


def _subject(code: Code, dependence: Dependence) -> str | None:
    name, call = _variable(code, dependence), code.library_call(dependence.site.stack)
    if dependence.kind in (Kind.SYSTEM_CALL, Kind.LIBRARY):
        return call or f"the code at {code.where(dependence.site.step.pc)}"
    if name or dependence.kind is not Kind.GENERATOR:
        return name or _assigned(code, dependence.site)
    pc = dependence.site.step.pc
    is_compiled = code.locate(pc).line and not code.is_assembly(pc)
    return f"that of {call}" if call else f"the one at {code.where(pc)}" if is_compiled else None


def _assigned(code: Code, site: Site) -> str | None:
    """An array on the heap has no name, but the line that writes it may assign to only one."""
    is_own = site.step.traits.stores and not code.library_call(site.stack)
    arrays = set(_ASSIGNED_ARRAY.findall(code.locate(site.step.pc).text or "" if is_own else ""))
    return f"`{arrays.pop()}`" if len(arrays) == 1 else None


def _unnamed(code: Code, dependence: Dependence) -> str:
    pc = code.users_place(dependence.site.stack)
    if dependence.is_register and (code.is_assembly(pc) or not code.locate(pc).line):
        return f"register {(*names.INTEGER_REGISTERS, *names.FLOAT_REGISTERS)[dependence.place]}"
    if dependence.is_register:
        return f"a value that {code.line(pc)} computes"
    return f"the data that {code.line(pc)} {'writes' if dependence.site.step.traits.stores else 'reads'}"


def _variable(code: Code, dependence: Dependence) -> str | None:
    """Not one of a library's own."""
    reader, place = dependence.reader, dependence.place
    if dependence.is_register:
        holders = (each.name for each in code.image.local_variables(reader.step.pc) if each.register == place)
        name = next((name for name in holders if not name.startswith("_") and name != "this"), None)
        return None if code.is_library(reader.step.pc) else name and f"`{name}`"
    name = _on_stack(code, reader, place) or _static(code, reader, place)
    return name and f"`{name}`"


def _on_stack(code: Code, reader: Site, address: int) -> str | None:
    for frame, caller in pairwise(reader.frames):
        holds = frame.sp <= address < caller.sp and not code.is_library(frame.pc)
        for local in code.image.local_variables(frame.pc, frame._replace(top=caller.sp)) if holds else ():
            if address in local.addresses:
                return local.name
    return None


def _static(code: Code, reader: Site, address: int) -> str | None:
    """A template's code may work on the user's variables. A function's static ones bear its name too."""
    location = code.inlined(reader.step.pc)[-1]
    is_visible = not code.is_library(reader.step.pc) or "/c++/" in (location.file or "") or is_users(location)
    symbol = code.image.name_data(address) if is_visible else None
    return symbol and re.split(r"::|\.", symbol.partition("+")[0])[-1]
