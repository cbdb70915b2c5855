"""Getting, changing and giving back memory."""

from __future__ import annotations

import errno
import os
import stat
from typing import TYPE_CHECKING

from asc.linux import host
from asc.linux.abi import as_int, as_long, error, system_call
from asc.linux.address_space import round_up
from asc.linux.calls.files import FALLOC_FL_KEEP_SIZE, FALLOC_FL_PUNCH_HOLE
from asc.linux.mapped_file import END_OF_ANY_FILE
from asc.linux.regions import Region
from asc.vm.memory import ADDRESS_SPACE, PAGE, Protection

if TYPE_CHECKING:
    from asc.linux.process import Process

MAP_SHARED, MAP_PRIVATE, MAP_FIXED, MAP_ANONYMOUS, MAP_FIXED_NOREPLACE = 0x1, 0x2, 0x10, 0x20, 0x100000
MREMAP_MAYMOVE, MREMAP_FIXED = 1, 2
MADV_DONTNEED, MADV_REMOVE, MADV_DONTNEED_LOCKED = 4, 9, 24
MS_ASYNC, MS_INVALIDATE, MS_SYNC = 1, 2, 4
_MOVE_TO_TARGET = MREMAP_MAYMOVE | MREMAP_FIXED
_PROTECTION_BITS = 0b111
_LOWEST_FIXED_ADDRESS = 0x10000  # as on Linux: null pointers must fault
_ZERO_DEVICE = os.makedev(1, 5)


@system_call(214)
def brk(process: Process, address: int) -> int:
    space = process.address_space
    if address >= space.heap_start and (top := round_up(address)) < round_up(space.heap_end):
        process.mappings.release(top, space.heap_top - top)
    try:
        space.set_heap_end(address)
    except OSError:
        return space.heap_end  # this is how brk says no
    return address


@system_call(222)
def mmap(process: Process, address: int, size: int, bits: int, flags: int, number: int, offset: int) -> int:
    """A mere hint is ignored: the VM is fastest when blocks touch."""
    space, size, protection = process.address_space, round_up(size), Protection(bits & _PROTECTION_BITS)
    if not size or offset % PAGE or as_long(offset) < 0 or not flags & (MAP_SHARED | MAP_PRIVATE):
        raise error(errno.EINVAL)
    descriptor = None if flags & MAP_ANONYMOUS else _file_to_map(process, number, protection, flags)
    if offset + size >= END_OF_ANY_FILE:
        raise error(errno.EOVERFLOW if size <= ADDRESS_SPACE else errno.ENOMEM)
    if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE):
        _check_fixed(address, size)
        if flags & MAP_FIXED_NOREPLACE and not space.is_free(address, size):
            raise error(errno.EEXIST)
    else:
        address = space.find_place(size)
    space.require_room(size - space.mapped_bytes(address, size))
    region = Region(address, address + size, protection, is_shared=bool(flags & MAP_SHARED))
    if descriptor is not None:
        may_write = not region.is_shared or host.access_mode(descriptor) == os.O_RDWR
        region = region._replace(
            file=process.mappings.open_file(descriptor), offset=offset, may_write=may_write
        )
    process.mappings.map(region)
    return address


def _file_to_map(process: Process, number: int, protection: Protection, flags: int) -> int | None:
    """The host's descriptor, or None for /dev/zero, which is anonymous memory."""
    file = process.descriptors[number]
    host.require_mappable(file.host, protection, MAP_SHARED if flags & MAP_SHARED else MAP_PRIVATE)
    status = os.fstat(file.host)
    if stat.S_ISCHR(status.st_mode) and status.st_rdev == _ZERO_DEVICE:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise error(errno.ENODEV)
    return file.host


@system_call(215)
def munmap(process: Process, address: int, size: int) -> int:
    if not size:
        raise error(errno.EINVAL)
    _check_range(address, round_up(size), errno.EINVAL)
    process.mappings.unmap(address, round_up(size))
    return 0


