"""Hosts other than the one that runs the tests."""

import os
from types import SimpleNamespace

import pytest

from asc.vm.layout import Form
from asc.vm.native import interpreter, llvm
from isa.semantics import host
from tests.asc.vm.bench import Bench, cases_for, variants
from tests.asc.vm.reference import Reference
from tests.asc.vm.rig import TRANSLATED_WAYS, Rig

ONE_OF_EACH_KIND = ["fnmadd.d", "fmsub.s", "fsub.d", "fsqrt.s", "fmin.d", "fle.s", "fcvt.w.d", "fcvt.s.lu"]


@pytest.mark.usefixtures("baseline_host")
def test_a_host_without_avx_and_fma():
    bench, reference = Bench(TRANSLATED_WAYS[0], loops=True), Reference()
    chosen = [variants()[name][0] for name in ONE_OF_EACH_KIND]
    bench.prepare(chosen)
    for variant in chosen:
        cases = cases_for(variant.instruction)
        agrees = bench.results(variant, cases) == reference.results(variant, cases)
        assert agrees, variant.instruction


@pytest.mark.usefixtures("empty_cache")
def test_no_value_stays_in_an_extended_register_across_a_miss(monkeypatch):
    """A host with APX has sixteen more, which a WIDEN function may change. The code is never run."""
    rig = Rig.of("1: ld a0, 0(a0); bnez a0, 1b", TRANSLATED_WAYS[0], up_front=False)
    assert rig.machine.library  # which finds hot code with this host's instructions
    modules, compile_module, (triple, _, _) = [], llvm.compile_module, llvm._host()
    monkeypatch.setattr(llvm, "_host", lambda: (triple, "x86-64", "+egpr"))
    monkeypatch.setattr(host, "features", lambda: frozenset(["egpr"]))
    monkeypatch.setattr(
        llvm,
        "compile_module",
        lambda text, **options: modules.append(text) or compile_module(text, **options),
    )
    rig.translate(rig.code)
    calls = [line for text in modules for line in text.splitlines() if "asc_miss" in line]
    assert calls and all("~{r16}" in call and "~{r31}" in call for call in calls)


def test_another_architecture_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(machine="aarch64"))
    with pytest.raises(OSError, match=r"x86-64.*aarch64"):
        interpreter.build(Form.PLAIN)
