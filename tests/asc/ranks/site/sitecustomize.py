"""Python runs this first in every process of a test's run. Variables say what to imitate or to watch."""

import os
import sys

if cores := os.environ.get("IMITATED_CORES"):
    os.sched_getaffinity = lambda pid: set(range(int(cores)))

if cpu := os.environ.get("IMITATED_CPU"):
    from llvmlite import binding

    binding.get_host_cpu_name, binding.get_host_cpu_features = lambda: cpu, binding.FeatureMap

if page := os.environ.get("TRAP_PAGE"):
    # A local worker can read this page of the guest, and so log it, but its store there is its last act.
    import ctypes
    import mmap
    import signal

    from asc.inplace.worker import LocalWorker
    from asc.vm.layout import MEMORY

    def take_code(self, invitation, original=LocalWorker.take_code):
        original(self, invitation)
        libc, address = ctypes.CDLL(None), self.machine.state.arena.address + MEMORY + int(page)
        libc.mprotect(ctypes.c_size_t(address), mmap.PAGESIZE, mmap.PROT_READ)
        if os.environ["TRAP_FATE"] == "hang":
            libc.signal(signal.SIGSEGV, libc.pause)

    LocalWorker.take_code = take_code

if delay := os.environ.get("ANSWER_DELAY"):
    # Workers take longer to answer an invitation than the guest takes to end.
    import time

    from asc.inplace.worker import Attendant

    def answer(self, invitation, original=Attendant.answer):
        time.sleep(float(delay))
        original(self, invitation)

    Attendant.answer = answer

if log := os.environ.get("PICKLE_LOG"):
    import pickle

    def logged(function):
        def call(*arguments, **options):
            with open(log, "a") as file:
                print(function.__name__, *sys.argv, file=file)
            return function(*arguments, **options)

        return call

    for name in ("dump", "dumps", "load", "loads"):
        setattr(pickle, name, logged(getattr(pickle, name)))
