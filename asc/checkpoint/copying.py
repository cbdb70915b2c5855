"""A checkpoint that goes straight into another guest of this process."""

import json
import os
from contextlib import ExitStack

from asc.checkpoint.host_files import Folder
from asc.checkpoint.journal import Recorder
from asc.checkpoint.machine import describe_machine, load_chunk, memory_chunks, restore_machine
from asc.checkpoint.open_files import OpenFiles
from asc.checkpoint.reopening import Reopening
from asc.execution.guest import Guest


def copy_guest(source: Guest, target: Guest) -> None:
    """The target is of the same program, and has not begun. The output of both is captured."""
    recorder = Recorder(Folder(os.getcwd()), captures=True)
    source.process.mappings.write_back()
    files = OpenFiles(source.process, recorder)
    # Through JSON, as in a file, so that the two share nothing.
    machine, descriptions = json.loads(json.dumps([describe_machine(source), files.fields]))
    restore_machine(target, machine)
    with ExitStack() as stack:
        reopening = Reopening(target.process, descriptions, recorder.folder, stack)
        for fields, data in memory_chunks(source.process.memory):
            load_chunk(target.process.memory, fields, bytes(data))
        for fields, data in files.contents():
            reopening.add_contents(fields["file"], data)
        reopening.reopen(recorder, notify=lambda _: None)
    target.exit_code, target.fault = source.exit_code, source.fault
