import resource

import pytest

from tests.asc.linux.guest import Guest


@pytest.fixture
def new_guest(tmp_path, monkeypatch):
    """Makes guests that start in an empty directory, and closes them afterwards."""
    monkeypatch.chdir(tmp_path)
    guests = []

    def make(*args, **options):
        guests.append(Guest(*args, **options))
        return guests[-1]

    yield make
    for guest in guests:
        guest.process.close()


@pytest.fixture
def guest(new_guest):
    return new_guest()


@pytest.fixture
def stack_limit(monkeypatch):
    """Sets what `ulimit -s` says to a run, whatever this machine allows."""
    real = resource.getrlimit

    def set_limit(size):
        limits = {resource.RLIMIT_STACK: (size, size)}
        monkeypatch.setattr(resource, "getrlimit", lambda kind: limits.get(kind) or real(kind))

    return set_limit
