import json

import pytest


@pytest.fixture
def calibration(tmp_path, monkeypatch):
    """Sets some costs of the simulated machine."""

    def write(**costs):
        (tmp_path / "costs.json").write_text(json.dumps(costs))
        monkeypatch.setenv("ASC_CALIBRATION", str(tmp_path / "costs.json"))

    return write
