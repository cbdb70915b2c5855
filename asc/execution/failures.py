"""Recognizing, predicting and memoizing only save time, so a failure in them must cost nothing else."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from asc.execution.errors import VerificationError
from asc.execution.guest import Guest


class Failures:
    """A run's warnings. They also go to the file that ASC_WARNING_LOG names, as soon as they arise."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._log = os.environ.get("ASC_WARNING_LOG")

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        if self._log:
            try:
                with open(self._log, "a", errors="backslashreplace") as log:
                    print(message, file=log)
            except OSError as error:
                self.warnings.append(f"cannot write to ASC_WARNING_LOG: {error}")

    @contextmanager
    def contained(self, activity: str) -> Iterator[None]:
        """Make a warning of an exception. The code within must leave the guest in an exact state."""
        try:
            yield
        except Exception as error:
            import traceback  # which is too slow to load for a short run

            # What `settle` raises comes of a system call or of `on_pause`, and would end any run.
            callers = (frame.f_code for frame, _ in traceback.walk_tb(error.__traceback__))
            if isinstance(error, VerificationError) or Guest.settle.__code__ in callers:
                raise
            details = traceback.format_exc().rstrip()
            self.warn(f"{activity} failed and was given up, which cost time only:\n{details}")
