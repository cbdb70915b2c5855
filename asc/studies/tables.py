"""Rows as text, CSV and JSON."""

import csv
import io
import json
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from asc.studies.intervals import bounds

Rows = Sequence[Mapping[str, Any]]

NOTE_WIDTH = 110
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Column(NamedTuple):
    key: str
    heading: str
    spec: str = ""  # for `format`; text has none, and is aligned left


def as_text(columns: Sequence[Column], rows: Rows, overview: Sequence[str], notes: Sequence[str]) -> str:
    """A table for each program, then the overview and the notes."""
    groups = groupby(rows, itemgetter("program"))
    blocks = [f"{program}\n{table(columns, list(group))}" for program, group in groups]
    return "\n\n".join([*blocks, *overview, "\n".join(textwrap.fill(note, NOTE_WIDTH) for note in notes)])


def as_csv(rows: Rows) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_inert, row.values()) for row in rows)
    return text.getvalue().encode(errors="replace")


def as_json(document: Mapping[str, object]) -> bytes:
    return f"{json.dumps(document, indent=2)}\n".encode()


def _lines(columns: Sequence[Column], row: Mapping[str, Any]) -> Iterator[list[str]]:
    """The cells of a row, and under them any intervals."""
    yield ["-" if row[key] is None else format(row[key], spec) for key, _, spec in columns]
    ends = [[format(end, spec) for end in bounds(row, key) if end is not None] for key, _, spec in columns]
    if any(intervals := [f"[{', '.join(pair)}]" if len(set(pair)) > 1 else "" for pair in ends]):
        yield intervals


def _inert(value: object) -> object:
    """A spreadsheet takes text that starts with an apostrophe for text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def table(columns: Sequence[Column], rows: Rows) -> str:
    padded, lines = [], [line for row in rows for line in _lines(columns, row)]
    for index, (_, heading, spec) in enumerate(columns):
        cells = [heading, *(line[index] for line in lines)]
        width = max(map(len, cells))
        padded.append([cell.rjust(width) if spec else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))
