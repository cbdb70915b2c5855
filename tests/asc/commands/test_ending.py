"""However a run ends, the `run` fixture finds no process and no shared memory left."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.asc.commands.support import ASC_RUN, ECHO, PATIENCE_SECONDS, PIPES, needs_two_cores, write
from tests.cluster.support import wait_until

ENDLESS = [ASC_RUN, "collatz.s", "--cores", "2", "--", "1000000000000"]
AS_IF_EDITABLE = "import asc.commands.run as run, asc; asc.kernels.loader.BUILT_FOLDER = 'none'; run.main()"


def has_process(run, module):
    """Whether Python itself runs the module. Launchers name it too."""
    for pid in run.processes():
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/cmdline").read_text().split("\0")[2:4] == ["-m", module]:
                return True
    return False


def end(process, number):
    os.killpg(process.pid, number)  # as a terminal would
    process.wait(PATIENCE_SECONDS)
    return process.returncode, process.communicate()[1]


@needs_two_cores
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15), (signal.SIGKILL, -9)]
)
def test_a_signal_ends_the_ranks_too(number, status, kernels, run):
    process = subprocess.Popen(ENDLESS, process_group=0, **PIPES)
    wait_until(lambda: has_process(run, "cluster.rank"))
    assert end(process, number) == (status, b"")


@needs_two_cores
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_signal_ends_the_compilation_of_the_kernels(number, status, run, monkeypatch):
    monkeypatch.setenv("ASC_CACHE_DIR", os.path.abspath("cache"))
    process = subprocess.Popen([sys.executable, "-c", AS_IF_EDITABLE, *ENDLESS[1:]], process_group=0, **PIPES)
    wait_until(lambda: has_process(run, "asc.kernels"))
    assert end(process, number) == (status, b"")


def test_ctrl_c_ends_a_guest_that_waits_for_input(run):
    process = subprocess.Popen([ASC_RUN, write("echo.s", ECHO)], process_group=0, **PIPES)
    os.write(process.stdin.fileno(), b"ready\n")
    assert process.stdout.readline() == b"ready\n"
    assert end(process, signal.SIGINT) == (130, b"")


@contextlib.contextmanager
def on_terminal(*words):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with (
        open(ours, "rb", buffering=0) as screen,
        subprocess.Popen([ASC_RUN, *words], stdout=theirs, stderr=theirs, env=environment) as process,
    ):
        os.close(theirs)
        yield process, screen


def read_until(screen, text):
    shown = b""
    with contextlib.suppress(OSError):  # the run has ended
        while text not in shown:
            shown += screen.read(4096)
    return shown


def test_a_terminal_gets_a_closing_line():
    with on_terminal("hello.s", "--sequential") as (_, screen):
        greeting, closing = read_until(screen, b" core\r\n").decode().splitlines()
    assert greeting == "Hello, world!"
    assert closing.startswith("asc-run: 9 instructions, 0% speculated, 0% memoized, in ")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_progress_is_drawn_and_then_erased(run, number):
    with on_terminal(write("spin.s", "_start: j _start\n"), "--sequential") as (process, screen):
        assert b"instructions, 0% speculated" in read_until(screen, b"\x1b8")
        process.send_signal(number)
        assert read_until(screen, b"never shown").endswith(b"\x1b[K")


def test_speculation_may_still_be_loading_when_a_short_run_ends():
    late_import = "lambda: (t.main_thread().join(), __import__('asc.scheduler'))"
    script = f"import threading as t; t.Thread(target={late_import}).start()"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""
