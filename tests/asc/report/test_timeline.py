"""Recording, on made-up times."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asc.profiling.timeline import MOST_BANDS, MOST_COLUMNS, Fate, Lane, Timeline
from asc.report import drawing
from asc.report.jobs import Jobs
from asc.speculation.follower import Leg, Outcome

HIT = Leg(Outcome.ARRIVED, 1, executed=0, skipped=100, hits=1, misses=0)


class Answer:
    def __init__(self, seconds, reached=1):
        self.seconds, self.start, self.reached, self.instructions = seconds, 0, reached, 100


def send(jobs, workers, now, team_size=1):
    jobs.submit(SimpleNamespace(workers=workers, team_size=team_size), now)


def work(jobs, seconds, now, leg=HIT):
    jobs.collect([batch := Answer(seconds)], now)
    jobs.judge(batch, leg)


def totals(lane):
    return pytest.approx([lane.seconds(fate) for fate in Fate])


@given(st.lists(st.tuples(st.floats(0, 1e6), st.floats(0, 1e4)), min_size=1, max_size=20))
def test_a_lane_keeps_all_its_time_in_few_columns(spans):
    lane = Lane()
    for start, length in spans:
        lane.add("kind", start, start + length, 0.5)
    assert lane.seconds("kind") == pytest.approx(sum(length for _, length in spans) / 2, abs=1e-6)
    assert all(0 <= column < MOST_COLUMNS for column in lane.kinds["kind"])


@pytest.mark.parametrize("workers", [0, 1, 32, 33, 16_383])
def test_each_worker_is_in_one_of_few_bands(workers):
    bands = Timeline(workers).bands
    assert [worker for band in bands for worker in band] == list(range(workers))
    assert min(workers, MOST_BANDS // 2) <= len(bands) <= MOST_BANDS


def test_a_queued_job_starts_when_its_worker_is_free():
    timeline = Timeline(1)
    jobs = Jobs(timeline.bands)
    send(jobs, [0], 1.0)
    send(jobs, [0], 1.1)
    work(jobs, 0.5, now=3.0)
    work(jobs, 1.0, now=3.0, leg=HIT._replace(skipped=0, hits=0, misses=1))
    (lane,) = timeline.bands.values()
    for fate, span in ((Fate.HIT, [1.0, 1.5]), (Fate.MISS, [1.5, 2.5])):
        edges = [edge(lane.kinds[fate]) * lane.column_seconds for edge in (min, max)]
        assert edges == pytest.approx(span, abs=lane.column_seconds)


def test_each_job_gets_its_fate():
    timeline = Timeline(4)
    jobs = Jobs(timeline.bands)
    send(jobs, [0, 1, 2, 3], 0.0)
    work(jobs, 1.0, now=2.0, leg=HIT._replace(skipped=25, misses=1))
    jobs.collect([Answer(1.5, reached=0)], 2.0)
    jobs.collect([Answer(0.5)], 2.0)
    jobs.drop(2.0)
    expected = [[0.25, 0.75, 0], [0, 0, 1.5], [0, 0, 0.5], [0, 0, 0.5]]
    assert expected == [totals(lane) for lane in timeline.bands.values()]


def test_a_team_is_spread_over_its_bands():
    timeline = Timeline(128)
    jobs = Jobs(timeline.bands)
    send(jobs, [2, 3, 4, 5, 7, 8], 0.0, team_size=6)
    work(jobs, 6.0, now=2.0)
    timeline.close(2.0)
    hits = [lane.seconds(Fate.HIT) for lane in timeline.bands.values()]
    assert hits[:4] == pytest.approx([0.5, 0.75, 0.25, 0])
    assert timeline.worker_share(*Fate) == pytest.approx(6 / 256)


def test_areas_are_stacked_by_their_share_of_the_time():
    lane = Lane()
    length = lane.column_seconds
    lane.add("low", 0, 2 * length, 0.25)
    lane.add("high", length, 2 * length, 0.25)
    assert drawing.stack(lane, ["low", "absent", "high"], 4 * length) == [
        ("high", "M0 100V75h1V50h1V100h2V100z"),
        ("low", "M0 100V75h2V100h2V100z"),
    ]
    filled = drawing.stack(lane, ["low", "high"], 4 * length, fills_columns=True)
    assert [area.path for area in filled] == ["M0 100V0h2V100h2V100z", "M0 100V0h1V50h1V100h2V100z"]


@pytest.mark.parametrize(
    ("seconds", "labels"),
    [(0, []), (0.0123, ["0 s", "5 ms", "10 ms"]), (2.1, ["0 s", "500 ms", "1 s", "1.5 s"])],
)
def test_ticks_are_round(seconds, labels):
    assert [tick.label for tick in drawing.ticks(seconds)] == labels
