"""The way into the fast version of a loop.

It works out how many iterations are sure to stay within the fuel, the countdown, the windows of the
loop's streams and the guest's own count. One counter then stands for all those checks.
"""

from functools import partial, reduce
from operator import or_
from typing import TYPE_CHECKING

from asc.vm import layout
from asc.vm.layout import Form
from asc.vm.native import windows
from asc.vm.native.core import Cell
from asc.vm.translator.graph import Loop
from asc.vm.translator.iteration import Iteration, Stream, find_finish, find_streams
from asc.vm.translator.linear import constant, evaluate
from asc.vm.translator.loop import FastLoop, Plan
from asc.vm.translator.loop_masks import find_masks
from asc.vm.translator.loop_memo import LoopMemo
from asc.vm.translator.register_masks import added_mask, masks_of_every_iteration
from isa.semantics import host
from isa.semantics.values import Value

if TYPE_CHECKING:
    from asc.vm.translator.region import RegionEmitter


def enter_fast_loop(region: "RegionEmitter", loop: Loop, countdown: Cell, counts: Value) -> None:
    """Falls through if this iteration must be a general one, which opens the windows and sets the marks."""
    core, code, graph = region.core, region.code, region.graph
    general = code.label()
    refuse_if = partial(code.escape_if, label=general)

    def affordable_laps() -> Value:
        longest = sum(len(graph.blocks[node]) for node in loop.body)
        return (region.fuel.get() >> longest.bit_length()).minimum(counts.select(countdown.get() - 2, -1))

    spare, go_to = affordable_laps(), region.go_to
    if finish := find_finish(graph, loop):
        spare = spare.minimum(
            evaluate(finish.gap, code, region.get_register).low(32).unsigned() // finish.stride
        )
    iteration, marking, any_marks = Iteration(graph, loop), {}, None
    for stream in find_streams(graph, loop, region.accesses, iteration):
        group, start = stream.group, evaluate(stream.start, code, region.get_register)
        end = start + group.size
        refuse_if(start.less_signed(low := core.window(group.window, layout.WINDOW_LOW).get()))
        refuse_if(end > (high := core.window(group.window, layout.WINDOW_HIGH).get()))
        if stream.stride:
            spare = spare.minimum(_strides_within(region, stream, start - low, high - end))
        marking[group.first.pc] = code.constant(1, bits=1)
        if region.form is Form.TRACKED and group.is_for_loads:
            marking[group.first.pc] = flag = windows.is_marking(core, group.window)
            any_marks = flag if any_marks is None else any_marks | flag
    if region.form is Form.TRACKED:
        touched, written, promoted = masks_of_every_iteration(graph, loop)
        for word, bits in ((layout.UNTOUCHED, touched & ~written), (layout.UNWRITTEN, written)):
            refuse_if((core.word(word).get() & bits).differs(0))
        added = reduce(or_, (added_mask(graph.blocks[node]) for node in loop.body))
        region.mark_registers(0, promoted, added)
    if loop.header in region.memoized_loops and (masks := find_masks(graph, loop)):
        memo = LoopMemo(region, loop, masks, countdown, counts)
        spare, go_to, finish = affordable_laps().minimum(memo.spare_laps), memo.go_to, None
    # LLVM might otherwise work the bound out anew in each iteration.
    plan = Plan(loop, iteration, finish, host.opaque(spare + 1), countdown, go_to)
    if any_marks is not None:
        with code.when(any_marks):
            FastLoop(region, plan, marking)
        marking = {pc: flag.like(flag.constant is not None) for pc, flag in marking.items()}
    FastLoop(region, plan, marking)
    code.place(general)


def _strides_within(region: "RegionEmitter", stream: Stream, below: Value, above: Value) -> Value:
    if (known := constant(stream.stride)) is not None:
        return (above if known > 0 else below) // abs(known)
    stride = evaluate(stream.stride, region.code, region.get_register)
    falls = stride.less_signed(0)
    return falls.select(below, above) // falls.select(-stride, stride).maximum(1)
