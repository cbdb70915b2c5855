"""The tables of speculation in place, which Python shares with its kernels.

Each process has a *context* of its own. The *mailbox* is shared by the main VM and its local workers.
"""

from asc.vm.layout import ADDRESS_SPACE, EXTENT_BYTES, PAGE, REGISTERS, STATE_WORDS, WINDOW_SITES

_MIB = 1 << 20
_LINE_WORDS = 16  # two cache lines, since hosts fetch them in pairs

MOST_PLANS = 256
MOST_JOBS = 255
MOST_COUNTERS = 64
MOST_REDUCTIONS = REGISTERS
MOST_EXITS = 32
MOST_STORES = 64
MOST_STREAMS = 512
MOST_RANGES = 4096
MOST_EXTENTS = 1024
MOST_PRIVATE_PAGES = 512
MOST_PIECES = 256
LONGEST_JOB_INSTRUCTIONS = 1 << 27  # Python hears Ctrl-C only between rounds
LOG_CAPACITY_BYTES = 32 * _MIB
CHUNK_BITS = 16  # a snapshot saves memory in chunks of 64 KiB
SNAPSHOT_CAPACITY_BYTES = 128 * _MIB
MOST_CHUNKS = SNAPSHOT_CAPACITY_BYTES >> CHUNK_BITS
SPIN_NANOSECONDS = 2_000_000  # for which a worker awaits a job before it sleeps. Waking takes up to a tenth.
WRITER_BITS = 9  # of the size of a block in LAST_WRITERS

# How the addresses that a step writes are predicted.
FROM_STORES = 0  # each store moves on by as much as it did from the first step to the second
FROM_LOADS = 1  # stores are rare or irregular, and go where the step also loads
FROM_INDEX = 2  # they follow a table of pointers or indices

# What a register accumulates. Each is exact in any grouping of its terms. LAST is a value that some
# iterations write, and none reads before writing it.
LAST, SUM, SUM_OF_WORDS, MAX, MIN, MAX_OF_DOUBLES, MIN_OF_DOUBLES, MAX_OF_SINGLES, MIN_OF_SINGLES = range(9)

# Why a run or a round brought nothing.
NO_OBSTACLE, TOO_SHORT, INTERRUPTED, SCATTERED, DEPENDENT, CONFLICT, MISPREDICTED, LATE = range(8)
OBSTACLES = 8

RATIO_UNIT = 1024

# A plan, in words. A list is its count, then its items.
(
    PLAN_HEAD,
    PLAN_COUNTDOWN,  # it changes places with the head's own while the kernels run
    PLAN_AUDIT_RUNS,  # once its accounts hold so many runs, the machine stops at its head for Python
    PLAN_IS_SUSPENDED,  # it lies within the loop that is being run
    PLAN_LEFT,  # the registers that the loop's exit compares,
    PLAN_RIGHT,
    PLAN_IS_INCLUSIVE,  # and whether it goes on when they are equal
    PLAN_STEP,  # crossings
    PLAN_PATTERN,
    PLAN_WORKERS,  # the most that it may use
    PLAN_USES_SNAPSHOT,  # in place of its logs, where one may be taken
    PLAN_COVERS,  # entries are unlikely to do better on its loop, or on those around it
    PLAN_LONGEST_STEP,  # instructions; the loop is taken to have ended if a step takes more
    PLAN_SHORTEST_JOB,  # instructions, as is
    PLAN_USUAL_JOB,
    PLAN_FEWEST_JOB_STEPS,  # it doubles with each round that succeeds, since a failure wastes a whole one
    PLAN_RATIO,  # of a worker's share to the main VM's, in RATIO_UNITs
    PLAN_GAIN,  # its speedup, likewise,
    PLAN_INNER_GAIN,  # and the best of those of the plans that it suspends
    PLAN_UNTIL_TIMED,  # rounds until the main VM runs one alone, to know what that takes
    PLAN_STEP_INSTRUCTIONS,  # in its last run, as are
    PLAN_STEP_BYTES,  # those that a step may write in place
    PLAN_STEPS,
    PLAN_CULPRIT,  # the place that last caused a miss
    # Its accounts, which Python reads and clears
    PLAN_RUNS,
    PLAN_JOBS,
    PLAN_HITS,
    PLAN_EXECUTED,
    PLAN_SKIPPED,
    PLAN_NANOSECONDS,
    PLAN_ALONE_INSTRUCTIONS,
    PLAN_ALONE_NANOSECONDS,
    PLAN_OBSTACLES,  # how often each was met
) = range(33)
REWOUND_ACCOUNTS = 3  # from PLAN_EXECUTED on
# A counter is a register's number, or STATE_WORDS plus the distance in words from sp.
PLAN_COUNTERS = PLAN_OBSTACLES + OBSTACLES
PLAN_AT_SNAPSHOT = PLAN_COUNTERS + 1 + MOST_COUNTERS  # the accounts that are rewound
PLAN_REDUCTIONS = PLAN_AT_SNAPSHOT + REWOUND_ACCOUNTS  # register | kind << 8
PLAN_EXITS = PLAN_REDUCTIONS + 1 + MOST_REDUCTIONS
PLAN_WORDS = PLAN_EXITS + 1 + MOST_EXITS

