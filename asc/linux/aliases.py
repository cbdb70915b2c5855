"""Pages of a file that are mapped twice. A store through one mapping must show in the other at once.

Between system calls, either all mappings of such a page can be read, or one can be written and the others
cannot be touched. An access that needs more faults, the copies are brought in step, and it is tried again.
"""

from operator import attrgetter

from asc.linux.address_space import round_up
from asc.linux.mapped_file import MappedFile
from asc.linux.regions import Region
from asc.vm.memory import PAGE, Protection, merge_ranges

_BLOCKS = 64  # a range changes hands in at most this many parts, since each is a mapping for the VM


def aliased_ranges(mapped: MappedFile) -> list[tuple[int, int]]:
    """The ranges of the file that two shared regions show, one of which can be written."""
    ranges = []
    shown_end = writable_end = 0
    for region in sorted((each for each in mapped.regions if each.is_shared), key=attrgetter("offset")):
        end = region.offset + region.size
        if region.offset < (reach := shown_end if region.writes_to_file else writable_end):
            ranges.append((region.offset, min(end, reach)))
        shown_end = max(shown_end, end)
        if region.writes_to_file:
            writable_end = max(writable_end, end)
    return merge_ranges(ranges)


def open_all(mapped: MappedFile) -> None:
    """For a system call, which does not fault."""
    for start, end in aliased_ranges(mapped):
        for part in mapped.parts(start, end):
            mapped.protect(part, part.protection)


def make_read_only(mapped: MappedFile) -> None:
    for start, end in aliased_ranges(mapped):
        _hand_over(mapped, start, end, writer=None)


def admit(mapped: MappedFile, region: Region, access: Protection, page_only: bool) -> None:
    """Allow an access to the start of a region."""
    size = mapped.size
    mapped.write_back()
    if mapped.size != size:  # new pages come with all their rights
        make_read_only(mapped)
    for start, end in aliased_ranges(mapped):
        if start <= region.offset < end:
            step = PAGE if page_only else round_up((end - start) // _BLOCKS)
            low = region.offset - (region.offset - start) % step
            _hand_over(mapped, low, min(end, low + step), region if access is Protection.WRITE else None)


def _hand_over(mapped: MappedFile, start: int, end: int, writer: Region | None) -> None:
    for part in mapped.parts(start, end):
        if not part.is_shared or not part.protection:
            continue
        if writer is None:
            mapped.protect(part, part.protection & Protection.EXECUTE | Protection.READ)
        else:
            mapped.protect(
                part, part.protection if part.start <= writer.start < part.end else Protection.NONE
            )
