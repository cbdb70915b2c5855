import os
import stat
import struct
from errno import EACCES, EAGAIN, EBADF, EEXIST, EFAULT, ELOOP, EMFILE, ENAMETOOLONG, ENOENT, ENOTTY
from pathlib import Path

import pytest

from asc.linux import descriptors
from tests.asc.linux.guest import AT_FDCWD, SCRATCH, SCRATCH_BYTES

WRITE_NEW = 0o1101


@pytest.fixture
def pipe():
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as source, open(writer, "wb", buffering=0) as sink:
        yield source, sink


def mode_of(guest, number):
    buffer = guest.put(bytes(128))
    assert guest.call("fstat", number, buffer) == 0
    return int.from_bytes(guest.memory.read(buffer + 16, 4), "little")


def test_a_file_is_written_and_read_back(guest):
    assert guest.open("notes", WRITE_NEW) == 3
    vectors = struct.pack("<6Q", guest.put(b"one "), 4, 0, 0, guest.put(b"two"), 3)
    assert guest.call("writev", 3, vectors, 3) == 7
    assert guest.call("close", 3) == 0
    assert guest.call("close", 3) == -EBADF
    assert guest.open("notes") == 3
    assert guest.call("lseek", 3, -5, os.SEEK_END) == 2
    assert [guest.read(3), guest.read(3)] == [b"e two", b""]


def test_bad_buffers_and_paths_are_errors(guest):
    file = guest.open("/dev/zero", 2)
    assert guest.call("write", file, 0, 1) == -EFAULT
    assert guest.call("write", file, SCRATCH, -1) == -EFAULT
    assert guest.call("read", file, 0x10000, 1) == -EFAULT  # code is read-only
    assert guest.open(0) == -EFAULT
    assert guest.open("x/" * 3000) == -ENAMETOOLONG
    assert guest.open("absent") == guest.open("") == -ENOENT
    os.symlink("loop", "loop")
    assert guest.open("loop") == -ELOOP


def test_a_path_may_end_with_the_mapped_memory(guest):
    guest.memory.write(SCRATCH + SCRATCH_BYTES - 2, b".\0")
    assert guest.open(SCRATCH + SCRATCH_BYTES - 2) == 3


def test_the_hosts_descriptors_are_out_of_reach(guest, pipe):
    number = pipe[1].fileno()
    assert guest.call("write", number, b"x", 1) == guest.call("close", number) == -EBADF
    assert guest.open(f"/dev/fd/{number}", 1) == guest.open(f"/proc/self/fd/{number}", 1) == -ENOENT


@pytest.mark.parametrize(
    "path",
    ["/proc/self/mem", "/proc/{pid}/mem", "/proc/./thread-self/mem", "/dev/fd/../mem", "link"],
)
def test_the_hosts_memory_is_out_of_reach(guest, path):
    os.symlink("/proc/self/mem", "link")
    assert guest.open(path.format(pid=os.getpid())) == -EACCES


def test_relative_paths_do_not_lead_to_the_hosts_memory(guest):
    assert guest.call("openat", guest.open("/proc"), "self/mem", 0, 0) == -EACCES
    assert guest.call("chdir", "/proc") == 0
    assert guest.open("self/mem") == -EACCES


def test_dev_stdout_is_the_guests_own_and_is_not_truncated(new_guest):
    with open("output", "wb") as output:
        guest = new_guest(stdout=output.fileno())
        guest.call("write", 1, b"a", 1)
        guest.call("write", guest.open("/dev/stdout", WRITE_NEW), b"b", 1)
    assert Path("output").read_bytes() == b"ab"


def test_redirecting_and_closing_leave_the_hosts_streams_alone(new_guest, pipe):
    guest = new_guest(stdout=pipe[1].fileno())
    assert guest.call("dup3", guest.open("log", WRITE_NEW), 1, 0) == 1
    guest.call("write", 1, b"guest", 5)
    guest.process.close()
    pipe[1].write(b"host")
    assert (pipe[0].read(99), Path("log").read_bytes()) == (b"host", b"guest")


def test_close_leaves_no_host_descriptor_open(new_guest, monkeypatch):
    monkeypatch.setattr(descriptors, "DESCRIPTOR_LIMIT", 5)
    before = os.listdir("/proc/self/fd")
    guest = new_guest()
    guest.call("chdir", "..")
    assert [guest.open(".") for _ in range(3)] == [3, 4, -EMFILE]
    guest.process.close()
    assert os.listdir("/proc/self/fd") == before


def test_the_guest_has_its_own_working_directory(guest, tmp_path):
    os.mkdir("inner")
    assert guest.call("chdir", "inner") == 0
    guest.open("made", WRITE_NEW)
    buffer = guest.put(bytes(4096))
    assert guest.memory.read(buffer, guest.call("getcwd", buffer, 4096)) == bytes(tmp_path / "inner") + b"\0"
    assert Path("inner/made").exists()


