"""The guest as a Linux process: its start-up and its system calls."""

from asc.linux.process import Process

__all__ = ["Process"]
