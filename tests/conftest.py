import os
import tempfile

import pytest

from asc.cache.native import kernel_source


@pytest.fixture(scope="session", autouse=True)
def translation_cache():
    """Tests leave the user's own cache alone. Setting ASC_TEST_CACHE_DIR keeps theirs between runs."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASC_CACHE_DIR", os.environ.get("ASC_TEST_CACHE_DIR", folder))
        yield


@pytest.fixture(scope="session")
def loaded_kernels(translation_cache):
    """A real run does not wait for these to be compiled: it goes on alone."""
    kernel_source().wait()