def test_rename_can_refuse_to_replace(guest):
    Path("old").write_text("old")
    Path("new").write_text("new")
    assert guest.call("renameat2", AT_FDCWD, "old", AT_FDCWD, "new", 1) == -EEXIST
    assert guest.call("renameat2", AT_FDCWD, "old", AT_FDCWD, "new", 0) == 0
    assert Path("new").read_text() == "old"


def test_a_directory_is_listed_through_a_small_buffer(guest):
    for name in "abc":
        Path(name).touch()
    directory, buffer = guest.open("."), guest.put(bytes(24))
    for _ in range(2):
        names = []
        while guest.call("getdents64", directory, buffer, 24) == 24:
            names.append(guest.memory.read(buffer + 19, 5).rstrip(b"\0"))
        assert names == [b".", b"..", b"a", b"b", b"c"]
        guest.call("lseek", directory, 0, os.SEEK_SET)


@pytest.mark.parametrize("repeatable", [False, True])
def test_a_terminal_is_known_as_one(new_guest, pipe, repeatable):
    ends = os.openpty()
    guest = new_guest(stdout=ends[1], stderr=pipe[1].fileno(), repeatable=repeatable)
    assert [guest.call("ioctl", number, 0x5401, bytes(36)) for number in (1, 2)] == [0, -ENOTTY]
    assert stat.S_ISCHR(mode_of(guest, 1))
    for end in ends:
        os.close(end)


def test_a_repeatable_guest_cannot_tell_where_its_output_goes(new_guest):
    with open("output", "w+b") as file:
        guest = new_guest(stdin=file.fileno(), stdout=file.fileno(), repeatable=True)
    assert stat.S_ISREG(mode_of(guest, 0))
    assert stat.S_ISFIFO(mode_of(guest, 1))


def test_a_repeatable_read_ignores_how_the_input_arrives(new_guest):
    reader, writer = os.pipe2(os.O_DIRECT)  # each read of this pipe gives one write
    for piece in (b"ab", b"cd", b"e"):
        os.write(writer, piece)
    os.close(writer)
    guest = new_guest(stdin=reader, repeatable=True)
    os.close(reader)
    assert [guest.read(0, 4) for _ in range(3)] == [b"abcd", b"e", b""]


def test_a_closed_pipe_ends_the_guest_quietly(new_guest, pipe):
    guest = new_guest(stdout=pipe[1].fileno())
    pipe[0].close()
    guest.call("write", 1, b"x", 1)
    assert (guest.status, guest.process.message) == (141, None)


def test_only_inherited_descriptors_reach_the_guest(new_guest, pipe):
    source, sink = (end.fileno() for end in pipe)
    os.set_inheritable(source, True)
    assert {source, sink} & set(descriptors.inherited_descriptors()) == {source}
    guest = new_guest(inherited=[source])
    os.write(sink, b"abcd")
    assert guest.call("write", sink, b"x", 1) == -EBADF
    assert guest.read(source, 2) + guest.read(guest.open(f"/dev/fd/{source}")) == b"abcd"
    assert guest.call("close", source) == 0
    assert stat.S_ISFIFO(os.fstat(source).st_mode)


def test_a_file_that_is_opened_through_its_descriptor_is_read_from_the_start(guest):
    guest.call("write", number := guest.open("notes", WRITE_NEW), b"text", 4)
    assert guest.read(guest.open(f"/dev/fd/{number}")) == b"text"


def test_a_closed_stream_does_not_become_another(new_guest, pipe):
    os.close(closed := os.dup(pipe[0].fileno()))
    assert new_guest(stdin=pipe[0].fileno(), stdout=closed).call("fstat", 1, bytes(128)) == -EBADF


def test_each_guest_has_a_umask_of_its_own(new_guest):
    former = os.umask(0o027)
    try:
        guests = new_guest(), new_guest(), new_guest()
        assert [guests[0].call("umask", 0o077), guests[1].call("umask", 0)] == [0o027, 0o027]
        for number, guest in enumerate(guests):
            guest.call("openat", AT_FDCWD, str(number), WRITE_NEW, 0o666)
    finally:
        assert os.umask(former) == 0o027
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in "012"] == [0o600, 0o666, 0o640]


def test_guests_in_one_process_lock_each_other_out(new_guest):
    def lock(guest):
        return guest.call("fcntl", 3, 6, struct.pack("<h30x", 1))

    first, second = guests = new_guest(), new_guest()
    assert [guest.open("data", 0o102) for guest in guests] == [3, 3]
    assert lock(first) == 0
    first.call("munmap", first.call("mmap", 0, 4096, 1, 1, 3, 0), 4096)
    Path("data").read_bytes()
    assert lock(second) == -EAGAIN
    first.process.close()
    assert lock(second) == 0
