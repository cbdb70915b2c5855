import pytest

from benchmarks.lists import read_list
from benchmarks.workloads import Workload


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "src").mkdir()
    for name in ("main.c", "my util.c", "parallel.c", "input"):
        (tmp_path / "src" / name).touch()
    return tmp_path / "src"


def read(folder, text):
    (folder.parent / "list.toml").write_text(text)
    return read_list(folder.parent / "list.toml")


def test_paths_are_relative_to_the_directory_and_that_to_the_list(folder):
    text = """\ufeff[solver]\r
        directory = "src"
        sources = "main.c 'my util.c'"
        flags = "-DN=10"
        arguments = "-n 5"
        stdin = "input"
        outputs = "out"
        openmp_sources = "parallel.c"
        openmp_flags = "-DOMP"
    """
    (solver,) = read(folder, text)
    assert solver.sources == (folder / "main.c", folder / "my util.c")
    assert (solver.stdin, solver.outputs, solver.args) == (folder / "input", (folder / "out",), ("-n", "5"))
    parallel = solver.openmp
    assert parallel.sources == (folder / "parallel.c",)
    assert (parallel.flags, parallel.args) == (("-DN=10", "-DOMP"), ("-n", "5"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no program"),
        ("[a", "list.toml: "),
        ("sources = 'heat.c'", "heading of its own"),
        ("[a]", r"\[a\]: it has no sources"),
        ("[a]\nsource = 'heat.c'", "no key 'source'"),
        ("[a]\nsources = ['heat.c']", "sources must be a string"),
        ("[a]\nsources = 'absent.c'", "'absent.c' is neither a file"),
        ("[a]\nsources = 'heat.c'\nkind = 'sweeps'", "no kind 'sweeps'"),
        ("[a]\nsources = 'heat.c'\ntimings = '('", r"\[a\]: missing \)"),
        ("[a]\nsources = 'heat.c'\ndirectory = 'absent'", "is not a directory"),
        ("[a]\nsources = 'src/main.c'\noutputs = 'src/main.c'", "both an input and an output"),
        (
            "[a]\nsources = 'heat.c'\nstdin = 'src/input'\noutputs = 'src/input'",
            "both an input and an output",
        ),
    ],
)
def test_a_mistake_in_a_list_is_named(folder, text, message):
    with pytest.raises(ValueError, match=message):
        read(folder, text)


def test_a_command_line_gives_sources_and_then_arguments(folder, monkeypatch):
    monkeypatch.chdir(folder)
    workload = Workload.parse("main.c parallel.c 10 main.c")
    assert workload.sources == (folder / "main.c", folder / "parallel.c")
    assert workload.args == ("10", "main.c")
