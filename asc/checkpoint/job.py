"""What a run does with the checkpoints that its user has named."""

import math
import os
from collections.abc import Callable
from contextlib import ExitStack, closing

from asc.checkpoint.host_files import Folder
from asc.checkpoint.journal import Recorder
from asc.checkpoint.resuming import Checkpoint
from asc.checkpoint.saving import DEFAULT_SECONDS, Saver, require_room
from asc.execution.guest import Guest
from asc.linux.relay import Relay
from asc.output_file import is_same_file


class Job:
    """A resumed run saves to the file that it came from, unless `target` names another."""

    def __init__(
        self, stack: ExitStack, source: str | None, target: str | None, seconds: float | None
    ) -> None:
        if seconds is not None and not 0 < seconds < math.inf:
            raise ValueError(
                f"the time between checkpoints must be a positive number of seconds, not {seconds}"
            )
        self._stack, self._target = stack, target if target is not None else source or ""
        self._goes_on_in_place = source is not None and is_same_file(source, self._target)
        self.resumed = None
        if source is not None:
            self.resumed = stack.enter_context(closing(Checkpoint(source, self._goes_on_in_place)))
        own = [self.resumed.file] if self.resumed else []
        require_room(self._target, os.path.realpath(self._target), own)
        self._seconds = seconds or (self.resumed.seconds if self.resumed else DEFAULT_SECONDS)

    def attach(self, guest: Guest, relay: Relay, captures: bool, notify: Callable[[str], None]) -> Saver:
        recorder = Recorder(self.resumed.folder if self.resumed else Folder(os.getcwd()), captures)
        saver = self._stack.enter_context(
            closing(Saver(guest, recorder, self._target, self._seconds, notify))
        )
        self._stack.callback(guest.process.close)  # first, as the journal must see its last stores to files
        if self.resumed:
            self.resumed.restore(guest, recorder, notify)
            self.resumed.close()
            if not self._goes_on_in_place:
                saver.save()
        saver.heed_termination(relay)
        return saver
