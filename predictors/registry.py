"""From names, and `file.py:Class`, to predictor factories. Nothing here imports numpy."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from predictors.protocol import Factory, Predictor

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


def resolve(specs: Sequence[str], others: Sequence[str] = ()) -> dict[str, Factory]:
    """Map each spec, a known name or `path/to/file.py:ClassName`, to its factory.

    `others` are names that the caller deals with itself. They are accepted, and left out.

    >>> list(resolve(["linear", "mean"]))
    ['linear', 'mean']
    """
    if not specs:
        raise PredictorError(f"no predictors were given; {_choices(others)}")
    return {spec: _factory(spec, others) for spec in specs if spec not in others}


def _choices(others: Sequence[str]) -> str:
    return f"choose from {', '.join((*KNOWN, *others))}, or give your own as file.py:ClassName"


def _factory(spec: str, others: Sequence[str]) -> Factory:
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
