import pytest

from tests.asc.commands.support import asc_run
from tests.cluster.conftest import run  # noqa: F401 (a fixture)


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def kernels():
    """A simulated run waits for them to compile. A real one would go on alone."""
    done = asc_run("hello.s", "--simulate", "--cores", 2)
    assert done.returncode == 0, done.stderr
