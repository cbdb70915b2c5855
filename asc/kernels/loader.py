"""Loads the kernels' object code, and has it built when the package and the disk cache lack it."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from asc.host import disk_cache
from asc.vm.native import llvm

if TYPE_CHECKING:
    from subprocess import Popen

KERNELS = "kernels"
BUILT_FOLDER = os.path.join(os.path.dirname(__file__), "built")  # filled by setup.py


class KernelError(Exception):
    """numba could not compile the kernels."""


class Kernels:
    def __init__(self, object_code: bytes) -> None:
        self._linker = llvm.Linker()
        self._linker.load(object_code)
        self.widen_address = self.address("widen")
        self.walk, self.break_off = self.function("walk", 2), self.function("break_off", 1)
        self.poke, self.end_walk = self.function("poke", 3), self.function("end_walk", 3)
        self.arm, self.shorten_segment = self.function("arm", 1), self.function("shorten_segment", 2)
        self.repeat_call = self.function("repeat_call", 2)

    def function(self, name: str, parameters: int) -> Callable[..., int]:
        """An exported kernel, by its name."""
        kind = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_uint64] * parameters)
        return kind(self.address(name))

    def address(self, name: str) -> int:
        return self._linker.address(f"asc_kernel_{name}")


class KernelSource:
    """Gives the kernels at once if they are cached, and otherwise compiles them in the background.

    All threads share it. The kernels are loaded once and never freed, since callers keep their addresses.
    """

    def __init__(self) -> None:
        self._kernels: Kernels | None = None
        self._compiler: Popen[bytes] | None = None
        self._lock = threading.RLock()
        self._users = 0

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """A compilation goes on until its last user leaves."""
        with self._lock:
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self.cancel()

    def poll(self) -> Kernels | None:
        with self._lock:
            if self._kernels is None and self._compiler is None:
                key = llvm.portable_key(KERNELS)
                if object_code := disk_cache.read(key, BUILT_FOLDER) or disk_cache.read(key):
                    self._kernels = Kernels(object_code)
                else:
                    self._start_compiler()
            elif self._compiler and self._compiler.poll() is not None:
                self._collect(self._compiler)
            return self._kernels

    def wait(self) -> Kernels:
        with self.in_use():
            while (kernels := self.poll()) is None:
                self.finish()
        return kernels

    def finish(self) -> None:
        """Let a compilation in progress reach the disk cache."""
        if compiler := self._compiler:
            compiler.wait()

    def cancel(self) -> None:
        with self._lock:
            if compiler := self._compiler:
                self._compiler = None
                with compiler, self._output, self._errors:
                    compiler.kill()

    def _start_compiler(self) -> None:
        import subprocess

        self._output, self._errors = (open(os.memfd_create(name), "w+b") for name in ("out", "err"))  # noqa: SIM115
        self._compiler = subprocess.Popen(
            [sys.executable, "-P", "-m", "asc.kernels"],
            stdin=subprocess.PIPE,  # its closing tells the compiler that we are gone
            stdout=self._output,
            stderr=self._errors,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            process_group=0,
        )

    def _collect(self, compiler: "Popen[bytes]") -> None:
        self._output.seek(0)
        self._errors.seek(0)
        object_code, errors = self._output.read(), self._errors.read()
        self.cancel()
        if compiler.returncode:
            raise KernelError(errors.decode(errors="replace") or f"ended with status {compiler.returncode}")
        self._kernels = Kernels(object_code)


_SOURCE = KernelSource()


def kernel_source() -> KernelSource:
    return _SOURCE
