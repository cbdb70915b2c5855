"""The trajectory that an ablation replays."""

import random
from collections.abc import Sequence

from asc.notebook import VM, Trajectory
from asc.recognizer.loop_trial import MOST_PLACES
from asc.recognizer.trial import STRETCH_INSTRUCTIONS
from asc.speculation.findings import Finding
from asc.studies.workload import Workload

FURTHEST_INSTRUCTIONS = 8_000_000_000  # unless a user says otherwise; a few seconds' worth
LOOPS = 3  # that are tried, each at the cost of a run
STATES = 256  # enough for the slowest learner, gf2 on 128 bits, to show
FEWEST_STATES = 8
LATEST_START = 16  # strides, of which the seed chooses a number to pass over


def record(workload: Workload, findings: Sequence[Finding], instruction_limit: float) -> Trajectory | None:
    """Sample the loop that mattered most in a run. None if it found none that can be sampled.

    The stride and the places are found anew, since the recognizer's depend on the moment of its trial.
    """
    for finding in sorted(findings, key=_importance, reverse=True)[:LOOPS]:
        with VM(
            workload.image, workload.args, stdin=workload.stdin, instruction_limit=instruction_limit
        ) as vm:
            stride = _stride(vm, finding.head)
            places = vm.live_places(finding.head, stride)[:MOST_PLACES]
            vm.run_to(finding.head, stride * random.Random(workload.seed).randrange(LATEST_START))
            trajectory = vm.record_states(finding.head, STATES, stride, places)
        if places and len(trajectory.states) >= FEWEST_STATES:
            return trajectory
    return None


def _importance(finding: Finding) -> tuple[int, int]:
    """Of loops that were all turned down, the outermost. One that runs in place has only counters."""
    return (finding.recognized and not finding.is_in_place) * (finding.executed + finding.skipped), len(
        finding.body
    )


def _stride(vm: VM, head: int) -> int:
    """The crossings that make one step of the predictors."""
    vm.run_to(head)
    began, crossings = vm.instructions, 1
    while vm.run_to(head, crossings) and vm.instructions - began < STRETCH_INSTRUCTIONS:
        began, crossings = vm.instructions, 2 * crossings
    return max(1, round(STRETCH_INSTRUCTIONS * crossings / max(vm.instructions - began, 1)))
