"""The packed formats, and the words of the arena, that Python shares with the kernels."""

from asc.vm.layout import LENDERS, STATE_WORDS, TRACKER, TRACKER_TABLES

# An entry is a header, its memory guards, its memory effects, then a word for each register that it
# reads, writes and adds to, in that order, and last its log of terms. The header, in words:
ENTRY_WORDS = 0
ENTRY_INDEX, ENTRY_ORDINAL = 1, 2  # where it is expected: which crossing, and which segment after it
ENTRY_START, ENTRY_END = 3, 4
ENTRY_LENGTH, ENTRY_CROSSINGS = 5, 6
ENTRY_STATUS_BEFORE, ENTRY_STATUS_AFTER = 7, 8
ENTRY_READS, ENTRY_WRITES, ENTRY_SUMS = 9, 10, 11  # register masks
ENTRY_NARROW = 12  # relative registers whose sums are 32-bit. They must be sign-extended to begin with.
ENTRY_EFFECTS, ENTRY_REGISTERS = 13, 14  # where those parts begin
ENTRY_TERMS = 15  # the words of the log
ENTRY_HEADER = 16

# Memory comes in runs of aligned words: address | count << RUN_COUNT_SHIFT, the mask of the bytes that
# count in each word, then the words. A run with a register holds that register's value plus its one word.
RUN_COUNT_SHIFT = 36
RUN_REGISTER_SHIFT = 56
# Runs of one word that add: with RUN_ADDS for a register, to the bytes under the mask. With RUN_ADDS + r,
# register r becomes the number under the mask plus the word.
RUN_ADDS = 64
RUN_LONGEST = (1 << RUN_REGISTER_SHIFT - RUN_COUNT_SHIFT) - 1
RUN_HEADER = 2

# A batch is a header, entries in the order of execution, and claims. A claim (first page, end page) is a
# guard of all its entries: those pages are as they were in the batch's epoch. The header, in words:
BATCH_START = 0  # the index of its first crossing
BATCH_EPOCH, BATCH_LAYOUT = 1, 2
BATCH_CLAIMS, BATCH_WORDS = 3, 4  # where the claims begin and end
BATCH_INSTRUCTIONS, BATCH_NANOSECONDS = 5, 6  # what the speculation cost
BATCH_REACHED = 7  # the index of the next crossing after it
BATCH_PERIOD = 8  # instructions between crossings towards its end; 0 if it made none
BATCH_IS_FINAL = 9  # it left the loop, or ended the guest
BATCH_HEADER = 10

# What a walk does at the start of a segment.
RECORD, FOLLOW, SCOUT = range(3)

# Why a walk stopped at a watched point.
ARRIVED, LEFT, MISSED, FULL = range(4)

SHORTEST_SEGMENT = 150  # instructions; checking and applying an entry takes as long
MOST_ENDS = 24  # of one loop; one with more is not used
MOST_SEGMENTS = 6
MOST_CULPRITS = 64
CALL_REGISTERS = 18  # x0 to a7, which include all that a call is passed

# A list of addresses is their count, then they. A segment, in words:
SEGMENT_START = 0
SEGMENT_LAST_END = 1  # where it ended when it last ran, which is where a scout goes on
SEGMENT_ENDS = 2  # none if it is a call
SEGMENT_WORDS = SEGMENT_ENDS + 1 + MOST_ENDS

(
    # The walk
    ROLE,
    TARGET,  # the index of the crossing at which the head stops the machine next
    LAST,
    ORDINAL,
    INSIDE,  # the running segment: the index of its record, 1 for a whole stretch, 0 in glue
    INTERRUPTED,  # the segment that a system call has interrupted, likewise
    OUTCOME,
    CLOCK,  # instructions executed
    # Following a batch
    CURSOR,  # the word of the inbox at which the next entry begins
    CHECKED_STAMPS,  # STAMPS when the claims last held
    SKIPPED,
    HITS,
    MISSES,
    # Recording
    RECORDING,
    OPENED_CLOCK,
    OPENED_COUNTDOWN,
    OUTBOX_WORDS,
    RANGE_COUNT,
    FIRST_UNSEALED_RANGE,
    SAVED_WORDS,
    CLAIM_COUNT,
    OPENED_PAGES,  # those that are flagged in PAGE_WAS_OPENED
    MOST_OPENED_PAGES,  # or 0 for no limit
    ZERO,  # always, but a compiler cannot know that
    CONFLICT,  # a claimed page was written
    # Some loads stop marking, since they have nothing new to mark. None of those lie between these two.
    QUIET_BELOW,
    QUIET_ABOVE,
    CALLS_LEFT,  # of a generator's routine, which a scout repeats
    IN_PLACE,  # the address of the context of speculation in place
    # The route
    HEAD,
    DEPTH,
    LOGGED,  # what layout.LOGS is while an entry is open
    SEGMENT_COUNT,
    EXITS,
) = range(TRACKER, TRACKER + 34)
SEGMENTS = EXITS + 1 + MOST_ENDS
ARMED = SEGMENTS + MOST_SEGMENTS * SEGMENT_WORDS  # a list of the addresses that stop the machine
CULPRITS = ARMED + 1 + MOST_ENDS + MOST_SEGMENTS  # a list of the arena's words that failed a guard
INITIAL = CULPRITS + 1 + MOST_CULPRITS  # the registers, status and pc when the open entry began
assert INITIAL + STATE_WORDS <= LENDERS

LINE_BITS = 6
LINE = 1 << LINE_BITS

# What is known about a page.
CLAIMED = 1  # it is in the read mask as a whole
VOLATILE = 2  # stretches write to it, so reads of it are marked byte by byte

# A window's history.
HISTORY_CONFLICTS = 0xFF  # pages that it claimed and that were then written
HISTORY_CLAIMS = 0x100  # its present window holds claimed pages,
HISTORY_LINES = 0x200  # and whether it holds open lines
HISTORY_DIVIDED = 0x400  # it reads on both sides of a volatile page
HISTORY_MISS = 0x800  # the bits from here up count its misses

_MIB = 1 << 20
OPEN_BUDGET_BYTES = 128 * _MIB  # memory that one speculation may touch byte by byte
OUTBOX_BUDGET_BYTES = 16 * _MIB  # past this a speculation starts no new entry
TERMS_BUDGET_BYTES = 16 * _MIB  # a speculation ends once its log of terms is longer
LOGGED_SLICE_INSTRUCTIONS = 1 << 20  # between checks of that budget. An instruction logs up to 32 bytes.

# The kernels' tables, in bytes.
LINE_IS_OPEN = TRACKER_TABLES  # a byte for each line: its bytes are saved, and may be marked
PAGE_FLAGS = LINE_IS_OPEN + 1024 * _MIB
PAGE_CLAIMERS = PAGE_FLAGS + 16 * _MIB  # 32 bits a page: the window that claimed it
CLAIM_LOG = PAGE_CLAIMERS + 64 * _MIB  # a word for each claimed page
PAGE_WAS_OPENED = CLAIM_LOG + 128 * _MIB  # a byte a page: it has marks, and a view has its own copy
RANGES = PAGE_WAS_OPENED + 16 * _MIB  # three words for each opened range: start, end, where it is saved
SAVED_BYTES = RANGES + 64 * _MIB
TERMS = SAVED_BYTES + OPEN_BUDGET_BYTES + _MIB  # the log of the open entry
OUTBOX = TERMS + 2 * TERMS_BUDGET_BYTES + 32 * LOGGED_SLICE_INSTRUCTIONS
INBOX = OUTBOX + 1280 * _MIB  # at worst, each opened word takes a run of guards and a run of effects
