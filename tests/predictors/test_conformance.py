import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import predictors
from predictors.conformance import ConformanceError, check, main
from tests.predictors import broken


@pytest.mark.parametrize("name", predictors.KNOWN)
def test_built_in_predictors_conform(name, capsys):
    assert (main([name]), capsys.readouterr().out) == (0, f"{name} conforms\n")


@pytest.mark.parametrize(("factory", "cause"), (broken.FAILING | broken.MISLEADING).items())
def test_broken_predictors_are_rejected(factory, cause):
    with pytest.raises(ConformanceError, match=cause):
        check(factory)


@pytest.mark.parametrize(
    ("name", "status", "text"),
    [("Stepper", 0, "conforms"), ("RaisesLate", 1, "tired"), ("No", 2, "no class")],
)
def test_the_command(name, status, text):
    command = [sys.executable, "-m", "predictors.conformance", f"{broken.__file__}:{name}"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    assert text in result.stdout + result.stderr


def test_the_examples_in_the_manual_conform(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "predictors.md").read_text()
    file = tmp_path / "my_file.py"
    file.write_text("\n".join(re.findall(r"(?s)```python\n(.*?)```", manual)))
    assert main([f"{file}:MyPredictor", f"{file}:Nearest"]) == 0


@pytest.mark.parametrize("module", [module.name for module in pkgutil.iter_modules(predictors.__path__)])
def test_doctests(module):
    result = doctest.testmod(importlib.import_module(f"predictors.{module}"))
    assert not result.failed
    assert result.attempted or module not in predictors.KNOWN
