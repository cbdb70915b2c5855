"""The loops that a page shows, with their source."""

from typing import NamedTuple

from asc.explain.code import Code
from asc.speculation.findings import Finding

MOST_LOOPS = 8
MOST_LINES = 24  # of each
LONGEST_LINE = 200  # characters; generated code has far longer ones


class Line(NamedTuple):
    number: int
    text: str
    is_statement: bool  # the loop's own `for` or `while`


class Loop(NamedTuple):
    finding: Finding
    where: str
    lines: list[Line]
    lines_left_out: int


def describe_loop(code: Code, finding: Finding) -> Loop:
    pc = finding.head if finding.is_recursion else code.loop_statement(finding.head, finding.body)
    statement = code.locate(pc)
    texts = {
        place.line: place.text
        for place in map(code.locate, sorted({pc, *code.body(finding)}))
        if place.file == statement.file and place.line and place.text
    }
    nearest = sorted(texts, key=lambda number: abs(number - (statement.line or 0)))[:MOST_LINES]
    lines = [
        Line(number, texts[number][:LONGEST_LINE], number == statement.line) for number in sorted(nearest)
    ]
    return Loop(finding, code.where(pc), lines, len(texts) - len(lines))
