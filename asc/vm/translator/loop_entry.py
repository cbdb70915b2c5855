"""The way into the fast version of a loop.

It works out how many iterations are sure to stay within the guest's own count, the fuel, the countdown and
the windows of the loop's streams. One counter then stands for all those checks.
"""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

from asc.vm import layout
from asc.vm.layout import SP, Form
from asc.vm.native import windows
from asc.vm.translator.finish import MOST_LAPS, find_finish
from asc.vm.translator.graph import Graph, Loop
from asc.vm.translator.iteration import Iteration, Stream, find_streams
from asc.vm.translator.linear import constant, evaluate
from asc.vm.translator.loop import FastLoop, Plan
from asc.vm.translator.loop_masks import find_masks
from asc.vm.translator.loop_memo import LoopMemo
from asc.vm.translator.register_masks import added_mask, masks_of_every_iteration
from asc.vm.translator.registers import Registers
from asc.vm.translator.spills import Spills
from asc.vm.translator.sums import counts_between_calls
from asc.vm.translator.terms import find_float_sums
from asc.vm.translator.vector.accesses import stop_at_fixed_places
from asc.vm.translator.vector.plan import plan_vectors
from isa.semantics import host
from isa.semantics.values import Value

if TYPE_CHECKING:
    from asc.vm.translator.region import RegionEmitter

FEW_TRIPS = 4  # fewer do not pay for the way in
SHORT_LOOP = 24  # instructions; a longer loop without streams gains too little from a fast version


def deserves_fast_version(region: "RegionEmitter", loop: Loop) -> bool:
    graph = region.graph
    if region.form is Form.TRACKED:
        return not counts_between_calls(graph, loop)
    if loop.header in region.memoized_loops:
        return True
    iteration = Spills(graph, loop, region.accesses.frames).iteration
    # Its own count is left out: a loop may start with few laps, as in a triangle, and have many later.
    finish = find_finish(graph, loop, iteration)
    is_long = region.branches.usual_trips(loop, finish and finish.block) >= FEW_TRIPS
    return is_long and (_length(graph, loop) <= SHORT_LOOP or bool(_streams(region, loop, iteration)))


def _streams(region: "RegionEmitter", loop: Loop, iteration: Iteration) -> list[Stream]:
    blocks = region.branches.usual_blocks(loop) if region.form is Form.PLAIN else set(loop.spine)
    return find_streams(region.graph, blocks, region.accesses, iteration)


def _length(graph: Graph, loop: Loop) -> int:
    return sum(len(graph.blocks[node]) for node in loop.body)


