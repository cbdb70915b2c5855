"""Advice that is added to an error."""

import re
from collections.abc import Iterable

# What RARS and Ripes accept, and how GNU syntax spells it.
_SIMULATOR_SPELLINGS = {".asciiz": ".asciz", ".end_macro": ".endm", "b": "j"}
_PRIVILEGED = ("mret", "sret", "uret", "wfi", "sfence.vma")
_OTHER_EXTENSIONS = {
    "vector": r"vset\w+|v\w+\.[\w.]+",
    "Zcb": r"c\.(lbu|lhu?|s[bh]|[sz]ext\.[bhw]|not|mul)",
    "Zfa": r"f(li|minm|maxm|round(nx)?|leq|ltq|cvtmod\.w)\.[sd]",
    "Zfh": r"f[ls]h|f[\w.]+\.h(\.\w+)?",
    "Q": r"f[ls]q|f[\w.]+\.q(\.\w+)?",
    "Zbc": r"clmul[hr]?",
    "Zbkb": r"pack[hw]?|brev8",
    "Zbkx": r"xperm[48]",
    "Zkn": r"(aes|sha)\d\w+",
    "Zks": r"sm[34]\w+",
    "Zicboz": r"cbo\.zero",
    "Zicbom": r"cbo\.\w+",
    "Zicbop": r"prefetch\.[irw]",
    "Zacas": r"amocas\.[\w.]+",
    "Zabha": r"amo\w+\.[bh](\.\w+)?",
    "Zawrs": r"wrs\.\w+",
}
_LONGEST_NAME = 20  # Characters. Nothing longer is a slip for a known name.


def for_unknown_name(name: str, known: Iterable[str]) -> str:
    if name in _SIMULATOR_SPELLINGS:
        return f"; that is for RARS or Ripes, and a Linux program needs {_SIMULATOR_SPELLINGS[name]}"
    if "\x1b" in name:
        return "; the file has a terminal's colour codes, so save it as plain text"
    if name in _PRIVILEGED:
        return "; it is privileged, and programs run in user mode"
    for extension, mnemonics in _OTHER_EXTENSIONS.items():
        if re.fullmatch(mnemonics, name):
            return f"; it belongs to the {extension} extension, which does not run here"
    from difflib import get_close_matches  # Only a failing run pays for the import.

    close = get_close_matches(name, known, n=1, cutoff=0.75) if len(name) <= _LONGEST_NAME else []
    return f"; did you mean {close[0]}?" if close else ""


def for_operands(operands: list[str]) -> str:
    if any(re.match(r"\$(?:[vatsk]?\d+|zero|[sgf]p|ra)\b", operand) for operand in operands):
        return "; registers with $ are those of MIPS, and this assembler is for RISC-V"
    if any(re.search(r"[\w)]\s+\w", operand) for operand in operands):
        return "; a Linux program needs commas between operands, unlike one for RARS or Ripes"
    return ""


def for_source(source: str, errors: str) -> str:
    """Other assemblers take a semicolon for the start of a comment."""
    lines = source.split("\n")
    numbers = map(int, re.findall(r":(\d{1,9}): unknown instruction", errors))
    if any(";" in "".join(lines[number - 1 : number]).partition("#")[0] for number in numbers):
        return "a semicolon separates statements here; a comment starts with #"
    return ""
