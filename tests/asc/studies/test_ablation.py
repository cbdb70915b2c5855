import math

import pytest

import asc
from asc.options import DEFAULT_PREDICTORS
from asc.studies.ablation import configurations
from predictors import PUBLISHED

CUSTOM = """
import numpy as np

class Guesser:
    def __init__(self, words): pass
    def learn(self, before, after): pass
    def predict(self, state): return np.random.randint(0, 256, len(state)).astype(np.uint64)

class Broken(Guesser):
    def predict(self, state): raise RuntimeError("out of order")
"""


@pytest.fixture
def custom(tmp_path):
    path = tmp_path / "custom.py"
    path.write_text(CUSTOM)
    return path


def ablate(program, predictors, instructions=2e7, **options):
    rows = asc.ablate(program, predictors=predictors, instructions=instructions, progress=False, **options)
    return {row["configuration"]: row for row in rows if row["weights"] == "multiplicative"}


def test_the_configurations_cover_each_predictor_and_both_weights():
    every = configurations(DEFAULT_PREDICTORS)
    assert len(set(every)) == 2 * (2 + 2 * len(DEFAULT_PREDICTORS))
    assert ("published four", PUBLISHED, False) in every
    assert all(each.weighs == each.multiplicative for each in every if len(each.voters) > 1)


@pytest.mark.parametrize(
    ("program", "winner"),
    [
        ("gray_code.s", "weatherman"),
        ("sparse_noise.s", "mean"),
        ("rotation.s", "logistic"),
        ("stride.s", "linear"),
    ],
)
def test_each_published_predictor_wins_somewhere(program, winner, monkeypatch):
    alone = [each for each in configurations(PUBLISHED) if each.label.startswith("only ")]
    monkeypatch.setattr("asc.studies.ablation.configurations", lambda _: alone)
    rows = ablate(program, PUBLISHED, instructions=5e7)
    errors = {name: rows[f"only {name}"]["bit_error_rate"] for name in PUBLISHED}
    assert errors.pop(winner) < min(errors.values())


def test_collatz_needs_linear_or_the_scout():
    rows = ablate("collatz.s", ["weatherman", "linear", "scout"], instructions=1e8, cores=4)
    assert rows["only linear"]["state_accuracy"] > 0.95
    assert rows["only linear"]["simulated_skipped_share"] > 0.3
    assert rows["only weatherman"]["simulated_skipped_share"] == 0
    assert rows["only scout"]["bit_error_rate"] is None


def test_a_long_program_is_cut_and_the_output_says_where(tmp_path, monkeypatch):
    for limit in ("STRETCH_INSTRUCTIONS", "FURTHEST_INSTRUCTIONS"):
        monkeypatch.setattr(f"asc.studies.ablation.{limit}", 10**7)
    rows = ablate("hashchain.s", ["linear"], instructions=None, cores=2, out=tmp_path)
    assert rows["all"]["simulated_instructions"] < 10**8
    assert "cover its first" in (tmp_path / "ablate.json").read_text()


def test_the_seed_decides_a_random_predictor(custom):
    name = f"{custom}:Guesser"
    errors = [ablate("stride.s", [name], seed=seed)["all"]["bit_error_rate"] for seed in (1, 1, 2)]
    assert errors[0] == errors[1] != errors[2]


def test_an_ablation_repeats_whatever_the_cache_holds(tmp_path, monkeypatch):
    def study():
        return ablate("collatz.s", ["linear"], instructions=1e8, seed=3)

    asc.run("collatz.s", [100_000], simulate=True, cores=4, capture=True)
    rows = study()
    monkeypatch.setenv("ASC_CACHE_DIR", str(tmp_path))
    assert study() == rows
    assert rows["all"]["simulated_speedup"] > 1.2


def test_repeats_differ_by_their_seeds_and_give_intervals():
    row = ablate("collatz.s", ["linear"], instructions=6e7, repeats=3)["all"]
    assert row["simulated_speedup_low"] < row["simulated_speedup"] < row["simulated_speedup_high"]


def test_a_class_is_a_predictor():
    class Difference:
        def __init__(self, words):
            self.step = 0

        def learn(self, before, after):
            self.step = after - before

        def predict(self, state):
            return state + self.step

    rows = ablate("stride.s", Difference, instructions=1e8)
    assert rows["only Difference"]["state_accuracy"] > 0.9
    assert rows["only Difference"]["simulated_skipped_share"] > 0.2


def test_a_predictor_that_raises_is_reported_once(custom, capsys, injected_failure):
    name = f"{custom}:Broken"
    rows = ablate("stride.s", ["linear", name])
    errors = capsys.readouterr().err
    assert errors.count("Traceback") == errors.count("RuntimeError: out of order") == 1
    assert rows["all"]["failed_predictors"] == name
    assert rows["all"]["bit_error_rate"] == rows["only linear"]["bit_error_rate"]
    assert rows[f"only {name}"]["bit_error_rate"] is None


def test_a_program_without_a_loop_has_rows_and_figures_too(tmp_path):
    rows = ablate("hello.s", ["linear"], instructions=math.inf, out=tmp_path)
    assert (rows["all"]["bit_error_rate"], rows["all"]["simulated_hit_rate"]) == (None, None)
    assert (tmp_path / "ablate-1-hello.pdf").read_bytes().startswith(b"%PDF")


def test_a_program_that_fails_is_quoted_once(capsys):
    ablate("collatz.s", ["linear"], args=["ten"])
    assert capsys.readouterr().err.count("ends with status 2\n  usage: collatz.s") == 1
