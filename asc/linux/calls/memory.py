"""Getting, changing and giving back memory."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
from typing import TYPE_CHECKING

from asc.linux.abi import as_int, as_long, error, system_call
from asc.linux.address_space import round_up
from asc.vm.memory import ADDRESS_SPACE, PAGE, Protection

if TYPE_CHECKING:
    from asc.linux.process import Process

MAP_SHARED, MAP_PRIVATE, MAP_FIXED, MAP_ANONYMOUS, MAP_FIXED_NOREPLACE = 0x1, 0x2, 0x10, 0x20, 0x100000
MREMAP_MAYMOVE = 1
MADV_DONTNEED = 4
_PROTECTION_BITS = 0b111
_LOWEST_FIXED_ADDRESS = 0x10000  # as on Linux: null pointers must fault
_COPY_STEP_BYTES = 1 << 20


@system_call(214)
def brk(process: Process, address: int) -> int:
    try:
        process.address_space.set_heap_end(address)
    except OSError:
        return process.address_space.heap_end  # this is how brk says no
    return address


@system_call(222)
def mmap(process: Process, address: int, size: int, bits: int, flags: int, number: int, offset: int) -> int:
    """A mere hint is ignored: the VM is fastest when blocks touch."""
    space, size, protection = process.address_space, round_up(size), Protection(bits & _PROTECTION_BITS)
    if not size or offset % PAGE or as_long(offset) < 0 or not flags & (MAP_SHARED | MAP_PRIVATE):
        raise error(errno.EINVAL)
    host = None if flags & MAP_ANONYMOUS else _file_to_copy(process, number, protection, flags)
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE):
        _check_range(address, size, errno.ENOMEM)
        if address < _LOWEST_FIXED_ADDRESS:
            raise error(errno.EPERM)
        if flags & MAP_FIXED_NOREPLACE and not space.is_free(address, size):
            raise error(errno.EEXIST)
    else:
        address = space.find_place(size)
    space.require_room(size - space.mapped_bytes(address, size))
    process.memory.map(address, size, protection)
    if host is not None:
        _copy_file(process, host, offset, address, size)
    return address


def _file_to_copy(process: Process, number: int, protection: Protection, flags: int) -> int:
    host = process.descriptors[number].host
    if fcntl.fcntl(host, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY:
        raise error(errno.EACCES)
    must_write_back = flags & MAP_SHARED and Protection.WRITE in protection
    if must_write_back or not stat.S_ISREG(os.fstat(host).st_mode):
        raise error(errno.ENODEV)  # as from a file system without mmap; programs then read and write
    return host


def _copy_file(process: Process, host: int, offset: int, address: int, size: int) -> None:
    done = 0
    while data := os.pread(host, min(size - done, _COPY_STEP_BYTES), offset + done):
        process.memory.load(address + done, data)
        done += len(data)


@system_call(215)
def munmap(process: Process, address: int, size: int) -> int:
    if not size:
        raise error(errno.EINVAL)
    _check_range(address, round_up(size), errno.EINVAL)
    process.memory.unmap(address, round_up(size))
    return 0


@system_call(216)
def mremap(process: Process, address: int, old_size: int, new_size: int, flags: int) -> int:
    space, old_size, new_size = process.address_space, round_up(old_size), round_up(new_size)
    if address % PAGE or not old_size or not new_size or as_int(flags) & ~MREMAP_MAYMOVE:
        raise error(errno.EINVAL)
    mapping = process.memory.mapping_at(address)
    if mapping is None or address + old_size > mapping.end:
        raise error(errno.EFAULT)
    growth = new_size - old_size
    if growth <= 0:
        process.memory.unmap(address + new_size, -growth)
    elif space.can_grow_in_place(address + old_size, growth):
        space.extend(address + old_size, growth, mapping.protection)
    elif flags & MREMAP_MAYMOVE:
        space.require_room(growth)
        target = space.find_place(new_size)
        process.memory.map(target, new_size, mapping.protection)
        space.move(address, old_size, target)
        return target
    else:
        raise error(errno.ENOMEM)
    return address


@system_call(226)
def mprotect(process: Process, address: int, size: int, bits: int) -> int:
    _require_mapped(process, address, round_up(size))
    process.memory.protect(address, round_up(size), Protection(bits & _PROTECTION_BITS))
    return 0


@system_call(233)
def madvise(process: Process, address: int, size: int, advice: int) -> int:
    _require_mapped(process, address, round_up(size))
    if as_int(advice) == MADV_DONTNEED:  # allocators count on zeros afterwards; other advice has no effect
        for start, end, protection in process.address_space.within(address, round_up(size)):
            if Protection.WRITE in protection:  # a read-only block may be the copy of a file
                process.memory.map(start, end - start, protection)
    return 0


@system_call(227, 228, 229)  # and mlock, munlock
def msync(process: Process, address: int, size: int) -> int:
    _require_mapped(process, address - address % PAGE, round_up(size + address % PAGE))
    return 0


@system_call(259)
def riscv_flush_icache(process: Process) -> int:
    """The VM notices writes to code by itself."""
    return 0


def _check_range(address: int, size: int, error_if_outside: int) -> None:
    if address % PAGE:
        raise error(errno.EINVAL)
    if address + size > ADDRESS_SPACE:
        raise error(error_if_outside)


def _require_mapped(process: Process, address: int, size: int) -> None:
    _check_range(address, size, errno.ENOMEM)
    if process.address_space.mapped_bytes(address, size) < size:
        raise error(errno.ENOMEM)