@system_call(216)
def mremap(process: Process, address: int, old_size: int, new_size: int, flags: int, target: int) -> int:
    space, mappings = process.address_space, process.mappings
    old_size, new_size, flags = round_up(old_size), round_up(new_size), as_int(flags)
    if address % PAGE or not old_size or not new_size or flags not in (0, MREMAP_MAYMOVE, _MOVE_TO_TARGET):
        raise error(errno.EINVAL)
    parts = [region for region, _ in mappings.describe(address, old_size)]
    if sum(part.size for part in parts) < old_size or len({part.protection for part in parts}) > 1:
        raise error(errno.EFAULT)
    growth, kept, protection = new_size - old_size, min(old_size, new_size), parts[0].protection
    if flags & MREMAP_FIXED:
        _check_fixed(target, new_size)
        if target < address + old_size and address < target + new_size:
            raise error(errno.EINVAL)
        space.require_room(growth - space.mapped_bytes(target, new_size))
    elif growth <= 0 or space.can_grow_in_place(address + old_size, growth):
        target = address
    elif flags & MREMAP_MAYMOVE:
        space.require_room(growth)
        target = space.find_place(new_size)
    else:
        raise error(errno.ENOMEM)
    if growth < 0:
        mappings.unmap(address + new_size, -growth)
    if target != address:
        mappings.map(Region(target, target + new_size, protection))
        mappings.move(address, kept, target)
    elif growth > 0:
        space.extend(address + old_size, growth, protection)
    if growth > 0:
        mappings.grow(target + old_size, growth)
    return target


@system_call(226)
def mprotect(process: Process, address: int, size: int, bits: int) -> int:
    _require_mapped(process, address, round_up(size))
    process.mappings.protect(address, round_up(size), Protection(bits & _PROTECTION_BITS))
    return 0


@system_call(233)
def madvise(process: Process, address: int, size: int, advice: int) -> int:
    """Only the advice that changes bytes has an effect."""
    _require_mapped(process, address, size := round_up(size))
    if as_int(advice) in (MADV_DONTNEED, MADV_DONTNEED_LOCKED):
        process.mappings.discard(address, size)
    elif as_int(advice) == MADV_REMOVE:
        for region, _ in list(process.mappings.describe(address, size)):
            _remove(process, region)
    return 0


def _remove(process: Process, region: Region) -> None:
    if not (region.is_shared and region.may_write):
        raise error(errno.EACCES if region.file else errno.EINVAL)
    if region.file is None:
        process.memory.zero(region.start, region.size)
        return
    descriptor, mode = region.file.descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE
    change = descriptor, region.offset, region.offset + region.size
    with process.mappings.changing(*change), process.observer.overwriting(*change):
        host.call("fallocate", descriptor, mode, region.offset, region.size)


@system_call(227)
def msync(process: Process, address: int, size: int, flags: int) -> int:
    """The guest's stores have reached the file before any call begins."""
    if as_int(flags) & ~MS_INVALIDATE not in (0, MS_ASYNC, MS_SYNC):
        raise error(errno.EINVAL)
    _require_mapped(process, address, round_up(size))
    process.mappings.synchronize(address, round_up(size), to_disk=bool(flags & MS_SYNC))
    return 0


@system_call(228, 229, 284)  # and munlock, mlock2
def mlock(process: Process, address: int, size: int) -> int:
    _require_mapped(process, address - address % PAGE, round_up(size + address % PAGE))
    return 0


@system_call(230, 231)  # and munlockall
def mlockall(process: Process) -> int:
    return 0


@system_call(232)
def mincore(process: Process, address: int, size: int, result_address: int) -> int:
    _require_mapped(process, address, round_up(size))
    process.memory.write(result_address, b"\1" * (round_up(size) // PAGE))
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


def _check_fixed(address: int, size: int) -> None:
    _check_range(address, size, errno.ENOMEM)
    if address < _LOWEST_FIXED_ADDRESS:
        raise error(errno.EPERM)


def _require_mapped(process: Process, address: int, size: int) -> None:
    _check_range(address, size, errno.ENOMEM)
    if process.address_space.mapped_bytes(address, size) < size:
        raise error(errno.ENOMEM)
