"""Functions for the ranks to serve."""

import ctypes
import os
import resource
import time

ECHO, PID, RAISE, HANG, FILL, ENVIRONMENT, PASS, FLOOD, DAWDLE = range(9)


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
        elif tag == DAWDLE:
            link.send(DAWDLE, b"")
            time.sleep(float(payload))
        elif tag == FILL:
            link.send(FILL, b"x" * int(payload))
        elif tag == ENVIRONMENT:
            link.send(ENVIRONMENT, os.environ.get(str(payload, "ascii"), "").encode())
        elif tag == PASS:  # to the workers that the bytes name, one after another, and then to main
            route, _, trail = bytes(payload).partition(b"|")
            link.send(PASS, [route[1:], b"|", trail, bytes([worker, link.worker])], *route[:1])
        elif tag == FLOOD:
            for _ in range(1000):
                link.send(ECHO, bytes([1]) * (1 << 20), to=payload[0])
            link.send(FLOOD, b"%d" % resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        else:
            link.send(tag, payload)


def burn(link):
    while time.process_time() < 0.3:
        link.receive(0)
    link.send(ECHO, b"")
