import pytest

import asc
import programs
from tests.programs import models
from tests.toolchain import build_with_gcc, needs_gcc, needs_qemu, run_in_qemu


@pytest.fixture(params=["asc", pytest.param("gnu", marks=[needs_gcc, needs_qemu])])
def run(request, tmp_path):
    """Runs a shipped program here, or built by GNU as under qemu."""

    def run_gnu(name, args):
        flags = ("-nostdlib", "-march=rv64im", "-mabi=lp64")
        return run_in_qemu(build_with_gcc(programs.path(name), tmp_path / "program", *flags), args)

    def run_here(name, args):
        result = asc.run(programs.path(name), args, sequential=True, stdin=b"", capture=True)
        return result.exit_code, result.stdout, result.stderr

    return run_here if request.param == "asc" else run_gnu


def test_hello(run):
    assert run("hello.s", []) == (0, b"Hello, world!\n", b"")


@pytest.mark.parametrize(
    ("model", "args"),
    [
        (models.collatz, [0]),
        (models.collatz, [3000]),
        (models.hashchain, [0]),
        (models.hashchain, [5000]),
        (models.ising, [0]),
        (models.ising, [1, 32, 10**9]),
        (models.ising, [3, 1, 1]),
        (models.ising, [20, 8]),
        (models.ising, [60, 9, -70_000]),
    ],
)
def test_the_output_matches_a_model(run, model, args):
    assert run(f"{model.__name__}.s", list(map(str, args))) == (0, model(*args).encode(), b"")


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("collatz.s", ["ten"]),
        ("collatz.s", [""]),
        ("collatz.s", ["9" * 19]),
        ("collatz.s", ["1", "2"]),
        ("hashchain.s", ["-1"]),
        ("ising.s", ["1", "0"]),
        ("ising.s", ["1", "1025"]),
        ("ising.s", ["1", "4", "-"]),
    ],
)
def test_bad_arguments_get_the_usage(run, name, args):
    exit_code, stdout, stderr = run(name, args)
    assert (exit_code, stdout) == (2, b"")
    assert stderr.startswith(f"usage: {name}".encode())


def test_programs_are_found_by_name():
    assert {"hello.s", "collatz.c"} <= set(programs.names())
    assert all(programs.path(name).is_file() for name in programs.names())
    with pytest.raises(FileNotFoundError, match=r"collatz\.s"):
        programs.path("../pyproject.toml")
