"""The loops of a function are found from its instructions."""

from contextlib import closing

import asc
from asc import api
from asc.vm.functions import callee, steps_from
from asc.vm.translator.graph import Graph


def outline(source):
    """The headers, each instruction's depth and the callees, with instructions numbered from 0."""
    guest = api.start(asc.assemble(f"_start: {source}"), (), (0, 1, 2), environment={}, repeatable=True)
    with closing(guest.process):
        entry = guest.state.pc
        steps = steps_from(guest.machine.decoder, entry, 100)
        callees = [callee(guest.machine.decoder, step) for step in steps.values() if step.is_call]
    number = {pc: index for index, pc in enumerate(sorted(steps))}
    graph = Graph(steps, {entry}, set(), guest.machine.decoder.predecessors)
    return (
        {number[pc] for pc in graph.headers},
        [sum(pc in graph.body(header) for header in graph.headers) for pc in number],
        [number[pc] for pc in callees if pc],
    )


def test_loops_nest():
    source = "nop; 1: nop; 2: bnez a0, 2b; nop; 3: jal _start; bnez a1, 3b; bnez a2, 1b; ret"
    assert outline(source) == ({1, 2, 4}, [0, 1, 2, 1, 2, 2, 1, 0], [0])


def test_a_jump_back_is_no_loop_unless_it_comes_round_again():
    assert outline("beqz a0, 2f; 1: ret; 2: nop; j 1b") == (set(), [0, 0, 0, 0], [])


def test_a_loop_with_two_ways_in_does_not_take_in_what_leads_to_it():
    headers, depths, _ = outline("nop; beqz a0, 2f; 1: nop; 2: bnez a1, 1b; ret")
    assert (len(headers), depths) == (1, [0, 0, 1, 1, 0])
