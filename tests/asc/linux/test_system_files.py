import os
import re
import struct
from errno import EACCES, ENOENT
from pathlib import Path

import pytest

from tests.asc.linux.guest import AT_FDCWD

CPUS = "/sys/devices/system/cpu"


def text_of(guest, path):
    return guest.read(guest.open(path), 4096).decode()


def test_every_file_shows_one_core(guest):
    assert re.findall(r"processor\s*: (\d+)", text_of(guest, "/proc/cpuinfo")) == ["0"]
    assert re.findall(r"cpu(\d+)", text_of(guest, "/proc/stat")) == ["0"]
    assert "Threads:\t1\nCpus_allowed:\t1\nCpus_allowed_list:\t0\n" in text_of(guest, "/proc/self/status")
    os.symlink(CPUS, "link")
    for name in ("online", "possible", "present", "cpu0/topology/core_siblings_list"):
        assert text_of(guest, f"{CPUS}/{name}") == text_of(guest, f"link/{name}") == "0\n"
    assert guest.open(f"{CPUS}/cpu1/topology") == -ENOENT
    assert guest.open("/proc/cpuinfo", 1) == -EACCES


@pytest.mark.skipif(not Path(CPUS, "cpu0").exists(), reason="the host shows no cores in /sys")
def test_so_does_their_directory(guest):
    buffer = guest.put(bytes(8192))
    listing = guest.memory.read(buffer, guest.call("getdents64", guest.open(CPUS), buffer, 8192))
    assert re.findall(rb"cpu\d+", listing) == [b"cpu0"]


def test_the_process_files_describe_the_guest(new_guest, tmp_path):
    guest = new_guest(args=["a b"], repeatable=True)
    Path("data").write_bytes(b"x")
    block = guest.call("mmap", 0, 8192, 3, 1, guest.open("data", 2), 0)
    assert [
        line.split()[:2] + line.split()[5:] for line in text_of(guest, "/proc/self/maps").splitlines()
    ] == [
        ["00010000-00011000", "r-xp", f"{tmp_path}/guest"],
        ["00020000-00040000", "rw-p", f"{tmp_path}/guest"],
        [f"{block:x}-{block + 8192:x}", "rw-s", f"{tmp_path}/data"],
        ["fff800000-1000000000", "rw-p", "[stack]"],
    ]
    assert text_of(guest, "/proc/1000/cmdline") == "guest\0a b\0"
    assert text_of(guest, "/proc/self/stat").split()[:4] == ["1000", "(guest)", "R", "1"]
    assert text_of(guest, "/proc/self/cwd/data") == text_of(guest, f"/dev/fd/{guest.open('.')}/data") == "x"


@pytest.mark.parametrize("repeatable", [False, True])
@pytest.mark.parametrize("path", ["/dev/urandom", "/dev/random", "/proc/sys/kernel/random/uuid"])
def test_random_files_are_fixed_in_a_repeatable_run(new_guest, path, repeatable):
    def draws(guest):
        return [guest.read(guest.call("dup", guest.open(path)), 16) for _ in range(2)]

    first, second = (draws(new_guest(repeatable=repeatable)) for _ in range(2))
    assert first[0] != first[1]
    assert (first == second) == repeatable


def test_so_are_the_files_on_memory_and_time(new_guest):
    guest = new_guest(repeatable=True)
    guest.state.instructions = 2_500_000_000
    assert text_of(guest, "/proc/uptime") == "2.50 0.00\n"
    assert text_of(guest, "/proc/meminfo").split()[:2] == ["MemTotal:", str(guest.memory.limit >> 10)]
    assert text_of(guest, "/proc/self/statm").split()[:2] == ["2081", "2081"]
    assert guest.call("statfs", ".", buffer := guest.put(bytes(120))) == 0
    assert struct.unpack("<8x3Q", guest.memory.read(buffer, 32)) == (4096, 1 << 28, 1 << 27)


def test_a_repeatable_guest_sees_the_dates_that_it_has_set(new_guest):
    guest = new_guest(repeatable=True)
    Path("data").touch()
    assert guest.call("utimensat", AT_FDCWD, "data", struct.pack("<4q", 0, 2**30 - 1, 7, 8), 0) == 0
    guest.call("newfstatat", AT_FDCWD, "data", buffer := guest.put(bytes(128)), 0)
    assert struct.unpack("<4q", guest.memory.read(buffer + 72, 32)) == (946_684_800, 0, 7, 8)


def test_a_timeout_counts_on_the_repeatable_clock(new_guest):
    guest = new_guest(repeatable=True)
    assert guest.call("pselect6", 0, 0, 0, 0, timeout := guest.put(struct.pack("<qq", 0, 500))) == 0
    assert (guest.process.world.now(1), guest.memory.read(timeout, 16)) == (500, bytes(16))


def test_hwprobe_names_the_extensions(guest):
    table = guest.put(struct.pack("<4q", 4, 0, 999, 5))
    assert guest.call("riscv_hwprobe", table, 2, 0, 0, 0) == 0
    assert struct.unpack("<4q", guest.memory.read(table, 32)) == (4, 0x8_0000_003B, -1, 0)
