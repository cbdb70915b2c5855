import os
import signal
import tempfile
from pathlib import Path

import pytest

from asc.kernels.loader import kernel_source
from tests.endings import take_no_loop_in_place

FIRST = ("tests/isa/", "tests/predictors/")  # they need no kernels, and last as long as those compile


def pytest_configure(config):
    """Tests leave the user's own cache alone. Setting ASC_TEST_CACHE_DIR keeps theirs between runs."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job's children would ignore it
    if not hasattr(config, "workerinput"):  # the processes that run the tests inherit it
        folder = tempfile.TemporaryDirectory()
        config.add_cleanup(folder.cleanup)
        os.environ["ASC_CACHE_DIR"] = os.environ.get("ASC_TEST_CACHE_DIR", folder.name)
        os.environ["ASC_CALIBRATION"] = os.path.join(folder.name, "calibration.json")
        Path(os.environ["ASC_CALIBRATION"]).write_text("{}")  # the defaults, whatever the host


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(FIRST))


@pytest.fixture(scope="session", autouse=True)
def warning_log(tmp_path_factory):
    """Every run that a test starts writes its warnings here, in whatever process."""
    log = tmp_path_factory.mktemp("warnings") / "log.txt"
    log.touch()
    os.environ["ASC_WARNING_LOG"] = str(log)
    return log


@pytest.fixture(autouse=True)
def no_warnings(request, warning_log):
    """A failure that costs a user only time still fails a test."""
    yield
    warnings = warning_log.read_text()
    warning_log.write_text("")
    assert not warnings or "injected_failure" in request.fixturenames, warnings


@pytest.fixture
def injected_failure():
    """The test makes something fail on purpose, so its runs may warn."""


@pytest.fixture
def counted_clock(monkeypatch):
    """Runs decide alike on any host, and wait for their kernels and workers."""
    monkeypatch.setenv("ASC_CLOCK", "counted")


@pytest.fixture
def entries_only(monkeypatch):
    """No loop is taken in place."""
    take_no_loop_in_place(monkeypatch)


@pytest.fixture(scope="session", autouse=True)
def kernel_compiler(request):
    is_first_process = os.environ.get("PYTEST_XDIST_WORKER", "gw0") == "gw0"
    if is_first_process and any("loaded_kernels" in item.fixturenames for item in request.session.items):
        kernel_source().poll()
    yield
    kernel_source().cancel()


@pytest.fixture(scope="session")
def loaded_kernels():
    """A real run does not wait for these to be compiled: it goes on alone."""
    kernel_source().wait()
