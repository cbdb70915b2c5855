"""Entering and leaving the guest's signal handlers, with the stack frame that Linux builds on RISC-V."""

from __future__ import annotations

import errno
import signal
from array import array
from contextlib import suppress
from struct import Struct
from typing import TYPE_CHECKING

from asc.linux.abi import A0, error
from asc.linux.address_space import MMAP_TOP
from asc.linux.signals import (
    DEFAULT,
    SA_NODEFER,
    SA_ONSTACK,
    SA_RESETHAND,
    SS_AUTODISARM,
    SS_DISABLE,
    SS_ONSTACK,
    AlternateStack,
    Info,
    Killed,
    mask_of,
)
from asc.vm.layout import PAGE, RA, REGISTERS, SP, STATUS
from asc.vm.memory import BadAddress, Protection

if TYPE_CHECKING:
    from asc.linux.process import Process

TRAMPOLINE = MMAP_TOP + PAGE  # where handlers return to
_TRAMPOLINE_CODE = Struct("<II").pack(0x08B00893, 0x00000073)  # `li a7, 139; ecall`, which unwinders look for

INFO = Struct("<i4xi4xQQ96x")
STACK = Struct("<QI4xQ")
_CONTEXT = Struct(f"<16x{STACK.size}sQ128x")  # the alternate stack and the mask
_REGISTERS = Struct(f"<{REGISTERS}QI268x")  # the pc in the place of x0, then x1-x31, f0-f31 and fcsr
REGISTERS_OFFSET = INFO.size + _CONTEXT.size
_FRAME_BYTES = REGISTERS_OFFSET + _REGISTERS.size
_FCSR = 0xFF
_LEAST_STACK_BYTES = 2048


def map_trampoline(process: Process) -> None:
    """Only a guest with a handler gets it, since new code costs the machine its translations."""
    if process.address_space.is_free(TRAMPOLINE, PAGE):
        process.memory.map(TRAMPOLINE, PAGE, Protection.READ | Protection.EXECUTE)
        process.memory.load(TRAMPOLINE, _TRAMPOLINE_CODE)


def deliver(process: Process) -> bool:
    """Act on each signal that is due, and say whether there was one."""
    signals, has_entered = process.signals, False
    while info := signals.due():
        signals.pending.remove(info)
        enter(process, info)
        has_entered = True
    return has_entered


def enter(process: Process, info: Info) -> None:
    """Call the signal's handler. Without one, or without room for its frame, the guest is killed."""
    signals, state, number = process.signals, process.state, info.number
    if not signals.has_handler(number) or signals.is_blocked(number):
        raise Killed(number)
    action, stack, top = signals.actions[number], signals.alternate_stack, state.x[SP]
    if stack.holds(top) and not stack.holds(top - _FRAME_BYTES):
        raise Killed(signal.SIGSEGV)
    if action.flags & SA_ONSTACK and stack.size and not stack.holds(top):
        top = stack.start + stack.size
    frame = top - _FRAME_BYTES & -16
    mask = signals.blocked if signals.mask_before_wait is None else signals.mask_before_wait
    registers = _REGISTERS.pack(state.pc, *state.words[1:REGISTERS], state.words[STATUS] & _FCSR)
    process.address_space.grow_stack(frame)
    try:
        process.memory.write(frame, INFO.pack(*info) + _CONTEXT.pack(STACK.pack(*stack), mask) + registers)
    except BadAddress:
        if number == signal.SIGSEGV:
            raise Killed(number) from None
        return enter(process, Info(signal.SIGSEGV))
    state.pc, state.x[RA], state.x[SP] = action.handler & ~1, TRAMPOLINE, frame
    state.x[A0 : A0 + 3] = array("Q", (number, frame, frame + INFO.size))
    state.words[STATUS] &= _FCSR  # a trap ends an LR/SC reservation
    signals.mask_before_wait = None
    signals.block_only(
        signals.blocked | action.mask | (0 if action.flags & SA_NODEFER else mask_of([number]))
    )
    if action.flags & SA_RESETHAND:
        signals.actions[number] = action._replace(handler=DEFAULT)
    if stack.flags & SS_AUTODISARM:
        signals.alternate_stack = AlternateStack()


def leave(process: Process) -> None:
    """Take the state from the frame at the stack pointer. The handler may have changed it."""
    state = process.state
    try:
        frame = process.memory.read(state.x[SP], _FRAME_BYTES)
    except BadAddress:
        raise Killed(signal.SIGSEGV) from None
    stack, mask = _CONTEXT.unpack_from(frame, INFO.size)
    pc, *registers, fcsr = _REGISTERS.unpack_from(frame, REGISTERS_OFFSET)
    state.pc, state.words[STATUS] = pc & ~1, fcsr & _FCSR
    state.words[1:REGISTERS] = array("Q", registers)
    process.signals.block_only(mask)
    with suppress(OSError):
        set_alternate_stack(process, AlternateStack(*STACK.unpack(stack)))


def set_alternate_stack(process: Process, stack: AlternateStack) -> None:
    mode = stack.flags & ~SS_AUTODISARM
    if process.signals.alternate_stack.holds(process.state.x[SP]):
        raise error(errno.EPERM)
    if mode not in (0, SS_ONSTACK, SS_DISABLE):
        raise error(errno.EINVAL)
    if mode != SS_DISABLE and stack.size < _LEAST_STACK_BYTES:
        raise error(errno.ENOMEM)
    in_use = stack._replace(flags=stack.flags & SS_AUTODISARM)
    process.signals.alternate_stack = AlternateStack() if mode == SS_DISABLE else in_use
