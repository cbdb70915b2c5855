"""The worker side of a cluster, over any wire."""

import contextlib
import importlib
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from cluster.interface import Closed, Link, Message, Parts, Payload
from cluster.wire import (
    BUSY,
    CLOSE,
    EVERYONE,
    FAULT,
    LEAVE,
    Parcel,
    Wire,
    check_worker,
    next_message,
    outgoing,
)

if TYPE_CHECKING:
    from cluster.routing import Node

AWAY_SECONDS = 0.1  # far longer than a worker at its usual work goes without receiving
UNREAD_BYTES = 256 << 20  # bounds what is taken in for a worker that is away


class WorkerLink:
    def __init__(self, wire: Wire, node: "Node") -> None:
        """`wire` leads to main, and `node` to the other workers. What they send arrives on `wire` too."""
        self.worker = node.mpi.address
        self.closed_by: int | None = None  # CLOSE or LEAVE
        self._wire = wire
        self._node = node
        self._from_self: deque[Message] = deque()
        self._lock = threading.Lock()  # guards the wires
        self._has_received = False

    def receive(self, timeout: float | None) -> Message | None:
        if self.closed_by is None:
            with self._lock:
                message = self._from_self.popleft() if self._from_self else next_message(self._wire, timeout)
                self._has_received = True
            if message is None and not self._wire.ended:
                return None
            if message is not None and message.tag >= 0:
                return Message(self.worker, *message[1:]) if message.worker == EVERYONE else message
            self.closed_by = CLOSE if message is not None and message.tag == CLOSE else LEAVE
        raise Closed

    def send(self, tag: int, payload: Payload | Parts, to: int | None = None) -> None:
        parcel = outgoing(self.worker, tag, payload)
        if to is None:
            self._post(parcel)
        elif to == self.worker:
            self._from_self.append(Message(to, tag, memoryview(b"".join(parcel.parts))))
        else:
            check_worker(to, self._node.mpi.workers)
            with self._lock:
                self._node.post_sideways(to, parcel)

    def run(self, function: Callable[[Link], object]) -> None:
        """Call `function`, then keep the wire moving until main closes, since others may depend on it."""
        with self._standing_in(), contextlib.suppress(Closed):
            try:
                function(self)
            except (Exception, SystemExit):
                self._report_exception()
            while True:
                self.receive(None)

    def _post(self, parcel: Parcel) -> None:
        with self._lock:
            self._wire.post(parcel)

    @contextlib.contextmanager
    def _standing_in(self) -> Iterator[None]:
        done = threading.Event()
        thread = threading.Thread(target=self._stand_in, args=[done], name="cluster stand-in", daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _stand_in(self, done: threading.Event) -> None:
        """Move messages while the worker is away, compiling say, so that nobody takes it for lost."""
        while not done.wait(AWAY_SECONDS):
            with self._lock:
                if self._has_received:
                    self._has_received = False
                    continue
                is_full = sum(len(message.payload) for message in self._wire.inbox) > UNREAD_BYTES
                if not is_full:
                    self._wire.pump()
                if is_full or any(message.tag < 0 for message in self._wire.inbox):
                    self._wire.post(Parcel.of(self.worker, BUSY))

    def _report_exception(self) -> None:
        import traceback  # slow to import, and rarely needed

        text = f"worker {self.worker} failed:\n{traceback.format_exc().rstrip()}"
        self._post(Parcel.of(self.worker, FAULT, text.encode(errors="backslashreplace")))


def by_name(serve: str) -> Callable[[Link], object]:
    """The function "module:function". It is imported when called, so that a failure travels to main."""
    module, _, function = serve.partition(":")
    if not module or not function:
        raise ValueError(f'serve must have the form "module:function", not {serve!r}')
    return lambda link: getattr(importlib.import_module(module), function)(link)
