"""Runs a compiler, for all the steps of one build."""

import os
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from subprocess import DEVNULL, PIPE, CompletedProcess, Popen, TimeoutExpired

from asc.host import disk_cache
from asc.loading.compiler import Compiler
from asc.loading.flags import GCC_TUNING
from isa.image import ProgramError

FIRST_NOTICE_SECONDS = 2.0  # an ordinary build takes a tenth of this
REMINDER_SECONDS = 15.0  # often enough to show that nothing hangs

# These are always given, because a compiler's own default may have extensions that do not run here.
_GCC_TARGET = "-march=rv64gc_zba_zbb_zbs", "-mabi=lp64d"
_OLD_GCC_TARGET = "-march=rv64gc", "-mabi=lp64d"
_ZIG_TARGET = ("-mcpu=baseline_rv64+zba+zbb+zbs",)
# Linking these two libraries statically always draws warnings, which the user can do nothing about.
_LIBRARY_WARNINGS = re.compile(
    r"(?m)^.*/lib(gomp|gfortran)\.a\(.*in function.*\n(.*\(\.text.*warning: .*\n)+"
)


class Driver:
    """`folder` is an empty one, for everything that the build writes."""

    def __init__(self, compiler: Compiler, folder: str, notify: Callable[[str], None] | None) -> None:
        self.compiler, self.folder, self._notify = compiler, folder, notify
        self._began = time.monotonic()
        self._next_notice = self._began + FIRST_NOTICE_SECONDS

    def scratch(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def build(
        self, arguments: Sequence[str], sources: Sequence[str], cwd: str | None = None, english: bool = False
    ) -> bytes:
        """Run a step whose warnings and errors are the user's, and return what it printed."""
        outcome = self.run(arguments, cwd, english)
        diagnostics = outcome.stderr.decode(errors="replace")
        if outcome.returncode:
            raise ProgramError(
                f"{self.compiler.name} could not build {' '.join(sources)}:\n{diagnostics.rstrip()}"
            )
        with suppress(OSError):  # a warning that cannot be shown is no reason to stop
            sys.stderr.write(_LIBRARY_WARNINGS.sub("", diagnostics))
        return outcome.stdout

    def run(
        self, arguments: Sequence[str], cwd: str | None = None, english: bool = False
    ) -> CompletedProcess[bytes]:
        """`english` is for a step whose messages are to be parsed."""
        own = ["-Qunused-arguments"] if self.compiler.is_clang else GCC_TUNING
        return self._execute([*self._target, *own, *arguments], cwd, english)

    @cached_property
    def _target(self) -> Sequence[str]:
        if self.compiler.is_zig:
            return _ZIG_TARGET
        key = disk_cache.key("knows the target", self.compiler.identity(), _GCC_TARGET)
        if disk_cache.read(key) is None:
            probe = ["-c", "-x", "c", os.devnull, "-o", self.scratch("probe.o")]
            if self._execute([*_GCC_TARGET, *probe]).returncode:
                return _OLD_GCC_TARGET
            disk_cache.write(key, b"")
        return _GCC_TARGET

    def _execute(
        self, arguments: Sequence[str], cwd: str | None = None, english: bool = False
    ) -> CompletedProcess[bytes]:
        command = [*self.compiler.command, *arguments]
        # zig's own cache of objects misses a header that hides another, so it starts empty.
        environment = os.environ | {"TMPDIR": self.folder, "ZIG_LOCAL_CACHE_DIR": self.folder}
        environment |= {"LC_ALL": "C"} if english else {}
        try:  # stdin belongs to the guest
            process = Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, cwd=cwd, env=environment)
        except OSError as failure:
            raise ProgramError(f"cannot start the compiler {command[0]}: {failure.strerror}") from None
        with process:
            try:
                while True:
                    try:
                        streams = process.communicate(timeout=self._next_notice - time.monotonic())
                        return CompletedProcess(command, process.returncode, *streams)
                    except TimeoutExpired:
                        self._remind()
            finally:
                process.kill()  # does nothing unless we were interrupted

    def _remind(self) -> None:
        now = time.monotonic()
        self._next_notice = now + REMINDER_SECONDS
        reason = " (its first build makes the libraries, which takes minutes)" if self.compiler.is_zig else ""
        if self._notify:
            self._notify(f"compiling with {self.compiler.name}, {now - self._began:.0f} s so far{reason}")
