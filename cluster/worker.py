"""The worker side of a cluster, over any wire."""

import contextlib
import importlib
from collections.abc import Callable

from cluster.interface import Closed, Link, Message, Parts, Payload
from cluster.wire import CLOSE, FAULT, LEAVE, Parcel, Wire, next_message, outgoing


class WorkerLink:
    def __init__(self, wire: Wire, worker: int) -> None:
        self.closed_by: int | None = None  # CLOSE or LEAVE
        self._wire = wire
        self._worker = worker

    def receive(self, timeout: float | None) -> Message | None:
        if self.closed_by is None:
            message = next_message(self._wire, timeout)
            if message is None and not self._wire.ended:
                return None
            if message is not None and message.tag >= 0:
                return Message(self._worker, message.tag, message.payload)
            self.closed_by = CLOSE if message is not None and message.tag == CLOSE else LEAVE
        raise Closed

    def send(self, tag: int, payload: Payload | Parts) -> None:
        self._wire.post(outgoing(self._worker, tag, payload))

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

        text = f"worker {self._worker} failed:\n{traceback.format_exc().rstrip()}"
        self._wire.post(Parcel.of(self._worker, FAULT, text.encode(errors="backslashreplace")))


def by_name(serve: str) -> Callable[[Link], object]:
    """The function "module:function". It is imported when called, so that a failure travels to main."""
    module, _, function = serve.partition(":")
    if not module or not function:
        raise ValueError(f'serve must have the form "module:function", not {serve!r}')
    return lambda link: getattr(importlib.import_module(module), function)(link)
