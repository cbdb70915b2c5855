"""The page that `--report` writes, and the recording behind it."""

import importlib
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    """`page` loads when it is first used, since a run that only records does not need its templates."""
    if name != "page":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.page")
