"""Functions for the ranks to serve."""

import ctypes
import os
import time

ECHO, PID, RAISE, HANG, FILL, ENVIRONMENT = range(6)


def obey(link):
    while True:
        worker, tag, payload = link.receive(None)
        if tag == PID:
            link.send(PID, b"%d" % os.getpid())
        elif tag == RAISE:
            print("a worker's noise")
            raise ValueError(f"worker {worker} was told to")
        elif tag == HANG:
            link.send(HANG, b"")
            ctypes.PyDLL(None).sleep(60)  # keeps the GIL
        elif tag == FILL:
            link.send(FILL, b"x" * int(payload))
        elif tag == ENVIRONMENT:
            link.send(ENVIRONMENT, os.environ.get(str(payload, "ascii"), "").encode())
        else:
            link.send(tag, payload)


def burn(link):
    while time.process_time() < 0.3:
        link.receive(0)
    link.send(ECHO, b"")
