"""Runs a launcher until stdin ends, then removes every trace of it: python -I -S guard.py COMMAND...

Stdin ends when main closes the cluster or dies in any way. The ranks cannot be trusted to notice, as
they may be starting, stopped or deep in native code. They wait for this script, so it imports little
before it has launched them, and nothing of ours.
"""

import fcntl
import os
import sys
import time

SIGKILL = 9  # importing `signal` would hold the ranks up
PR_SET_CHILD_SUBREAPER = 36
FREEZE_SECONDS = 0.2  # only a process that is stuck in the kernel takes longer to stop
FREEZE_POLL_SECONDS = 0.0002
SEGMENT_PREFIXES = ("/dev/shm/mpich_", "/dev/shm/ucx_shm_")
UCX_SEGMENTS = "/dev/shm/ucx_shm_posix_*"
CLOCK_SLACK_SECONDS = 0.02  # files are dated by a coarser clock


def main(command: list[str]) -> None:
    began, (tripwire, held_until_we_die) = time.time() - CLOCK_SLACK_SECONDS, os.pipe()
    if not (group := os.fork()):
        _become_launcher(command, tripwire)

    import contextlib
    import ctypes
    import signal

    with contextlib.suppress(PermissionError):  # it has done so itself, and is the launcher by now
        os.setpgid(group, group)
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # so that we reap, and count, the ranks
    # Only the open descriptors are visited: a container's limit on them can be a billion.
    for descriptor in set(map(int, os.listdir("/proc/self/fd"))) - {0, 1, 2, tripwire, held_until_we_die}:
        with contextlib.suppress(OSError):  # the listing's own is closed already
            os.close(descriptor)

    os.read(0, 1)

    os.killpg(group, signal.SIGSTOP)
    segments = _open_segments(group)
    os.killpg(group, SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-group, 0)
    for path in segments | {_job_segment(group)}:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    remove_orphans(began)


def remove_orphans(since: float) -> None:
    """UCX names a segment only while it fills it. If nobody holds one, its rank was killed just then."""
    import contextlib
    import glob

    for path in glob.glob(UCX_SEGMENTS):
        with contextlib.suppress(OSError), open(path, "rb") as segment:
            status = os.fstat(segment.fileno())
            if status.st_uid == os.geteuid() and status.st_ctime >= since:
                fcntl.fcntl(segment, fcntl.F_SETLEASE, fcntl.F_WRLCK)  # it fails if anybody else has it open
                os.unlink(path)


def _become_launcher(command: list[str], tripwire: int) -> None:
    """Should the guard be killed, even before this, the pipe's closing makes the kernel kill the group."""
    os.setpgid(0, 0)
    fcntl.fcntl(tripwire, fcntl.F_SETOWN, -os.getpid())
    fcntl.fcntl(tripwire, fcntl.F_SETSIG, SIGKILL)
    fcntl.fcntl(tripwire, fcntl.F_SETFL, os.O_ASYNC)
    os.set_inheritable(tripwire, True)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execv(command[0], command)


def _open_segments(group: int) -> set[str]:
    """The shared memory that has a name, because its rank was stopped in the middle of starting."""
    import contextlib

    deadline = time.monotonic() + FREEZE_SECONDS
    paths = set()
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError):  # it has ended
            if os.getpgid(int(pid)) == group:
                while _is_running(pid) and time.monotonic() < deadline:
                    time.sleep(FREEZE_POLL_SECONDS)
                paths |= {os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")}
    return {path for path in paths if path.startswith(SEGMENT_PREFIXES)}


def _is_running(pid: str) -> bool:
    with open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b")")[2].split()[0] in (b"R", b"D")


def _job_segment(launcher: int) -> str:
    """MPICH's segment, which no rank holds if they died while starting. Its name hashes the job's."""
    digest = 0x811C9DC5  # 32-bit FNV-1a
    for byte in f"kvs_{launcher}_0".encode():
        digest = (digest ^ byte) * 0x01000193 % 2**32
    return f"/dev/shm/mpich_shm_{digest:x}_0"


if __name__ == "__main__":
    main(sys.argv[1:])
    os._exit(0)  # main is waiting, and there is nothing to tidy
