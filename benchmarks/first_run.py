"""What a program's first runs cost beyond its later ones, without the compiler's time."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.harness import Harness, benchmark, new_parser
from benchmarks.tables import SECONDS, at_most, heading, row
from benchmarks.timing import Contender, Reading, measure, race
from benchmarks.workloads import Workload

EXAMPLE = Path(__file__).with_name("exceptions.cpp")
LINE, EDITED_LINE = "long caught = 0;", 'long caught = 0; std::cout << "throwing " << 20000 << std::endl;'
SETTINGS = {"default": (), "`--sequential`": ("--sequential",)}


def main() -> None:
    with benchmark(new_parser(__doc__, [str(EXAMPLE)])) as harness:
        harness.warm_up(Workload.parse("hello.s"))  # the kernels come with an installed package
        heading(
            "First runs",
            *("Program", "Settings", "Later run", "First run, extra", "in CPU time"),
            *("Second run, extra", "After an edit, extra", "in CPU time"),
        )
        for workload in harness.workloads:
            with tempfile.TemporaryDirectory() as folder:
                built = _built(harness, workload, Path(folder, "program"))
                edited = _edited(harness, workload, Path(folder)) if workload.path == EXAMPLE else None
                for name, options in SETTINGS.items():
                    commands = [harness.asc(one, *options) for one in (built, edited) if one]
                    figures = [_figures(*commands) for _ in range(harness.options.repetitions)]
                    medians = [median(column) for column in zip(*figures, strict=True)]
                    row(workload, name, *map(SECONDS, medians), *[SECONDS(None)] * (6 - len(medians)))
                    if edited and not options:
                        what = "Extra time of the first run after a one-line edit"
                        harness.targets.judge(what, medians[4], at_most(0.7, SECONDS))


def _built(harness: Harness, workload: Workload, executable: Path) -> Workload:
    executable.write_bytes(harness.build(workload))
    return replace(workload, executable=executable)


def _edited(harness: Harness, workload: Workload, folder: Path) -> Workload:
    source = folder / EXAMPLE.name
    source.write_text(EXAMPLE.read_text().replace(LINE, EDITED_LINE))
    return _built(harness, replace(workload, sources=(source,)), folder / "edited")


def _figures(program: Contender, edited: Contender | None = None) -> list[float]:
    """One repetition of the table's columns. The edit comes straight after the program's first run."""
    with _scratch_cache():
        first = measure(program)
        after_edit = _extra(measure(edited), _later(edited)) if edited else ()
    with _scratch_cache():
        measure(program)
        second, later = measure(program), _later(program)
    return [later.seconds, *_extra(first, later), _extra(second, later)[0], *after_edit]


def _later(program: Contender) -> Reading:
    return race({"later": replace(program, repetitions=3)})["later"]


def _extra(run: Reading, later: Reading) -> tuple[float, float]:
    return run.seconds - later.seconds, run.cpu_seconds - later.cpu_seconds


@contextmanager
def _scratch_cache() -> Iterator[None]:
    """The runs within leave nothing in the cache."""
    cache = os.environ["ASC_CACHE_DIR"]
    with tempfile.TemporaryDirectory() as copy:
        os.environ["ASC_CACHE_DIR"] = shutil.copytree(cache, copy, dirs_exist_ok=True)
        try:
            yield
        finally:
            os.environ["ASC_CACHE_DIR"] = cache


if __name__ == "__main__":
    main()
