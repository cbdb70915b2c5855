"""When a guest is saved, and how a new checkpoint takes the place of the last."""

import os
import shlex
import signal
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cached_property

from asc.checkpoint.host_files import Folder
from asc.checkpoint.journal import Journal, Recorder
from asc.checkpoint.machine import describe_machine, memory_chunks
from asc.checkpoint.open_files import OpenFiles
from asc.checkpoint.program import describe_image
from asc.checkpoint.records import Fields, RecordFile, is_checkpoint
from asc.execution.guest import Guest
from asc.linux import host
from asc.linux.abi import Ended
from asc.linux.calls.files import FALLOC_FL_KEEP_SIZE
from asc.linux.relay import Relay, can_catch_signals

DEFAULT_SECONDS = 600.0
LONGEST_JOURNAL = 500_000  # records; a save comes early rather than let a resumed run read more
_JOURNAL_RESERVE_BYTES = 1 << 20  # so that the journal outlasts the disk's filling up
_DRAFT_SUFFIX = ".saving"


class Saver:
    """Saves a guest now and then, and on SIGTERM."""

    def __init__(
        self, guest: Guest, recorder: Recorder, name: str, seconds: float, notify: Callable[[str], None]
    ) -> None:
        self._guest, self._recorder, self._seconds, self._notify = guest, recorder, seconds, notify
        self._name, self._path = name, os.path.realpath(name)
        self._relay: Relay | None = None
        self._is_terminated = False
        self.has_suspended = False
        self._disk = ThreadPoolExecutor(1)
        self._commit: Future[None] | None = None
        self._plan()
        guest.process.observe(recorder)
        guest.after_pause, guest.process.wants_pause = self._look, self._is_due

    def heed_termination(self, relay: Relay) -> None:
        if can_catch_signals():
            self._relay = relay
            relay.divert(signal.SIGTERM, lambda: setattr(self, "_is_terminated", True))

    def save(self) -> bool:
        """Write a new checkpoint. It reaches the disk and takes its name while the guest runs on."""
        self._finish_commit()
        try:
            journal = Journal(self._write_draft(), self._recorder.folder, self._notify)
        except (OSError, ValueError) as failure:
            self._report(failure)
            return False
        finally:
            self._plan()
        self._recorder.journals.append(journal)
        self._commit = self._disk.submit(self._put_in_place, journal.file, list(self._recorder.unsynced))
        self._recorder.unsynced.clear()
        return True

    def close(self) -> None:
        guest = self._guest
        guest.after_pause = None
        try:
            self._finish_commit()
            if guest.process.ending and not self.has_suspended:
                self._recorder.note("ended", {})
        finally:
            self._disk.shutdown()
            while self._recorder.journals:
                self._recorder.journals.pop().file.close()

    def _plan(self) -> None:
        journals = self._recorder.journals
        self._due, self._saved_at = time.monotonic() + self._seconds, self._guest.state.instructions
        self._longest = {journal: journal.length + LONGEST_JOURNAL for journal in journals}

    def _is_due(self) -> bool:
        """A guest that is still waiting in the same call is not saved again."""
        if self._is_terminated:
            return True
        if self._commit and self._commit.done():
            self._finish_commit()
        is_time = time.monotonic() >= self._due or any(
            journal.length > self._longest.get(journal, LONGEST_JOURNAL)
            for journal in self._recorder.journals
        )
        return is_time and not self._commit and self._guest.state.instructions > self._saved_at + 1

    def _look(self) -> None:
        if not self._is_due():
            return
        if not self._is_terminated:
            self.save()
        elif self.save() and self._finish_commit():
            self.has_suspended = True
            advice = f"saved on SIGTERM; go on with: asc-run --resume {shlex.quote(self._name)}"
            self._guest.process.ending = Ended(128 + signal.SIGTERM, advice)
        elif self._relay:  # the program may yet save itself
            self._is_terminated = False
            self._relay.pass_on(signal.SIGTERM)

    @cached_property
    def _program(self) -> tuple[Fields, bytes]:
        return describe_image(self._guest.image)

    def _write_draft(self) -> RecordFile:
        guest, recorder = self._guest, self._recorder
        guest.process.mappings.write_back()
        files = OpenFiles(guest.process, recorder)
        require_room(self._name, self._path, [journal.file for journal in recorder.journals])
        with suppress(FileNotFoundError):
            os.unlink(self._path + _DRAFT_SUFFIX)
        draft = RecordFile(self._path + _DRAFT_SUFFIX, os.O_RDWR | os.O_CREAT | os.O_EXCL)
        try:
            draft.begin()
            draft.append("run", self._describe_run(recorder.folder))
            draft.append("program", *self._program)
            draft.append("machine", describe_machine(guest))
            draft.append("files", files.fields)
            draft.append_all("contents", files.contents())
            draft.append_all("memory", memory_chunks(guest.process.memory))
            draft.append("saved", describe_repeats(recorder))
        except BaseException:
            _discard(draft)
            raise
        with suppress(OSError):
            host.call("fallocate", draft.descriptor, FALLOC_FL_KEEP_SIZE, draft.end, _JOURNAL_RESERVE_BYTES)
        return draft

    def _describe_run(self, folder: Folder) -> Fields:
        return {
            "repeatable": self._guest.process.is_repeatable,
            "seconds": self._seconds,
            "folder": folder.path,
            "checkpoint": folder.relative(self._path),
        }

    def _put_in_place(self, draft: RecordFile, outputs: Iterable[str]) -> None:
        """After a crash of the host, the checkpoint must not be ahead of the guest's files."""
        for path in outputs:
            _sync(path)
        os.fsync(draft.descriptor)
        os.rename(draft.name, self._path)
        _sync(os.path.dirname(self._path))

    def _finish_commit(self) -> bool:
        """Wait for the new checkpoint, if there is one, and say whether it is in place."""
        if not self._commit:
            return False
        failure, journals = self._commit.exception(), self._recorder.journals
        self._commit = None
        if failure:
            _discard(journals.pop().file)
            self._report(failure)
        elif len(journals) > 1:
            journals.pop(0).file.close()
        return not failure

    def _report(self, failure: BaseException) -> None:
        self._notify(f"cannot save the checkpoint {self._name}, so any earlier one stays: {failure}")