# A stream says which bytes each step of a run may write. In words:
STREAM_LOW, STREAM_HIGH = 0, 1  # those that the observed step was seen to write
STREAM_STRIDE = 2  # how far they moved from the step before
STREAM_TABLE = 3  # the address of the observed step's index, or 0 if the stride is constant
STREAM_TABLE_STRIDE, STREAM_SCALE = 4, 5
STREAM_WORDS = 6

# A range is what one owner may write during a round. The main VM's share has owner 0. Job j has 2j, and its
# warm-up step has 2j - 1, which passes to the share before it once the job has undone that step.
RANGE_LOW, RANGE_HIGH, RANGE_OWNER = range(3)
RANGE_WORDS = 3

# What has been seen of a load or a store, by its window. In words:
SITE_STEP = 0  # the number of the observed step in which it last ran
SITE_FIRST = 1  # its first address in that step,
SITE_STRIDE = 2  # and how far that lies from the one in the step before; 0 if it did not run then
SITE_WORDS = 4

# Which clock the kernels read. The first two are Linux's numbers.
WALL_CLOCK, CPU_CLOCK, COUNTED_CLOCK = 1, 3, 99

# The context, in words.
(
    MAILBOX,
    JOB_COUNT,  # of the mailbox
    CLOCK,
    CLOCK_OFFSET,  # nanoseconds; a simulation moves it
    CPU_READING,  # in a simulation, the last of the CPU clock,
    CPU_READ_AT,  # and the wall clock then
    SECONDS,
    NANOSECONDS,
    INSTRUCTION_PICOSECONDS,  # on the counted clock, as are
    BYTE_PICOSECONDS,
    HANDOFF_NANOSECONDS,  # what a simulation charges for each job,
    MOVE_PICOSECONDS,  # for a byte that another core wrote last,
    TRAFFIC_PICOSECONDS,  # and for one to or from the host's memory
    LAST_WRITERS,  # in a simulation, the address of a byte for each block of memory: the core that wrote it
    EXECUTED,  # instructions, until Python takes the count
    LOGGED,  # bytes, likewise
    # The main VM
    SKIPPED,
    SWEPT,  # instructions, executed or skipped, in loops that write arrays
    HITS,
    MISSES,
    WAITED,  # instructions by which the longest job of each round outlasted the main VM's share
    LOOP_FUEL,  # instructions in the plans' loops, after which Python wants a turn
    INSTRUCTION_LIMIT,  # and those, executed or skipped, after which it must have one
    PLAN_COUNT,
    PLAN,  # the address of the one whose loop is being run
    OBSERVE,  # the addresses of the WIDEN functions
    GRANT,
    SAVE,
    UNSAVING_WIDEN,  # the plain one, while SAVE has its place
    PLAYER,  # the arena of the machine that plays the workers in a simulation, or 0
    WANTS_WORKERS,
    HAS_REVOKED,  # a worker has left a job untouched, and so may have died
    STALLED_JOB,  # the address of one that does not answer, or 0
    CROSSED,  # crossings since the observed step began
    END,  # the value of CROSSED at the loop's last crossing
    BARRIER,  # a step that writes what all steps read, or -1
    STEP_NUMBER,  # advances with each step that is observed
    OBSTACLE,
    STREAM_COUNT,
    SCRATCH_COUNT,
    FIRST_PENDING,  # the first job of the round that is neither committed nor rolled back
    FORKED_AT,
    IS_IN_ROUND,
    REFUELLED,  # those of the EXECUTED that lay outside the plans' loops
    # The main VM's snapshot
    SNAPSHOT_NANOSECONDS,  # for which one may last; 0 if none may be taken
    HAS_SNAPSHOT,
    SNAPSHOT_BEGAN,
    SNAPSHOT_EXECUTED,  # EXECUTED less the fuel, when it began
    SNAPSHOT_SKIPPED,
    CHUNK_COUNT,
    MUST_REWIND,  # a job without a log is not committed
    SAVING_NANOSECONDS,  # until Python takes the count, as with the next two
    SPARED_BYTES,  # those that logs would have saved, in one job of each round
    REWOUND_NANOSECONDS,
    # A worker
    JOB,  # the address of its own; 0 in the main VM
    SHARED_VIEW,  # the address of a second view of guest memory, none of whose pages are private
    DESCRIPTOR,
    LEFT_CPU,  # one more than that which it last tried to leave to the main VM
    LAYOUT,  # the versions that it has caught up with
    PRIVATE,
    # Both
    RANGES,  # the address of the round's ranges, sorted
    RANGE_COUNT,
    FIRST_OWNER,  # those whose ranges it may use
    LAST_OWNER,
    REFUSED_ADDRESS,
    NEXT_RECENT,  # which of the recent windows is replaced next
    PRIVATE_PAGES,  # a sorted list
) = range(67)
SAMPLE = PRIVATE_PAGES + 1 + MOST_PRIVATE_PAGES  # the counters a step ago
STEPS = SAMPLE + MOST_COUNTERS  # what a step adds to each
SCRATCH = STEPS + MOST_COUNTERS  # the pages that both observed steps wrote
STORES = SCRATCH + MOST_PRIVATE_PAGES  # a list of where each store of the first observed step began
SNAPSHOT_STATE = STORES + 1 + MOST_STORES
RECENT = SNAPSHOT_STATE + STATE_WORDS  # the last windows that were granted to stores, as (low, high)
RECENT_WINDOWS = 4

