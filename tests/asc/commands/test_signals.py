"""Signals from other processes."""

import signal
import subprocess

import pytest

from tests.asc.commands.support import ASC_RUN, PATIENCE_SECONDS, PIPES, write

# It sets an action, prints a byte, and waits. The handler exits with the signal's number.
WAITS = """
_start: la a1, action; li a0, {number}; li a2, 0; li a7, 134; ecall
        li a0, 1; la a1, action; li a2, 1; li a7, 64; ecall
        {wait}
handle: li a7, 93; ecall
        .data
action: .dword {handler}, 0, 0
"""
SPIN, READ = "1: j 1b", "li a0, 0; li a7, 63; ecall"


def signalled(sent, number, handler="handle", wait=SPIN):
    program = write("waits.s", WAITS.format(number=int(number), handler=handler, wait=wait))
    with subprocess.Popen([ASC_RUN, program, "--sequential"], **PIPES) as process:
        process.stdout.read(1)
        for each in sent:
            process.send_signal(each)
        return process.wait(PATIENCE_SECONDS)


@pytest.mark.parametrize(("number", "wait"), [(signal.SIGTERM, SPIN), (signal.SIGINT, READ), (40, SPIN)])
def test_a_handler_runs(number, wait):
    assert signalled([number], number, wait=wait) == number


def test_an_ignored_signal_does_nothing():
    assert signalled([signal.SIGINT, signal.SIGTERM], signal.SIGINT, handler=1) == -signal.SIGTERM


def test_ctrl_c_ends_a_program_that_handles_only_other_signals():
    assert signalled([signal.SIGINT], signal.SIGUSR1, wait=READ) == 130
