import resource
import struct

import pytest

import asc
from asc.linux.address_space import MAX_STACK_BYTES
from asc.vm.layout import SP
from asc.vm.memory import ADDRESS_SPACE, Protection
from isa.image import ProgramError
from tests.asc.linux.guest import SCRATCH

MIB, GIB = 1 << 20, 1 << 30


def descend(total, frame=4096, first=""):
    return asc.assemble(f"""
        _start: {first}
                li t0, {total // frame}; li t1, {frame}
        down:   sub sp, sp, t1; sd t0, 0(sp); addi t0, t0, -1; bnez t0, down
                ld a0, 0(sp); li a7, 93; ecall
    """)


@pytest.mark.parametrize(
    ("limit", "used", "frame"),
    [(MIB, MIB - 8192, 4096), (40 * MIB, 39 * MIB, 4096), (resource.RLIM_INFINITY, 2 * GIB, GIB)],
)
def test_the_stack_reaches_as_far_as_ulimit_says(stack_limit, limit, used, frame):
    stack_limit(limit)
    assert asc.run(descend(used, frame), sequential=True, environment={}).exit_code == 1


@pytest.mark.parametrize(("limit", "frame"), [(MIB, 4096), (20 * MIB, 4096), (8 * MIB, 20 * GIB)])
def test_an_overflow_is_called_that(stack_limit, limit, frame):
    stack_limit(limit)
    result = asc.run(descend(max(limit, frame), frame), sequential=True)
    assert result.exit_code == 139
    assert result.fault.startswith(f"stack overflow: the stack's limit is {limit // MIB} MiB")
    assert "ulimit -s" in result.fault


def test_even_in_a_program_that_handles_faults(stack_limit):
    stack_limit(MIB)
    install = "addi sp, sp, -32; la t0, down; sd t0, 0(sp); li a0, 11; mv a1, sp; li a7, 134; ecall"
    assert "stack overflow" in asc.run(descend(MIB, first=install), sequential=True).fault


@pytest.mark.parametrize(
    "access", ["ld a0, 0(x0)", "li sp, 8; ld a0, 0(sp)", "li a0, 0xf00000000; ld a0, 0(a0)"]
)
def test_other_faults_are_not(stack_limit, access):
    stack_limit(8 * MIB)
    assert asc.run(asc.assemble(f"_start: {access}"), sequential=True).fault.startswith("segmentation fault")


def test_setrlimit_lets_the_stack_grow(guest):
    deep = ADDRESS_SPACE - GIB
    assert not guest.process.admit(deep, Protection.WRITE)
    assert guest.call("prlimit64", 0, resource.RLIMIT_STACK, struct.pack("<qq", -1, -1), SCRATCH + 64) == 0
    assert struct.unpack("<2Q", guest.memory.read(SCRATCH + 64, 16)) == (8 * MIB, MAX_STACK_BYTES)
    assert guest.process.admit(deep, Protection.WRITE)
    assert guest.memory.mappings[-1] == (deep, ADDRESS_SPACE, 3)
    assert guest.allocate(GIB) + GIB < ADDRESS_SPACE - MAX_STACK_BYTES


def test_a_call_may_fill_a_frame_that_is_still_untouched(new_guest):
    guest = new_guest(stack_limit=64 * MIB)
    guest.state.x[SP] -= 30 * MIB
    assert guest.call("getrandom", guest.state.x[SP], 16) == 16


def test_arguments_must_fit_a_small_stack(new_guest):
    with pytest.raises(ProgramError, match="limit is 524,288"):
        new_guest(args=["x" * MIB], stack_limit=MIB)
