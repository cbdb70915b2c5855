"""From IR to object code, and from object code to addresses that can be called."""

import glob
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite
from llvmlite import binding

from asc.host import disk_cache

# The source that shapes native code: translations and the interpreter, and the kernels.
_GENERATORS = ("asc/vm/**/*.py", "isa/encoding/*.py", "isa/semantics/*.py")
_KERNEL_SOURCES = ("asc/kernels/**/*.py", "asc/vm/*.py", "asc/vm/native/llvm.py", *_GENERATORS[1:])
_TIDYING_PASSES = (
    "sroa",
    "aggressive_dce",
    "simplify_cfg",
    "sccp",
    "instruction_combine",
    "simplify_cfg",
)
_OPTIONS = (
    "-x86-cmov-converter=false",  # a conditional move is there because the guest's branch is unpredictable
    "-simplifycfg-branch-fold-threshold=0",  # two rare branches cost less than combining their conditions
    "-enable-tail-merge=false",  # it lengthens a first run, and gains nothing
    "-jump-table-density=1",  # percent. The entries of a region lie far apart, and are told apart in one jump
    "-combiner-store-merging=false",  # a wide load of what narrow stores have just written stalls the host
    # A short loop that straddles two cache lines can take twice as long.
    "-x86-experimental-pref-innermost-loop-alignment=6",
    "-max-bytes-for-alignment=31",
    "-large-interval-freq-threshold=16",  # or coalescing the pinned registers takes quadratic time
)

# This state of LLVM is global. An import runs once, so no thread changes it while another compiles.
binding.initialize_native_target()
binding.initialize_native_asmprinter()
binding.initialize_native_asmparser()
for _option in _OPTIONS:
    binding.set_option("asc", _option)


@cache
def _host() -> tuple[str, str, str]:
    features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), binding.get_host_cpu_name(), features


def _target_machine(effort: int, is_portable: bool = False, is_lowered: bool = False) -> Any:
    triple, cpu, features = (_host()[0], "", "") if is_portable else _host()
    if is_lowered:  # or a subroutine clears the upper halves of the vectors that it has just restored
        features += ",-vzeroupper"
    target = binding.Target.from_triple(triple)
    return target.create_target_machine(cpu, features, opt=effort, reloc="pic", codemodel="small")


@cache
def _fingerprint(patterns: tuple[str, ...] = _GENERATORS) -> str:
    """Stands for the source of a generator."""
    root = os.path.abspath(__file__).removesuffix("asc/vm/native/llvm.py")
    sources = []
    for pattern in patterns:
        for name in glob.iglob(pattern, root_dir=root, recursive=True):
            with open(os.path.join(root, name), "rb") as file:
                sources.append(file.read())
    return disk_cache.key(*sorted(sources))


def cache_key(*parts: object) -> str:
    """Object code is reused only where the generator and the CPU are the same."""
    return disk_cache.key(_fingerprint(), llvmlite.__version__, sys.version_info[:2], _host(), *parts)


def portable_key(name: str) -> str:
    """For the kernels, whose object code suits every CPU of the host's architecture."""
    return disk_cache.key(_fingerprint(_KERNEL_SOURCES), _host()[0], name)


def compile_module(
    module: Any, effort: int = 2, is_lowered: bool = False, is_portable: bool = False
) -> bytes:
    """Optimize IR, or its text, and return object code. Effort is LLVM's optimization level.

    IR that is lowered from machine code has been optimized once, and needs only a few passes.
    """
    machine = _target_machine(effort, is_portable, is_lowered)
    parsed = binding.parse_assembly(str(module), binding.create_context())
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    parsed.verify()
    tuning = binding.create_pipeline_tuning_options(max(effort, 1))
    tuning.loop_unrolling = tuning.loop_interleaving = False
    tuning.loop_vectorization = tuning.slp_vectorization = False
    passes = binding.create_pass_builder(machine, tuning)
    manager = binding.create_new_module_pass_manager() if is_lowered else passes.getModulePassManager()
    for name in _TIDYING_PASSES if is_lowered else ():
        getattr(manager, f"add_{name}_pass")()
    if is_lowered:  # or it widens the guest's 32-bit sums into shifts, which take twice as long
        parsed.data_layout = parsed.data_layout.replace("n8:16:32:64", "n8:16:32")
    manager.run(parsed, passes)
    parsed.data_layout = str(machine.target_data)
    return bytes(machine.emit_object(parsed))


def cached_object(key: str, build: Callable[[], bytes]) -> bytes:
    if (object_code := disk_cache.read(key)) is None:
        disk_cache.write(key, object_code := build())
    return object_code


class Linker:
    """Holds loaded object code, which may refer to what was loaded before it."""

    def __init__(self) -> None:
        machine = _target_machine(0)
        # llvmlite's memory manager keeps an object's sections together. LLVM's may put an arena between
        # them, which no 32-bit offset spans.
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine, use_lmm=True)

    def load(self, object_code: bytes) -> None:
        self._engine.add_object_file(binding.ObjectFileRef.from_data(object_code))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))
