"""The routing of broadcasts, with no MPI, so that the order of events is the test's to choose."""

import random
from collections import Counter, deque

import pytest

from cluster import tree
from cluster.ordering import Merger, Stamper
from cluster.wire import EVERYONE, Parcel

MAIN = -1


class Recorder:
    """Stands in for a rank's wire."""

    workers = 7

    def __init__(self, address):
        self.address, self.posted = address, []

    def post(self, worker, parcel):
        self.posted.append((worker, parcel.tag))


@pytest.mark.parametrize(("address", "children"), [(MAIN, [0]), (0, [1, 4]), (4, [5, 6]), (3, [])])
def test_a_broadcast_goes_to_the_children_and_is_kept_until_they_confirm(address, children):
    wire = Recorder(address)
    branch = tree.Branch(wire)
    branch.forward(Parcel.of(EVERYONE, 9, b"abc"))
    assert wire.posted == [(child, 9) for child in children]
    for child in children:
        assert branch.kept_bytes == 3
        branch.confirm(child, 1)
        branch.tend()
    assert (branch.kept_bytes, branch.settled) == (0, 1)


@pytest.mark.parametrize("workers", [1, 2, 3, 100, 1023, 1024])
def test_each_worker_is_fed_once_and_few_copies_enter_a_host(workers):
    edges = [(parent, child) for parent in range(MAIN, workers) for child in tree.children(parent, workers)]
    assert sorted(child for _, child in edges) == list(range(workers))
    entering = Counter(child // 64 for parent, child in edges if parent // 64 != child // 64)
    assert max(entering.values()) <= 8


def test_a_late_child_is_bypassed_until_it_catches_up(monkeypatch):
    wire = Recorder(MAIN)
    branch = tree.Branch(wire)
    branch.forward(Parcel.of(EVERYONE, 0, b"abc"))
    with monkeypatch.context() as patch:
        patch.setattr(tree, "LEVEL_SECONDS", -1)
        branch.tend()
    branch.confirm(1, 1)
    branch.confirm(4, 1)
    branch.tend()
    assert branch.kept_bytes == 0
    branch.confirm(0, 1)
    branch.forward(Parcel.of(EVERYONE, 1))
    assert wire.posted == [(0, 0), (1, 0), (4, 0), (0, 1)]


@pytest.mark.parametrize("seed", range(5))
def test_stamps_restore_the_order_of_shuffled_and_repeated_messages(seed):
    rng, stamper, inbox = random.Random(seed), Stamper(), deque()
    given = [Parcel.of(rng.choice([EVERYONE, 0, 1, 2]), tag, b"%d" % tag) for tag in range(200)]
    arriving = [parcel for parcel in map(stamper.stamp, given) if parcel.worker in (EVERYONE, 1)]
    merger = Merger(1, inbox)
    for parcel in rng.sample(arriving * 2, 2 * len(arriving)):
        add = merger.add_broadcast if parcel.worker == EVERYONE else merger.add_send
        add(parcel.tag, b"".join(parcel.parts))
    assert list(inbox) == [(1, parcel.tag, b"%d" % parcel.tag) for parcel in arriving]
    assert merger.held_bytes == 0
