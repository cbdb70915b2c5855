"""The tables that the memoizer shares with its kernels. They lie in a mapping of their own."""

from asc.vm.layout import ADDRESS_SPACE, SLOT_COUNT, STATE_WORDS

# A count of instructions is the number of its limbs, then they, the lowest first.
LIMB_BITS = 60
MOST_LIMBS = 128
COUNT_WORDS = 2 + MOST_LIMBS

# The control block, in words.
(
    ARENA,
    LAYOUT,  # the LAYOUT_VERSION that all entries and open frames are true of
    DEPTH,  # calls minus returns
    LOOPS,  # the SITE_LOOPS of the last site that it ran or skipped from
    TOP,  # the address of the innermost open frame, or 0
    NEXT_RECORD,  # the address of the first free one
    POINT_COUNT,
    REENTRIES,  # calls of a function that has an open frame
    REENTERED_POINTS,
    STORE_CAPACITY,  # words
    STORE_WORDS,
    BUCKET_MASK,
    GENERATION,  # advances with each eviction
    WORK,  # words of entries handled in this slice
    LAST_WORDS,  # of the last memo that was made
    DESCENT_SP,  # where the misses since the last hit or closed frame began, or 0 if there are none
    TO_PASS,  # those of them that are left until the next frame is opened
    HITS,
    MEMOIZED,  # a count
) = range(19)

# A site describes the instruction at one address, and is mapped as its slot is. In words:
SITE_POINT = 0  # the address of its point, if entries start here
SITE_LOOPS = 1  # how many loops of its function it lies in
SITE_HEADS = 2  # the same if its point is a loop's header, and otherwise 0
SITE_WORDS = 4

# A shape says which inputs are hashed: a mask of registers, a count, then (offset from sp, byte mask) pairs.
SHAPE_REGISTERS, SHAPE_COUNT, SHAPE_STACK = range(3)
MOST_KEY_WORDS = 6
SHAPE_WORDS = SHAPE_STACK + 2 * MOST_KEY_WORDS
MOST_SHAPES = 12

# A point is a function's entry or a loop's header. In words:
POINT_PC, POINT_OPEN_FRAMES, POINT_IS_REENTERED, POINT_SHAPE_COUNT = range(4)
POINT_TALLIES = 4  # one for when it is entered, and one for when its loop comes round again
TALLY_VISITS, TALLY_HITS, TALLY_MISSES = range(3)
TALLY_WORDS = 3
POINT_SHAPES = POINT_TALLIES + 2 * TALLY_WORDS
POINT_MEMOIZED = POINT_SHAPES + MOST_SHAPES * SHAPE_WORDS  # a count
POINT_WORDS = POINT_MEMOIZED + COUNT_WORDS
MOST_POINTS = 4096

# A frame is an entry in the making. In words:
FRAME_POINT, FRAME_DEPTH, FRAME_LOOP, FRAME_FIRST_RECORD = range(4)
FRAME_READS = 4  # mask of the registers that are inputs
FRAME_DOWN, FRAME_UP = 5, 6  # how far sp could have been moved, as far as the entries within it go
FRAME_TABLES = 7  # their address
FRAME_INITIAL = 8
FRAME_TAGS = FRAME_INITIAL + STATE_WORDS
FRAME_LENGTH = FRAME_TAGS + STATE_WORDS  # a count
FRAME_WORDS = FRAME_LENGTH + COUNT_WORDS
MOST_FRAMES = 1 << 14

# A record is what one frame did to one word of memory. In words:
RECORD_ADDRESS, RECORD_INITIAL = 0, 1
RECORD_OUTER = 2  # the record of the same word in a frame further out, or 0
RECORD_READ, RECORD_WRITTEN = 3, 4  # byte masks
RECORD_WAYS = 5  # how it was addressed: ABSOLUTE, ON_STACK or both
RECORD_TAGS = 6  # one for each part: of the relative value that was written to it, or 0
RECORD_WORDS = 9
MOST_RECORDS = 1 << 19

# A tag says that a value is an initial one plus a constant: source << PART_BITS | part. The source is a
# register's number or a record's offset in the tables. The sum of a half is 32 bits wide, and then
# sign-extended. What is added after that, in 64 bits, is its excess: the upper half of the tag.
PARTS = 3
WHOLE, LOW_HALF, HIGH_HALF = range(PARTS)
PART_BITS = 2
# A locator is the same in a memo: source << LOCATOR_BITS | way << PART_BITS | part. Here the source is a
# register's number, an address or an offset from sp.
IN_REGISTER, ABSOLUTE, ON_STACK = range(3)
LOCATOR_BITS = 4

# A memo is a header, the count of its instructions, and an ordinary entry. Then come its guards and effects
# on the stack, as runs whose addresses are offsets from sp, and its sums: (target, source, difference).
# If the source is a half, the upper half of the difference is the excess.
MEMO_WORDS, MEMO_NEXT, MEMO_HASH, MEMO_RANK = range(4)
MEMO_LEAST_SP, MEMO_MOST_SP = 4, 5  # within these, its stack is mapped and apart from its other words
MEMO_ENTRY, MEMO_STACK_GUARDS, MEMO_STACK_EFFECTS, MEMO_SUMS = range(6, 10)  # where those parts begin
MEMO_LENGTH = 10
SUM_WORDS = 3

# The tables, in bytes.
_MIB = 1 << 20
HISTOGRAM = 1 << 16
POINTS = 1 * _MIB
FRAMES = POINTS + 16 * _MIB
RECORDS = FRAMES + 47 * _MIB
SCRATCH = RECORDS + 64 * _MIB  # a word for each record or sum
DRAFT = SCRATCH + 16 * _MIB  # the memo that is being packed
SITES = DRAFT + 112 * _MIB
LATEST_RECORDS = SITES + 8 * SITE_WORDS * SLOT_COUNT  # a word for each word of memory
BUCKETS = LATEST_RECORDS + ADDRESS_SPACE
STORE = BUCKETS + 256 * _MIB
BYTES_PER_BUCKET = 512  # of the budget; about the size of a memo