def describe_repeats(recorder: Recorder) -> Fields:
    return {"repeats": [[sink, list(writes)] for sink, writes in recorder.repeats.items()]}


def require_room(name: str, path: str, own: Iterable[RecordFile] = ()) -> None:
    """Refuse to put a checkpoint where it would destroy another file, or the checkpoint of a live run."""
    if not os.path.basename(name) or not os.access(os.path.dirname(path) + "/", os.W_OK | os.X_OK):
        raise ValueError(f"cannot write the checkpoint {name!r}: its folder is missing or read-only")
    for shown, target in ((name, path), (name + _DRAFT_SUFFIX, path + _DRAFT_SUFFIX)):
        if os.path.lexists(target) and not any(os.path.samefile(file.descriptor, target) for file in own):
            is_blank_draft = target != path and os.path.isfile(target) and not os.path.getsize(target)
            if not is_blank_draft and not is_checkpoint(target):
                raise ValueError(
                    f"{shown} is in the way, and is no checkpoint; move it, or choose another name"
                )
            RecordFile(target, os.O_RDONLY).close()


def _discard(draft: RecordFile) -> None:
    draft.close()
    with suppress(OSError):
        os.unlink(draft.name)


def _sync(path: str) -> None:
    with suppress(OSError), ExitStack() as stack:  # the guest may have removed it, or put a FIFO there
        if os.path.isfile(path) or os.path.isdir(path):
            stack.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            os.fsync(descriptor)
