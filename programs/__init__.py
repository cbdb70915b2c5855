"""The example programs that ship with the package."""

from pathlib import Path

_FOLDER = Path(__file__).parent


def names() -> list[str]:
    """The file names of the shipped programs, in alphabetical order."""
    return sorted(file.name for file in _FOLDER.iterdir() if file.suffix in (".s", ".c"))


def path(name: str) -> Path:
    """The file of the shipped program `name`, such as "collatz.s"."""
    if name not in names():
        raise FileNotFoundError(f"no shipped program is named {name!r}; they are {', '.join(names())}")
    return _FOLDER / name
