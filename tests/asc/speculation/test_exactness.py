"""Wherever a speculation starts, and wherever it is cut, the main VM ends in the sequential state."""

import random
from array import array

import pytest

from asc.kernels.entries import formats
from asc.kernels.loader import kernel_source
from asc.recognizer.outline import Outline
from asc.speculation import speculator, view
from asc.speculation.entry import Batch, place_of
from asc.speculation.follower import Outcome
from asc.speculation.messages import Job, Tag
from asc.speculation.replica import Feed
from asc.speculation.worker import Worker
from asc.vm import layout, machine
from asc.vm.layout import SP, Form
from asc.vm.regions import library, planner
from isa.assembler import assemble
from tests.asc.speculation.crossings import AMPLE, Run, sequential_crossings, shared_feed, update
from tests.asc.speculation.loops import ITERATIONS, Generator

LIARS_REGISTERS = [1, 5, 6, 7, 9, 11, 12, 18, 19, 30, 31, 32, 40]


def wrong_job(rng, run, truth, index):
    """From the true registers of a later crossing and today's memory, both spoilt a little."""
    start = index + rng.randrange(3)
    last, origin = (
        start + rng.randint(1, 3),
        index if run.walker.route.segments and rng.random() < 0.3 else start,
    )
    registers = array("Q", truth[origin][1])
    for number in rng.sample(LIARS_REGISTERS, rng.randrange(5)):
        registers[number] = rng.choice(
            [0, 1, rng.getrandbits(31), rng.getrandbits(64), registers[number] ^ 1 << 40]
        )
    if rng.random() < 0.05:
        registers[rng.choice([SP, 8, 27, layout.STATUS])] ^= 1 << rng.randrange(8)
    addresses = [
        run.symbols["data"] + rng.choice([0, 8, 56, 4088, 4096, 8192]),
        run.state.x[SP] + rng.choice([-88, 48]),
    ]
    places = array("Q", map(place_of, rng.sample(addresses, rng.randrange(3))))
    values = array("Q", [run.state.arena.words[place] ^ 0xFF << 8 * rng.randrange(8) for place in places])
    return Job(origin, start, last, AMPLE, registers.tobytes(), places.tobytes(), values.tobytes())


class Meanwhile:
    """Between a worker's slices, the main VM goes on towards the job, or spoils its data for a while."""

    def __init__(self, rng, run, index, start):
        self._rng, self._run, self.index, self._start, self._data = rng, run, index, start, None

    def act(self):
        memory, data = self._run.state.memory, self._run.symbols["data"]
        if self._rng.random() > 0.2:
            return
        if self._data:
            self.mend()
        elif self.index < self._start and self._rng.random() < 0.5:
            self.index = self._run.follower.follow(self.index, self.index + 1, AMPLE).reached
        else:  # as a rehearsal does
            self._data = memory.read(data, 3 * layout.PAGE)
            memory.write(data, self._rng.randbytes(len(self._data)))

    def mend(self):
        if self._data:
            self._run.state.memory.write(self._run.symbols["data"], self._data)
        self._data = None


def speculate_wrongly(seed, tamper=lambda batch: batch, views=False):
    """Return the hits and misses. Fails if the main VM ever leaves the sequential trajectory."""
    rng, image = random.Random(seed), assemble(Generator(seed).program())
    truth, run, worker = sequential_crossings(image), Run(image), Worker(kernel_source().wait())
    feed, whole = (
        (shared_feed if views else Feed)(run.state),
        run.walker.route._replace(depth=run.state.x[SP]),
    )
    parts = Outline(run.guest).loops_around(whole.head)[0].parts[: formats.MOST_SEGMENTS]
    index = 0
    while index < ITERATIONS - 6:
        route = whole._replace(segments=tuple(rng.sample(parts, rng.choice([0, rng.randint(1, len(parts))]))))
        run.walker.set_route(route)
        worker.take(Tag.ROUTE, route.pack())
        update(worker, feed)
        job, slices = wrong_job(rng, run, truth, index), iter(range(rng.choice([3, 10, AMPLE, AMPLE])))
        main = Meanwhile(rng, run, index, job.start)
        batch = tamper(worker.speculate(job, lambda: (views and main.act()) or next(slices, None) is None))  # noqa: B023
        main.mend()
        run.follower.follow(main.index, job.start, AMPLE)
        leg = run.follower.follow(job.start, job.last, AMPLE, batch)
        if leg.outcome is Outcome.MISSED:
            run.follower.follow(leg.reached, job.last, AMPLE)
        index = job.last
        assert run.snapshot() == truth[index], f"wrong at crossing {index}"
    run.guest.process.close()
    return run.guest.hits, run.guest.misses


