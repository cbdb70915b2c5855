"""From a linker's symbol to the short name that the source uses."""

import ctypes
import re
from functools import cache

# What compilers add: for a Fortran module, and for a C library's newer standards.
_PREFIX = re.compile(r"^(?:__\w+?_MOD_|__isoc\d+_)")
_CLONE_SUFFIX = re.compile(r"(?:\.(?:part|isra|constprop|cold|lto_priv|llvm|\d+))+$")
_OPERATOR = re.compile(
    r"\boperator(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[-+*/%^&|!=<>,~]+| (?:new|delete)(?:\[\])?)"
)
_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\[abi:\w+\]")


@cache
def source_name(symbol: str) -> str:
    """
    >>> [source_name(name) for name in ("_ZNSt6vectorIdSaIdEE9push_backERKd", "__grid_MOD_relax", "f.part.0")]
    ['std::vector::push_back', 'relax', 'f']
    """
    name = _CLONE_SUFFIX.sub("", symbol)
    return without_arguments(_demangled(name)) if name.startswith("_Z") else _PREFIX.sub("", name)


def without_arguments(name: str) -> str:
    """Nor with a return type, a template's arguments or the library's private namespaces."""
    operator = _OPERATOR.search(name)
    name, count = _OPERATOR.sub("operator", name), 1
    while count:
        name, count = _BRACKETS.subn("", name)
    words = [word for word in name.split() if word not in ("const", "volatile", "&", "&&")]
    name = re.sub(r"(?<=::)__\w+::", "", words[-1].removeprefix("::")) if words else name
    return name + operator[0].removeprefix("operator") if operator and name.endswith("operator") else name


def _demangled(symbol: str) -> str:
    """By the host's C++ library, which LLVM and numpy need too."""
    library = ctypes.CDLL("libstdc++.so.6")
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.c_void_p
    if not (text := demangle(symbol.encode(), None, None, None)):
        return symbol
    try:
        return ctypes.string_at(text).decode(errors="replace")
    finally:
        library.free(ctypes.c_void_p(text))
