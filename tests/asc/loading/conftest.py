import pytest

from tests.toolchain import needs_gcc, wants_zig


@pytest.fixture(autouse=True)
def empty_folder_and_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASC_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("ASC_CC", raising=False)


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)


@pytest.fixture(params=[pytest.param("gcc", marks=needs_gcc), pytest.param("zig", marks=wants_zig)])
def each_compiler(request, monkeypatch):
    if request.param == "zig":
        monkeypatch.setenv("ASC_CC", "zig")
