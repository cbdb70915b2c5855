import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from asc.loading import compiler, driver
from asc.loading.build import build_executable
from isa.elf import architecture_of
from isa.image import ProgramError
from tests.toolchain import GCC, needs_gcc, wants_zig

pytestmark = needs_gcc

PRINTS_TEXT = '#include <stdio.h>\n#include "my téxt.h"\nint main(void) { puts(TEXT); }\n'


def build(*cflags, notify=None):
    return build_executable(["a.c"], cflags, notify)


@pytest.fixture
def header():
    Path("a.c").write_text(PRINTS_TEXT)
    Path("my téxt.h").write_text('#ifndef TEXT\n#define TEXT "first words"\n#endif\n')
    return Path("my téxt.h")


def use_wrapper(monkeypatch, line):
    """Choose a compiler that runs a line of shell before the real one."""
    Path("wrapper").write_text(f'#!/bin/sh\n{line}\nexec {GCC} "$@"\n')
    Path("wrapper").chmod(0o755)
    monkeypatch.setenv("ASC_CC", "./wrapper")


def test_a_second_build_starts_no_process(header, each_compiler, monkeypatch):
    first = build()
    monkeypatch.delattr(driver, "Popen")
    assert build() == first


def test_a_changed_header_is_a_change_whatever_its_date(header):
    assert b"first words" in build()
    before = header.stat()
    header.write_text(header.read_text().replace("first", "other"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert b"other words" in build()


def test_changed_flags_are_a_change(header):
    build()
    assert b"from a flag" in build('-DTEXT="from a flag"')


def test_a_changed_binary_include_is_a_change():
    Path("a.c").write_text('asm(".data; .incbin \\"blob\\"; .text"); int main(void) {}')
    for text in (b"first words", b"other words"):
        Path("blob").write_bytes(text)
        assert text in build()


def test_a_build_during_which_a_header_changed_is_not_kept(header, monkeypatch):
    original = header.read_text()
    use_wrapper(
        monkeypatch,
        f"""case "$*" in *"-c -x c a.c"*) rm once && echo '#define TEXT "edited"' > '{header}'; esac""",
    )
    Path("once").touch()
    assert b"edited" in build()
    header.write_text(original)
    assert b"first words" in build()


def test_a_damaged_cache_costs_time_only(header):
    build()
    for file in Path("cache").iterdir():
        file.write_bytes(file.read_bytes()[:-1000])
    assert b"first words" in build()


def test_errors_and_warnings_pass_through_unchanged(capsys):
    def said_by_gcc():
        return subprocess.run([GCC, "-fsyntax-only", "a.c"], capture_output=True, text=True).stderr

    Path("a.c").write_text("#warning careful\nint main(void) {}\n")
    build()
    assert capsys.readouterr().err == said_by_gcc() != ""
    Path("a.c").write_text("int main(void) { return nothing; }\n")
    with pytest.raises(ProgramError) as failure:
        build()
    assert said_by_gcc().rstrip() in str(failure.value)


def test_a_slow_build_says_so(header, monkeypatch):
    use_wrapper(monkeypatch, "until [ -e notified ]; do sleep 0.01; done")
    monkeypatch.setattr(driver, "FIRST_NOTICE_SECONDS", 0.01)
    build(notify=Path("notified").write_text)
    assert "compiling with wrapper" in Path("notified").read_text()


def test_a_chosen_compiler_must_exist(header, monkeypatch):
    monkeypatch.setenv("ASC_CC", "no-such-cc -O1")
    with pytest.raises(ProgramError, match="ASC_CC names 'no-such-cc'"):
        build()


def test_zig_is_the_second_choice(monkeypatch):
    pytest.importorskip("ziglang")
    assert compiler.find_compiler().name == GCC
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    assert compiler.find_compiler().name == "zig"


def test_a_compiler_that_defaults_to_vectors_is_told_otherwise(header, monkeypatch):
    use_wrapper(monkeypatch, 'set -- -march=rv64gcv "$@"')
    assert "_zba" in (architecture := architecture_of(build(), "a")) and "_v" not in architecture


def test_a_compiler_without_bit_manipulation_builds_without_it(header, monkeypatch):
    use_wrapper(monkeypatch, 'case "$*" in *_zba*) exit 1; esac')
    assert "_zba" not in architecture_of(build(), "a")


def test_vectors_in_the_flags_are_blamed_on_the_flags(header):
    with pytest.raises(ProgramError, match=r"a\.c was built with the vector extension.*compiler flags"):
        build("-march=rv64gcv")


@pytest.fixture
def vector_libraries(monkeypatch):
    """The gcc on PATH links an object for RVA23 into every program."""
    subprocess.run([GCC, "-march=rv64gcv", "-c", "-x", "c", os.devnull, "-o", "vectors.o"], check=True)
    Path(GCC).write_text(f'#!/bin/sh\nexec {shutil.which(GCC)} "$@" -Wl,vectors.o\n')
    Path(GCC).chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.defpath}")


def test_libraries_with_vectors_get_advice(header, vector_libraries, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ProgramError, match=r"a library .* the vector extension.*pip install"):
        build()


@wants_zig
def test_libraries_with_vectors_give_way_to_zig(header, vector_libraries):
    assert b"first words" in (executable := build()) and "_v" not in architecture_of(executable, "a")


@pytest.mark.parametrize(
    ("cflags", "cause"),
    [
        (["@absent"], "cannot read the response file"),
        (["@loop"], "includes itself"),
        (["-I"], "lacks its value"),
    ],
)
def test_bad_flags_are_refused_with_their_cause(header, cflags, cause):
    Path("loop").write_text("@loop")
    with pytest.raises(ProgramError, match=cause):
        build(*cflags)


@wants_zig
def test_zig_builds_old_code_as_gcc_does(monkeypatch):
    monkeypatch.setenv("ASC_CC", "zig")
    Path("a.c").write_text('main() { long text = "first words"; puts(text); }')
    assert b"first words" in build()
