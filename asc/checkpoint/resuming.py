"""Going on from a checkpoint."""

import os
from collections.abc import Callable
from contextlib import ExitStack

from asc.checkpoint.host_files import Folder
from asc.checkpoint.journal import Journal, Recorder
from asc.checkpoint.machine import load_chunk, restore_machine
from asc.checkpoint.program import restore_image
from asc.checkpoint.records import Record, RecordFile, is_checkpoint
from asc.checkpoint.reopening import Reopening
from asc.checkpoint.saving import describe_repeats
from asc.checkpoint.undoing import Undo
from asc.execution.guest import Guest


class Checkpoint:
    """With `goes_on_here`, the resumed run continues the file's journal. Otherwise that stays as it is."""

    def __init__(self, name: str, goes_on_here: bool) -> None:
        try:
            if not is_checkpoint(name):
                os.stat(name)
                raise ValueError(f"{name} is no checkpoint, or is damaged")
            self.file = RecordFile(name, os.O_RDWR if goes_on_here else os.O_RDONLY)
        except OSError as failure:
            raise ValueError(f"cannot open the checkpoint {name}: {failure.strerror}") from None
        self._goes_on_here, self._owns_file = goes_on_here, True
        self.folder = Folder(os.getcwd())
        self._journal: list[Record] = []
        try:
            self._read()
        except BaseException:
            self.close()
            raise

    def restore(self, guest: Guest, recorder: Recorder, notify: Callable[[str], None]) -> None:
        """Into a guest of `image` that has not begun. No file is changed until all have been checked."""
        process = guest.process
        restore_machine(guest, self._parts["machine"].fields)
        with ExitStack() as stack:
            files = Reopening(process, self._parts["files"].fields, self.folder, stack)
            for record in self._state:
                if record.kind == "memory":
                    load_chunk(process.memory, record.fields, self.file.data(record))
                elif record.kind == "contents":
                    files.add_contents(record.fields["file"], self.file.data(record))
            undo = Undo(
                self.file, self._journal, self.folder, self._parts["saved"].fields, files.stream_paths
            )
            files.check(undo)
            recorder.repeats = {sink: writes for sink, writes in undo.repeats.items() if writes}
            if self._goes_on_here:
                os.ftruncate(self.file.descriptor, self.file.end)
                recorder.journals.append(Journal(self.file, self.folder, notify))
                self._owns_file = False
            if self._journal:
                recorder.note(
                    "undoing",
                    describe_repeats(recorder) | {"paths": list(map(self.folder.relative, undo.paths))},
                )
                undo.perform()
                recorder.note("undone", {})
            files.reopen(recorder, notify)
        self._journal = []

    def close(self) -> None:
        if self._owns_file:
            self._owns_file = False
            self.file.close()

    def _read(self) -> None:
        records = list(self.file.records())
        end = next((index + 1 for index, record in enumerate(records) if record.kind == "saved"), None)
        if end is None:
            raise self.file.damaged()
        self._state, self._journal = records[:end], records[end:]
        self._parts: dict[str, Record] = {record.kind: record for record in self._state}
        run, program = self._parts["run"].fields, self._parts["program"]
        self.is_repeatable: bool = run["repeatable"]
        self.seconds: float = run["seconds"]
        self.image = restore_image(program.fields, self.file.data(program))
        name = run["checkpoint"]  # relative, if it was in the run's folder
        has_moved = not os.path.isabs(name) and self.folder.absolute(name) == os.path.realpath(self.file.name)
        if os.path.isdir(run["folder"]) and not has_moved:
            self.folder = Folder(run["folder"])
