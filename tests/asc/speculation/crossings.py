"""A generated loop on a main VM, and the states that it goes through."""

from asc import api
from asc.kernels.loader import kernel_source
from asc.speculation.follower import Follower
from asc.speculation.messages import Route, Tag
from asc.speculation.replica import Feed
from asc.vm.layout import PAGE, SP
from tests.asc.speculation.loops import ITERATIONS, PAGES

AMPLE = 1 << 24  # instructions


class Run:
    """The main VM on a generated loop, at its first crossing."""

    def __init__(self, image):
        self.guest, self.symbols = api.start(image, environment={}), image.symbols
        self.follower = Follower(self.guest, kernel_source().wait())
        self.state, self.walker = self.guest.state, self.follower.walker
        self.walker.set_route(Route(image.symbols["head"], exits=(image.symbols["done"],)))
        self.follower.follow(0, 0, AMPLE)

    def writable_pages(self):
        """Reads of these are then marked byte by byte, so that no entry rests on a claim."""
        data, stack = self.symbols["data"] // PAGE, self.state.x[SP] // PAGE
        return *range(data, data + PAGES + 1), stack - 1, stack, stack + 1

    def snapshot(self):
        memory = self.state.memory
        ends = [memory.bytes[max(start, end - (256 << 10)) : end] for start, end, _ in memory.mappings]
        return self.state.instructions, list(self.state.words), hash(b"".join(ends))


def sequential_crossings(image):
    run, snapshots = Run(image), []
    for _ in range(ITERATIONS):
        snapshots.append(run.snapshot())
        run.follower.follow(0, 1, AMPLE)
    return snapshots


def shared_feed(state):
    feed = Feed(state)
    feed.shared_file = state.memory.share()
    return feed


def update(worker, feed, serves_copies=False):
    for parts in feed.updates(serves_copies):
        worker.take(Tag.UPDATE, b"".join(parts))
