"""The languages that a compiler builds, known by the suffixes of their files."""

import os
from enum import Enum


class Language(Enum):
    ASSEMBLY = "assembly"
    C = "C"
    CXX = "C++"
    FORTRAN = "Fortran"


_LANGUAGES = {
    **dict.fromkeys((".s", ".asm"), Language.ASSEMBLY),
    ".c": Language.C,
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++"), Language.CXX),
    **dict.fromkeys((".f", ".for", ".f90", ".f95", ".f03", ".f08"), Language.FORTRAN),
}
LOWER_CASE_SUFFIXES = tuple(_LANGUAGES)
SOURCE_SUFFIXES = (*_LANGUAGES, *map(str.upper, _LANGUAGES))


def language_of(path: str) -> Language | None:
    """None for a file that is no source."""
    return _LANGUAGES.get(os.path.splitext(path)[1].lower())
