import random
from collections import deque

import pytest

from cluster import Message
from cluster.framing import BATCH_BYTES, HEADER, Decoder, Outbox
from cluster.wire import CLOSE, Parcel

SIZES = [0, 1, 100, *(BATCH_BYTES - HEADER.size + step for step in (-1, 0, 1)), 3 * BATCH_BYTES]


def carry(pieces, cut=None):
    inbox = deque()
    decoder = Decoder(inbox)
    for piece in pieces:
        while piece:
            count = min(cut(piece), len(decoder.space())) if cut else len(piece)
            decoder.space()[:count] = piece[:count]
            decoder.filled(count)
            piece = piece[count:]
    assert not decoder.busy
    return list(inbox)


def filled(messages):
    outbox = Outbox()
    for message in messages:
        outbox.add(Parcel.of(*message))
    return outbox


def drain(outbox):
    while outbox.size:
        yield b"".join(outbox.take(2 * BATCH_BYTES))


@pytest.mark.parametrize("seed", range(5))
def test_messages_survive_whole_pieces_and_any_cuts(seed):
    rng = random.Random(seed)
    messages = [Message(tag % 3, tag, rng.randbytes(rng.choice(SIZES))) for tag in range(60)]

    def cut(piece):
        return min(len(piece), rng.choice([1, 7, 5000, 10**6]))

    assert carry(drain(filled(messages))) == messages
    assert carry([memoryview(b"".join(drain(filled(messages))))], cut) == messages


def test_discarding_keeps_a_begun_message_and_controls():
    begun, control = Message(0, 1, b"x" * 2 * BATCH_BYTES), Message(0, CLOSE, b"")
    outbox = filled([begun, Message(0, 2, b"dropped"), control])
    (header,) = outbox.take(BATCH_BYTES)
    outbox.discard()
    assert carry([header, *drain(outbox)]) == [begun, control]
