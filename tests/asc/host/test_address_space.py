"""Runs under `ulimit -v` and `ulimit -d`."""

import json
import signal
import subprocess
import sys

import pytest

from tests.asc.commands.support import PATIENCE_SECONDS, asc_run

LIMIT = 8_000_000  # KiB


def limited(option="-v", kibibytes=LIMIT):
    return ["sh", "-c", f'ulimit -c 0; ulimit {option} {kibibytes}; exec "$@"', "sh"]


def python(source):
    prelude = "from asc.vm.state import State\nfrom asc.vm.memory import Protection\n"
    command = [*limited(), sys.executable, "-c", prelude + source]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_SECONDS)


@pytest.mark.parametrize("option", ["-v", "-d"])
def test_a_program_runs_from_8_gb_up_and_below_that_the_limit_is_named(option):
    done = asc_run("hello.s", launcher=limited(option))
    assert (done.returncode, done.stdout, done.stderr) == (0, "Hello, world!\n", "")
    done = asc_run("hello.s", launcher=limited(option, 4_000_000))
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"asc-run: `ulimit {option} 4000000` leaves too little")


def test_speculation_is_exact_under_a_limit(loaded_kernels, tmp_path):
    def run(*words):
        done = asc_run(
            "collatz.s", "--stats", tmp_path / "stats.json", *words, "--", 300_000, launcher=limited()
        )
        assert done.returncode == 0, done.stderr
        return done.stdout, json.loads((tmp_path / "stats.json").read_text())["state_digest"]

    assert run("--simulate", "--cores", 4, "--verify") == run("--sequential")


def test_addresses_come_back_when_memory_is_unmapped_or_a_machine_is_dropped():
    done = python("""
for machine in range(10):
    memory = State().memory
    for start in range(0, 10 << 31, 1 << 31):
        memory.map(start, memory.limit, Protection.WRITE)
        memory.write(start, b"x")
        memory.unmap(start, memory.limit)
    memory.map(0, memory.limit, Protection.WRITE)
print(memory.limit >> 20, memory.bytes[40 << 30])
""")
    assert (done.stdout, done.stderr) == ("1302 0\n", "")


def test_a_fault_elsewhere_still_reaches_the_former_handler():
    done = python("import ctypes, faulthandler; faulthandler.enable(); state = State(); ctypes.string_at(8)")
    assert done.returncode == -signal.SIGSEGV
    assert "Fatal Python error: Segmentation fault" in done.stderr


@pytest.mark.parametrize(
    "source", ["memory.map(0, 9 << 30, Protection.WRITE)", "any(memory.bytes[:: 2 << 20])"]
)
def test_running_out_of_addresses_names_the_limit(source):
    done = python(f"memory = State().memory; {source}")
    assert done.returncode in (1, 2)
    assert "`ulimit -v" in done.stderr
