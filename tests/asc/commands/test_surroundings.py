"""What the program gets from whoever starts it: a shell, Slurm or mpiexec."""

import os
from pathlib import Path

import pytest

import asc
from tests.asc.commands.support import ASC_RUN, ECHO, MPIEXEC, asc_run, shell, write

PRINT_ENVIRONMENT = """
_start: addi s0, sp, 24
next:   ld a1, 0(s0); addi s0, s0, 8; beqz a1, done
        mv a2, a1
scan:   lbu t0, 0(a2); addi a2, a2, 1; bnez t0, scan
        li a0, 1; sub a2, a2, a1; li a7, 64; ecall
        j next
done:   li a0, 0; li a7, 93; ecall
"""


@pytest.mark.parametrize(
    ("variables", "launcher"),
    [
        ({"OMPI_MCA_btl": "self", "PMI_OF_MINE": "1"}, ()),
        ({"LC_CTYPE": "C"}, ()),
        ({"LC_CTYPE": "C.UTF-8"}, ()),
        ({"MPICH_DIR": "/opt"}, (MPIEXEC, "-n", "2")),
    ],
)
def test_the_program_gets_the_users_environment(variables, launcher):
    given = variables | {"MPI_HOME": "/opt", "ASC_CACHE_DIR": os.environ["ASC_CACHE_DIR"]}
    done = asc_run(write("env.s", PRINT_ENVIRONMENT), env=given, launcher=launcher)
    assert sorted(done.stdout.split("\0")[:-1]) == sorted(map("=".join, given.items()))


def test_inherited_descriptors_reach_the_program():
    write("echo.s", ECHO.replace("li a0, 0", "li a0, 9"))
    assert shell('"$0" echo.s 9< <(echo hi)').stdout == "hi\n"
    with pytest.raises(ValueError, match="descriptor 999, which is not open"):
        asc.run("echo.s", pass_fds=[999])


def test_a_shell_in_a_slurm_step_runs_the_program_by_itself():
    done = asc_run("hello.s", env=os.environ | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert (done.returncode, done.stdout, done.stderr) == (0, "Hello, world!\n", "")


@pytest.mark.parametrize("culprit", [0, 1])
def test_a_usage_error_on_one_rank_ends_the_job(culprit):
    words = [["hello.s", *["--no-such-option"] * (rank == culprit)] for rank in (0, 1)]
    done = asc_run(*words[0], ":", "-n", 1, ASC_RUN, *words[1], launcher=[MPIEXEC, "-n", "1"])
    assert (done.returncode, done.stdout) == (2, "")
    assert "--no-such-option" in done.stderr


def test_ranks_that_are_not_told_their_number_run_the_program_once():
    done = asc_run("hello.s", launcher=[MPIEXEC, "-pmi-port", "-n", "2"])
    assert (done.returncode, done.stdout) == (0, "Hello, world!\n")


def test_stdin_may_be_a_file():
    program, text = write("echo.s", ECHO), "a line\n" * 30_000
    done = asc_run(program, "--stdin", write("input.txt", text), launcher=[MPIEXEC, "-n", "2"])
    assert (done.returncode, done.stdout) == (5, text)
    assert asc.run(program, stdin=Path("input.txt"), capture=True, sequential=True).stdout == text.encode()


def test_a_file_for_stdin_must_be_readable_and_is_never_overwritten():
    with pytest.raises(ValueError, match=r"stdin from the file 'absent\.txt': No such file"):
        asc.run("hello.s", stdin="absent.txt")
    with pytest.raises(ValueError, match="would overwrite the input"):
        asc.run("hello.s", stdin=write("input.txt", "data"), report="input.txt")
    done = asc_run("hello.s", "--stdin", "input.txt", "--stats", "./input.txt")
    assert (done.returncode, Path("input.txt").read_text()) == (2, "data")
