"""How long a save pauses a large guest: `python -m benchmarks.checkpoint [MIB]`."""

import os
import sys
import tempfile
import time
from collections.abc import Callable

import asc
from asc.execution.guest import Guest
from asc.vm.layout import Stop

# It fills its memory with a generator's words, under a mask, and then makes two calls.
_SOURCE = """
_start: li a0, 0; li a1, {size}; li a2, 3; li a3, 0x22; li a4, -1; li a7, 222; ecall
        add a1, a0, a1; li t1, 6364136223846793005; li t2, {mask}
fill:   mul t0, t0, t1; addi t0, t0, 1; srli t3, t0, 32; xor t3, t3, t0; and t3, t3, t2
        sd t3, 0(a0); addi a0, a0, 8; bltu a0, a1, fill
        li a7, 172; ecall
        li a0, 0; li a7, 93; ecall
"""
_MASKS = {"Random bits": -1, "Doubles of similar size": 2**54 - 1, "Small integers": 0xFFF}


def measure(size: int, mask: int, path: str) -> tuple[float, float]:
    """The seconds for which a save pauses the guest, and those that resuming takes."""
    calls: list[float] = []
    saves: list[Callable[[], None] | None] = []

    def save_only_when_full(guest: Guest, stop: Stop) -> None:
        saves.append(guest.after_pause)
        if stop is Stop.SYSTEM_CALL:
            calls.append(time.perf_counter())
        guest.after_pause = saves[0] if len(calls) == 2 else None

    image = asc.assemble(_SOURCE.format(size=size, mask=mask))
    asc.run(
        image,
        sequential=True,
        digest=False,
        checkpoint=path,
        checkpoint_every=1e-3,
        on_pause=save_only_when_full,
    )
    return calls[2] - calls[1], asc.run(resume=path, sequential=True, digest=False).wall_seconds


def main() -> None:
    size = int(sys.argv[1] if sys.argv[1:] else 1024) << 20
    print("| Memory holds | Pause | File | Resuming |\n|---|---|---|---|")
    for name, mask in _MASKS.items():
        with tempfile.TemporaryDirectory() as folder:
            pause, resuming = measure(size, mask, path := os.path.join(folder, "checkpoint"))
            print(f"| {name} | {pause:.1f} s | {os.path.getsize(path) >> 20:,} MiB | {resuming:.1f} s |")


if __name__ == "__main__":
    main()
