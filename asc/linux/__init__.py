"""The guest as a Linux process: its start-up and its system calls."""

from asc.linux.address_space import MEMORY_LIMIT
from asc.linux.process import Process

__all__ = ["MEMORY_LIMIT", "Process"]
