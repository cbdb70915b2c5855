"""What is refused, and that nothing is lost then."""

import fcntl
import os
import resource
from pathlib import Path

import pytest

import asc
from isa.image import ProgramError
from tests.asc.checkpoint.support import (
    NAME,
    at_pause,
    files,
    resume,
    resume_until_killed,
    suspend,
    terminate,
)

# Copies "in" to "out", a byte at a time. After the two opens, pause 2n reads a byte and the next writes it.
COPIES = """
_start: li a0, -100; la a1, in; li a2, 0; li a7, 56; ecall; mv s0, a0
        li a0, -100; la a1, out; li a2, {flags}; li a3, 0644; ecall; mv s1, a0
loop:   mv a0, s0; mv a1, sp; li a2, 1; li a7, 63; ecall; blez a0, done
        mv a0, s1; li a7, 64; ecall; j loop
done:   li a7, 93; ecall
        .data
in:     .asciz "in"
out:    .asciz "out"
"""


def killed_copy(flags=os.O_WRONLY | os.O_CREAT):
    """Saved after "abc", and killed after "abcdef"."""
    Path("in").write_text("abcdefghij")
    suspend(7, asc.assemble(COPIES.format(flags=flags)))
    resume_until_killed(6)
    assert Path("out").read_text() == "abcdef"


def is_refused(match, **options):
    before = files(), Path(NAME).read_bytes()
    with pytest.raises(ValueError, match=match):
        resume(**options)
    return (files(), Path(NAME).read_bytes()) == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("in", "abcdefghiJ"),
        ("in", "abcdefghijk"),
        ("in", None),
        ("out", "abcdef and a note"),
        ("out", "abcdEf"),
        ("out", "Abcdef"),
        ("out", "ab"),
        ("out", None),
    ],
)
def test_a_changed_file_is_named_and_left_alone(name, text):
    killed_copy()
    Path(name).write_text(text) if text else os.unlink(name)
    assert is_refused(f"job/{name} ")


def test_a_file_that_lost_its_last_writes_in_a_crash_is_completed():
    killed_copy()
    os.truncate("out", 4)
    with open(NAME, "ab") as checkpoint:
        checkpoint.write(bytes(100))
    resume()
    assert Path("out").read_text() == "abcdefghij"


@pytest.mark.parametrize("was_killed_within", [True, False])
def test_part_of_a_long_write_is_taken_back_only_if_a_kill_cut_it(was_killed_within):
    Path("in").write_bytes(data := bytes(range(256)) * 40)
    source = COPIES.format(flags=os.O_WRONLY | os.O_CREAT).replace(
        "mv a1, sp; li a2, 1", "la a1, room; li a2, 10240"
    )
    suspend(1, asc.assemble(f"{source}room: .zero 10240"))
    resume_until_killed(2)
    os.truncate("out", 4096)
    if was_killed_within:
        os.truncate(NAME, os.path.getsize(NAME) - 1)  # which spoils the write's confirmation
        resume()
        assert Path("out").read_bytes() == data
    else:
        assert is_refused("job/out has changes")


def test_a_descriptor_that_the_program_never_used_does_not_hold_it_up():
    with open("stray", "w") as stray:
        suspend(0, "hello.s", pass_fds=[stray.fileno()], capture=True)
        stray.write("changed")
    notices = []
    assert resume(capture=True, notify=notices.append).stdout == b"Hello, world!\n"
    assert "which it had not used" in notices[0]


def test_the_lines_of_other_writers_stay_in_a_shared_log():
    killed_copy(os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    with open("out", "a") as log:
        log.write("[other]")
    resume_until_killed(2)
    resume_until_killed(8)
    resume()
    assert Path("out").read_text() == "abcdef[other]ghij"


def test_a_closed_input_is_checked_when_it_is_opened_again():
    opens = "li a0, -100; la a1, in; li a2, 0; li a7, 56; ecall; li a7, 57; ecall\n"
    Path("in").write_text("old")
    suspend(1, asc.assemble(f'{opens * 2}li a7, 93; ecall\n.data\nin: .asciz "in"'))
    Path("in").write_text("newer")
    with pytest.raises(ProgramError, match="job/in has changed"):
        resume()
    Path("in").write_text("old")
    assert resume().exit_code == 0


def test_damage_anywhere_is_found():
    killed_copy()
    whole = Path(NAME).read_bytes()
    for place in range(0, len(whole), len(whole) // 40):
        Path(NAME).write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        assert is_refused(f"{NAME}.* damaged")
    for size in (0, 18, len(whole) // 2):
        Path(NAME).write_bytes(whole[:size])
        assert is_refused(f"{NAME}.* damaged")


@pytest.mark.parametrize("name", [NAME, f"{NAME}.saving"])
def test_a_file_in_the_way_is_not_overwritten(name):
    Path(name).write_text("results")
    with pytest.raises(ValueError, match=f"{name} is in the way"):
        asc.run("hello.s", checkpoint=NAME)
    assert Path(name).read_text() == "results"


def test_the_checkpoint_of_a_live_run_is_refused():
    killed_copy()
    with open(NAME) as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert is_refused("in use by another run")
        with pytest.raises(ValueError, match="in use by another run"):
            asc.run("hello.s", checkpoint=NAME)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"args": [1]}, "its own program and arguments"),
        ({"checkpoint_every": 0}, "positive number"),
        ({"checkpoint": "missing/file"}, "folder is missing"),
        ({"report": NAME}, "would overwrite the checkpoint"),
    ],
)
def test_bad_options_are_refused(options, cause):
    killed_copy()
    assert is_refused(cause, **options)


def test_a_save_that_finds_no_room_leaves_the_last_checkpoint_and_the_signal_to_the_program():
    ignores = "la a1, action; li a0, 15; li a7, 134; ecall; ecall; li a0, 7; li a7, 93; ecall"
    suspend(0, asc.assemble(f"{ignores}\n.data\naction: .dword 1, 0, 0"))
    before, notices, limits = Path(NAME).read_bytes(), [], resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) // 2, limits[1]))
        terminate()

    try:
        result = resume(on_pause=at_pause(0, fill_disk), notify=notices.append, forward_signals=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 7 and "cannot save" in notices[0]
    assert (os.listdir(), Path(NAME).read_bytes()) == ([NAME], before)


def test_a_pipe_to_another_process_cannot_be_saved():
    os.mkfifo("in")
    writer, notices = os.open("in", os.O_RDWR), []
    image = asc.assemble('li a0, -100; la a1, in; li a7, 56; ecall; li a7, 93; ecall\n.data\nin: .asciz "in"')
    asc.run(image, sequential=True, checkpoint=NAME, checkpoint_every=1e-9, notify=notices.append)
    os.close(writer)
    assert "pipe or socket" in notices[0] and not os.path.exists(NAME)
