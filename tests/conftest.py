import os
import tempfile

import pytest

from asc.cache.native import kernel_source

FIRST = ("tests/isa/", "tests/predictors/")  # they leave a core free, and last as long as the kernels compile


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.nodeid.startswith(FIRST))


@pytest.fixture(scope="session", autouse=True)
def translation_cache(request):
    """Tests leave the user's own cache alone. Setting ASC_TEST_CACHE_DIR keeps theirs between runs."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASC_CACHE_DIR", os.environ.get("ASC_TEST_CACHE_DIR", folder))
        if any({"kernels", "loaded_kernels"} & {*item.fixturenames} for item in request.session.items):
            kernel_source().poll()
        yield
        kernel_source().cancel()


@pytest.fixture(scope="session")
def loaded_kernels(translation_cache):
    """A real run does not wait for these to be compiled: it goes on alone."""
    kernel_source().wait()
