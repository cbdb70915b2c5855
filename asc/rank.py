"""The loop in which a rank serves the main VM, with entries and in place."""

import sys
from collections import deque

from asc.inplace.invitation import Invitation
from asc.inplace.worker import Attendant
from asc.kernels.loader import Kernels, kernel_source
from asc.speculation.gathering import Gatherer, Report
from asc.speculation.merging import Merger
from asc.speculation.messages import Round, Tag, pack_words, unpack_words
from asc.speculation.shelves import FILE_BYTES, Shelf
from asc.speculation.worker import Worker
from asc.vm.layout import Form
from asc.vm.machine import interpreter_code
from asc.vm.shared_file import SharedFile
from cluster import Link, Message


class _Server:
    """Takes messages in order, except that cuts and other workers' reports take effect at once."""

    def __init__(self, link: Link, first: Message, kernels: Kernels) -> None:
        self._link, self._waiting = link, deque([first])
        self._worker = Worker(kernels)
        may_share = self._worker.replica.may_view and SharedFile.may_hold(FILE_BYTES)
        self._file = SharedFile.create(FILE_BYTES) if may_share else None
        self._gatherer = Gatherer(link, Merger(kernels), Shelf(self._file) if self._file else None)
        self._attendant = Attendant(kernels, link.worker, self._has_message)
        self._round = self._cut = -1
        if first.tag == Tag.INVITATION:  # the main VM can then invite it as soon as it is ready
            self.serve_next()

    def announce(self) -> None:
        self._link.send(Tag.READY, pack_words(*self._file.handle) if self._file else b"")

    def serve_next(self) -> None:
        while not self._waiting:
            self._fetch(None)
        _, tag, payload = self._waiting.popleft()
        if tag == Tag.ROUND:
            self._run(Round.unpack(payload))
        elif tag == Tag.EXPERIMENT:
            self._round = sys.maxsize  # which no cut reaches
            self._link.send(Tag.ANSWER, self._worker.answer(payload, self._is_cut))
        elif tag == Tag.INVITATION:
            self._attendant.answer(Invitation.unpack(payload))
        else:
            self._worker.take(tag, payload)

    def _run(self, round: Round) -> None:
        if (row := round.row_of(self._link.worker)) is not None:
            self._round = round.number
            self._gatherer.add_own(round, row, self._worker.speculate(round.job(row), self._is_cut))

    def _is_cut(self) -> bool:
        self._fetch_all()
        return self._round <= self._cut

    def _has_message(self) -> bool:
        self._fetch_all()
        return bool(self._waiting)

    def _fetch_all(self) -> None:
        while self._fetch(0):
            pass

    def _fetch(self, timeout: float | None) -> bool:
        if (message := self._link.receive(timeout)) is None:
            return False
        if message.tag == Tag.REPORT:
            self._gatherer.add(Report.unpack(message.payload))
        elif message.tag in (Tag.CUT, Tag.RECALL):
            number = unpack_words(message.payload)[0]
            self._cut = max(self._cut, number)
            if message.tag == Tag.RECALL:
                self._gatherer.recall(number)
        else:
            self._waiting.append(message)
        return True


def serve(link: Link) -> None:
    first = link.receive(None)  # not before it is wanted: a launcher starts ranks even for a short program
    assert first
    server = _Server(link, first, kernel_source().wait())
    interpreter_code(Form.TRACKED)
    server.announce()
    while True:
        server.serve_next()
