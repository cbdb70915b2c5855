"""Each language gives the results of the user's own build."""

import os
import subprocess
from pathlib import Path

import pytest

import asc
from asc.loading.build import build_executable
from isa.image import ProgramError
from tests.toolchain import needs, needs_gfortran, needs_gxx

SOURCES = Path(__file__).parent / "sources"
SUITES_CACHE = os.environ["ASC_CACHE_DIR"]


@pytest.fixture(autouse=True)
def shared_cache(empty_folder_and_cache, monkeypatch):
    """Running takes an interpreter, which is slow to make."""
    monkeypatch.setenv("ASC_CACHE_DIR", SUITES_CACHE)


def output(*sources, cflags=()):
    result = asc.run(sources, cflags=cflags, sequential=True, capture=True, digest=False)
    assert result.exit_code == 0, result.fault
    return result.stdout


def native_output(compiler, source):
    subprocess.run([compiler, "-O2", source, "-lm", "-o", "native"], check=True)
    return subprocess.run("./native", check=True, capture_output=True).stdout


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


@needs("gcc")
def test_c_gives_the_native_results(each_compiler):
    assert output(SOURCES / "results.c") == native_output("gcc", SOURCES / "results.c")


def test_flags_bring_back_the_targets_own_defaults(each_compiler):
    first_line = output(SOURCES / "results.c", cflags=["-funsigned-char", "-ffp-contract=fast"]).split()[:3]
    assert first_line == [b"255", b"0", b"-5.5511151231257827e-17"]


@needs("g++")
@needs_gxx
def test_cxx_gives_the_native_results(each_compiler):
    assert output(SOURCES / "results.cpp") == native_output("g++", SOURCES / "results.cpp")


@needs("gfortran")
@needs_gfortran
def test_fortran_gives_the_native_results():
    write({"a.f90": "real(8), volatile :: x = 1d0 / 3\nprint *, x * 3 - 1, sqrt(x), ichar(char(200))\nend\n"})
    assert output("a.f90") == native_output("gfortran", "a.f90")


@pytest.mark.parametrize("cflags", [[], ["-fopenmp"]])
def test_openmp_in_c_has_one_thread(each_compiler, cflags, monkeypatch, capsys):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    assert output(SOURCES / "threads.c", cflags=cflags) == b"4950 1\n"
    assert capsys.readouterr().err == ""


@needs_gfortran
@pytest.mark.parametrize("cflags", [[], ["-fopenmp"]])
def test_openmp_in_fortran_has_one_thread(cflags):
    assert output(SOURCES / "threads.f90", cflags=cflags) == b"4950 1\n"


@needs_gxx
@needs_gfortran
def test_languages_mix_and_each_takes_its_own_standard(capsys):
    write(
        {
            "main.f": "      integer thrice\n      print '(i0)', thrice()\n      end\n",
            "thrice.c": "int seven(void);\nint thrice_(void) { return 3 * seven(); }\n",
            "seven.cc": 'extern "C" int seven() { try { throw 7; } catch (int n) { return n; } }\n',
        }
    )
    assert (
        output("main.f", "thrice.c", cflags=["-std=c99", "-std=c++14", "-std=legacy", "seven.cc"]) == b"21\n"
    )
    assert capsys.readouterr().err == ""


MODULES = {
    "main.f90": "use &\n  & Shapes; print '(i0)', area()\nend\n",
    "area.f90": "submodule (shapes) areas\ncontains\n"
    "module procedure area\narea = side**2\nend procedure\nend\n",
    "shapes.F90": "#define SIZES sizes\nmodule shapes ! of the plane\nuse SIZES\n"
    "interface\nmodule integer function area()\nend function\nend interface\nend\n",
    "sizes.f90": "module sizes\ninclude 'side.inc'\nend\n",
    "include/side.inc": "integer, parameter :: side = 3\n",
}


@needs_gfortran
def test_modules_are_built_in_order_and_leave_no_files():
    write(MODULES)
    assert output(*list(MODULES)[:4], cflags=["-Iinclude", "-J."]) == b"9\n"
    assert {str(path) for path in Path().rglob("*.*")} == set(MODULES)


@needs_gfortran
def test_a_fortran_build_is_kept_until_an_included_file_appears(monkeypatch):
    write(MODULES)
    first = build_executable(list(MODULES)[:4], ["-Iinclude"], None)
    with monkeypatch.context() as patch:
        patch.delattr("asc.loading.driver.Popen")
        assert build_executable(list(MODULES)[:4], ["-Iinclude"], None) == first
    write({"side.inc": "integer, parameter :: side = 4\n"})
    assert output(*list(MODULES)[:4], cflags=["-Iinclude"]) == b"16\n"


@needs("gfortran")
@needs_gfortran
def test_a_module_file_of_the_users_is_used_only_without_its_source():
    write({"main.f90": "use sizes\nprint '(i0)', side\nend\n"})
    for side in (1, 2, 3):
        write({"sizes.f90": f"module sizes\ninteger, parameter :: side = {side}\nend\n"})
        if side < 3:
            subprocess.run(["gfortran", "-fsyntax-only", "sizes.f90"], check=True)
        assert int(output("main.f90", *["sizes.f90"] * (side == 3))) == side


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("a.cpp", r"apt install g\+\+-riscv64-linux-gnu.*\.\[c\]"),
        ("a.F90", "apt install gfortran-riscv64-linux-gnu$"),
    ],
)
def test_without_a_compiler_the_error_gives_the_command(no_compiler, name, advice):
    write({name: "end"})
    with pytest.raises(ProgramError, match=advice):
        asc.load(name)
