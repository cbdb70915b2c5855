"""Starting ranks on this host."""

from cluster.interface import Cluster
from cluster.worker import by_name


def start(workers: int, serve: str) -> Cluster:
    """Start ranks that each call `serve`, "module:function", with a `Link`. Do not wait for them."""
    if workers < 1:
        raise ValueError(f"a cluster needs at least one worker, not {workers}")
    by_name(serve)

    from cluster.started import StartedCluster  # slow imports that short runs and ranks do not need

    return StartedCluster(workers, serve)
