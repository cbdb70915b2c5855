import os
import random
from dataclasses import replace

import pytest

from asc.vm.memory import ADDRESS_SPACE, Protection
from isa.image import Image, ProgramError, ProgramHeaders, Segment
from tests.asc.linux.guest import IMAGE, Guest

WITH_HEADERS = replace(IMAGE, program_headers=ProgramHeaders(0x10040, 3, 56))


def string_at(guest, address):
    return guest.memory.read(address, ADDRESS_SPACE - address).partition(b"\0")[0]


def parse_stack(guest):
    sp = guest.state.x[2]
    words = iter(guest.memory.view(sp, ADDRESS_SPACE - sp).cast("Q"))
    argc = next(words)
    argv = [string_at(guest, pointer) for pointer in iter(words.__next__, 0)]
    environment = [string_at(guest, pointer) for pointer in iter(words.__next__, 0)]
    return argc, argv, environment, {kind: next(words) for kind in iter(words.__next__, 0)}


def test_the_stack_is_laid_out_as_on_linux(new_guest):
    guest = new_guest(WITH_HEADERS, ["one", "", "é"], {"KEY": "a=b"})
    argc, argv, environment, auxiliary = parse_stack(guest)
    assert (argc, argv, environment) == (4, [b"guest", b"one", b"", "é".encode()], [b"KEY=a=b"])
    assert [auxiliary[kind] for kind in (3, 4, 5, 6, 9, 11)] == [0x10040, 56, 3, 4096, 0x10000, os.getuid()]
    assert string_at(guest, auxiliary[31]) == b"guest"
    assert guest.memory.read(auxiliary[25], 16) != bytes(16)
    assert guest.state.x[2] % 16 == 0
    assert guest.state.pc == 0x10000


@pytest.mark.parametrize(
    ("image", "repeatable", "same"),
    [(IMAGE, False, True), (WITH_HEADERS, True, True), (WITH_HEADERS, False, False)],
)
def test_only_a_c_library_starts_with_a_random_state(new_guest, image, repeatable, same):
    first, second = (new_guest(image, repeatable=repeatable).state.digest() for _ in range(2))
    assert (first == second) == same


def test_segments_may_share_a_page(new_guest):
    code = Segment(0x10000, b"c" * 0x1800, 0x1800, writable=False, executable=True)
    data = Segment(0x11800, b"d", 0x1000, writable=True, executable=False)
    guest = new_guest(Image("shared", 0x10000, (code, data)))
    assert guest.memory.read(0x117FF, 3) == b"cd\0"
    assert guest.memory.mappings[:3] == [(0x10000, 0x11000, 5), (0x11000, 0x12000, 7), (0x12000, 0x13000, 3)]


def test_the_image_chooses_the_return_address_and_the_stacks_protection(new_guest):
    guest = new_guest(replace(IMAGE, return_address=0x10002, executable_stack=True))
    assert guest.state.x[1] == 0x10002
    assert Protection.EXECUTE in guest.memory.mapping_at(guest.state.x[2]).protection


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"args": ["a\0b"]}, "NUL"),
        ({"args": ["x" * (3 << 20)]}, "limit is 2,097,152"),
        ({"image": Image("big", 0, (Segment(0x10000, b"", 1 << 40, True, False),))}, "below 16 GiB"),
        ({"image": Image("empty", 0, ())}, "no code"),
    ],
)
def test_what_cannot_start_is_refused_with_its_cause(new_guest, options, cause):
    with pytest.raises(ProgramError, match=cause):
        new_guest(**options)


def test_any_segments_start_or_get_a_clear_error():
    generator, started = random.Random(8), 0
    for _ in range(200):
        sizes = [generator.getrandbits(generator.choice([0, 4, 13, 33, 50])) for _ in range(4)]
        starts = (sizes[0], sum(sizes[:3]))
        segments = [
            Segment(at, b"x"[:size], size, True, True) for at, size in zip(starts, sizes[1::2], strict=True)
        ]

        try:
            guest = Guest(Image("odd", starts[0], tuple(segments)))
        except ProgramError as error:
            assert str(error).startswith("odd: ")
        else:
            started += 1
            guest.process.close()
    assert 0 < started < 200
