import hashlib

from asc.vm.memory import PAGE, Protection
from asc.vm.state import State

CHUNK = 16 * PAGE


def digest_by_reading_everything(state):
    digest = hashlib.sha256(state.words)
    digest.update(repr([tuple(map(int, mapping)) for mapping in state.memory.mappings]).encode())
    for start, end, _ in state.memory.mappings:
        for address in range(start, end, CHUNK):
            if any(chunk := state.memory.bytes[address : min(end, address + CHUNK)]):
                digest.update(address.to_bytes(8, "little") + chunk)
    return digest.hexdigest()


def test_the_digest_covers_every_byte_and_reads_no_untouched_page():
    state, start, size = State(), 3 * PAGE, 100 * PAGE
    state.memory.map(start, size, Protection.WRITE)
    state.memory.map(start + size, PAGE, Protection.NONE)
    for page, byte in ((0, 1), (2, 2), (15, 3), (16, 4), (50, 0), (99, 5), (100, 6)):
        state.memory.load(start + page * PAGE + 7, bytes([byte]))
    digest = state.digest()
    assert sum(high - low for low, high in state.memory.touched(start, size)) == 6 * PAGE
    assert digest == digest_by_reading_everything(state)
