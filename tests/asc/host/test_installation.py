import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import asc
from asc.host.installation import unsupported_host

CHECKOUT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    "name", ["predictors.py", "cluster.py", "isa.py", "programs.py", "cluster/__init__.py"]
)
def test_a_file_that_hides_a_package_is_named_and_not_run(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("print('it ran')")
    environment = os.environ | {"PYTHONPATH": str(Path(asc.__file__).parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", "import asc"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert f"ImportError: {tmp_path / name.partition('/')[0]} hides" in done.stderr and not done.stdout


@pytest.mark.parametrize(
    ("system", "machine", "name"),
    [("darwin", "x86_64", "macOS"), ("win32", "", "Windows"), ("linux", "aarch64", "Linux on aarch64")],
)
def test_another_host_is_refused_by_name(system, machine, name, monkeypatch):
    assert unsupported_host() is None
    monkeypatch.setattr(sys, "platform", system)
    monkeypatch.setattr(os, "uname", lambda: SimpleNamespace(machine=machine))
    with pytest.raises(SystemExit, match=f"only on x86-64 Linux.*this is {name}"):
        runpy.run_path(CHECKOUT / "setup.py")
    with pytest.raises(ImportError, match=name):
        runpy.run_path(asc.__file__)
