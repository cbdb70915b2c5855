"""`asc-run --checkpoint` and `--resume`, with real signals and streams."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.asc.checkpoint.support import HERE, NAME
from tests.asc.commands.support import ASC_RUN, ECHO, PATIENCE_SECONDS, PIPES, asc_run, shell, write
from tests.cluster.support import wait_until

RESUME = "--resume", NAME, "--sequential"


def echo(words, given, echoed, number, log=None):
    """Give a run some input, wait until it has been echoed, and send a signal. Returns the exit code."""
    with subprocess.Popen([ASC_RUN, *words], **PIPES | ({"stdout": log} if log else {})) as process:
        os.write(process.stdin.fileno(), given)
        if log:
            wait_until(lambda: Path(log.name).read_bytes().endswith(echoed))
        else:
            assert process.stdout.read(len(echoed)) == echoed
        if number == signal.SIGKILL:  # a write to a pipe is noted only after it is made
            wait_until(lambda: b'"size": 4' in Path(NAME).read_bytes())
        process.send_signal(number)
        return process.wait(PATIENCE_SECONDS)


def save_and_kill(log=None):
    start = write("echo.s", ECHO), "--checkpoint", NAME, "--sequential"
    assert echo(start, b"one\n", b"one\n", signal.SIGTERM, log) == 143
    os.unlink("echo.s")
    assert echo(RESUME, b"one\ntwo\n", b"two\n", signal.SIGKILL, log) < 0


def test_a_pipe_is_given_again_and_output_appears_once():
    save_and_kill()
    refusal = asc_run(*RESUME, input="another input")
    assert refusal.returncode == 2 and "give it the same input again" in refusal.stderr
    done = asc_run(*RESUME, input="one\ntwo\n")
    assert (done.returncode, done.stdout, done.stderr) == (5, "", "")


@pytest.mark.parametrize("note", ["", "slurmstepd: CANCELLED\n"])
def test_a_log_has_each_line_once_and_keeps_those_of_others(note):
    with open("log", "a") as log:
        save_and_kill(log)
        log.write(note)
    done = shell(f"printf 'one\\ntwo\\nthree\\n' | $0 {' '.join(RESUME)} >> log")
    assert (done.returncode, Path("log").read_text()) == (5, f"one\ntwo\n{note}three\n")


# The first step is warned of its time limit once it has begun to copy its input.
SRUN = """#!/bin/bash
shift
if [ -e requeued ]; then exec "$@" --sequential <<< $'one\\ntwo'; fi
mkfifo input; exec 3<> input; echo one >&3
"$@" --sequential < input 3>&- &
while kill -0 $! && ! grep -qs one log; do sleep 0.02; done
kill -TERM $!; wait $!
"""


def test_the_slurm_script_requeues_itself_until_the_program_ends(monkeypatch):
    page = (HERE.parents[2] / "docs/clusters.md").read_text()
    script = re.search(r"    #!/bin/sh\n(    .*\n)*    .*scontrol.*\n(    .*\n)*", page)[0]
    write("job.sh", script.replace("model.c", write("echo.s", ECHO)).replace(" -- 1000", ""))
    for name, text in (("srun", SRUN), ("scontrol", '#!/bin/sh\necho "$@" >> requeued\n')):
        os.chmod(write(name, text), 0o755)
    monkeypatch.setenv("PATH", f".:{os.path.dirname(ASC_RUN)}:{os.environ['PATH']}")
    assert [shell("SLURM_JOB_ID=7 sh job.sh >> log").returncode for _ in range(2)] == [143, 5]
    assert (Path("log").read_text(), Path("requeued").read_text()) == ("one\ntwo\n", "requeue 7\n")
