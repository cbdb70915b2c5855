"""Runs in several threads share the kernels and the interpreter's settings."""

import gc
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import Mock

import pytest

import asc
from asc.host.settings import NO_GARBAGE_COLLECTION, SHORT_SWITCH_INTERVAL
from asc.kernels import loader as native


def settings():
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    return sys.getswitchinterval(), gc.isenabled(), handlers, dict(os.environ)


@pytest.mark.parametrize("override", [NO_GARBAGE_COLLECTION, SHORT_SWITCH_INTERVAL])
def test_overlapping_overrides_restore_the_setting(override):
    before, first, second = settings(), ExitStack(), ExitStack()
    first.enter_context(override)
    during = settings()
    second.enter_context(override)
    first.close()
    assert settings() == during != before
    second.close()
    assert settings() == before


def test_threads_that_ask_at_once_get_the_same_kernels(monkeypatch):
    source, rivals = native.KernelSource(), []

    def read(*_):
        if not rivals:
            rivals.append(pool.submit(source.poll))
            threading.Event().wait(0.05)  # gives the rival its chance to get ahead
        return b"object code"

    monkeypatch.setattr(native.disk_cache, "read", read)
    monkeypatch.setattr(native, "Kernels", lambda _: object())
    with ThreadPoolExecutor(1) as pool:
        assert source.poll() is rivals[0].result()


def test_only_the_last_run_to_end_cancels_the_compiler(monkeypatch):
    monkeypatch.setattr(native.kernel_source(), "cancel", cancel := Mock())
    with native.kernel_source().in_use():
        asc.run("hello.s", capture=True)
        cancel.assert_not_called()
    cancel.assert_called_once()


def test_two_runs_at_once(loaded_kernels):
    def run(limit, **options):
        result = asc.run("collatz.s", [limit], capture=True, **options)
        return result.stdout, result.instructions, result.state_digest

    limits, before = (1_000_000, 1_000_001), settings()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, limits)) == [run(limit, sequential=True) for limit in limits]
    assert settings() == before
