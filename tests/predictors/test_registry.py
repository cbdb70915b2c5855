import subprocess
import sys

import numpy as np
import pytest

from predictors import KNOWN, PredictorError, resolve
from tests.predictors import broken


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("predictors.resolve(predictors.KNOWN)", {"numpy"}),
        (
            "[make(1) for make in predictors.resolve(predictors.DEFAULT).values()]",
            {"sklearn", "numba", "asc"},
        ),
    ],
)
def test_slow_imports_wait_until_they_are_needed(code, unwanted):
    script = f"import sys, predictors; {code}; print(*sys.modules)"
    assert unwanted.isdisjoint(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_a_users_class_is_loaded():
    spec = f"{broken.__file__}:Stepper"
    factories = resolve(["linear", spec])
    assert list(factories) == ["linear", spec]
    assert factories[spec](1).predict(np.uint64([4])).tolist() == [5]


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        ([], "no predictors"),
        (["linaer"], f"unknown predictor 'linaer'; choose from {', '.join(KNOWN)}"),
        (["empty.py"], "file.py:ClassName"),
        (["absent.py:Mine"], "absent.py does not exist"),
        (["empty.py:Mine"], "empty.py has no class named 'Mine'"),
        (["notes.txt:Mine"], "must end in .py"),
        (["raises.py:Mine"], r"(?s)failed to import.*Traceback.*line 1.*ZeroDivisionError"),
    ],
)
def test_errors_name_the_cause(specs, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"empty.py": "", "notes.txt": "", "raises.py": "1 / 0"}.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(PredictorError, match=message):
        resolve(specs)
