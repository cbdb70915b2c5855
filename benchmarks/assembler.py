"""How fast the assembler reads long sources of several kinds, and whether its time grows in proportion."""

import argparse
import random
import time
from collections.abc import Callable
from statistics import median

from benchmarks.tables import SECONDS, TIMES, Targets, at_most, heading, row
from isa.assembler import assemble

LINES = 100_000
GROWTH = 10
GROWTH_ALLOWANCE = 1.15  # the larger source no longer fits the processor's caches

_REGISTERS = [f"{letter}{number}" for letter in "ast" for number in range(7)]
Pick = random.Random


def _arithmetic(pick: Pick, _index: int) -> str:
    """Hardly any line is like another."""
    a, b, c = pick.choices(_REGISTERS, k=3)
    return (
        f"{pick.choice(['add', 'sub', 'mul', 'xor', 'sll'])} {a}, {b}, {c}\n"
        f"addi {b}, {c}, {pick.randrange(-2048, 2048)}\n"
        f"lw {c}, {pick.randrange(2048)}({a})\n"
        f"sw {a}, {pick.randrange(2048)}({b})  # a comment"
    )


def _constants(pick: Pick, _index: int) -> str:
    return f"li {pick.choice(_REGISTERS)}, {pick.getrandbits(pick.choice([10, 31, 63])):#x}"


def _branches(pick: Pick, index: int) -> str:
    a, b = pick.choices(_REGISTERS, k=2)
    return f"top{index}: beq {a}, {b}, end{index}\nbnez {a}, top{max(0, index - 9)}\nend{index}: j top{index}"


def _symbols(pick: Pick, index: int) -> str:
    a, b = pick.choices(_REGISTERS, k=2)
    return (
        f".data\nv{index}: .word {index}, f{index}\n.text\n"
        f"f{index}: la {a}, v{index}\nlw {b}, v{pick.randint(0, index)}\ncall f{pick.randint(0, index)}"
    )


def _data(pick: Pick, index: int) -> str:
    values = ", ".join(str(pick.getrandbits(31)) for _ in range(4))
    return f'.data\n.word {values}\n.double {pick.random()}\ns{index}: .string "line {index}\\n"'


def _mixed(pick: Pick, index: int) -> str:
    return "\n".join(part(pick, index) for part in (_arithmetic, _branches, _symbols, _arithmetic))


def _rars(pick: Pick, index: int) -> str:
    return f"{_mixed(pick, index)}\nli a7, 1\necall".replace(",", "")


KINDS = {
    "arithmetic": _arithmetic,
    "constants": _constants,
    "branches": _branches,
    "symbols": _symbols,
    "data": _data,
    "mixed": _mixed,
    "rars": _rars,
}


def generate(part: Callable[[Pick, int], str], lines: int, seed: int = 0) -> str:
    pick = random.Random(seed)
    count = lines // len(part(pick, 0).splitlines())
    return "\n".join(["nop", *(part(pick, index) for index in range(count))])


def _seconds(source: str) -> float:
    began = time.process_time()
    image = assemble(source)
    seconds = time.process_time() - began
    del image  # only now, as a run would
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", metavar="KIND", nargs="*", help=f"of {', '.join(KINDS)} (default: all)")
    parser.add_argument("-r", "--repetitions", metavar="N", type=int, default=3, help="of the shorter source")
    options = parser.parse_args()
    if options.repetitions < 1 or set(options.kinds) - set(KINDS):
        parser.error(f"the repetitions must be positive, and the kinds among {', '.join(KINDS)}")
    heading("Assembler, CPU time", "Source", f"{LINES:,} lines", f"{GROWTH * LINES:,} lines", "Growth")
    times, growths, targets = {}, {}, Targets()
    for kind in options.kinds or KINDS:
        sources = (generate(KINDS[kind], LINES, seed) for seed in range(options.repetitions))
        times[kind] = median(map(_seconds, sources))
        longer = _seconds(generate(KINDS[kind], GROWTH * LINES))
        growths[kind] = longer / times[kind]
        row(kind, SECONDS(times[kind]), SECONDS(longer), TIMES(growths[kind]))
    targets.judge_worst(f"{LINES:,} lines", times, at_most(2, SECONDS))
    targets.judge_worst(f"{GROWTH} times the lines", growths, at_most(GROWTH * GROWTH_ALLOWANCE, TIMES))
    targets.print()


if __name__ == "__main__":
    main()
