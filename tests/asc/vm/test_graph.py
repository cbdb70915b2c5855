"""Watching a point must not cost a loop its fast version, nor merge it with the one around it."""

import pytest

from asc import api
from asc.vm.translator.graph import Graph
from isa.assembler import assemble

NEST = """
_start:
outer:  li t0, 9
inner:  addi t0, t0, -1
middle: addi t1, t1, 1
        bnez t0, inner
        j outer
"""


@pytest.mark.parametrize(
    ("watched", "header"), [("outer", "inner"), ("inner", "inner"), ("middle", "middle")]
)
def test_an_innermost_loop_stays_one_and_takes_a_watched_point_as_its_header(watched, header):
    image = assemble(NEST)
    symbols, guest = image.symbols, api.start(image)
    decoder = guest.machine.decoder
    steps = {pc: decoder.step_at(pc) for pc in range(symbols["outer"], symbols["outer"] + 20, 4)}
    graph = Graph(steps, {symbols["outer"]}, {symbols[watched]}, decoder.predecessors)
    guest.process.close()
    assert set(graph.loops) == {symbols[header]}
    assert graph.headers == {symbols["outer"], symbols[header]}
