"""A worker waits for jobs: it spins briefly, since the next often comes within microseconds, then sleeps."""

from asc.kernels.inplace import formats as p
from asc.kernels.inplace.host import (
    change_state,
    now,
    present_cpu,
    publish,
    publish_now,
    read_shared,
    relax,
    sleep_in_state,
)
from asc.kernels.inplace.job import run_job
from asc.kernels.inplace.machine import UNDECODED, context_of
from asc.kernels.raw import export, kernel, words

IDLE_NANOSECONDS = 50_000_000  # after which it looks for messages, and so learns if the main VM has died


@kernel
def _sleep(context: int, session: int, state: int) -> None:
    job = words(context)[p.JOB]
    publish_now(job, p.JOB_SLEEPS, 1)
    if read_shared(words(context)[p.MAILBOX], p.SESSION) == session:
        sleep_in_state(context, job, state, IDLE_NANOSECONDS)
    publish(job, p.JOB_SLEEPS, 0)


@export
def serve(arena: int, session: int) -> int:
    """Run jobs until something needs Python, and say what."""
    context = context_of(arena)
    job, mailbox, idle_since = words(context)[p.JOB], words(context)[p.MAILBOX], now(context)
    while read_shared(mailbox, p.SESSION) == session:
        state = read_shared(job, p.JOB_STATE)
        if state == p.POSTED and change_state(job, p.POSTED, p.WARMING_UP):
            if read_shared(mailbox, p.SESSION) != session:  # the job is for newer code than we have
                publish(job, p.JOB_STATE, p.REVOKED)
                break
            run_job(arena)
            if words(job)[p.JOB_STOP] == UNDECODED:
                return p.MUST_DECODE
        elif now(context) - idle_since < p.SPIN_NANOSECONDS:
            relax(0)
            continue
        elif state != p.POSTED:
            _sleep(context, session, state)
            if now(context) - idle_since > IDLE_NANOSECONDS:
                break
        if present_cpu() == words(mailbox)[p.ROUND_CPU] != words(context)[p.LEFT_CPU] - 1:
            words(context)[p.LEFT_CPU] = present_cpu() + 1
            return p.MUST_MOVE
        idle_since = now(context)  # even a job that was revoked before we woke says that more will come
    words(context)[p.LEFT_CPU] = 0
    return p.MUST_RECEIVE
