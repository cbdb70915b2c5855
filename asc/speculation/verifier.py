"""`--verify`: a twin of the main VM executes, without masks, whatever the main VM skips."""

from asc.execution.clock import INSTRUCTION_SECONDS, new_clock
from asc.execution.errors import VerificationError
from asc.execution.guest import SLICE_INSTRUCTIONS
from asc.speculation.replica import Feed, Replica, changed_ranges, touched_parts
from asc.vm.layout import Stop
from asc.vm.machine import Machine
from asc.vm.memory import merge_ranges
from asc.vm.state import State

COMPARED_BYTES = 1 << 20  # at a time, since comparing copies them


class Verifier:
    def __init__(self, state: State) -> None:
        self._state, self._feed, self._replica = state, Feed(state), Replica()
        self._twin = Machine(self._replica.state)
        self._clock, self._twin_epoch = new_clock(self._twin), 0
        self.executing_seconds = 0.0  # what the stretches that it compared take without skipping

    def catch_up(self) -> None:
        twin = self._twin.state
        for update in self._feed.updates():
            self._replica.update(b"".join(update))
        twin.words[:], twin.instructions = self._state.words, self._state.instructions
        self._twin_epoch = twin.memory.begin_epoch()

    def compare(self) -> None:
        state, twin = self._state, self._twin.state
        stretch = f"instructions {twin.instructions} to {state.instructions}"
        began, stop = self._clock.now(), Stop.FUEL
        self._clock.count(INSTRUCTION_SECONDS * (state.instructions - twin.instructions))
        while stop is Stop.FUEL and (left := state.instructions - twin.instructions) > 0:
            stop = (
                self._twin.run(SLICE_INSTRUCTIONS)
                if left > 2 * SLICE_INSTRUCTIONS
                else self._twin.run_exactly(left)
            )
        self.executing_seconds += self._clock.now() - began
        if stop is not Stop.FUEL:
            raise VerificationError(f"{stretch} were skipped, but executing them stops with {stop.name}")
        if wrong := [number for number, word in enumerate(state.words) if word != twin.words[number]]:
            raise VerificationError(f"skipping {stretch} left word {wrong[0]} of the registers wrong")
        ours, theirs = state.memory, twin.memory
        changed = changed_ranges(ours, self._feed.epoch) + changed_ranges(theirs, self._twin_epoch)
        for start, end in merge_ranges(
            sorted([*touched_parts(ours, changed), *touched_parts(theirs, changed)])
        ):
            for address in range(start, end, COMPARED_BYTES):
                span = slice(address, min(end, address + COMPARED_BYTES))
                if ours.bytes[span].tobytes() != theirs.bytes[span].tobytes():
                    raise VerificationError(f"skipping {stretch} left memory wrong from {address:#x} on")
