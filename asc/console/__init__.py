"""The console of RARS and Ripes, which takes the place of Linux for the programs written for them."""

from asc.console.calls import perform
from asc.console.console import Console

__all__ = ["Console", "perform"]
