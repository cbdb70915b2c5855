"""Decides when a snapshot may stand in for the undo logs, and for how long."""

from asc.execution.allowance import GRACE_SECONDS, MAIN_VM_SHARE
from asc.execution.clock import LOGGED_BYTE_SECONDS
from asc.inplace.context import Context
from asc.inplace.plan import NANOSECOND
from asc.kernels.inplace import formats as p

SHORTEST_SECONDS = 0.02
LONGEST_SECONDS = 0.25  # signals from outside wait for a snapshot's end
AT_STAKE = 0.25  # of the time since the last rewind, which the next may lose


class SnapshotAccount:
    """What snapshots have spared the workers, less what saving and rewinding have cost, in seconds."""

    def __init__(self, context: Context, now: float) -> None:
        self._context, self._balance = context, MAIN_VM_SHARE * GRACE_SECONDS
        self._settled_at = self._rewound_at = now

    def permit(self, now: float, is_welcome: bool) -> None:
        """For the next slice. What a rewind has undone is run again with logs."""
        seconds = min(max(AT_STAKE * (now - self._rewound_at), SHORTEST_SECONDS), LONGEST_SECONDS)
        is_permitted = is_welcome and self._balance >= 0 and now >= self._rewound_at
        self._context.words[p.SNAPSHOT_NANOSECONDS] = round(seconds / NANOSECOND) * is_permitted

    def settle(self, now: float) -> bool:
        """After a slice. True if the machine was rewound."""
        spared, saving, rewound = self._context.take(
            p.SPARED_BYTES, p.SAVING_NANOSECONDS, p.REWOUND_NANOSECONDS
        )
        lost = rewound * NANOSECOND
        # The main VM takes over half of the work that a log would keep a worker from.
        gain = spared / 2 * LOGGED_BYTE_SECONDS - saving * NANOSECOND - lost
        gain += MAIN_VM_SHARE * (now - self._settled_at)
        self._balance, self._settled_at = min(self._balance + gain, LONGEST_SECONDS), now
        if lost:
            self._rewound_at = now + 2 * lost + SHORTEST_SECONDS
        return lost > 0
