"""What the recognizer and its trials make of small loops, in counted time."""

from pathlib import Path

import pytest

import asc
from asc import api
from asc.cache.native import kernel_source
from asc.findings import Objection
from asc.options import Options
from asc.recognizer import recognizer
from asc.recognizer.recognizer import Recognizer
from asc.speculation.follower import Follower
from asc.speculation.messages import Segment
from asc.speculation.watcher import Watcher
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
S0, S2 = 8, 18
INDEPENDENT = {"before": "addi t2, s0, 1"}
CHAIN = {"before": "add t2, s2, s0", "after": "mv s2, t2"}
FLOAT_SUM = INDEPENDENT | {"after": "fcvt.d.l ft0, t2; fadd.d fs0, fs0, ft0"}

pytestmark = pytest.mark.usefixtures("counted_clock")


class Search(Watcher):
    def __init__(self, parts, **options):
        image = asc.assemble(LOOP.format_map(dict.fromkeys(("before", "within", "after"), "") | parts))
        self.symbols, self.head = image.symbols, image.symbols["head"]
        self.follower = Follower(api.start(image, environment={}), kernel_source().wait())
        self.follower.watcher, self.trials = self, []
        self.recognizer = Recognizer(self.follower, Options(**options))

    def tried(self, head, ensemble):
        self.trials += [self.follower.now()] * (head == self.head)

    def plan(self, seconds=0.05):
        """The first that is found within so long."""
        end = self.follower.now() + seconds
        while self.follower.now() < end:
            self.follower.run_free(self.recognizer.next_interval())
            if recognized := self.recognizer.search():
                return recognized[0]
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


def test_a_loop_without_live_changing_words_needs_no_prediction():
    plan = Search({"before": "li t2, 5"}).plan()
    assert plan.places.indices.tolist() == []


def test_a_floating_point_sum_leaves_the_inner_loop_to_be_skipped():
    search = Search(FLOAT_SUM)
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


def test_a_hash_chain_is_tried_ever_more_rarely_and_within_the_allowance():
    search, seconds = Search(CHAIN), 0.7
    assert search.plan(seconds) is None
    assert (search.finding.objection, set(search.finding.culprits)) == (Objection.DEPENDENT, {S2})
    allowance = recognizer.ALLOWANCE_SECONDS + recognizer.FIRST_TRIAL_SECONDS
    assert 0 < search.follower.overhead() < allowance + recognizer.ALLOWANCE_SHARE * seconds
    assert 1 <= len(search.trials) <= 3


@pytest.mark.parametrize(
    ("saved", "objection", "is_resumed"), [(1.0, None, True), (0.0, Objection.FRUITLESS, False)]
)
def test_a_plan_that_paid_is_resumed_at_once_and_one_that_lost_must_wait(saved, objection, is_resumed):
    search = Search(INDEPENDENT)
    plan = search.plan()
    search.follower.clock.count(0.02)
    search.recognizer.retire(plan, saved, objection)
    assert (search.plan() is not None) is is_resumed
    assert search.plan(0.3)


def test_a_division_that_keeps_missing_gives_way_to_another():
    search, divisions = Search(INDEPENDENT), []
    for _ in range(3):
        plan = search.plan(0.2)
        divisions.append(plan.route.segments)
        search.follower.run_free(1 << 20)
        search.recognizer.retire(plan, 0.0, Objection.MISPREDICTED)
    assert [len(division) for division in divisions] == [0, 0, 1]


@needs_gcc
def test_coroutines_end_in_the_sequential_state():
    result = run_exactly(asc.load(Path(__file__).with_name("coroutines.c")), [], simulate=True, cores=4)
    assert result.findings
