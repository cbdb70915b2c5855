from functools import cache

import pytest

from asc.vm import machine
from asc.vm.native import interpreter, llvm
from asc.vm.translator.vector import round as rounds
from isa.semantics import host

_baseline_interpreter = cache(interpreter.build)


@pytest.fixture
def baseline_host(tmp_path, monkeypatch):
    """Code is generated for the first x86-64, which has SSE2 and no more."""
    triple, _, _ = llvm._host()
    monkeypatch.setenv("ASC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(llvm, "_host", lambda: (triple, "x86-64", ""))
    monkeypatch.setattr(llvm, "_fingerprint", lambda *_: "baseline")
    monkeypatch.setattr(host, "features", frozenset)
    monkeypatch.setattr(machine, "interpreter_code", _baseline_interpreter)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ASC_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def widths(tmp_path, monkeypatch):
    """The lanes of each vector loop that is emitted."""
    found, emit = [], rounds.Round.emit
    monkeypatch.setattr(
        rounds.Round, "emit", lambda self, *rest: found.append(self._plan.lanes) or emit(self, *rest)
    )
    monkeypatch.setenv("ASC_CACHE_DIR", str(tmp_path))
    return found
