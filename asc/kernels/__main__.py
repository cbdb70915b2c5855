"""Compiles the kernels with numba, and writes their object code to the disk cache and to standard output.

It is a process of its own so that a run never pays for numba's start-up, and goes on meanwhile.
Only an editable install needs it: setup.py puts the object code in the package.
"""

import os
import sys
import threading

from asc.kernels.loader import KERNELS
from asc.vm.layout import Form
from asc.vm.machine import interpreter_code
from asc.vm.native import llvm

# LLVM turns some loops into calls of memset. The linker reserves no room for the stub of a direct call.
_WITHOUT_STUBS = '!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"RtLibUseGOT", i32 1}'


def build() -> bytes:
    os.environ["NUMBA_OPT"] = "0"  # all are optimized together below
    os.environ["NUMBA_DISABLE_JIT"] = "0"
    from llvmlite import binding

    from asc.kernels import raw
    from asc.kernels.entries import compose, repeat, walk  # noqa: F401 (they define the exports)
    from asc.kernels.inplace import loop, serve  # noqa: F401
    from asc.kernels.memo import drive  # noqa: F401

    context = binding.create_context()
    module = binding.parse_assembly(_WITHOUT_STUBS, context)
    for name, function in raw.EXPORTS.items():
        part = binding.parse_assembly(function.inspect_llvm(), context)
        for value in (*part.functions, *part.global_variables):
            if value.name == function.native_name:
                value.name = name
            elif not value.is_declaration:
                value.linkage = "internal"
        module.link_in(part)
    return llvm.compile_module(module, is_portable=True)


def cached_kernels() -> bytes:
    return llvm.cached_object(llvm.portable_key(KERNELS), build)


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    object_code = cached_kernels()
    interpreter_code(Form.TRACKED)
    sys.stdout.buffer.write(object_code)
