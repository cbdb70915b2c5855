import os
from pathlib import Path

import pytest

from tests.asc.commands.conftest import kernels, own_directory  # noqa: F401 (fixtures)
from tests.asc.inplace.conftest import sweeps  # noqa: F401
from tests.cluster.conftest import run  # noqa: F401


@pytest.fixture(autouse=True)
def site(monkeypatch, kernels):  # noqa: F811
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("site")), prepend=os.pathsep)
