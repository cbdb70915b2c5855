"""What `--explain` says, in the terms of the program's source."""

from asc.explain.report import explain

__all__ = ["explain"]
