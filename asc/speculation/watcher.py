"""What the scheduler tells whoever records a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from asc.speculation.entry import Batch
    from asc.speculation.findings import Finding
    from asc.speculation.follower import Follower, Leg
    from asc.speculation.messages import Round
    from asc.speculation.plan import Plan
    from predictors.ensemble import Ensemble


class InPlace(Protocol):
    """The accounts of speculation in place."""

    learning_seconds: float

    @property
    def seconds_by_worker(self) -> list[float]: ...

    @property
    def planned_findings(self) -> "list[Finding]": ...


class Watcher:
    """This one ignores it all."""

    def join(self, follower: "Follower") -> None:
        """The scheduler takes over the guest."""

    def set_moving(self, is_moving: bool) -> None:
        """The guest starts or stops advancing."""

    def tried(self, head: int, ensemble: "Ensemble | None") -> None:
        """A loop's trial has ended, one way or the other."""

    def set_plan(self, plan: "Plan | None") -> None:
        """Speculation on a loop begins or ends."""

    def forked(self, fork_join: InPlace) -> None:
        """A slice has ended, in which jobs may have run in place."""

    def submitted(self, round: "Round") -> None:
        """Its jobs have gone out."""

    def collecting(self) -> None:
        """The main VM asks the team that has been at work for longest."""

    def collected(self, batches: "Sequence[Batch]") -> None:
        """That team has answered."""

    def followed(self, batch: "Batch | None", leg: "Leg") -> None:
        """The main VM has gone a piece of the way."""

    def dropped(self) -> None:
        """No job that is out, and no batch that is held, will be used."""
