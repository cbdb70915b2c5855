"""The message by which the main VM asks a worker to serve it in place."""

import marshal
from typing import NamedTuple

from asc.speculation.entry import Buffer
from asc.vm.memory import Mapping, Protection
from asc.vm.shared_file import Handle


class Invitation(NamedTuple):
    memory: Handle
    mailbox: Handle
    job_count: int
    session: int = 0  # 0 only asks whether the worker is on this host
    code_version: int = 0
    code: tuple[Mapping, ...] = ()  # the executable mappings that cannot be written
    translations: bytes = b""  # empty if the worker has the latest

    def pack(self) -> bytes:
        code = [tuple(map(int, mapping)) for mapping in self.code]
        return marshal.dumps((tuple(self.memory), tuple(self.mailbox), *self[2:5], code, self.translations))

    @classmethod
    def unpack(cls, packed: Buffer) -> "Invitation":
        memory, mailbox, job_count, session, code_version, code, translations = marshal.loads(packed)
        mappings = tuple(Mapping(start, end, Protection(kind)) for start, end, kind in code)
        return cls(
            Handle(*memory), Handle(*mailbox), job_count, session, code_version, mappings, translations
        )
