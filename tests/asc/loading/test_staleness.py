"""Each test builds, changes what a fresh build would read, and builds again."""

import subprocess
from pathlib import Path

import pytest

from asc.loading import fingerprints
from asc.loading.build import build_executable
from tests.toolchain import GCC, needs_gcc

pytestmark = [needs_gcc, pytest.mark.usefixtures("each_compiler")]
MAIN = "\nint main(int argc, char **argv) { const char *volatile text = TEXT; return *text; }\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def assert_noticed(change, *cflags):
    assert b"first words" in build_executable(["src/a.c"], cflags, None)
    change()
    assert b"other words" in build_executable(["src/a.c"], cflags, None)


@pytest.mark.parametrize(
    ("start", "newcomer", "cflags"),
    [
        ('#include "sub/text.h"', "src/sub/text.h", []),
        ("#define NAME <sub/text.h>\n#include NAME", "absent/sub/text.h", ["-I", "absent"]),
        (
            '#if __has_include("new.h")\n#include "new.h"\n#else\n#include <sub/text.h>\n#endif',
            "src/new.h",
            [],
        ),
        (
            '#define N "new.h"\n#if __has_include(N)\n#include N\n#else\n#include <sub/text.h>\n#endif',
            "src/new.h",
            [],
        ),
        ("", "sub/text.h", ["-include", "sub/text.h"]),
    ],
)
def test_a_header_that_appears(start, newcomer, cflags):
    write("src/a.c", start + MAIN)
    write("old/sub/text.h", '#define TEXT "first words"\n')
    assert_noticed(lambda: write(newcomer, '#define TEXT "other words"\n'), *cflags, "-Iold")


def test_a_header_that_had_settled(monkeypatch):
    monkeypatch.setattr(fingerprints, "SETTLING_NANOSECONDS", 0)
    write("src/a.c", '#include "text.h"' + MAIN)
    write("src/text.h", '#define TEXT "first words"\n')
    assert_noticed(lambda: write("src/text.h", '#define TEXT "other words"\n'))


def test_a_response_file():
    write("src/a.c", MAIN)
    write("outer", "@inner")
    write("inner", """'-DTEXT="first words"'""")
    assert_noticed(lambda: write("inner", """'-DTEXT="other words"'"""), "@outer")


def make_library(folder, text, kind=""):
    write(f"{folder}/text.c", f'char TEXT[] = "{text}";')
    command = f"{GCC} -c text.c && (test -e libtext.a -a -n '{kind}' || {GCC}-ar rcs{kind} libtext.a text.o)"
    subprocess.run(command, shell=True, check=True, cwd=folder)


@pytest.mark.parametrize(
    ("cflags", "changed", "kind"),
    [
        ("-L lib -ltext", "lib", ""),
        ("-Llib -l:libtext.a", "lib", ""),
        ("@flags", "lib", ""),
        ("lib/text.o", "lib", ""),
        ("-Lnew -Llib -ltext", "new", ""),
        ("-Llib -ltext", "lib", "T"),  # a thin archive stays the same when its member changes
    ],
)
def test_a_library(cflags, changed, kind):
    write("src/a.c", "extern char TEXT[];" + MAIN)
    write("flags", "-Llib -ltext")
    make_library("lib", "first words", kind)
    assert_noticed(lambda: make_library(changed, "other words", kind), *cflags.split())
