import csv
import io
import json
import shutil
from pathlib import Path

import pytest

import asc
from asc.studies import intervals
from asc.studies.ablation import Ablation
from asc.studies.folder import MANIFEST, Folder
from asc.studies.tables import Column, as_csv, table


def test_a_folder_replaces_what_a_study_wrote(tmp_path):
    for content in (b"first", b"second"):
        Folder(tmp_path, ["a.csv"]).write("a.csv", content)
    assert (tmp_path / "a.csv").read_bytes() == b"second"
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", MANIFEST}


@pytest.mark.parametrize("name", ["ablate.csv", "ablate-1-hello.png", MANIFEST])
def test_a_file_of_the_user_stops_the_study_before_it_starts(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match=name):
        asc.ablate("hello.s", out=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_edited_file_is_the_users(tmp_path):
    folder = Folder(tmp_path, ["a.csv"])
    folder.write("a.csv", b"rows")
    (tmp_path / "a.csv").write_text("rows, and my notes")
    with pytest.raises(FileExistsError):
        folder.write("a.csv", b"more rows")
    assert (tmp_path / "a.csv").read_text() == "rows, and my notes"


def test_a_link_is_the_users(tmp_path):
    (tmp_path / "a.csv").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(FileExistsError):
        Folder(tmp_path, ["a.csv"])


def test_text_is_never_a_formula_and_numbers_stay_numbers():
    rows = [{"a": "=1+1.s", "b": "@x, y", "c": -0.5, "d": None}]
    assert list(csv.reader(io.StringIO(as_csv(rows).decode())))[1] == ["'=1+1.s", "'@x, y", "-0.5", ""]


def test_an_interval_leaves_out_what_the_count_allows():
    row = intervals.summary([{"a": float(value), "b": None} for value in range(20, 0, -1)], ["a", "b"])
    assert (row["a_low"], row["a"], row["a_high"], row["b_low"]) == (6, 10.5, 15, None)
    assert [round(intervals.confidence(count), 3) for count in (3, 6, 20)] == [0.75, 0.969, 0.959]
    assert table([Column("a", "a", ".1f")], [row]).split() == ["a", "10.5", "[6.0,", "15.0]"]


def test_a_folder_of_release_1_is_still_a_studys_and_keeps_its_columns(tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("release_1"), tmp_path / "out")

    def saved():
        return (folder / "ablate.csv").read_text().splitlines()[0], json.loads(
            (folder / "ablate.json").read_text()
        )

    old_heading, old = saved()
    asc.ablate("hello.s", predictors="mean", out=folder, progress=False)
    heading, new = saved()
    assert new["rows"][0]["predictors"] == "mean" != old["rows"][0]["predictors"]
    assert (heading, list(new["rows"][0])) == (old_heading, list(old["rows"][0]))
    assert new.keys() >= old.keys()


def test_an_interrupted_study_keeps_its_rows(tmp_path, monkeypatch):
    rows_of = Ablation.rows_of

    def interrupted(study, workload):
        yield next(rows_of(study, workload))
        raise KeyboardInterrupt

    monkeypatch.setattr(Ablation, "rows_of", interrupted)
    with pytest.raises(KeyboardInterrupt):
        asc.ablate(["hello.s", "collatz.s"], out=tmp_path, progress=False)
    saved = json.loads((tmp_path / "ablate.json").read_text())
    assert (saved["complete"], len(saved["rows"])) == (False, 1)
    assert len((tmp_path / "ablate.csv").read_text().splitlines()) == 2
