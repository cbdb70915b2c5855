"""In a simulation, each job is run as it is forked, off the clock, and gets the time at which it would end.

The job finds its data in this core's caches, and has the memory to itself. So it is also charged for the
bytes that it takes over from another core, and a round lasts at least as long as its traffic to memory.
"""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import now
from asc.kernels.inplace.job import run_job
from asc.kernels.inplace.machine import UNDECODED, context_of
from asc.kernels.inplace.ranges import job_of_round, range_at
from asc.kernels.inplace.streams import NEIGHBOUR_STEPS, record_of
from asc.kernels.raw import kernel, octets, words
from asc.vm import layout

WIDEST_ACCESS_BYTES = 8


@kernel
def _moving_nanoseconds(context: int, number: int, core: int) -> int:
    """For the bytes of a share that another core wrote last. This core is then their last writer."""
    own, moved = words(context), 0
    writers = octets(own[p.LAST_WRITERS])
    for index in range(own[p.RANGE_COUNT]):
        span = words(range_at(context, index))
        low, high = span[p.RANGE_LOW], span[p.RANGE_HIGH]
        if span[p.RANGE_OWNER] >> 1 == number and low < high:
            for block in range(low >> p.WRITER_BITS, (high - 1 >> p.WRITER_BITS) + 1):
                if writers[block] != core:
                    writers[block] = core
                    moved += min(high, block + 1 << p.WRITER_BITS) - max(low, block << p.WRITER_BITS)
    return int(moved * own[p.MOVE_PICOSECONDS] // 1000)


@kernel
def _step_traffic(context: int) -> int:
    """The bytes that a step brings from memory and writes back, by the strides of the last job's accesses."""
    player, plan = words(context)[p.PLAYER], words(words(context)[p.PLAN])
    sites, traffic = words(player + layout.OPEN_WINDOWS), plan[p.PLAN_STEP_BYTES]
    for index in range(words(player)[layout.OPEN_WINDOW_COUNT]):
        record = words(record_of(context, sites[index]))
        stride = abs(record[p.SITE_STRIDE])
        if stride > WIDEST_ACCESS_BYTES * plan[p.PLAN_STEP_INSTRUCTIONS]:  # it jumps, and sweeps nothing
            continue
        for earlier in range(index if stride else 0):  # accesses that move side by side share their bytes
            other = words(record_of(context, sites[earlier]))
            distance = abs(other[p.SITE_FIRST] - record[p.SITE_FIRST])
            if abs(other[p.SITE_STRIDE]) == stride and distance <= NEIGHBOUR_STEPS * stride:
                stride = 0
                break
        traffic += stride
    return int(traffic)


@kernel
def play(context: int, job: int) -> None:
    """The first job of a round is played last and joined first, so it bears what the whole round costs."""
    own, fields, began = words(context), words(job), now(context)
    number, before, player = fields[p.JOB_NUMBER], fields[p.JOB_NANOSECONDS], own[p.PLAYER]
    words(context_of(player))[p.JOB], fields[p.JOB_STATE] = job, p.WARMING_UP
    run_job(player)
    if fields[p.JOB_STOP] == UNDECODED:  # a real worker decodes at once, but this one needs Python's turn
        own[p.WANTS_WORKERS], own[p.LOOP_FUEL], own[p.SNAPSHOT_NANOSECONDS] = 1, 0, 0
    core = 1 + (job - own[p.MAILBOX] - p.JOBS) // p.JOB_BYTES
    fields[p.JOB_NANOSECONDS] += _moving_nanoseconds(context, number, core)
    fields[p.JOB_ENDS_AT] = began + own[p.HANDOFF_NANOSECONDS] + fields[p.JOB_NANOSECONDS] - before
    resumes_at = began + own[p.HANDOFF_NANOSECONDS] // 4
    if number == 1:
        last = words(job_of_round(context, words(own[p.MAILBOX])[p.ROUND_JOBS]))
        steps = last[p.JOB_START] + last[p.JOB_STEPS]
        traffic = steps * _step_traffic(context) if own[p.TRAFFIC_PICOSECONDS] else 0
        fields[p.JOB_ENDS_AT] = max(
            fields[p.JOB_ENDS_AT], began + traffic * own[p.TRAFFIC_PICOSECONDS] // 1000
        )
        resumes_at += _moving_nanoseconds(context, 0, 0)
    own[p.CLOCK_OFFSET] += resumes_at - now(context)
