"""Compiles Fortran sources, each after those whose modules it uses.

gfortran writes module files into its working directory, and looks there first. So it works in a folder of
its own, where it neither litters the user's nor takes an outdated module from an earlier build of theirs.
"""

import os
import re
import time
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from asc.loading.driver import Driver
from asc.loading.fingerprints import Inputs, Product, combine, contents_of, fingerprint
from asc.loading.flags import Flags, Option, flatten, values_of
from asc.loading.headers import scan_headers
from asc.loading.languages import Language

_PATH_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter", "-fintrinsic-modules-path")
_SENTINEL = re.compile(r"^(?:[ \t]*!|[c*])\$(?= )", re.MULTILINE | re.IGNORECASE)  # of a line for OpenMP only
_INCLUDE = re.compile(r"""^\s*include\s*(["'])(.*?)\1""", re.MULTILINE | re.IGNORECASE)
_COMMENT = re.compile(r"!.*|\r")
_FREE_CONTINUATION = re.compile(r"&[ \t]*\n(?:\s*&)?")
_FIXED_CONTINUATION = re.compile(r"\n(?:[c*].*\n)*(?: {5}[^\s0]|\t[1-9])")
_START = r"(?:^|;)[ \t\d]*"
_MODULE = re.compile(_START + r"module\s+(\w+)[ \t]*(?=$|;)", re.MULTILINE)
_SUBMODULE = re.compile(_START + r"submodule\s*\(\s*(\w+)\s*(?::\s*(\w+)\s*)?\)\s*(\w+)", re.MULTILINE)
_USE = re.compile(_START + r"use(?:\s*(?:,\s*\w+\s*)?::|[ \t])\s*(\w+)", re.MULTILINE)


class _Outline(NamedTuple):
    """Modules go by the stems of their files, which for a submodule is ancestor@name."""

    defines: set[str]
    uses: set[str]
    inputs: Inputs | None


def compile_fortran(driver: Driver, sources: Sequence[str], flags: Flags) -> dict[str, Product]:
    here, folder = os.getcwd(), driver.scratch("modules")
    os.mkdir(folder)
    options = [("-I", here), *map(_from_anywhere, flags.for_compiling(Language.FORTRAN))]
    outlines = {source: _outline(driver, os.path.join(here, source), options) for source in sources}
    objects = {}
    for source in _in_order(outlines):
        output = driver.scratch("fortran.o")
        arguments = ["-c", os.path.join(here, source), f"-ffile-prefix-map={here}/=", *flatten(options)]
        driver.build([*arguments, "-o", output], [source], cwd=folder)
        objects[source] = Product(contents_of(output), outlines[source].inputs)
    return objects


def _from_anywhere(option: Option) -> Option:
    """The user's folder for modules is only searched."""
    name = "-I" if option[0] == "-J" else option[0]
    return (name, os.path.join(os.getcwd(), option[1])) if name in _PATH_OPTIONS else option


def _in_order(outlines: dict[str, _Outline]) -> list[str]:
    needs = {
        source: [other for other, earlier in outlines.items() if other != source and earlier.defines & uses]
        for source, (_, uses, _) in outlines.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:  # the compiler will name the module that it lacks
        return list(outlines)


def _outline(driver: Driver, source: str, options: list[Option]) -> _Outline:
    began, suffix = time.time_ns(), os.path.splitext(source)[1]
    if (suffix.isupper() or ("-cpp",) in options) and ("-nocpp",) not in options:
        contents, headers = scan_headers(driver, [source], options)
    else:
        contents, headers = contents_of(source), frozenset()
    folders = [os.path.dirname(source), *values_of(options, *_PATH_OPTIONS)]
    texts, sought = [_text(contents)], set[str]()
    for text in texts:  # the list grows as included files are found
        for _, name in _INCLUDE.findall(text):
            places = {os.path.join(folder, name) for folder in folders} - sought
            sought |= places
            texts += [_text(contents_of(place)) for place in places]
    is_fixed = suffix.lower() in (".f", ".for") and ("-ffree-form",) not in options
    continuation = _FIXED_CONTINUATION if is_fixed or ("-ffixed-form",) in options else _FREE_CONTINUATION
    statements = continuation.sub("", _COMMENT.sub("", "\n".join(texts).lower()))
    defines, uses = set(_MODULE.findall(statements)), set(_USE.findall(statements))
    for ancestor, parent, name in _SUBMODULE.findall(statements):
        defines.add(f"{ancestor}@{name}")
        uses.add(f"{ancestor}@{parent}" if parent else ancestor)
    sought |= {f"{folder}/{name}.{kind}" for folder in folders for name in uses for kind in ("mod", "smod")}
    return _Outline(defines, uses, combine([headers, fingerprint([source], sought, began)]))


def _text(contents: bytes) -> str:
    return _SENTINEL.sub("  ", contents.decode("utf-8-sig", "surrogateescape"))
