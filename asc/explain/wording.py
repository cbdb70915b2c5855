"""Figures, lists and lines of source, as sentences give them."""

from collections.abc import Iterable

MOST_NAMES = 4
LONGEST_QUOTE = 120  # characters


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 or 0.99 < share < 0.9995 else f"{share:.0%}"


def roughly(count: int) -> str:
    """With two digits."""
    return f"{round(count, 2 - len(str(count))):,}"


def listed(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    *most, last = [*distinct[:MOST_NAMES], *["others"] * (len(distinct) > MOST_NAMES)]
    return f"{', '.join(most)} and {last}" if most else last


def quoted(text: str) -> str:
    """A terminal would act on a control character."""
    line = "".join(each if each.isprintable() else "?" for each in " ".join(text.split()))
    return f"| {line[:LONGEST_QUOTE]}{'...' * (len(line) > LONGEST_QUOTE)}"


def capitalized(phrase: str) -> str:
    return phrase[:1].upper() + phrase[1:]
