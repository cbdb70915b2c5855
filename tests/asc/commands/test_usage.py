"""Options, standard streams and bad input."""

import json
import os
import shutil
from pathlib import Path

import pytest

import asc
from asc.options import usable_cores
from tests.asc.commands.support import BAD_LOAD, ECHO, MPIEXEC, asc_run, shell, with_stats, write
from tests.toolchain import needs_gcc

HELLO = "Hello, world!\n"


def test_help_and_version():
    assert "--cores N" in asc_run("--help").stdout
    assert asc_run("--version").stdout == f"asc-run {asc.__version__}\n"


def test_the_guest_owns_stdin_stdout_and_the_exit_code():
    text = "a line\n" * 2000
    done = asc_run(write("echo.s", ECHO), input=text)
    assert (done.stdout, done.stderr, done.returncode) == (text, "", 5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "required: PROGRAM"),
        (["missing.s"], "cannot read missing.s: No such file"),
        (["hello.s", "100"], "own arguments go after --"),
        (["hello.s", "--cores", "0"], "at least 1"),
        (["hello.s", "--sequential", "--cores", "2"], "uses one core"),
        (["hello.s", "--predictors", "oracle"], "'oracle'; choose from weatherman, mean"),
        (["hello.s", "--cflags", "'-O3"], "--cflags: no closing quotation"),
        (["hello.s", "--stats", "missing/stats.json"], "--stats cannot write"),
        (["hello.s", "--stats", "."], "--stats cannot write"),
        ([shutil.which("bash")], "not for RISC-V"),
    ],
)
def test_bad_input_is_named_before_anything_runs(words, message):
    done = asc_run(*words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_assembly_errors_come_all_at_once():
    done = asc_run(write("bad.s", "_start:\n  frob a0\n  addi a0, a0, 99999\n  j nowhere\n"))
    assert done.returncode == 2
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["bad.s:2:", "bad.s:3:", "bad.s:4:"]


@pytest.mark.parametrize(
    ("source", "status", "parts"),
    [
        (BAD_LOAD, 139, ["load from 0x8", "ld a0, 0(a1)", "fault.s:3"]),
        ("_start:\n  nop\n  .word 0\n", 132, ["illegal instruction", "at 0x10004", "fault.s:3"]),
    ],
)
def test_a_fault_names_the_address_the_instruction_and_the_line(source, status, parts):
    done, stats = with_stats(write("fault.s", source))
    assert done.returncode == stats["exit_code"] == status
    assert all(part in done.stderr for part in parts), done.stderr


@needs_gcc
def test_a_fault_in_c_names_the_function_even_if_it_was_inlined():
    source = "static int peek(long at) {\n  return *(volatile int *)at;\n}\nint main() { return peek(8); }\n"
    done = asc_run(write("fault.c", source))
    assert done.returncode == 139
    assert "fault.c:2 in peek" in done.stderr


@needs_gcc
def test_the_compilers_errors_pass_through():
    done = asc_run(write("bad.c", "int main() { return missing; }\n"))
    assert done.returncode == 2
    assert "\nbad.c:1:21: error: " in done.stderr


def test_more_cores_than_exist_get_one_line_that_names_simulate():
    done, stats = with_stats("hello.s", "--cores", usable_cores() + 1)
    [line] = done.stderr.splitlines()
    assert "--simulate" in line
    assert (done.stdout, stats["cores"]) == (HELLO, usable_cores())


def test_stats_fields(kernels):
    _, real = with_stats("hello.s", "--sequential")
    _, simulated = with_stats("hello.s", "--simulate", "--cores", 64)
    assert real.keys() >= {"instructions", "skipped", "hits", "state_digest", "wall_seconds", "cpu_seconds"}
    assert simulated.keys() - real.keys() >= {
        "cycle_speedup",
        "modelled_speedup",
        "modelled_speedup_with_startup",
    }
    assert [(stats["cores"], stats["simulated"]) for stats in (real, simulated)] == [(1, False), (64, True)]
    assert real["state_digest"] == simulated["state_digest"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_stats_never_overwrite_the_program(link):
    link(write("echo.s", ECHO), "stats.json")
    done = asc_run("echo.s", "--stats", "stats.json")
    assert (done.returncode, Path("echo.s").read_text()) == (2, ECHO)
    assert "would overwrite" in done.stderr


def test_stats_follow_the_output_in_a_shared_file():
    shell("$0 hello.s --stats /dev/stdout > both")
    greeting, stats = Path("both").read_text().split("\n", 1)
    assert (f"{greeting}\n", json.loads(stats)["exit_code"]) == (HELLO, 0)


def test_under_a_launcher_one_rank_reports_bad_input():
    done = asc_run("hello.s", "--stats", "missing/stats.json", launcher=[MPIEXEC, "-n", "2"])
    assert (done.returncode, done.stderr.count("--stats cannot write")) == (2, 1)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("$0 hello.s >&-", 0),
        ("$0 hello.s >/dev/full", 0),
        ("$0 echo.s <&-", 5),
        ("$0 fault.s --explain 2>&-", 139),
        ("$0 fault.s --explain 2>/dev/full", 139),
        ("$0 echo.s </dev/zero | true; exit ${PIPESTATUS[0]}", 141),
    ],
)
def test_closed_and_broken_streams_are_the_guests_affair(line, status):
    write("echo.s", ECHO)
    write("fault.s", BAD_LOAD)
    done = shell(line)
    assert (done.returncode, done.stdout, done.stderr) == (status, "", "")


def test_a_file_of_the_users_wins_over_a_shipped_program():
    assert asc_run(write("hello.s", ECHO), input="mine").stdout == "mine"
