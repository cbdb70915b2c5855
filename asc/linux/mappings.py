"""What the guest's mappings show, as they are made, moved, protected and discarded."""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import islice

from asc.linux import aliases, host
from asc.linux.abi import error
from asc.linux.address_space import AddressSpace
from asc.linux.backing_file import BackingFile
from asc.linux.mapped_file import MappedFile
from asc.linux.observer import Observer
from asc.linux.regions import Region, Regions
from asc.vm.memory import PAGE, Mapping, Protection
from asc.vm.state import State
from isa.image import Image, ProgramError

MOST_OPEN_FILES = 128  # a mapping takes no descriptor on Linux, so a guest may have thousands
_POLLED_FILES = 4  # for changes by other processes, after each call
_LONGEST_ACCESS = 8
_MOST_FAULTS = 8  # of one instruction; more mean that it takes a page away from itself
_NO_CHANGE = nullcontext()


class PastEndOfFile(Exception):
    """Its argument is the name of the mapped file."""


class Mappings:
    def __init__(self, state: State, space: AddressSpace, image: Image) -> None:
        self._state, self._memory, self._space, self._image = state, state.memory, space, image
        self.regions = Regions()
        self.observer = Observer()
        self.files: dict[tuple[int, int], MappedFile] = {}
        # Some of those, each as an ordered set, so that a call costs little however many there are.
        self._open: dict[MappedFile, None] = {}
        self._writable: dict[MappedFile, None] = {}
        self._aliased: dict[MappedFile, None] = {}
        self._faulted_at, self._faults = -1, 0
        for start, end, protection in space.within(0, space.heap_start):
            self.regions.add(Region(start, end, protection, offset=start))

    def open_file(self, descriptor: int) -> BackingFile:
        """The file for a new region."""
        if mapped := self.find(descriptor):
            mapped.file.reach_through(descriptor)
            mapped.notice_changes()
        else:
            file = BackingFile(descriptor)
            regions = self.regions.of_file[file] = set[Region]()
            mapped = self.files[file.identity] = MappedFile(self._memory, file, regions, self.observer)
        if mapped not in self._open:
            self._make_room()
            self._open[mapped] = None
        return mapped.file

    def _make_room(self) -> None:
        for mapped in self._open if len(self._open) >= MOST_OPEN_FILES else ():
            if (
                not any(each.is_shared and each.may_write for each in mapped.regions)
                and mapped.file.can_reopen()
            ):
                mapped.file.close()
                del self._open[mapped]
                return

    def map(self, region: Region) -> None:
        """Here a private region without a file is anonymous memory."""
        self.release(region.start, region.size)
        self._memory.map(region.start, region.size, region.protection)
        if region.file or region.is_shared:
            self._add(region)

    def adopt(self, region: Region) -> None:
        """Add a region whose memory is mapped and filled already."""
        self.regions.add(region)
        if region.file:
            self._mapped(region.file).adopt(region)
            self._classify(self._mapped(region.file))

    def unmap(self, start: int, size: int) -> None:
        self.release(start, size)
        self._memory.unmap(start, size)

    def release(self, start: int, size: int) -> list[Region]:
        """Let go of a range that is about to be unmapped, and return what was in it."""
        regions = self.regions.cut(start, start + size)
        for region in regions:
            if region.file:
                self._mapped(region.file).forget(region)
        return regions

    def grow(self, end: int, size: int) -> None:
        """Let the fresh pages after a mapping show what comes next."""
        for region in self.regions.within(end - PAGE, end):
            if region.file:
                self._mapped(region.file).notice_changes()
            if region.file or region.is_shared:
                self._add(region.at(end, end + size))

    def move(self, source: int, size: int, target: int) -> None:
        regions = self.release(source, size)
        self._space.move(source, size, target)
        for region in regions:
            moved = region._replace(start=region.start + target - source, end=region.end + target - source)
            self._add(moved, keeps_bytes=not moved.writes_to_file)

    def protect(self, start: int, size: int, protection: Protection) -> None:
        regions = self.regions.within(start, start + size)
        if Protection.WRITE in protection and not all(region.may_write for region in regions):
            raise error(errno.EACCES)
        self._memory.protect(start, size, protection)
        for region in self.regions.cut(start, start + size):
            changed = region._replace(protection=protection)
            if region.file and not changed.writes_to_file:
                self._mapped(region.file).forget(region)
            self._add(changed, keeps_bytes=region.writes_to_file or not changed.writes_to_file)

    def discard(self, start: int, size: int) -> None:
        """Private pages go back to what they held when they were mapped."""
        for region, is_anonymous in list(self.describe(start, size)):
            if region.file and not region.is_shared:
                self._mapped(region.file).fill(region)
            elif not region.is_shared:
                self._memory.map(region.start, region.size, region.protection)
                for segment in () if is_anonymous else self._image.segments:
                    low = max(0, region.offset - segment.address)
                    if data := segment.data[low : max(0, region.offset + region.size - segment.address)]:
                        self._memory.load(region.address_of(segment.address + low), data)

    def describe(self, start: int, size: int) -> Iterator[tuple[Region, bool]]:
        """All mapped parts of a range as the guest knows them, and whether each is private and anonymous."""
        end = start + size
        for region in [*self.regions.within(start, end), Region(end, end, Protection.NONE)]:
            if start < region.start:
                yield from ((Region(*each), True) for each in self._space.within(start, region.start - start))
            if region.size:
                yield region, False
            start = region.end

    def write_back(self) -> None:
        for mapped in self._writable:
            mapped.write_back()

    def before_call(self) -> None:
        self.write_back()
        for mapped in self._aliased:
            aliases.open_all(mapped)

    def after_call(self) -> None:
        if not self.files:
            return
        while self.regions.changed_files:
            self._classify(self._mapped(self.regions.changed_files.pop()))
        for mapped in list(islice(self._open, _POLLED_FILES)):
            self._open[mapped] = self._open.pop(mapped)  # which makes it the last
            mapped.poll()
        for mapped in self._aliased:
            mapped.write_back()
            aliases.make_read_only(mapped)

    def _classify(self, mapped: MappedFile) -> None:
        is_writable = any(region.writes_to_file for region in mapped.regions)
        for group, belongs in (
            (self._writable, is_writable),
            (self._aliased, aliases.aliased_ranges(mapped)),
        ):
            if belongs:
                group[mapped] = None
            else:
                group.pop(mapped, None)
        if not mapped.regions:
            del self.regions.of_file[mapped.file], self.files[mapped.file.identity]
            self._open.pop(mapped, None)
            mapped.file.close()

    def changing(self, file: int | bytes, start: int, end: int) -> AbstractContextManager[None]:
        """Around a call that changes this range of a host's file, or its size."""
        mapped = self.find(file)
        return mapped.changing(start, end) if mapped else _NO_CHANGE

    def notice_changes(self, descriptor: int) -> None:
        if mapped := self.find(descriptor):
            mapped.notice_changes()

    def find(self, file: int | bytes) -> MappedFile | None:
        return self.files.get(host.identity(file)) if self.files else None

    def take_in_other_processes(self) -> None:
        for mapped in self._open:
            mapped.notice_changes()
            mapped.compare()

    def synchronize(self, start: int, size: int, to_disk: bool) -> None:
        for region in self.regions.within(start, start + size):
            if region.file and region.is_shared:
                self._mapped(region.file).notice_changes()
                self._mapped(region.file).refresh(region.offset, region.offset + region.size)
                if to_disk and region.may_write:
                    os.fdatasync(region.file.descriptor)

    def admit(self, address: int, access: Protection) -> bool:
        """Allow an access that has faulted, if the guest has the right to it."""
        for page in (address & -PAGE, address + _LONGEST_ACCESS - 1 & -PAGE):
            if not _allows(self._memory.mapping_at(page), access):
                for region in self.regions.within(page, page + PAGE):
                    if region.file and _allows(region, access):
                        self._admit(self._mapped(region.file), region, access)
                        return True
                break
        return False

    def _admit(self, mapped: MappedFile, page: Region, access: Protection) -> None:
        name = os.fsdecode(mapped.file.name)
        if page.offset >= mapped.size:
            mapped.write_back()
            mapped.notice_changes()
            aliases.make_read_only(mapped)
            if page.offset >= mapped.size:
                raise PastEndOfFile(name)
        self._faults = self._faults + 1 if self._faulted_at == self._state.instructions else 1
        self._faulted_at = self._state.instructions
        if self._faults > _MOST_FAULTS:
            raise ProgramError(
                f"one instruction of the program uses the same page of {name} through two mappings, which is "
                f"not supported; make the mappings larger than a page\n"
                f"  from {self._image.locate(self._state.pc)}"
            )
        aliases.admit(mapped, page, access, page_only=self._faults > 1)

    def close(self) -> None:
        files, self.files = self.files, {}
        with ExitStack() as stack:  # which goes on if one file cannot be written
            for mapped in files.values():
                stack.callback(mapped.file.close)
                stack.callback(mapped.write_back)

    def _mapped(self, file: BackingFile) -> MappedFile:
        return self.files[file.identity]

    def _add(self, region: Region, keeps_bytes: bool = False) -> None:
        if region.file and keeps_bytes:
            self._mapped(region.file).protect(region, region.protection)
        elif region.file:
            self._mapped(region.file).fill(region)
        self.regions.add(region)


def _allows(mapping: Mapping | Region | None, access: Protection) -> bool:
    """Any right includes reading."""
    rights = mapping.protection if mapping else Protection.NONE
    return bool(rights if access is Protection.READ else rights & access)
