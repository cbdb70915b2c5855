import pytest

import asc
from asc.options import usable_cores

pytestmark = pytest.mark.usefixtures("counted_clock")


def test_rows_are_measured_where_the_cores_exist(tmp_path, entries_only):
    real, beyond = min(2, usable_cores()), usable_cores() + 14
    measured, simulated = asc.scale(
        "collatz.s", [200_000], cores=[beyond, real], out=tmp_path, progress=False
    )
    assert (measured["cores"], measured["kind"], measured["modelled_speedup"]) == (real, "measured", None)
    assert (simulated["cores"], simulated["kind"]) == (beyond, "simulated")
    assert simulated["bytes_moved"] > 0
    assert simulated["cpu_seconds"] > simulated["seconds"]
    assert simulated["speedup"] < simulated["cycle_speedup"] <= beyond
    assert simulated["green_up"] * simulated["modelled_joules"] == pytest.approx(
        measured["green_up"] * measured["modelled_joules"]
    )
    assert {path.name for path in tmp_path.glob("*.png")} == {"scale.png", "scale-costs.png"}


def test_a_measured_count_can_be_simulated_too_and_repeated_with_a_local_class(monkeypatch):
    class Still:
        def __init__(self, words): ...
        def learn(self, before, after): ...
        def predict(self, state):
            return state

    monkeypatch.setattr("asc.studies.scaling.usable_cores", lambda: 2)
    rows = asc.scale("hello.s", cores=[2], predictors=[Still], simulate=True, repeats=2, progress=False)
    assert [row["kind"] for row in rows] == ["measured", "simulated"]
    assert rows[0]["seconds_low"] < rows[0]["seconds"] < rows[0]["seconds_high"]
    assert (rows[0]["cycle_speedup_low"], rows[1]["cycle_speedup_low"]) == (None, 1)


def test_energy_is_the_sum_of_its_parts():
    power = asc.PowerModel(busy_watts=10, idle_watts=1, host_watts=100, cores_per_host=2, joules_per_byte=0.5)
    assert power.joules(cores=3, seconds=2, cpu_seconds=4, bytes_moved=6) == 40 + 2 + 400 + 3


def test_an_error_in_a_measured_run_reaches_the_caller():
    with pytest.raises(ValueError, match="not a string"):
        asc.scale("hello.s", "12", cores=[1], progress=False)


def test_a_fault_is_reported_with_its_line(capsys):
    asc.scale(asc.assemble("main: li a0, 8\nld a1, 0(a0)"), cores=[1], progress=False)
    assert ":2 in main" in capsys.readouterr().err
