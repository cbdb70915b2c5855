"""Finds the depth of the stack at which a recursion's calls are a good size to share out."""

from asc.speculation.follower import Follower, Outcome
from asc.speculation.messages import Route
from asc.vm.layout import SP

CALL_INSTRUCTIONS = 2_000_000  # on average, so that a depth still serves where the tree is much thinner
SAMPLED_CALLS = 64  # for an average, since their sizes differ widely,
SAMPLED_INSTRUCTIONS = 1 << 24  # or as many as fit in this
WIDEST_CALL = 100  # calls in one of the level above, which is not waited for any longer


def mean_period(follower: Follower, patience: int) -> float | None:
    """Run on to a later crossing, if one comes. Return the instructions from each to the next."""
    leg = follower.follow(0, SAMPLED_CALLS, patience, quota=SAMPLED_INSTRUCTIONS)
    return leg.executed / max(1, leg.reached) if leg.outcome is Outcome.ARRIVED else None


def patience_above(period: float) -> int:
    return max(SAMPLED_INSTRUCTIONS, int(WIDEST_CALL * period))


def climb(follower: Follower, head: int) -> float | None:
    """From a crossing, go up until calls are long enough, or the next level stays away. As `mean_period`."""
    walker, registers = follower.walker, follower.guest.state.x
    depth, patience = registers[SP], SAMPLED_INSTRUCTIONS
    walker.set_route(Route(head, depth))
    period = mean_period(follower, patience)
    while period and period < CALL_INSTRUCTIONS:
        patience = patience_above(period)
        if not _reach(follower, Route(head, depth + 1), patience):
            break
        walker.set_route(Route(head, registers[SP]))
        if not (period := mean_period(follower, patience)):
            break
        depth = walker.route.depth
    else:
        return period
    return mean_period(follower, patience) if _reach(follower, Route(head, depth), patience) else None


def _reach(follower: Follower, route: Route, patience: int) -> bool:
    follower.walker.set_route(route)
    return follower.follow(0, 0, patience).outcome is Outcome.ARRIVED
