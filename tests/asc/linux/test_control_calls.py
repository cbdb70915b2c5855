import os
import struct
import time
from errno import EAGAIN, EINVAL, ENOSYS, EPERM, ETIMEDOUT
from pathlib import Path
from signal import SIGABRT, SIGCHLD, SIGKILL, SIGTERM

import pytest

from asc.linux.abi import SYSTEM_CALLS
from isa.image import ProgramError
from tests.asc.linux.guest import AT_FDCWD


def handler(address):
    return struct.pack("<3Q", address, 0, 0)


def test_an_unknown_call_returns_enosys(guest):
    assert [guest.call(number) for number in (9999, 2**64 - 1)] == [-ENOSYS, -ENOSYS]
    assert guest.status is None


def test_every_call_answers_nonsense_with_an_error_or_a_result(guest):
    left_out = {93, 94, 139, 220, 221, 281, 81}  # these end the guest, or wait for all of the host's disks
    for number in SYSTEM_CALLS.keys() - left_out:
        for nonsense in (2**64 - 1, 2**63 + 4097, 2**40 + 77):
            assert guest.call(number, *[nonsense] * 6) >= -4095
            assert guest.status is None


def test_exit_keeps_the_low_byte(guest):
    guest.call("exit", -2)
    assert (guest.status, guest.process.message) == (254, None)


def test_a_blocked_signal_waits(guest):
    mask = struct.pack("<Q", 1 << SIGABRT - 1)
    guest.call("rt_sigprocmask", 0, mask, 0)
    assert guest.call("kill", guest.call("getpid"), SIGABRT) == 0
    assert guest.status is None
    guest.call("rt_sigprocmask", 1, mask, 0)
    assert guest.status == 134
    assert "SIGABRT" in guest.process.message


def test_ignored_and_harmless_signals_do_nothing(guest):
    assert guest.call("rt_sigaction", SIGKILL, handler(1), 0) == -EINVAL
    guest.call("rt_sigaction", SIGTERM, handler(1), 0)
    for number in (SIGTERM, SIGCHLD, 0):
        assert (guest.call("kill", guest.call("getpid"), number), guest.status) == (0, None)


def test_a_handler_runs_with_the_mask_of_its_action(guest):
    """qemu 7 does not heed this mask, so it is no reference."""
    guest.call("rt_sigaction", SIGTERM, struct.pack("<3Q", 0x10002, 0, 1 << SIGABRT - 1), 0)
    assert (guest.call("kill", 0, SIGTERM), guest.state.pc) == (SIGTERM, 0x10002)
    guest.call("kill", 0, SIGABRT)
    assert guest.status is None
    guest.call("rt_sigreturn")
    assert (guest.status, guest.state.pc) == (134, 0x10000)


def test_another_process_cannot_be_signalled(new_guest):
    assert new_guest(repeatable=True).call("kill", os.getpid() + 2**22, 0) == -EPERM


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (("clone", 0x3D0F00), "starts a thread"),
        (("clone", 17), "fork"),
        (("execve",), "exec"),
        (("futex", bytes(4), 128, 0, 0), "waits for another thread"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(guest, call, cause):
    with pytest.raises(ProgramError, match=cause):
        guest.call(*call)


def test_futexes_that_need_no_other_thread(guest):
    assert guest.call("futex", bytes(4), 129, 1) == 0
    assert guest.call("futex", bytes(4), 128, 1, 0) == -EAGAIN
    assert guest.call("futex", bytes(4), 128, 0, struct.pack("<qq", 0, 1)) == -ETIMEDOUT


def read_clock(guest, clock):
    buffer = guest.put(bytes(16))
    assert guest.call("clock_gettime", clock, buffer) == 0
    seconds, nanoseconds = struct.unpack("<qq", guest.memory.read(buffer, 16))
    return seconds * 10**9 + nanoseconds


def test_the_real_clock_is_the_hosts(guest):
    assert time.time_ns() <= read_clock(guest, 0) <= time.time_ns()
    assert guest.call("clock_gettime", 99, bytes(16)) == -EINVAL


def test_the_repeatable_clock_counts_instructions_and_sleep(new_guest):
    guest = new_guest(repeatable=True)
    guest.state.instructions = 5_000
    guest.call("nanosleep", struct.pack("<qq", 0, 70))
    assert [read_clock(guest, clock) for clock in (0, 1, 2)] == [946_684_800 * 10**9 + 5_070, 5_070, 5_000]


@pytest.mark.parametrize("repeatable", [False, True])
def test_repeatable_guests_learn_the_same_about_the_world(new_guest, repeatable):
    def digest_after_asking():
        Path("draft").write_text("same contents, new file")
        os.rename("draft", "file")
        guest = new_guest(repeatable=repeatable)
        guest.call("getrandom", bytes(32), 32)
        guest.call("gettimeofday", bytes(16), 0)
        guest.call("times", bytes(32))
        guest.call("getrusage", 0, bytes(144))
        guest.call("sysinfo", bytes(112))
        guest.call("newfstatat", AT_FDCWD, "file", bytes(128), 0)
        guest.call("fstat", 1, bytes(128))
        guest.call("getpid")
        return guest.state.digest()

    assert (digest_after_asking() == digest_after_asking()) == repeatable
