import json
import os
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-c", "from asc.commands.study import main; main()"]

# Exits with 0 only if it can read two bytes.
READER = """
_start: li      a0, 0
        addi    a1, sp, -16
        li      a2, 16
        li      a7, 63
        ecall
        addi    a0, a0, -2
        li      a7, 93
        ecall
"""


def study(*arguments, **options):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, timeout=120, **options)


def test_several_programs_get_tables_files_and_the_same_input(tmp_path):
    name = "=$x^$.s"
    (tmp_path / name).write_text(READER)
    done = study(
        "ablate", name, "hello.s", "--predictors", "linear", "--out", "out", input="ab", cwd=tmp_path
    )
    assert done.returncode == 0
    assert "ends with status" not in done.stderr
    assert "12/12" in done.stderr
    assert "Hello" not in done.stdout
    assert done.stdout.count("only linear") == 4
    assert "Simulated on 4 cores" in done.stdout
    assert done.stdout.count("geometric mean") == 1
    rows = json.loads((tmp_path / "out" / "ablate.json").read_text())["rows"]
    assert {row["program"] for row in rows} == {name, "hello.s"}
    assert len(list((tmp_path / "out").glob("*.png"))) == 2


def test_a_pipe_that_stays_open_is_not_waited_for(tmp_path):
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "w"):
        done = study("scale", "collatz.s", "--cores", "1,16384", "--out", tmp_path, "--", "50", stdin=stdin)
    assert done.returncode == 0
    assert "Warning" not in done.stderr
    assert all(
        word in done.stdout for word in ("measured", "16,384  simulated", "green-up", "5 W a busy core")
    )


def test_the_studies_do_not_import_the_commands():
    code = "import asc.studies.api, sys; print('asc.commands' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ablate", "hello.s", "--predictors", "linar"], "choose from weatherman"),
        (["ablate", "hello.s", "missing.s"], "cannot read missing.s"),
        (["ablate", "hello.s", "--seed", "-1"], "the seed must be"),
        (["ablate", "hello.s", "--repeats", "0"], "the repeats must be"),
        (["scale", "hello.s", "--cores", "1,20000"], "at most 16,384"),
        (["scale", "hello.s", "--idle-watts", "-1"], "idle_watts must be"),
    ],
)
def test_bad_input_is_refused_before_any_run(arguments, cause):
    done = study(*arguments, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
