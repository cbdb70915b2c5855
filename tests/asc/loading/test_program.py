import os
from pathlib import Path

import pytest

import programs
from asc.loading import load_program
from isa.image import ProgramError
from tests.toolchain import build_with_gcc, needs_gcc

CALLS_LIBC = '.globl main\nmain:\n  la a0, text\n  tail puts\n.data\ntext: .string "hi"\n'


def load(name, text, *cflags):
    Path(name).write_text(text)
    return load_program([name], cflags)


@pytest.mark.parametrize("name", ["a.s", "a.asm", "a.S"])
def test_assembly_needs_no_compiler(no_compiler, name):
    image = load(name, "# a comment\n_start: nop\n")
    assert (image.name, image.entry) == (name, image.symbols["_start"])


@pytest.mark.parametrize("path", ["hello.s", "programs/hello.s", "./programs/hello.s"])
def test_a_shipped_program_is_found_from_anywhere(path):
    assert load_program([path]).name == str(programs.path("hello.s"))


def test_the_users_file_wins_over_a_shipped_one():
    assert "mine" in load("hello.s", "mine: nop\n").symbols


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ([], "no program"),
        (["absent.s"], "absent.s: No such file"),
        (["elsewhere/hello.s"], "No such file"),
        (["."], "is a directory"),
        (["empty.c"], "is empty"),
        (["queue.s"], "not a regular file"),
        (["notes.txt"], r"not a kind of program.*\.c"),
        (["built", "hello.s"], "already built"),
    ],
)
def test_bad_paths_are_refused_with_their_cause(paths, cause):
    Path("empty.c").touch()
    Path("notes.txt").write_text("text")
    Path("built").write_bytes(b"\x7fELF")
    os.mkfifo("queue.s")
    with pytest.raises(ProgramError, match=cause):
        load_program(paths)


@needs_gcc
def test_an_executable_is_known_by_its_contents():
    build_with_gcc(programs.path("hello.s"), "misnamed.c", "-nostdlib")
    assert load_program([Path("misnamed.c")]).program_headers


@needs_gcc
@pytest.mark.parametrize("name", ["a.s", "a.asm", "a.S"])
def test_assembly_that_calls_libc_is_linked_with_it(name):
    assert "puts" in load(name, CALLS_LIBC).symbols


@needs_gcc
def test_clangs_output_is_linked_by_gcc_and_keeps_its_line_numbers():
    source = f'.attribute 5, "rv64i2p1_zaamo1p0"\n{CALLS_LIBC}.addrsig\n.addrsig_sym text\n'
    assert "puts" in load("a.s", source).symbols
    Path("b.s").write_text(".addrsig\nnonsense\n")
    with pytest.raises(ProgramError, match=r"\nb\.s:2: Error"):
        load_program(["a.s", "b.s"])


def test_a_typo_in_a_freestanding_program_never_reaches_the_compiler(no_compiler):
    with pytest.raises(ProgramError, match=r"^a\.s:2: undefined symbol 'mian'$"):
        load("a.s", "_start:\n  call mian\nmain: ret\n")


@needs_gcc
def test_a_typo_beside_calls_of_libc_is_singled_out():
    with pytest.raises(ProgramError, match=r"^a\.s:9: undefined symbol 'lop'\n[^\n]*could not build"):
        load("a.s", CALLS_LIBC + ".text\nloop:\n  j lop\n")


@pytest.mark.parametrize(("name", "text"), [("a.c", "int main() {}"), ("a.s", CALLS_LIBC)])
def test_without_a_compiler_the_error_names_the_extra(no_compiler, name, text):
    with pytest.raises(ProgramError, match=r"\.\[c\]"):
        load(name, text)


@needs_gcc
def test_capital_s_is_preprocessed_and_keeps_its_line_numbers():
    Path("names.h").write_text("#define LABEL chosen\n")
    source = '#include "names.h"\n_start:\nLABEL: li a0, VALUE\n'
    assert "chosen" in load("a.S", source, "-DVALUE=1").symbols
    with pytest.raises(ProgramError, match=r"a\.S:3: undefined symbol 'VALUE'"):
        load("a.S", source)


@needs_gcc
def test_several_sources_of_different_kinds_are_linked():
    Path("main.c").write_text("int helper(void); int main(void) { return helper(); }")
    Path("helper.asm").write_text(".globl helper\nhelper: ret\n")
    Path("start.s").write_text(".globl _start\n_start: call helper\n")
    assert {"main", "helper", "exit"} <= load_program(["main.c", "helper.asm"]).symbols.keys()
    assert "exit" not in load_program(["start.s", "helper.asm"]).symbols


@pytest.mark.parametrize(("name", "start"), [("huge.s", b"nop"), ("huge", b"\x7fELF")])
def test_a_huge_file_is_refused_without_being_read(name, start):
    with open(name, "wb") as file:
        file.write(start)
        file.truncate(1 << 40)
    with pytest.raises(ProgramError, match="larger than the limit"):
        load_program([name])


@needs_gcc
@pytest.mark.parametrize(("name", "text"), [("A.ASM", "main: ret"), ("A.C", "int main() { int new = 0; }")])
def test_a_suffix_may_be_in_upper_case(name, text):
    assert "main" in load(name, text).symbols


@needs_gcc
def test_a_source_that_the_compiler_links_includes_from_beside_itself():
    os.mkdir("folder")
    Path("folder/body.s").write_text(CALLS_LIBC)
    assert "puts" in load("folder/a.s", '.include "body.s"\n').symbols
