"""The stack that Linux gives a new process: argc, argv, the environment and the auxiliary vector."""

import os
from array import array
from collections.abc import Mapping, Sequence

from asc.linux.address_space import DEFAULT_STACK_BYTES, STACK_TOP
from asc.linux.world import CLOCK_TICKS, World
from asc.vm.memory import PAGE, Memory
from isa.image import Image, ProgramError

AT_NULL, AT_PHDR, AT_PHENT, AT_PHNUM, AT_PAGESZ, AT_BASE, AT_FLAGS, AT_ENTRY = 0, 3, 4, 5, 6, 7, 8, 9
AT_UID, AT_EUID, AT_GID, AT_EGID, AT_HWCAP, AT_CLKTCK = 11, 12, 13, 14, 16, 17
AT_SECURE, AT_RANDOM, AT_EXECFN = 23, 25, 31

MAX_ARGUMENT_BYTES = DEFAULT_STACK_BYTES // 4  # as on Linux
_EXTENSIONS = sum(1 << ord(letter) - ord("a") for letter in "imafdc")
_SEED_BYTES = 16
_WORD = 8
_STACK_ALIGNMENT = 16


def build_stack(
    memory: Memory,
    image: Image,
    args: Sequence[str],
    environment: Mapping[str, str],
    world: World,
    stack_limit: int,
) -> int:
    """Fill the top of the stack, and return the stack pointer."""
    argv = [image.name, *args]
    variables = [f"{name}={value}" for name, value in environment.items()]
    strings = encode_strings([*argv, *variables, image.name], min(MAX_ARGUMENT_BYTES, stack_limit // 2))

    text = b"".join(strings)
    text_address = address = STACK_TOP - _WORD - len(text)
    pointers = []
    for string in strings:
        pointers.append(address)
        address += len(string)
    memory.write(text_address, text)

    # Only a C library uses the seed. Left at zero, it lets an assembly program end in one state every time.
    seed_address = text_address - _SEED_BYTES
    if image.program_headers:
        memory.write(seed_address, world.random_bytes(_SEED_BYTES))

    table = array("Q", [len(argv), *pointers[: len(argv)], 0, *pointers[len(argv) : -1], 0])
    for pair in _auxiliary_vector(image, seed_address, name_address=pointers[-1]).items():
        table.extend(pair)
    stack_pointer = (seed_address - _WORD * len(table)) & -_STACK_ALIGNMENT
    memory.write(stack_pointer, table.tobytes())
    return stack_pointer


def encode_strings(texts: Sequence[str], limit: int = MAX_ARGUMENT_BYTES) -> list[bytes]:
    strings = [os.fsencode(text) + b"\0" for text in texts]
    if any(b"\0" in string[:-1] for string in strings):
        raise ProgramError("an argument or environment variable cannot contain a NUL character")
    if (size := sum(len(string) + _WORD for string in strings)) > limit:
        raise ProgramError(
            f"the arguments and environment take {size:,} bytes, and the limit is {limit:,}; "
            "pass large input in a file or on stdin"
        )
    return strings


def _auxiliary_vector(image: Image, seed_address: int, name_address: int) -> dict[int, int]:
    headers_address, header_count, header_size = image.program_headers or (0, 0, 0)
    return {
        AT_HWCAP: _EXTENSIONS,
        AT_PAGESZ: PAGE,
        AT_CLKTCK: CLOCK_TICKS,
        AT_PHDR: headers_address,
        AT_PHENT: header_size,
        AT_PHNUM: header_count,
        AT_BASE: 0,
        AT_FLAGS: 0,
        AT_ENTRY: image.entry,
        AT_UID: os.getuid(),
        AT_EUID: os.geteuid(),
        AT_GID: os.getgid(),
        AT_EGID: os.getegid(),
        AT_SECURE: 0,
        AT_RANDOM: seed_address,
        AT_EXECFN: name_address,
        AT_NULL: 0,
    }
