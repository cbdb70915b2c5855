"""Automatically scalable computation: run a sequential program faster by adding cores."""

import importlib
from typing import TYPE_CHECKING

from asc.host.installation import hidden_package, unsupported_host

# The imports below would fail too, but without saying why.
if _refusal := unsupported_host() or hidden_package():
    raise ImportError(_refusal)

from asc.api import load, run
from asc.result import Result
from asc.version import VERSION as __version__

# These would cost every run its start-up time, numpy above all, so they load when they are first used.
_LAZY = {
    "AblationRow": "asc.studies.ablation",
    "Entry": "asc.speculation.entry",
    "PowerModel": "asc.studies.power",
    "ScalingRow": "asc.studies.scaling",
    "Trajectory": "asc.notebook",
    "VM": "asc.notebook",
    "ablate": "asc.studies.api",
    "assemble": "isa.assembler",
    "scale": "asc.studies.api",
}
_LAZY_PACKAGES = ("explain", "report")

if TYPE_CHECKING:
    from asc import explain, report
    from asc.notebook import VM, Trajectory
    from asc.speculation.entry import Entry
    from asc.studies.ablation import AblationRow
    from asc.studies.api import ablate, scale
    from asc.studies.power import PowerModel
    from asc.studies.scaling import ScalingRow
    from isa.assembler import assemble
else:

    def __getattr__(name: str) -> object:
        if name in _LAZY_PACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "VM",
    "AblationRow",
    "Entry",
    "PowerModel",
    "Result",
    "ScalingRow",
    "Trajectory",
    "__version__",
    "ablate",
    "assemble",
    "explain",
    "load",
    "report",
    "run",
    "scale",
]
