"""From the files that a user names to a program image: read, assembled or compiled."""

from asc.loading.program import load_program

__all__ = ["load_program"]