# The context's tables, in bytes.
PLANS = 16 * PAGE
STREAMS = PLANS + 8 * PLAN_WORDS * MOST_PLANS
OWN_RANGES = STREAMS + 8 * STREAM_WORDS * MOST_STREAMS
LOGGED_SPANS = OWN_RANGES + 8 * RANGE_WORDS * MOST_RANGES  # for each range, the span that was last logged
CHUNKS = LOGGED_SPANS + 16 * MOST_RANGES  # the numbers of those that are saved
CHUNK_IS_SAVED = _MIB  # a byte for each
SITES = CHUNK_IS_SAVED + (ADDRESS_SPACE >> CHUNK_BITS)
SAVED_CHUNKS = SITES + 8 * SITE_WORDS * (2 * WINDOW_SITES + 2) + _MIB & -_MIB
CONTEXT_BYTES = SAVED_CHUNKS + SNAPSHOT_CAPACITY_BYTES
assert CHUNKS + 8 * MOST_CHUNKS <= CHUNK_IS_SAVED

# The mailbox, in words. Only the main VM writes this part.
SESSION = 0  # advances when workers must turn to their messages: for new code, or for other work
LAYOUT_VERSION, PRIVATE_VERSION = 1, 2
(
    ROUND_HEAD,
    ROUND_STEP,
    ROUND_STEP_INSTRUCTIONS,
    ROUND_RANGE_COUNT,
    ROUND_CPU,  # on which the main VM runs
    ROUND_HAS_SNAPSHOT,  # so that only its warm-up steps are logged
    ROUND_JOBS,  # a list of their offsets in the mailbox
) = range(_LINE_WORDS, _LINE_WORDS + 7)
ROUND_REDUCTIONS = ROUND_JOBS + 1 + MOST_JOBS
ROUND_EXITS = ROUND_REDUCTIONS + 1 + MOST_REDUCTIONS
ROUND_STATE = ROUND_EXITS + 1 + MOST_EXITS  # the main VM's registers at the fork
ROUND_COUNTERS = ROUND_STATE + STATE_WORDS  # a list of (place, value, step)
SHARED_PRIVATE_PAGES = ROUND_COUNTERS + 1 + 3 * MOST_COUNTERS
EXTENT_COUNTS = SHARED_PRIVATE_PAGES + 1 + MOST_PRIVATE_PAGES

