"""Starts, feeds and stops MPI ranks. Knows messages, not machines.

Importing this package does not import MPI.
"""

from cluster.environment import launched_ranks, without_launcher
from cluster.interface import Closed, Cluster, ClusterError, Link, Message, Parts, Payload
from cluster.opening import join, most_local_workers, start, withdraw

__all__ = [
    "Closed",
    "Cluster",
    "ClusterError",
    "Link",
    "Message",
    "Parts",
    "Payload",
    "join",
    "launched_ranks",
    "most_local_workers",
    "start",
    "withdraw",
    "without_launcher",
]
