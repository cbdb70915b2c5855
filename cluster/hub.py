"""The main side of a cluster, over any wire."""

import atexit
import os
import threading
import time
from abc import ABC, abstractmethod
from collections import deque

from cluster.interface import Message, Parts, Payload
from cluster.wire import BUSY, EVERYONE, FAULT, Parcel, Wire, check_worker, outgoing

PATROL_SECONDS = 0.01  # how soon a large message is noticed while the caller is away; 0.3% of a core
LOCK_SECONDS = 0.001  # the longest that a caller waits for the patrol, which then does its work for it
PATROL_EXIT_SECONDS = 1.0  # a patrol that needs longer is stuck inside the transport


class Hub(ABC):
    """The caller moves messages while it is here; a patrol thread does so while it is away."""

    def __init__(self, wire: Wire, workers: int) -> None:
        self.workers = workers
        self.failure: str | None = None
        self._wire = wire
        self._unposted: deque[Parcel] = deque()
        self._received: deque[Message] = deque()
        self._lock = threading.RLock()  # guards the wire
        self._nudge = threading.Event()
        self._closed = False
        self._owner = os.getpid()
        self._cpu_seconds: float | None = None
        self._patrol = threading.Thread(target=self._keep_moving, name="cluster patrol", daemon=True)
        self._patrol.start()
        atexit.register(self.close)

    @abstractmethod
    def _stop_workers(self) -> float:
        """End the workers, and return their CPU seconds."""

    def _why_ended(self) -> str:
        return "the worker ranks are gone"

    def _is_stale(self, message: Message) -> bool:
        """Whether a message was meant for an earlier cluster on the same wire."""
        return False

    @property
    def backlog(self) -> int:
        if self._closed:
            return 0
        return self._wire.backlog + sum(parcel.size for parcel in tuple(self._unposted))

    def send(self, worker: int, tag: int, payload: Payload | Parts) -> None:
        check_worker(worker, self.workers)
        self._submit(outgoing(worker, tag, payload))

    def broadcast(self, tag: int, payload: Payload | Parts) -> None:
        self._submit(outgoing(EVERYONE, tag, payload))

    def receive(self, timeout: float) -> Message | None:
        deadline = time.monotonic() + timeout
        while not self._received and not self._closed:
            self._pump(deadline)
            if self._wire.ended or time.monotonic() >= deadline:
                break
        return self._received.popleft() if self._received else None

    def close(self) -> float:
        if os.getpid() != self._owner:  # a forked child's exit must not end its parent's workers
            return 0.0
        if self._cpu_seconds is None:
            self._closed = True
            self._nudge.set()
            self._patrol.join(PATROL_EXIT_SECONDS)
            self._cpu_seconds = self._stop_workers()
            self._unposted.clear()
            self._received.clear()
            atexit.unregister(self.close)
        return self._cpu_seconds

    def _submit(self, parcel: Parcel) -> None:
        if self._closed:
            return
        self._unposted.append(parcel)
        if self._lock.acquire(timeout=LOCK_SECONDS):
            try:
                self._post()
            finally:
                self._lock.release()
        if self._unposted or self._wire.busy:
            self._nudge.set()

    def _post(self) -> None:
        while self._unposted:
            self._wire.post(self._unposted.popleft())

    def _pump(self, deadline: float = 0.0) -> None:
        """Pump once. If that brings nothing, sleep towards the deadline."""
        if not self._lock.acquire(timeout=LOCK_SECONDS):
            return
        try:
            self._post()
            self._wire.pump()
            self._sort_inbox()
            remaining = deadline - time.monotonic()
            if remaining > 0 and not self._received:
                self._wire.wait(remaining)  # under the lock, or the patrol could take what would wake us
        finally:
            self._lock.release()

    def _sort_inbox(self) -> None:
        while self._wire.inbox:
            message = self._wire.inbox.popleft()
            if self._is_stale(message) or message.tag == BUSY:
                continue
            if message.tag == FAULT:
                self.failure = self.failure or str(message.payload, "utf-8")
            else:
                self._received.append(message)
        if self._wire.ended:
            self.failure = self.failure or self._why_ended()

    def _keep_moving(self) -> None:
        while not self._closed and not self._wire.ended:
            if self._wire.busy:
                self._wire.wait(PATROL_SECONDS)
            else:
                self._nudge.wait(PATROL_SECONDS)
                self._nudge.clear()
            if not self._closed:
                self._pump()
