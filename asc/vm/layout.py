"""Where everything lies in a machine's arena: one sparse mapping that Python and native code share.

Native code holds a single pointer, the arena's start, and reaches the rest at constant offsets.
"""

from enum import IntEnum

from asc.vm.placeholders import Kind, derived, is_placeholder, parts

PAGE_BITS = 12
PAGE = 1 << PAGE_BITS
GROUP_BITS = 9  # a group is 512 pages
ADDRESS_SPACE = 1 << 36
WORD_MASK = (1 << 64) - 1

# The control block, in words. Registers come first: x0-x31, then f0-f31, as in a register mask.
REGISTERS = 64
FLOAT_REGISTERS = 32
RA, SP, FP, S1, A0, A1, A5 = 1, 2, 8, 9, 10, 11, 15
FA0, FA5 = FLOAT_REGISTERS + 10, FLOAT_REGISTERS + 15
STATUS = 64  # fflags, frm and the LR/SC reservation
PC = 65
STATE_WORDS = 66
FUEL = 66  # instructions left in this run
PATIENCE = 67  # instructions left to interpret before the translator has a look
FAULT_ADDRESS = 68
HOST_STACK_LIMIT = 69
WIDEN = 70  # the function that answers a miss on a window
EPOCH = 71  # stamped on the pages that are written; 0 when nobody asks which those are
REPEAT_MISSES = 72  # misses of stores, in this epoch, on pages that were stamped already
READABLE_COUNT = 73
WRITABLE_COUNT = 74
OPEN_WINDOW_COUNT = 75
UNTOUCHED = 76  # mask of the registers that the tracked stretch has neither read nor written
UNWRITTEN = 77
READ = 78  # mask of the registers that it read before writing
LOGS = 79  # mask of the float registers whose terms the tracked stretch logs, and LOGS_MEMORY
LAYOUT_VERSION = 80  # advances with every change of the mappings
PLAIN_WIDEN = 81  # the WIDEN that knows only the mappings and the epoch
ADDED = 82  # mask of the x registers that were added to in place: 64-bit sums, and above them 32-bit sums
RUN = 83  # the interpreter of the current form
LAST_JUMP = 84  # the pc of the latest instruction that may have led out of the code
SAVED = 85  # mask of the registers whose initial values were copied to the stack
SAVED_LOW, SAVED_HIGH = 86, 87  # the range that holds all those copies
STAMPS = 88  # advances when a page gets a new version, or the mappings change
LOOP_HITS = 89  # in the tables of memoized loops
LOOP_MEMOIZED = 90  # the instructions that those stood for, in the plain form
HAS_SUMS = 91  # the tracked stretch has marked a word of memory as summed
BORROWED = 92  # mask of the registers that have held the total of such a word
READ_BEFORE_BORROWING = 93  # their bits of READ, which now says whether a total was used
CODE_LAYOUT = 94  # the LAYOUT_VERSION in which the executable mappings last changed
TERMS_END = 95  # where the next record of that log goes
COPIES_READ = 96  # mask of the saved registers whose whole copies were loaded into others
TRACKER = 97  # the words from here on belong to the mask kernels
# For each borrowed register, the address of its word. The two low bits are 0, or else say how the register
# follows from the word and a difference.
LENDERS = 1024
LENDS_WORD, LENDS_DOUBLE = 1, 2
# For a float register it is a record of the log, whose total the register holds from before or from after.
LENDS_BEFORE, LENDS_AFTER = 1, 2

# A record of the log is a header and an operand. The header is a place in the arena, in bytes, and a kind.
LOGS_MEMORY = 1
TERM_BYTES = 16
TERM_KIND_SHIFT = 40
# The operand is added to the place, is the first factor of the next record, or is multiplied by that and
# added with one rounding. A copy's operand is the place from which a whole word comes.
TERM_ADDS, TERM_FACTOR, TERM_FUSES, TERM_COPIES = range(4)
TERM_IS_SINGLE = 4

# A slot describes the instruction at one address. Slots are direct-mapped, in words:
SLOT_BYTES = 64
SLOT_COUNT = 1 << 22  # two addresses share a slot only if they lie 8 MiB apart
SLOT_TAG = 0  # the address, plus one
SLOT_COUNTDOWN = 1  # falls with each crossing; the machine stops before the one that would leave 0
SLOT_DEPTH = 2  # crossings with sp below this do not count
SLOT_HEAT = 3  # times interpreted, and from TAKEN_SHIFT up, how many of those took a branch
TAKEN_SHIFT = 32
SLOT_ENTRY = 4  # translated code that can start here, one word for each Form
SLOT_IMMEDIATE = 6
SLOT_FIELDS = 7  # one byte for each of FIELD_BYTES
FIELD_BYTES = ("operation", "rd", "rs1", "rs2", "rs3", "rm", "size")

