"""From names, `file.py:Class` and classes to predictor factories. Nothing here imports numpy."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from predictors.protocol import Factory, Predictor

Spec: TypeAlias = "str | Factory"

PUBLISHED = ("weatherman", "mean", "logistic", "linear")
DEFAULT = (*PUBLISHED, "gf2", "modular", "lagged")
KNOWN = (*DEFAULT, "tree")


class PredictorError(ValueError):
    """A predictor cannot be found or loaded. The message is for the user."""


@dataclass(frozen=True)
class _BuiltIn:
    """Imports the class `Name` from `predictors/name.py` when it is first needed."""

    name: str

    def __call__(self, words: int) -> Predictor:
        module = importlib.import_module(f"predictors.{self.name}")
        factory: Factory = getattr(module, self.name.capitalize())
        return factory(words)


def resolve(specs: Sequence[Spec], others: Sequence[str] = ()) -> dict[str, Factory]:
    """Map the name of each spec to its factory. A spec is a known name, `path/to/file.py:Class` or a factory.

    `others` are names that the caller deals with itself. They are accepted, and left out.

    >>> list(resolve(["linear", "mean"]))
    ['linear', 'mean']
    """
    if not specs:
        raise PredictorError(f"no predictors were given; {_choices(others)}")
    named = by_name(specs, others)
    return {name: _factory(spec, others) for name, spec in named.items() if name not in others}


def by_name(specs: Sequence[Spec], others: Sequence[str] = ()) -> dict[str, Spec]:
    """A class goes by its own name, with a number if that is taken.

    >>> from functools import partial
    >>> list(by_name(["linear", int, partial(int, base=2), int]))
    ['linear', 'int', 'int (2)']
    """
    named: dict[str, Spec] = {}
    for spec in specs:
        if isinstance(spec, str):
            named[spec] = spec
        elif not callable(spec):
            raise PredictorError(f"a predictor is given by its name or its class, not as {spec!r}")
        elif spec not in named.values():
            stem = getattr(getattr(spec, "func", spec), "__name__", type(spec).__name__)
            names = chain([stem], (f"{stem} ({number})" for number in count(2)))
            named[next(name for name in names if name not in (*named, *KNOWN, *others))] = spec
    return named


def _choices(others: Sequence[str]) -> str:
    return f"choose from {', '.join((*KNOWN, *others))}, or give your own as file.py:ClassName"


def _factory(spec: Spec, others: Sequence[str]) -> Factory:
    if not isinstance(spec, str):
        return spec
    if spec in KNOWN:
        return _BuiltIn(spec)
    file, _, class_name = spec.rpartition(":")
    if not file or not class_name:
        raise PredictorError(f"unknown predictor {spec!r}; {_choices(others)}")
    factory: Factory | None = getattr(_load(Path(file)), class_name, None)
    if not callable(factory):
        raise PredictorError(f"{file} has no class named {class_name!r}")
    return factory


def _load(path: Path) -> ModuleType:
    if not path.is_file():
        raise PredictorError(f"predictor file {path} does not exist, or is not a file")
    # The prefix keeps a file called random.py from replacing the library's module.
    spec = importlib.util.spec_from_file_location(f"_custom_predictor_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise PredictorError(f"predictor file {path} is not Python: its name must end in .py")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module  # Dataclasses look their module up while it is being imported.
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        del sys.modules[spec.name]
        details = traceback.format_exc().rstrip()
        raise PredictorError(f"predictor file {path} failed to import:\n{details}") from error
    return module
