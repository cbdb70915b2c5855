"""Whole C programs, on both C libraries, beside qemu."""

import os
from pathlib import Path

import pytest

import asc
from asc.loading.build import build_executable
from isa.image import ProgramError
from tests.toolchain import GCC, needs_gcc, needs_qemu, run_in_qemu

SOURCES = Path(__file__).parent / "c"

wants_zig = pytest.mark.skipif(
    not os.environ.get("ASC_TEST_ZIG"), reason="zig's first build takes a minute; set ASC_TEST_ZIG=1"
)


@pytest.fixture(
    params=[pytest.param(GCC, marks=needs_gcc, id="glibc"), pytest.param("zig", marks=wants_zig, id="musl")]
)
def build(request, tmp_path, monkeypatch):
    monkeypatch.setenv("ASC_CC", request.param)
    monkeypatch.setenv("GREETING", "good morning")

    def build_named(name):
        executable = tmp_path / name
        with monkeypatch.context() as patch:
            patch.chdir(SOURCES)  # always the same, so that the build is cached
            executable.write_bytes(build_executable([f"{name}.c"], [], None))
        executable.chmod(0o755)
        return executable

    monkeypatch.chdir(tmp_path)
    return build_named


def run(executable, args=(), stdin=b""):
    result = asc.run(executable, args, sequential=True, stdin=stdin, capture=True)
    return result.exit_code, result.stdout, result.stderr


@needs_qemu
@pytest.mark.parametrize("name", ["files", "clocks", "heap", "mappings", "attributes", "signals"])
def test_output_and_exit_code_match_qemu(build, name):
    executable = build(name)
    expected = run_in_qemu(executable)
    assert expected[0] == 0
    assert run(executable) == expected


@needs_qemu
@pytest.mark.parametrize(
    "stdin", [b"", b"1 2\n3 rest\xff\0", b"7\n" * 40_000], ids=["none", "binary", "long"]
)
def test_arguments_environment_and_input_match_qemu(build, stdin):
    executable, args = build("streams"), ["two words", "", "é"]
    assert run(executable, args, stdin) == run_in_qemu(executable, args, stdin)


@pytest.mark.parametrize(
    ("way", "exit_code"),
    [
        ("return", 300 % 256),
        ("ignore", 300 % 256),
        ("unknown", 38),
        ("abort", 134),
        ("raise", 143),
        ("handler", 10),
    ],
)
def test_the_exit_code_is_the_one_a_shell_would_give(build, way, exit_code):
    assert run(build("endings"), [way])[0] == exit_code


def test_assertions_are_checked(build):
    exit_code, _, stderr = run(build("endings"), ["assert"])
    assert exit_code == 134
    assert b"Assertion" in stderr


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("thread", "starts a thread"),
        ("fork", "fork"),
        ("system", "system"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(build, way, cause):
    with pytest.raises(ProgramError, match=cause):
        run(build("endings"), [way])


def test_a_program_finds_one_core_and_the_bounds_of_its_stack(build, stack_limit):
    stack_limit(64 << 20)
    *lines, size = run(build("self"))[1].decode().splitlines()
    assert lines == ["1 1 1 cores, on 0", "pinned 0, nice 3 3", "on the stack 1"]
    assert int(size) <= 64 << 20
    assert int(size) > 62 << 20 or os.environ["ASC_CC"] == "zig"  # musl tells only what is mapped so far
