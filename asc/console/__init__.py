"""The console of RARS and Ripes, which takes the place of Linux for the programs written for them."""

from asc.console.process import ConsoleProcess

__all__ = ["ConsoleProcess"]
