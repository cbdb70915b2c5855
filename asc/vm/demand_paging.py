"""Maps a granule of a sparse mapping when it is first touched. Only a limit on address space needs this.

Native code takes every byte of its tables for readable, and even looks at guest memory that is not mapped.
So a handler of SIGSEGV does the mapping, and no other code needs to know.
"""

import ctypes
import errno
import mmap
import signal
import threading
from functools import cache

from asc.vm.native import llvm

GRANULE = 2 << 20
# Linux puts nothing here of its own accord: libraries and heaps lie terabytes above or below.
HOLES = range(0x3400 << 32, 0x5400 << 32, 256 << 30)

READ_WRITE = mmap.PROT_READ | mmap.PROT_WRITE
MAP_NORESERVE, MAP_FIXED_NOREPLACE = 0x4000, 0x100000
ANONYMOUS = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE

_SA_SIGINFO, _SA_ONSTACK, _SEGV_MAPERR = 4, 0x0800_0000, 1
_LAST_WORDS = "asc: `ulimit -v` or `ulimit -d` leaves too little address space for this run\n"

# A fault that is not ours goes to the former handler, by being raised again.
# The numbers of the system calls are write 1, mmap 9 and exit_group 231.
_HANDLER = f"""
@asc_former_action = global [32 x i64] zeroinitializer
@last_words = private constant [{len(_LAST_WORDS)} x i8] c"{_LAST_WORDS}"
declare i32 @sigaction(i32, ptr, ptr) nonlazybind
declare i32 @raise(i32) nonlazybind

define internal i64 @call(i64 %number, i64 %a, i64 %b, i64 %c, i64 %d) {{
  %result = call i64 asm sideeffect "syscall",
      "={{rax}},{{rax}},{{rdi}},{{rsi}},{{rdx}},{{r10}},{{r8}},{{r9}},~{{rcx}},~{{r11}},~{{memory}}"
      (i64 %number, i64 %a, i64 %b, i64 %c, i64 %d, i64 -1, i64 0)
  ret i64 %result
}}

define void @asc_on_fault(i32 %signal, ptr %info, ptr %context) {{
  %field = getelementptr i64, ptr %info, i64 2
  %address = load i64, ptr %field
  %offset = sub i64 %address, {HOLES.start}
  %is_in_hole = icmp ult i64 %offset, {HOLES.stop - HOLES.start}
  %code_field = getelementptr i32, ptr %info, i64 2
  %code = load i32, ptr %code_field
  %is_unmapped = icmp eq i32 %code, {_SEGV_MAPERR}
  %is_ours = and i1 %is_in_hole, %is_unmapped
  br i1 %is_ours, label %map, label %pass_on
map:
  %granule = and i64 %address, {-GRANULE}
  %mapped = call i64 @call(i64 9, i64 %granule, i64 {GRANULE}, i64 {READ_WRITE},
                           i64 {ANONYMOUS | MAP_FIXED_NOREPLACE})
  switch i64 %mapped, label %done [i64 -{errno.ENOMEM}, label %give_up]
give_up:
  call i64 @call(i64 1, i64 2, i64 ptrtoint (ptr @last_words to i64), i64 {len(_LAST_WORDS)}, i64 0)
  call i64 @call(i64 231, i64 2, i64 0, i64 0, i64 0)
  unreachable
pass_on:
  call i32 @sigaction(i32 %signal, ptr @asc_former_action, ptr null)
  call i32 @raise(i32 %signal)
  br label %done
done:
  ret void
}}

define ptr @asc_former() {{
  ret ptr @asc_former_action
}}
"""


class _Action(ctypes.Structure):
    """The C library's `struct sigaction`."""

    _fields_ = (
        ("handler", ctypes.c_uint64),
        ("mask", ctypes.c_uint64 * 16),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_uint64),
    )


class _Handler:
    def __init__(self) -> None:
        self._linker = llvm.Linker()
        self._linker.load(llvm.cached_object(llvm.cache_key("fault"), lambda: llvm.compile_module(_HANDLER)))
        self._ours = _Action(handler=self._linker.address("asc_on_fault"), flags=_SA_SIGINFO | _SA_ONSTACK)
        self._former = _Action.from_address(
            ctypes.CFUNCTYPE(ctypes.c_uint64)(self._linker.address("asc_former"))()
        )
        self._sigaction = ctypes.CDLL(None).sigaction
        self.users = 0

    def set_installed(self, is_wanted: bool) -> None:
        """A handler that somebody has put in place of ours is not ours to remove."""
        self._sigaction(signal.SIGSEGV, None, ctypes.byref(present := _Action()))
        if is_wanted and present.handler != self._ours.handler:
            self._sigaction(signal.SIGSEGV, ctypes.byref(self._ours), ctypes.byref(self._former))
        elif not is_wanted and present.handler == self._ours.handler:
            self._sigaction(signal.SIGSEGV, ctypes.byref(self._former), None)


_handler = cache(_Handler)
_lock = threading.RLock()  # the garbage collector may release a mapping in a thread that holds it


def acquire() -> None:
    """Have the handler in place until as many calls of `release`."""
    _count_users(1)


def release() -> None:
    _count_users(-1)


def _count_users(change: int) -> None:
    with _lock:
        handler = _handler()
        handler.users += change
        handler.set_installed(handler.users > 0)
