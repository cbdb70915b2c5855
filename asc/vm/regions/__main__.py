"""A translator's process: it answers each job on its input, until that closes."""

import gc
import os
import pickle
import select
import sys
import threading

import asc.vm.translator.region  # noqa: F401 (it is ready only once the emitters are loaded)
from asc.vm.regions.job import translate


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.freeze()
    gc.disable()  # IR is a great many objects, which all stay in use until it is compiled
    while True:
        job = pickle.load(sys.stdin.buffer)  # None asks whether it is ready
        pickle.dump(job and translate(job), sys.stdout.buffer)
        sys.stdout.flush()
        gc.collect()


def _end_with_parent() -> None:
    """Even in the middle of a job, should the parent be killed."""
    hangup = select.poll()
    hangup.register(sys.stdin, select.POLLHUP)
    hangup.poll()
    os._exit(0)


if __name__ == "__main__":
    main()
