"""The program of a rank that `start` launched: python -m cluster.rank SERVE CARRIER_FD LOG_FD."""

import os
import signal
import socket
import sys

from cluster.socket_wire import SocketWire
from cluster.worker import WorkerLink, by_name
from cluster.world import enter_world


def main(serve: str, carrier: int, log: int) -> None:
    # The launcher stops draining our output once any rank has died.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    os.dup2(log, sys.stderr.fileno())
    to_main = _collect_socket(carrier) if os.environ["PMI_RANK"] == "0" else None

    # The launcher answers a rank's death with SIGINT and SIGQUIT. MPI cannot start without that rank,
    # so until it has started the others should end too. Afterwards they carry on.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    comm = enter_world()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGQUIT, signal.SIG_IGN)

    from cluster.relay import Relay
    from cluster.routing import Member, Root

    if to_main is None:
        member = Member(comm, comm.size)
        link = WorkerLink(member, member)
    else:
        root = Root(comm, comm.size)
        link = WorkerLink(Relay(to_main, root) if comm.size > 1 else to_main, root)
    link.run(by_name(serve))


def _collect_socket(carrier: int) -> SocketWire:
    with socket.socket(fileno=carrier) as envelope:
        _, (descriptor,), _, _ = socket.recv_fds(envelope, 1, 1)
    os.set_inheritable(descriptor, False)
    return SocketWire(socket.socket(fileno=descriptor))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
