"""Rows as text, CSV and JSON."""

import csv
import io
import json
import textwrap
from collections.abc import Mapping, Sequence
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


def _cell(row: Mapping[str, Any], key: str, spec: str) -> str:
    if row[key] is None:
        return "-"
    value, low, high = (format(each, spec) for each in (row[key], *bounds(row, key)))
    return value if low == high else f"{value} [{low}, {high}]"


def _inert(value: object) -> object:
    """A spreadsheet takes text that starts with an apostrophe for text."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def table(columns: Sequence[Column], rows: Rows) -> str:
    padded = []
    for key, heading, spec in columns:
        cells = [heading, *(_cell(row, key, spec) for row in rows)]
        width = max(map(len, cells))
        padded.append([cell.rjust(width) if spec else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))
