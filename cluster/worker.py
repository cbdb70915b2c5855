"""The worker side of a cluster, over any wire."""

import contextlib
import importlib
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from cluster.interface import Closed, Link, Message, Parts, Payload
from cluster.wire import CLOSE, EVERYONE, FAULT, LEAVE, Parcel, Wire, check_worker, next_message, outgoing

if TYPE_CHECKING:
    from cluster.routing import Node


class WorkerLink:
    def __init__(self, wire: Wire, node: "Node") -> None:
        """`wire` leads to main, and `node` to the other workers. What they send arrives on `wire` too."""
        self.worker = node.mpi.address
        self.closed_by: int | None = None  # CLOSE or LEAVE
        self._wire = wire
        self._node = node
        self._from_self: deque[Message] = deque()

    def receive(self, timeout: float | None) -> Message | None:
        if self.closed_by is None:
            message = self._from_self.popleft() if self._from_self else next_message(self._wire, timeout)
            if message is None and not self._wire.ended:
                return None
            if message is not None and message.tag >= 0:
                return Message(self.worker, *message[1:]) if message.worker == EVERYONE else message
            self.closed_by = CLOSE if message is not None and message.tag == CLOSE else LEAVE
        raise Closed

    def send(self, tag: int, payload: Payload | Parts, to: int | None = None) -> None:
        parcel = outgoing(self.worker, tag, payload)
        if to is None:
            self._wire.post(parcel)
        elif to == self.worker:
            self._from_self.append(Message(to, tag, memoryview(b"".join(parcel.parts))))
        else:
            check_worker(to, self._node.mpi.workers)
            self._node.post_sideways(to, parcel)

    def run(self, function: Callable[[Link], object]) -> None:
        """Call `function`, then keep the wire moving until main closes, since others may depend on it."""
        with contextlib.suppress(Closed):
            try:
                function(self)
            except (Exception, SystemExit):
                self._report_exception()
            while True:
                self.receive(None)

    def _report_exception(self) -> None:
        import traceback  # slow to import, and rarely needed

        text = f"worker {self.worker} failed:\n{traceback.format_exc().rstrip()}"
        self._wire.post(Parcel.of(self.worker, FAULT, text.encode(errors="backslashreplace")))


def by_name(serve: str) -> Callable[[Link], object]:
    """The function "module:function". It is imported when called, so that a failure travels to main."""
    module, _, function = serve.partition(":")
    if not module or not function:
        raise ValueError(f'serve must have the form "module:function", not {serve!r}')
    return lambda link: getattr(importlib.import_module(module), function)(link)
