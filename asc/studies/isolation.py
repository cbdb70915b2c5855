"""Makes simulations repeat, whatever the host's speed and whatever its cache holds.

They run on the counted clock. Translations decide where slices end, so each starts from the same ones,
which the study has made from nothing.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from asc.execution.clock import counting
from asc.host import disk_cache
from asc.kernels.loader import kernel_source
from asc.vm.layout import Form
from asc.vm.machine import interpreter_code


class Isolation:
    def __init__(self) -> None:
        self._translations: dict[str, bytes] = {}
        # These are the same for every program, so they may come from the user's cache.
        kernel_source().wait()
        for form in Form:
            interpreter_code(form)

    def warming(self) -> AbstractContextManager[None]:
        """What runs within this translate is kept for all later ones."""
        return _isolated(self._translations)

    def afresh(self) -> AbstractContextManager[None]:
        """Runs within this leave nothing behind, so no row depends on those before it."""
        return _isolated(self._translations.copy())


@contextmanager
def _isolated(translations: dict[str, bytes]) -> Iterator[None]:
    with counting(), disk_cache.replaced_by(translations):
        yield
