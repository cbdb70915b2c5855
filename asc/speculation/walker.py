"""Python's handle on the native walk along a route."""

from array import array
from collections.abc import Sequence

from asc.execution.clock import (
    BYTE_SECONDS,
    INSTRUCTION_SECONDS,
    PAUSE_SECONDS,
    TRACKED_INSTRUCTION_SECONDS,
    Clock,
)
from asc.kernels.entries import formats as f
from asc.kernels.loader import Kernels
from asc.speculation.entry import Batch, address_of
from asc.speculation.messages import Route
from asc.vm import layout
from asc.vm.layout import ADDRESS_SPACE, PAGE, Form, Stop
from asc.vm.machine import Machine


class Walker:
    def __init__(self, machine: Machine, kernels: Kernels, clock: Clock) -> None:
        self.machine, self._kernels, self.clock = machine, kernels, clock
        self._arena = machine.state.arena
        self._words = self._arena.words
        self._words[f.OUTBOX_WORDS] = f.BATCH_HEADER
        self.route, self.is_interpreted = Route(0), False

    def set_route(self, route: Route, is_interpreted: bool = False) -> None:
        """Code must be translated anew to stop at a route's points, so a short walk may be interpreted."""
        self.is_interpreted, self.machine.must_mark_sums = is_interpreted, route.has_sums
        if route.head != self.route.head or route.forgets:
            self._arena.clear(f.PAGE_FLAGS, ADDRESS_SPACE // PAGE)
        if route.head != self.route.head:
            self._arena.close_windows()
            self._arena.clear(layout.LOAD_WINDOWS, layout.WINDOW_SITES * layout.WINDOW_BYTES)
        self.route = route
        for page in route.written_pages:
            self._arena.bytes[f.PAGE_FLAGS + page] = f.VOLATILE
        self._put(
            f.HEAD, route.head, route.depth, route.logged, len(route.segments), len(route.exits), *route.exits
        )
        for index, (start, ends) in enumerate(route.segments):
            self._put(f.SEGMENTS + index * f.SEGMENT_WORDS, start, ends[0] if ends else 0, len(ends), *ends)
        bounds = (pc for start, ends in route.segments for pc in (start, *ends))
        if not is_interpreted:
            self.machine.count_crossings({route.head, *route.exits, *bounds})

    def begin(self, role: int, index: int, last: int) -> None:
        """Count the next crossing as `index`, and walk to crossing `last`."""
        words, head = self._words, layout.slot_offset(self.route.head) // 8
        self.machine.set_form(Form.PLAIN if role == f.FOLLOW else Form.TRACKED, self._kernels.widen_address)
        words[f.ROLE], words[f.TARGET], words[f.LAST] = role, index, last
        words[head + layout.SLOT_COUNTDOWN], words[head + layout.SLOT_DEPTH] = 1, self.route.depth

    def arm(self) -> None:
        """Heed the route's segments and exits at once, and not only from the next crossing on."""
        self._kernels.arm(self._arena.address)

    def shorten_segment(self, multiple: int) -> None:
        """Leave the running loop as a scout would, once its count of iterations is a multiple of this."""
        if (segment := self._words[f.INSIDE]) >= f.SEGMENTS and self._words[segment + f.SEGMENT_ENDS]:
            countdown = layout.countdown_word(self._words[segment + f.SEGMENT_START])
            if multiple < self._words[countdown] < 1 << 63:  # it has been armed for a larger multiple
                self._words[countdown] = multiple
            self._kernels.shorten_segment(self._arena.address, multiple)

    def guard_saved_registers(self) -> None:
        """To follow a register's copies slows every call that saves it. A guard, if it holds, is free."""
        words = self._words
        saved = words[layout.SAVED] & self.route.guarded * words[f.RECORDING]
        words[layout.READ] |= saved
        words[layout.UNTOUCHED] &= ~saved

    def offer(self, batch: Batch | None) -> None:
        """Put a batch in the inbox, where a following walk looks for entries."""
        words = self._words
        words[f.CURSOR], words[f.CULPRITS] = f.BATCH_HEADER, 0
        words[f.CHECKED_STAMPS] = words[layout.STAMPS] - 1
        if batch:
            self._arena.bytes[f.INBOX : f.INBOX + len(batch.packed)] = batch.packed
        else:
            words[f.INBOX // 8 + f.BATCH_CLAIMS] = 0

    def advance(self, budget: int) -> Stop:
        machine, origin = self.machine, self.machine.state.instructions
        stop = machine.run(budget, not self.is_interpreted, driver=self._kernels.walk)
        price = TRACKED_INSTRUCTION_SECONDS if machine.form is Form.TRACKED else INSTRUCTION_SECONDS
        self.clock.count(PAUSE_SECONDS + price * (machine.state.instructions - origin))
        return stop

    def patch(self, place: int, value: int) -> None:
        if place < layout.STATE_WORDS:
            self._words[place] = value
        elif self.machine.library:  # selecting it gives the kernel its way to the mappings
            self._kernels.poke(self._arena.address, address_of(place), value)

    def repeat_call(self, call: Sequence[int], times: int, budget: int) -> bool:
        """Call a function, given with its registers, while scouting. False if not all the calls return."""
        words, origin = self._words, self.machine.state.instructions
        self._put(f.INITIAL, *call[1:])
        words[f.INITIAL + layout.PC], words[f.INITIAL + layout.RA] = call[0], 0
        words[f.CALLS_LEFT], words[layout.PC] = times, 0
        self.machine.run(budget, not self.is_interpreted, driver=self._kernels.repeat_call)
        self.clock.count(TRACKED_INSTRUCTION_SECONDS * (self.machine.state.instructions - origin))
        return not words[f.CALLS_LEFT]

    def stop_early(self, origin: int, stride: int) -> None:
        """End the walk at the next crossing that is a whole number of strides from `origin`."""
        words, crossing = self._words, self.crossings
        words[f.LAST] = min(words[f.LAST], crossing + (origin - crossing) % stride)
        if (surplus := words[f.TARGET] - words[f.LAST]) > 0:
            for word in (f.TARGET, layout.countdown_word(self.route.head)):
                words[word] -= surplus
            words[f.OPENED_COUNTDOWN] = (words[f.OPENED_COUNTDOWN] - surplus) & layout.WORD_MASK

    def break_off(self) -> int:
        """Close the open entry, and return the index of the next crossing."""
        self._kernels.break_off(self._arena.address)
        return self._words[f.TARGET]

    def end_following(self) -> int:
        index = self.break_off()
        self._kernels.end_walk(self._arena.address, False, False)
        return index

    def end_recording(self, undo: bool) -> Batch:
        """Only memory is undone: the caller has the registers."""
        outbox = self._words[f.OUTBOX // 8 :]
        outbox[f.BATCH_REACHED] = self.break_off()
        self._kernels.end_walk(self._arena.address, True, undo)
        self.machine.set_form(Form.PLAIN)
        self.clock.count(BYTE_SECONDS * 8 * outbox[f.BATCH_WORDS])
        return Batch(bytearray(outbox[: outbox[f.BATCH_WORDS]]))

    def abandon(self, undo: bool) -> None:
        """End whatever walk an exception has interrupted: no point stays armed, and the form is plain."""
        self._kernels.break_off(self._arena.address)
        self._kernels.end_walk(self._arena.address, self.machine.form is Form.TRACKED, undo)
        self.machine.set_form(Form.PLAIN)

    def take_counts(self) -> list[int]:
        """Instructions skipped, hits and misses since the last call."""
        counts = self._words[f.SKIPPED : f.MISSES + 1].tolist()
        self._put(f.SKIPPED, 0, 0, 0)
        return counts

    @property
    def outcome(self) -> int:
        return self._words[f.OUTCOME]

    @property
    def is_in_glue(self) -> bool:
        """Between the segments of a route that has some."""
        return bool(self.route.segments) and not (self._words[f.INSIDE] or self._words[f.INTERRUPTED])

    @property
    def recorded_instructions(self) -> int:
        """Of the open entry."""
        return (self._words[f.CLOCK] - self._words[f.OPENED_CLOCK]) * self._words[f.RECORDING]

    @property
    def logged_bytes(self) -> int:
        return (self._words[layout.TERMS_END] - f.TERMS) * self._words[f.RECORDING]

    @property
    def spoilt_a_claim(self) -> bool:
        return bool(self._words[f.CONFLICT])

    @property
    def is_out_of_pages(self) -> bool:
        """If so, an access was refused for want of memory, and is no fault of the guest."""
        return 0 < self._words[f.MOST_OPENED_PAGES] <= self._words[f.OPENED_PAGES]

    @property
    def crossings(self) -> int:
        """The index of the next crossing."""
        return self._words[f.TARGET] + 1 - self._words[layout.countdown_word(self.route.head)]

    @property
    def culprits(self) -> list[int]:
        """The places that failed a guard of the present batch."""
        return self._words[f.CULPRITS + 1 : f.CULPRITS + 1 + self._words[f.CULPRITS]].tolist()

    def _put(self, first: int, *values: int) -> None:
        self._words[first : first + len(values)] = array("Q", values)
