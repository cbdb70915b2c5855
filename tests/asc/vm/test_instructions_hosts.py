"""Hosts other than the one that runs the tests."""

import os
from types import SimpleNamespace

import pytest

from asc.vm.layout import Form
from asc.vm.native import interpreter
from tests.asc.vm.bench import Bench, cases_for, variants
from tests.asc.vm.reference import Reference
from tests.asc.vm.rig import TRANSLATED_WAYS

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


def test_another_architecture_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(machine="aarch64"))
    with pytest.raises(OSError, match=r"x86-64.*aarch64"):
        interpreter.build(Form.PLAIN)
