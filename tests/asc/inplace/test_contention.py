"""Plans pause while their workers would take cores from other processes."""

from types import SimpleNamespace

import pytest

from asc.inplace import contention


@pytest.fixture
def second(monkeypatch):
    """Lets a second pass, for so much of which the workers wait for a core. Says whether plans pause."""
    host = SimpleNamespace(now=0.0, queued=0.0)
    monkeypatch.setattr(contention, "time", SimpleNamespace(monotonic=lambda: host.now))
    watch = contention.Contention(SimpleNamespace(queued_seconds=lambda: host.queued))

    def pass_second(queued, is_translating=False):
        host.now, host.queued = host.now + 1, host.queued + queued
        watch.look(is_translating)
        return watch.is_pausing

    assert not pass_second(0.9)  # which the workers waited while they started
    return pass_second


def test_a_short_wait_and_our_own_translating_cause_no_pause(second):
    assert [second(0.1), second(0.5, is_translating=True), second(0)] == [False] * 3


def test_pauses_grow_while_the_rival_stays(second):
    assert [second(0.5), second(0), second(0)] == [True, True, False]
    assert [second(0.5), *(second(0) for _ in range(5))] == [True] * 6
