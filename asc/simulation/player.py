"""The one real worker that plays all the simulated ones."""

from collections import deque

from asc.execution.clock import BYTE_SECONDS
from asc.kernels.loader import Kernels
from asc.speculation.entry import Buffer
from asc.speculation.messages import Tag
from asc.speculation.replica import Feed
from asc.speculation.worker import Worker
from asc.vm.state import State


class Player(Worker):
    """Its jobs run late, so a view would show them the main VM's future.

    Where real workers would have views it keeps a copy, and pays only for the updates that they would get.
    """

    def __init__(self, kernels: Kernels, state: State) -> None:
        super().__init__(kernels)
        self.replica.may_view = False
        self.feed = Feed(state)
        self._stand_ins: deque[list[bytes] | None] = deque()  # for each update that is on its way

    def expect_update(self, is_for_views: bool) -> None:
        self._stand_ins.append([b"".join(parts) for parts in self.feed.updates()] if is_for_views else None)

    def take(self, tag: int, payload: Buffer) -> None:
        if tag != Tag.UPDATE or (stand_ins := self._stand_ins.popleft()) is None:
            super().take(tag, payload)
            return
        self.clock.spend(BYTE_SECONDS * len(payload))
        with self.clock.stopped():
            for update in stand_ins:
                super().take(tag, update)
