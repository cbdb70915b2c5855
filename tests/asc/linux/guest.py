"""A process with no code, on which tests make system calls by name."""

import os

from asc.linux import Process
from asc.linux.abi import A0, A7, as_long
from asc.vm.state import State
from isa.image import Image, Segment

SCRATCH, SCRATCH_BYTES = 0x20000, 0x20000
IMAGE = Image(
    "guest",
    entry=0x10000,
    segments=(Segment(0x10000, b"code", 4, False, True), Segment(SCRATCH, b"", SCRATCH_BYTES, True, False)),
)
AT_FDCWD = -100

# From Linux's generic table, and on purpose not from ours.
NUMBERS = {
    name: int(number)
    for name, number in (
        entry.split("=")
        for entry in """
        getcwd=17 dup=23 dup3=24 fcntl=25 ioctl=29 unlinkat=35 chdir=49 openat=56 close=57 pipe2=59
        getdents64=61 lseek=62 read=63 write=64 readv=65 writev=66 ppoll=73 readlinkat=78 newfstatat=79
        fstat=80 exit=93 futex=98 nanosleep=101 setitimer=103 clock_gettime=113 kill=129 rt_sigaction=134
        rt_sigprocmask=135 times=153 getrusage=165 gettimeofday=169 getpid=172 sysinfo=179 brk=214
        munmap=215 mremap=216 clone=220 execve=221 mmap=222 mprotect=226 madvise=233 prlimit64=261
        renameat2=276 getrandom=278 flock=32 mkdirat=34 statfs=43 ftruncate=46 pwrite64=68 pselect6=72
        utimensat=88 umask=166 msync=227 riscv_hwprobe=258 rt_sigreturn=139
        """.split()  # noqa: SIM905
    )
}


class Guest:
    def __init__(self, image=IMAGE, args=(), environment=None, stack_limit=8 << 20, **options):
        self.state = State()
        self.memory = self.state.memory
        self.process = Process(
            image, self.state, args, environment=environment or {}, stack_limit=stack_limit, **options
        )
        self.status = None
        self._free = SCRATCH

    def put(self, data):
        """Copy bytes, or a path, into the guest and return their address."""
        data = data if isinstance(data, bytes) else os.fsencode(data) + b"\0"
        address, self._free = self._free, self._free + len(data)
        self.memory.write(address, data)
        return address

    def call(self, name, *arguments):
        """The signed result. Arguments that are not integers are passed by address."""
        for index, argument in enumerate(arguments):
            self.state.x[A0 + index] = (argument if isinstance(argument, int) else self.put(argument)) % 2**64
        self.state.x[A7] = NUMBERS.get(name, name)
        self.status = self.process.system_call()
        return as_long(self.state.x[A0])

    def open(self, path, flags=0):
        return self.call("openat", AT_FDCWD, path, flags, 0o600)

    def read(self, number, size=100):
        buffer = self.put(bytes(size))
        count = self.call("read", number, buffer, size)
        return self.memory.read(buffer, count) if count >= 0 else count

    def allocate(self, size, protection=3):
        return self.call("mmap", 0, size, protection, 0x22, -1, 0)
