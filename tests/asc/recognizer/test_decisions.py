"""What the recognizer and its trials make of small loops, in counted time."""

from pathlib import Path

import pytest

import asc
from asc import api
from asc.execution.allowance import GRACE_SECONDS, SPARE_SHARE
from asc.kernels.loader import kernel_source
from asc.options import Options
from asc.recognizer import recognizer
from asc.recognizer.laboratory import Laboratory
from asc.recognizer.outline import Outline
from asc.recognizer.recognizer import Recognizer
from asc.recognizer.translation_budget import TranslationBudget
from asc.speculation.findings import Objection
from asc.speculation.follower import Follower
from asc.speculation.messages import Segment
from asc.speculation.replica import Feed
from asc.speculation.supply import Supply
from asc.speculation.watcher import Watcher
from asc.speculation.worker import Worker
from tests.endings import run_exactly
from tests.toolchain import needs_gcc

# Each iteration hashes t2 for 10,000 instructions. s0 counts them, and s1 points to 16 MiB.
LOOP = """
_start: li s3, 0x9e3779b97f4a7c15; li s2, 1; la s1, data
head:   {before}
        li t0, 2000
inner:  srli t1, t2, 29; xor t2, t2, t1; mul t2, t2, s3; {within}; addi t0, t0, -1; bnez t0, inner
after:  {after}
        addi s0, s0, 1; j head
        .bss; .balign 4096
data:   .space 1 << 24
"""
S0, S2, FS0 = 8, 18, 40
INDEPENDENT = {"before": "addi t2, s0, 1"}
CHAIN = {"before": "add t2, s2, s0", "after": "mv s2, t2"}
FLOAT_SUM = INDEPENDENT | {"after": "fcvt.d.l ft0, t2; fadd.d fs0, fs0, ft0"}

pytestmark = pytest.mark.usefixtures("counted_clock")


class OneWorker:
    """A pool that answers at once."""

    largest_replica_bytes, local_workers = float("inf"), ()

    def __init__(self, kernels):
        self._worker = Worker(kernels)

    def available(self):
        return [0]

    def broadcast(self, tag, parts):
        self._worker.take(tag, b"".join(parts))

    def ask(self, worker, question):
        self._answer = self._worker.answer(question, lambda: False)

    def answer(self):
        return self._answer


class Search(Watcher):
    def __init__(self, parts, **options):
        image = asc.assemble(LOOP.format_map(dict.fromkeys(("before", "within", "after"), "") | parts))
        self.symbols, self.head = image.symbols, image.symbols["head"]
        guest, options = api.start(image, environment={}), Options(**options)
        self.follower = follower = Follower(guest, kernels := kernel_source().wait())
        self.gives_way = False
        follower.watcher, self.trials, pool = self, [], OneWorker(kernels)
        self.laboratory = Laboratory(
            follower,
            pool,
            Supply(follower, pool, Feed(guest.state)),
            None,
            lambda: None,
            lambda: self.gives_way,
        )
        self.recognizer = Recognizer(
            self.laboratory, Outline(guest), TranslationBudget(guest, False), options, lambda _: False
        )

    def tried(self, head, ensemble):
        self.trials += [self.follower.now()] * (head == self.head)

    def plan(self, seconds=0.05):
        """The first that is found within so long."""
        end = self.follower.now() + seconds
        while self.follower.now() < end:
            self.follower.run_free(self.recognizer.next_interval())
            if plan := self.recognizer.search():
                return plan
        return None

    @property
    def finding(self):
        return self.recognizer.findings[self.head]


def test_independent_iterations_are_skipped_whole_by_their_counter():
    search = Search(INDEPENDENT)
    plan = search.plan()
    assert (plan.route.head, plan.route.segments, plan.lead) == (search.head, (), 0)
    assert plan.places.indices.tolist() == [S0]
    assert (plan.stride, plan.period) == (10, pytest.approx(10_004, abs=2))
    assert search.follower.guest.state.pc == search.head
    assert len(search.trials) == 1


def test_a_trial_gives_way_to_plans_in_place_and_comes_again_later():
    search = Search(INDEPENDENT)
    search.gives_way = True
    assert search.plan() is None and search.finding.objection is None
    search.gives_way = False
    assert search.plan(seconds=0.2).route.head == search.head


def test_a_loop_without_live_changing_words_needs_no_prediction():
    plan = Search({"before": "li t2, 5"}).plan()
    assert plan.places.indices.tolist() == []


def test_a_floating_point_sum_has_its_terms_logged():
    plan = Search(FLOAT_SUM).plan()
    assert (plan.route.segments, plan.places.indices.tolist()) == ((), [S0])
    assert plan.route.logged >> FS0 & 1