def enter_fast_loop(region: "RegionEmitter", loop: Loop, registers: Registers) -> None:
    """Falls through if this iteration must be a general one, which opens the windows and sets the marks.

    There must be fuel left.
    """
    core, code, graph = region.core, region.code, region.graph
    spills = Spills(graph, loop, region.accesses.frames)
    finish = find_finish(graph, loop, iteration := spills.iteration)
    streams = _streams(region, loop, iteration)
    masks = find_masks(graph, loop) if loop.header in region.memoized_loops else None
    registers, general, go_to = registers.copy(), code.label(), region.go_to
    spills.load(registers)
    touched, written, promoted = masks_of_every_iteration(graph, loop)
    if region.form is Form.TRACKED:
        for word, bits in ((layout.UNTOUCHED, touched & ~written), (layout.UNWRITTEN, written)):
            code.escape_if((core.word(word).get() & bits).differs(0), general)
        if logs := reduce(or_, (find_float_sums(graph.blocks[node]).logs for node in loop.body)):
            pending = core.word(layout.UNTOUCHED).get() | layout.LOGS_MEMORY  # only general code logs terms
            code.escape_if((core.word(layout.LOGS).get() & pending & logs).differs(0), general)
    slot = layout.slot_offset(loop.header)
    countdown = core.slot(slot, layout.SLOT_COUNTDOWN)
    if masks:  # it has no streams, so nothing else can refuse the lap
        code.escape_if(countdown.get().equals(1), general)
        _mark_sums(region, loop, promoted)
        counts = core.counts_crossing(slot, registers.get(SP))
        memo = LoopMemo(region, loop, masks, countdown, counts, registers)
        registers, spare, go_to, finish = memo.begin(), memo.spare_laps, memo.go_to, None
    elif finish:
        spare = finish.spare_laps(registers)
    else:
        spare = code.constant(MOST_LAPS)
    limits = _Limits(region, registers, spare, general)
    affordable = region.fuel.get() >> _length(graph, loop).bit_length()
    if finish:
        limits.lower_if(spare > affordable, lambda: affordable)
    else:
        limits.spare = spare.minimum(affordable)

    def spare_crossings() -> Value:
        if not masks:
            code.escape_if(countdown.get().equals(1), general)
        return core.counts_crossing(slot, registers.get(SP)).select(countdown.get() - 2, -1)

    limits.lower_if(limits.spare >= countdown.get() - 1, spare_crossings)
    marking, any_marks = {}, None
    for stream in streams:
        limits.keep_within_window(stream)
        marking[stream.group.first.pc] = code.constant(1, bits=1)
        if region.form is Form.TRACKED and stream.group.is_for_loads:
            marking[stream.group.first.pc] = flag = windows.is_marking(core, stream.group.window)
            any_marks = flag if any_marks is None else any_marks | flag
    limits.spare = spills.limit_laps(registers, limits.spare, general)
    if not masks:
        _mark_sums(region, loop, promoted)
    vectors = finish and plan_vectors(graph, loop, iteration, finish, region.accesses.literals)
    if vectors:
        limits.spare = stop_at_fixed_places(vectors.families, vectors.lanes, limits.spare, registers.get)
    # LLVM might otherwise work the bound out anew in each iteration.
    plan = Plan(loop, iteration, finish, host.opaque(limits.spare + 1), go_to, vectors)
    if any_marks is not None:
        with code.when(any_marks):
            FastLoop(region, plan, marking, registers)
        marking = {pc: flag.like(flag.constant is not None) for pc, flag in marking.items()}
    FastLoop(region, plan, marking, registers)
    code.place(general)


def _mark_sums(region: "RegionEmitter", loop: Loop, promoted: int) -> None:
    """Once a lap is sure to begin."""
    if region.form is Form.TRACKED:
        added = reduce(or_, (added_mask(region.graph.blocks[node]) for node in loop.body))
        region.mark_registers(0, promoted, added)


class _Limits:
    """Usually the guest's own count is the least, so the others are branches that the host predicts."""

    def __init__(self, region: "RegionEmitter", registers: Registers, spare: Value, general: Any) -> None:
        self._core, self._code, self._registers, self._general = region.core, region.code, registers, general
        self.spare = spare  # the laps that may follow the first; fewer than 2^32

    def lower_if(self, is_too_many: Value, most: Callable[[], Value]) -> None:
        spare = self.spare
        self.spare = self._code.unless_rare(
            is_too_many, lambda: host.opaque(spare.minimum(most())), lambda: spare
        )

    def keep_within_window(self, stream: Stream) -> None:
        code, group = self._code, stream.group
        start = evaluate(stream.start, code, self._registers.get)
        low, high = (
            self._core.window(group.window, word) for word in (layout.WINDOW_LOW, layout.WINDOW_HIGH)
        )
        code.escape_if(start.less_signed(low.get()), self._general)
        known = constant(stream.stride)

        def room(falls: Value) -> Value:
            code.escape_if((end := start + group.size) > high.get(), self._general)
            return falls.select(start - low.get(), high.get() - end)

        if known is not None and 0 < known <= MOST_LAPS:
            is_too_far = start + self.spare * known + group.size > high.get()
            self.lower_if(is_too_far, lambda: room(code.constant(0, 1)) // known)
        elif known == 0:
            code.escape_if(start + group.size > high.get(), self._general)
        else:
            stride = evaluate(stream.stride, code, self._registers.get)
            size, free = (falls := stride.less_signed(0)).select(-stride, stride), room(falls)
            self.lower_if((size > MOST_LAPS) | (self.spare * size > free), lambda: free // size)
