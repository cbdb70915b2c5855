"""Finding a C compiler for RISC-V Linux, and running it."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from isa.image import ProgramError

Notify = Callable[[str], None]

GCC_NAMES = (
    "riscv64-linux-gnu-gcc",
    "riscv64-unknown-linux-gnu-gcc",
    "riscv64-linux-musl-gcc",
    "riscv64-unknown-linux-musl-gcc",
    "riscv64-linux-gcc",
)
_ZIG_ARGUMENTS = (
    *("cc", "-target", "riscv64-linux-musl", "-mcpu=baseline_rv64"),
    "-UNDEBUG",  # zig would drop assertions at -O2
    "-fno-sanitize=undefined",  # and add checks at -O0
    "-Qunused-arguments",  # it warns about hundreds of its own when it assembles
)
PATIENCE_SECONDS = 2.0  # an ordinary build takes a tenth of this
REMINDER_SECONDS = 15.0  # often enough to show that nothing hangs


class Outcome(NamedTuple):
    succeeded: bool
    output: bytes
    diagnostics: str


class Compiler(NamedTuple):
    command: tuple[str, ...]  # starts with an absolute path
    reason_for_delay: str = ""

    @property
    def name(self) -> str:
        return os.path.basename(self.command[0])

    def identity(self) -> object:
        """Changes when the compiler is replaced."""
        status = os.stat(self.command[0])
        return self.command, status.st_size, status.st_mtime_ns

    def run(self, arguments: Sequence[str], notify: Notify | None = None) -> Outcome:
        from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired

        try:  # stdin belongs to the guest
            process = Popen([*self.command, *arguments], stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
        except OSError as failure:
            raise ProgramError(f"cannot start the compiler {self.command[0]}: {failure.strerror}") from None
        waited, timeout = 0.0, PATIENCE_SECONDS
        with process:
            try:
                while True:
                    try:
                        output, diagnostics = process.communicate(timeout=timeout)
                        return Outcome(process.returncode == 0, output, diagnostics.decode(errors="replace"))
                    except TimeoutExpired:
                        waited, timeout = waited + timeout, REMINDER_SECONDS
                        if notify:
                            notify(
                                f"compiling with {self.name}, {waited:.0f} s so far{self.reason_for_delay}"
                            )
            finally:
                process.kill()  # does nothing unless we were interrupted


def find_compiler() -> Compiler:
    """The one that ASC_CC names, else a cross gcc on PATH, else zig."""
    if choice := os.environ.get("ASC_CC", "").strip():
        return _chosen(choice)
    for name in GCC_NAMES:
        if program := _on_path(name):
            return Compiler((program,))
    if zig := _zig():
        return zig
    raise ProgramError(
        "this program needs a C compiler for RISC-V Linux, and none was found. Install the extra `c` "
        '(in the checkout: pip install ".[c]"), or put riscv64-linux-gnu-gcc on PATH'
    )


def _chosen(choice: str) -> Compiler:
    import shlex

    if choice == "zig":
        if zig := _zig():
            return zig
        raise ProgramError('ASC_CC asks for zig, which is in the extra `c` (pip install ".[c]")')
    try:
        name, *arguments = shlex.split(choice)
    except ValueError as failure:
        raise ProgramError(f"ASC_CC is not a command line: {failure}") from None
    if program := _on_path(name):
        return Compiler((program, *arguments))
    raise ProgramError(f"ASC_CC names {name!r}, and there is no such program; correct it or unset it")


def _zig() -> Compiler | None:
    from importlib.util import find_spec

    package = find_spec("ziglang")
    program = _on_path(
        os.path.join(os.path.dirname(package.origin), "zig") if package and package.origin else "zig"
    )
    if program is None:
        return None
    return Compiler((program, *_ZIG_ARGUMENTS), " (its first build makes the C library, in about a minute)")


def _on_path(name: str) -> str | None:
    import shutil

    program = shutil.which(name)
    return program and os.path.abspath(program)