# A window is the range that an instruction may access without asking again. In words:
WINDOW_BYTES = 32
WINDOW_SITES = 1 << 18  # for loads; as many again for stores
WINDOW_LOW, WINDOW_HIGH = 0, 1
# At how many addresses from WINDOW_LOW up a short access may start, with nothing more to do. Where there is
# no room at all, tracked loads mark their bytes in the read mask.
WINDOW_ROOM = 2
WINDOW_HISTORY = 3  # what the mask kernels have learnt about the site

# What is short, by Form. Plain windows span whole pages, so few accesses start that near their end.
SHORT_ACCESS_BYTES = 32, 8

# An extent is a maximal range of readable, or of writable, memory. In words:
EXTENT_BYTES = 32
EXTENT_START, EXTENT_END = 0, 1
EXTENT_STAMP = 2  # the epoch in which all of its pages were stamped at once

LOOP_TABLE_BYTES = 128 << 10  # of a memoized loop: its recent past, which stays in the host's cache

# The arena, in bytes.
_MIB = 1 << 20
LOAD_WINDOWS = 1 * _MIB
STORE_WINDOWS = LOAD_WINDOWS + WINDOW_SITES * WINDOW_BYTES
STACK_WINDOW = STORE_WINDOWS + WINDOW_SITES * WINDOW_BYTES  # shared by all accesses through sp
FRAME_WINDOW = STACK_WINDOW + WINDOW_BYTES  # and by those through a frame pointer
OPEN_WINDOWS = 24 * _MIB  # the offsets of the windows that are not empty
GROUP_VERSIONS = 31 * _MIB  # 32 bits for each group of pages: the latest of their versions
PAGE_VERSIONS = 32 * _MIB  # 32 bits a page: the epoch of its last write
LOOP_TALLIES = 96 * _MIB  # a word for each slot: its part of LOOP_MEMOIZED
SLOTS = 128 * _MIB
READABLE_EXTENTS = 384 * _MIB
WRITABLE_EXTENTS = 704 * _MIB
MEMORY = 1024 * _MIB
# The masks are skewed against memory, so that a byte and its marks do not collide in the host's cache.
WRITE_MARKS = MEMORY + ADDRESS_SPACE + _MIB + 1344
READ_MARKS = WRITE_MARKS + ADDRESS_SPACE + _MIB + 1344
TRACKER_TABLES = MEMORY + 3 * ADDRESS_SPACE + 4 * _MIB
ARENA_BYTES = TRACKER_TABLES + 4096 * _MIB

# Each byte of memory has a write mark: 0, WRITTEN, or WRITTEN | register << 1 if it holds part of a
# copy of that register's initial value. A load ORs `write mark ^ WRITTEN` into the byte's read mark,
# whose lowest bit therefore means an input, and whose other bits mean that a copy was looked at.
WRITTEN = 1
SUMMED_DOUBLE, SUMMED_WORD = 0x80, 0x84  # only added to. The high bit stays in the byte's read mark too.
SUMMED_FLOAT = 0x08  # with either of those, if the word holds a float whose terms are logged
EACH_BYTE = 0x0101_0101_0101_0101


class Form(IntEnum):
    """The two forms of the interpreter and of translated code."""

    PLAIN = 0
    TRACKED = 1


class Stop(IntEnum):
    """Why native code handed back. The instruction at pc has not been executed."""

    FUEL = 0
    WATCH = 1
    UNDECODED = 2
    HOT = 3
    SYSTEM_CALL = 4
    BREAKPOINT = 5
    ILLEGAL = 6
    MISALIGNED = 7
    BAD_LOAD = 8
    BAD_STORE = 9
    BAD_FETCH = 10


def slot_offset(pc: int) -> int:
    if is_placeholder(pc):
        return derived(pc, Kind.SLOT)
    return SLOTS + (pc >> 1) % SLOT_COUNT * SLOT_BYTES


def countdown_word(pc: int) -> int:
    return slot_offset(pc) // 8 + SLOT_COUNTDOWN


def loop_tally_offset(header: int) -> int:
    if is_placeholder(header):
        return derived(header, Kind.LOOP_TALLY)
    return LOOP_TALLIES + (header >> 1) % SLOT_COUNT * 8


def window_offset(pc: int, stores: bool) -> int:
    if is_placeholder(pc):
        return derived(pc, Kind.STORE_WINDOW if stores else Kind.LOAD_WINDOW)
    return (STORE_WINDOWS if stores else LOAD_WINDOWS) + (pc >> 1) % WINDOW_SITES * WINDOW_BYTES


def is_load_window(window: int) -> bool:
    return parts(window)[0] == Kind.LOAD_WINDOW if is_placeholder(window) else window < STORE_WINDOWS
