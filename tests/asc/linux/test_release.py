import gc
import weakref

import pytest

import asc

LINUX_SOURCE = "_start: li a7, 93; ecall"
CONSOLE_SOURCE = "li a7, 10\necall"


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def run_and_free(program, *args, **options):
    arenas = []
    result = asc.run(
        program, args, on_pause=lambda guest, _: arenas.append(weakref.ref(guest.state.arena)), **options
    )
    assert arenas[0]() is None
    return result


@pytest.mark.parametrize("source", [LINUX_SOURCE, CONSOLE_SOURCE])
@pytest.mark.parametrize("options", [{}, {"sequential": True}, {"verify": True}])
def test_a_run_frees_its_memory_when_it_returns(no_collector, source, options):
    run_and_free(asc.assemble(source), **options)


def test_so_does_a_simulated_run(no_collector, counted_clock):
    assert any(run_and_free("collatz.s", 200_000, simulate=True, cores=4, memo=False).hits_by_worker)