@pytest.fixture(autouse=True)
def short_slices(monkeypatch):
    """So that speculations are cut in odd places."""
    monkeypatch.setattr(speculator, "FIRST_SLICE_INSTRUCTIONS", 333)
    monkeypatch.setattr(speculator, "SLICE_SECONDS", 0)


@pytest.mark.parametrize("seeds", [range(first, first + 25) for first in range(0, 100, 25)], ids=str)
def test_interpreted_speculations_are_exact(seeds):
    hits, misses = map(sum, zip(*map(speculate_wrongly, seeds), strict=True))
    assert hits > 2 * len(seeds) and misses > 2 * len(seeds)


@pytest.mark.parametrize(
    ("seeds", "limits"),
    [
        (range(200, 215), {}),
        (range(215, 230), {"SHORT_RUN_BYTES": 0}),
        (range(230, 245), {"SHORT_RUN_BYTES": 0, "KEPT_BYTES": 0, "MOST_OPENED_BYTES": 4 * layout.PAGE}),
    ],
    ids=["as usual", "with no bytes in updates", "short of pages"],
)
def test_speculations_on_a_view_are_exact_while_the_main_vm_writes(seeds, limits, monkeypatch):
    for name, value in limits.items():
        monkeypatch.setattr(view, name, value)
    hits, misses = map(sum, zip(*(speculate_wrongly(seed, views=True) for seed in seeds), strict=True))
    assert hits > len(seeds) and misses > len(seeds)


@pytest.mark.parametrize("seeds", [range(first, first + 4) for first in range(100, 112, 4)], ids=str)
def test_translated_speculations_are_exact(seeds, monkeypatch):
    monkeypatch.setattr(library.Store, "load", lambda _: None)  # or a kept cache leaves nothing to do
    translated = []
    original = library.Library.translate_hot_code

    def translate_tracked_form(self, *arguments):
        if self._form is Form.TRACKED:
            original(self, *arguments)
            translated.extend(self.regions)

    monkeypatch.setattr(library.Library, "translate_hot_code", translate_tracked_form)
    monkeypatch.setattr(planner, "HOT_EXECUTIONS", 1)
    monkeypatch.setattr(planner, "WARM_EXECUTIONS", 1)
    monkeypatch.setattr(machine, "PATIENCE_INSTRUCTIONS", 10_000)
    hits, misses = map(sum, zip(*map(speculate_wrongly, seeds), strict=True))
    assert translated and hits and misses


def without_memory_guards(batch):
    at = formats.BATCH_HEADER
    while at < batch.words[formats.BATCH_CLAIMS]:
        if batch.words[at + formats.ENTRY_EFFECTS] > formats.ENTRY_HEADER:
            batch.words[at + formats.ENTRY_HEADER + 1] = 0  # the mask of its first run
        at += batch.words[at + formats.ENTRY_WORDS]
    return batch


def without_claims(batch):
    batch.words[formats.BATCH_WORDS] = batch.words[formats.BATCH_CLAIMS]
    return Batch(batch.words[: batch.words[formats.BATCH_CLAIMS]].tobytes())


@pytest.mark.parametrize("drop_a_read", [without_memory_guards, without_claims])
def test_the_property_fails_when_a_read_is_dropped_from_the_mask(drop_a_read):
    with pytest.raises(AssertionError, match="wrong at crossing"):
        for seed in range(100):
            speculate_wrongly(seed, drop_a_read)
