"""Pages of whole runs, read as a browser would parse them."""

import os
import random
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest

import asc
from asc.explain import explain
from asc.profiling.timeline import MOST_COLUMNS, Activity, Fate, Timeline
from asc.report.page import render
from tests.asc.commands.support import BAD_LOAD, asc_run, write
from tests.endings import take_no_loop_in_place

# Every 500th round changes the key, which no predictor foresees.
REKEYED = """
_start: li      s3, 0x9e3779b97f4a7c15
        li      s4, 500
        li      s0, 6000
round:  add     t2, s0, s1
        li      t0, 10000
1:      srli    t1, t2, 29
        xor     t2, t2, t1
        mul     t2, t2, s3
        addi    t0, t0, -1
        bnez    t0, 1b
        remu    t1, s0, s4
        bnez    t1, 2f
        mv      s1, t2
2:      addi    s0, s0, -(1<<0)
        bnez    s0, round
        li      a0, 0
        li      a7, 93
        ecall
"""


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data if self.lasttag != "style" else ""


@pytest.fixture(autouse=True)
def own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def simulated():
    image = asc.assemble(REKEYED)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASC_CLOCK", "counted")
        take_no_loop_in_place(patch)
        return asc.run(image, simulate=True, cores=4, memo=False, record=True, stdin=b"", capture=True)


def test_the_timeline_accounts_for_the_run(simulated):
    timeline = simulated.timeline
    assert sum(map(timeline.main.seconds, Activity)) == pytest.approx(timeline.seconds)
    assert timeline.seconds == pytest.approx(simulated.simulation.modelled_seconds, rel=0.01)
    for activity in (Activity.RUNNING, Activity.RECOGNIZING, Activity.DISPATCHING, Activity.WAITING):
        assert timeline.main.seconds(activity) > 0
    assert all(simulated.hits_by_worker) and simulated.misses
    assert all(timeline.worker_share(fate) > 0 for fate in Fate)
    assert timeline.worker_share(*Fate) <= 1


def test_trying_a_loop_in_place_counts_as_recognizing(counted_clock):
    result = asc.run("collatz.s", [200_000], simulate=True, cores=4, memo=False, record=True, capture=True)
    assert result.timeline.main.seconds(Activity.RECOGNIZING) > 0


def test_a_simulated_page_has_its_loops_weights_and_labels(simulated):
    page = Page(render(simulated))
    assert "on 4 simulated cores" in page.text
    assert f"Speedup simulated{simulated.simulation.modelled_speedup:.2f}x" in page.text
    assert f"Hits simulated{simulated.hits:,}" in page.text
    assert "-(1<<0)" in page.text
    assert explain(simulated) in page.text
    assert ("aria-label", "Core 3") in page.attributes
    assert ("class", "predictor-0") in page.attributes


def test_a_page_needs_nothing_else(simulated):
    source = render(simulated)
    page = Page(source)
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert not {"src", "href"} & dict(page.attributes).keys()
    assert "url(" not in source and "@import" not in source


def test_the_busiest_page_stays_small(simulated):
    timeline, rng, seconds = Timeline(16_383), random.Random(0), 36_000
    for lane in timeline.bands.values():
        for step in range(MOST_COLUMNS):
            for fate in Fate:
                lane.add(
                    fate, *(seconds * edge / MOST_COLUMNS for edge in (step, step + 1)), rng.random() / 3
                )
    timeline.close(seconds)
    source = render(replace(simulated, timeline=timeline, cores=16_384))
    assert "16,383" in Page(source).text
    assert len(source) < 500_000


def test_a_fault_is_shown_and_names_stay_text():
    name = write('<b onclick="x">&amp;é' + os.fsdecode(b"\xff") + ".s", BAD_LOAD)
    result = asc.run(name, sequential=True, report="run.html")
    page = Page(Path("run.html").read_text(encoding="utf-8"))
    assert result.exit_code == 139
    assert "segmentation fault: load from 0x8" in page.text
    assert page.text.count('<b onclick="x">&amp;é') == 3
    assert "b" not in page.tags
    assert "simulated" not in page.text


def test_python_refuses_before_the_run(capfd):
    with pytest.raises(ValueError, match="report cannot write the file"):
        asc.run("hello.s", report=Path("missing/run.html"))
    assert capfd.readouterr().out == ""


def test_only_a_recorded_run_has_a_page():
    with pytest.raises(ValueError, match="not recorded"):
        render(asc.run("hello.s", capture=True))


def test_the_command_writes_the_page_and_leaves_the_streams_alone():
    done, plain = asc_run("hello.s", "--report", "run.html"), asc_run("hello.s")
    assert (done.returncode, done.stdout, done.stderr) == (0, plain.stdout, "")
    assert "exited with status 0" in Page(Path("run.html").read_text()).text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing/run.html"], "--report cannot write the file"),
        (["program.s"], "--report would overwrite the program"),
        (["both", "--stats", "./both"], "a file each"),
    ],
)
def test_the_command_refuses_before_the_run(words, message):
    done = asc_run(write("program.s", BAD_LOAD), "--report", *words)
    assert done.returncode == 2
    assert message in done.stderr and "segmentation" not in done.stderr
    assert Path("program.s").read_text() == BAD_LOAD
