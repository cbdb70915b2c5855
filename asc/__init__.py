"""Automatically scalable computation: run a sequential program faster by adding cores."""

from asc.api import run
from asc.result import Result
from asc.version import VERSION as __version__

__all__ = ["Result", "__version__", "run"]