# Its tables, in bytes.
SHARED_RANGES = 4 * PAGE
EXTENTS = SHARED_RANGES + 8 * RANGE_WORDS * MOST_RANGES  # the readable ones, then the writable
JOBS = _MIB
assert EXTENTS + 2 * EXTENT_BYTES * MOST_EXTENTS <= JOBS and 8 * (EXTENT_COUNTS + 2) <= SHARED_RANGES

# The states of a job. From RUNNING on, its warm-up step has been undone. From DONE on, its worker is idle.
POSTED, WARMING_UP, RUNNING, DONE, FAILED, REVOKED = range(1, 7)

# Why a worker's native code hands back.
MUST_RECEIVE, MUST_DECODE, MUST_MOVE = range(3)  # the last: it shares a core with the main VM

# A job, in words. Words that one side polls while the other works have lines of their own.
JOB_STATE, JOB_NUMBER, JOB_START, JOB_STEPS = range(4)  # its start is in steps from the fork
JOB_MUST_STOP = _LINE_WORDS
JOB_SESSION, JOB_IS_AWAY, JOB_SLEEPS = range(2 * _LINE_WORDS, 2 * _LINE_WORDS + 3)  # away: briefly in Python
# In place of a session: the worker waits for messages, is on its way, or is dead or on another host.
IDLE, INVITED, GONE = 0, 1 << 61, 1 << 62
JOB_PROCESS, JOB_DESCRIPTOR = range(JOB_SLEEPS + 1, JOB_SLEEPS + 3)  # the worker's, and its mailbox's
JOB_HITS, JOB_ENDS_AT = range(3 * _LINE_WORDS, 3 * _LINE_WORDS + 2)  # kept by the main VM
(
    JOB_LOG_BYTES,
    JOB_LACKS_LOG,  # it has been granted stores without one
    JOB_STOP,  # why it ended
    JOB_STOP_ADDRESS,  # of the access that was refused, or else of the next instruction
    JOB_CROSSINGS,
    JOB_INSTRUCTIONS,
    JOB_NANOSECONDS,  # of all its jobs so far
    JOB_BEFORE,  # the registers after the warm-up
) = range(4 * _LINE_WORDS, 4 * _LINE_WORDS + 8)
JOB_AFTER = JOB_BEFORE + STATE_WORDS
JOB_PIECES = JOB_AFTER + STATE_WORDS  # a sorted list of the (start, end) that it used of the private pages

# Its tables, in bytes. The first two are images of the private pages, in their order.
JOB_PRIVATE_BEFORE = 2 * PAGE
JOB_PRIVATE_AFTER = JOB_PRIVATE_BEFORE + MOST_PRIVATE_PAGES * PAGE
JOB_LOG = JOB_PRIVATE_AFTER + MOST_PRIVATE_PAGES * PAGE  # old bytes, each span followed by (address, size)
JOB_BYTES = JOB_LOG + LOG_CAPACITY_BYTES
assert 8 * (JOB_PIECES + 1 + 2 * MOST_PIECES) <= JOB_PRIVATE_BEFORE
