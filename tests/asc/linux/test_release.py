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


@pytest.mark.parametrize("source", [LINUX_SOURCE, CONSOLE_SOURCE])
@pytest.mark.parametrize("options", [{}, {"sequential": True}, {"verify": True}])
def test_a_run_frees_its_memory_when_it_returns(no_collector, source, options):
    arenas = []
    asc.run(
        asc.assemble(source),
        on_pause=lambda guest, _: arenas.append(weakref.ref(guest.state.arena)),
        **options,
    )
    assert arenas
    assert arenas[0]() is None