def test_a_product_leaves_the_inner_loop_to_be_skipped():
    search = Search(INDEPENDENT | {"after": "xor s2, s2, t2; mul s2, s2, s3"})
    plan = search.plan()
    assert plan.route.segments == (Segment(search.symbols["inner"], (search.symbols["after"],)),)
    assert plan.ensemble


def test_a_word_that_only_the_last_iteration_decides_gets_a_lead():
    plan = Search(INDEPENDENT | {"after": "sltu t1, s2, t2; add s4, s4, t1; mv s2, t2"}).plan()
    assert (plan.route.segments, plan.lead) == ((), plan.stride)


@pytest.mark.parametrize("predictors", [("linear", "scout"), ("linear",)])
def test_inputs_that_only_the_glue_knows_need_the_scout(predictors):
    glue = {"before": "srli t1, s2, 31; xor s2, s2, t1; mul s2, s2, s3; mv t2, s2"}
    plan = Search(glue, predictors=predictors).plan()
    assert (plan is not None and plan.ensemble is None) if "scout" in predictors else plan is None


def test_a_loop_that_mostly_writes_is_turned_down():
    store = "slli t1, s4, 43; srli t1, t1, 40; add t1, t1, s1; sd t2, 0(t1); addi s4, s4, 1"
    search = Search(INDEPENDENT | {"within": store})
    assert search.plan() is None
    assert search.finding.objection == Objection.TOO_MUCH_DATA


def test_long_iterations_get_a_plan_within_the_first():
    search = Search({"before": "addi t2, s0, 1; lui t0, 1 << 17; j inner"})
    plan = search.plan()
    assert plan.starts_anywhere and plan.route.segments[0].start == search.symbols["inner"]
    assert search.follower.guest.state.x[S0] == 0


def test_long_iterations_that_depend_on_each_other_are_turned_down_within_the_first():
    search = Search(CHAIN | {"before": "add t2, s2, s0; lui t0, 1 << 17; j inner"})
    assert search.plan() is None
    assert (search.finding.objection, search.follower.guest.state.x[S0]) == (Objection.DEPENDENT, 0)


def test_iterations_with_a_write_are_skipped_whole():
    search = Search({"before": "li a0, 1; li a2, 0; li a7, 64; ecall; addi t2, s0, 1"})
    assert search.plan().route.segments == ()


def test_another_system_call_in_each_iteration_leaves_the_inner_loop_to_be_skipped():
    search = Search({"before": "li a7, 172; ecall; addi t2, s0, 1"})
    assert search.plan().route.segments[0].start == search.symbols["inner"]


def test_a_hash_chain_is_tried_ever_more_rarely_and_within_the_allowance():
    search, seconds = Search(CHAIN), 0.7
    assert search.plan(seconds) is None
    assert (search.finding.objection, set(search.finding.culprits)) == (Objection.DEPENDENT, {S2})
    spent = recognizer.MAIN_VM_WEIGHT * search.follower.overhead() + search.laboratory.worker_seconds
    assert 0 < spent < SPARE_SHARE * (GRACE_SECONDS + seconds)
    assert 1 <= len(search.trials) <= 3


@pytest.mark.parametrize(
    ("saved", "objection", "is_resumed"), [(1.0, None, True), (0.0, Objection.FRUITLESS, False)]
)
def test_a_plan_that_paid_is_resumed_at_once_and_one_that_lost_must_wait(saved, objection, is_resumed):
    search = Search(INDEPENDENT)
    plan = search.plan()
    search.follower.clock.count(0.02)
    search.recognizer.retire(plan, saved, objection, False)
    assert (search.plan() is not None) is is_resumed
    assert search.plan(0.8)


def test_a_division_that_keeps_missing_gives_way_to_another():
    search, divisions = Search(INDEPENDENT), []
    for _ in range(3):
        plan = search.plan(0.2)
        divisions.append(plan.route.segments)
        search.follower.run_free(1 << 20)
        search.recognizer.retire(plan, 0.0, Objection.MISPREDICTED, False)
    assert [len(division) for division in divisions] == [0, 0, 1]


@needs_gcc
def test_coroutines_end_in_the_sequential_state():
    result = run_exactly(asc.load(Path(__file__).with_name("coroutines.c")), [], simulate=True, cores=4)
    assert result.findings


def test_a_loop_that_was_passed_over_as_false_is_tried_once_it_has_come_round(monkeypatch):
    search = Search(INDEPENDENT)
    with monkeypatch.context() as patch:
        patch.setattr(Outline, "has_come_round", lambda *_: False)
        patch.setattr(Recognizer, "_look", lambda self, look=Recognizer._look: without_inner(look(self)))
        assert search.plan(0.02) is None and not search.trials
    assert search.plan() is not None


def without_inner(candidates):
    return [candidate._replace(inner={}) for candidate in candidates]
