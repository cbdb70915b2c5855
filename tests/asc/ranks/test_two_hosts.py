"""Two hosts, made of namespaces. They share the installation, and a cable."""

import contextlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from asc.kernels.loader import KERNELS
from asc.vm.native import llvm
from tests.asc.commands.support import MPIEXEC
from tests.asc.ranks.support import Game, check_that_all_contribute
from tests.cluster.support import wait_until

NEAR, FAR = "192.0.2.1", "192.0.2.2"
NAMESPACES = ["--net", "--uts", "--ipc", "--mount"]
CABLE = "eth0"
OWN_SETUP = f'[ $(hostname) = {NEAR} ] || export ASC_CACHE_DIR=$PWD/cache IMITATED_CPU=x86-64; exec "$@"'


class Host:
    """Its namespaces last while it holds them, and nothing outside them changes."""

    def __init__(self, stack, name):
        setup = f"hostname {name} && mount -t tmpfs none /dev/shm && ip link set lo up && echo ready && cat"
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        holder = stack.enter_context(subprocess.Popen(["unshare", *NAMESPACES, "sh", "-c", setup], **pipes))
        if not holder.stdout.readline():
            pytest.skip(f"needs the privilege to make namespaces: {holder.stderr.read().decode().strip()}")
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", *NAMESPACES, f"--wdns={Path.cwd()}"]

    def do(self, *command):
        return subprocess.check_output([*self.enter, *command], text=True)


@pytest.fixture
def hosts(run):
    if not all(map(shutil.which, ("unshare", "nsenter", "ip", "hostname"))):
        pytest.skip("needs unshare, nsenter, ip and hostname")
    with contextlib.ExitStack() as stack:
        near, far = Host(stack, NEAR), Host(stack, FAR)
        near.do("ip", "link", "add", CABLE, "type", "veth", "peer", "name", CABLE, "netns", str(far.pid))
        for host, address in ((near, NEAR), (far, FAR)):
            host.do("ip", "address", "add", f"{address}/24", "dev", CABLE)
            host.do("ip", "link", "set", CABLE, "up")
            host.do("mount", "-t", "sysfs", "none", "/sys")  # where MPI looks for network devices
        wait_until(lambda: all("state UP" in host.do("ip", "link", "show", CABLE) for host in (near, far)))
        far.do("mount", "-t", "tmpfs", "none", os.getcwd())  # hides the program
        yield near, far


def test_a_host_with_its_own_cache_and_another_cpu_contributes(run, hosts, counted_clock, tmp_path_factory):
    near, far = hosts
    ssh = tmp_path_factory.mktemp("bin") / "ssh"
    ssh.write_text(f'#!/bin/sh\nshift 2\nexec {shlex.join(far.enter)} sh -c "$*"\n')
    ssh.chmod(0o755)
    mpiexec = [MPIEXEC, "-launcher", "ssh", "-launcher-exec", ssh, "-hosts", f"{NEAR}:2,{FAR}:1"]
    near_cache, kernels = Path(os.environ["ASC_CACHE_DIR"]), llvm.portable_key(KERNELS)
    for file in near_cache.glob(kernels):  # an editable install has them here, and not in the package
        far.do("install", "-D", "-t", "cache", file)
    check_that_all_contribute(Game(run, [*near.enter, *mpiexec, "sh", "-c", OWN_SETUP, "sh"]), workers=2)
    assert far.do("ls") == "cache\n"
    compiled_there = set(far.do("ls", "cache").split()) - {kernels}
    assert compiled_there
    assert not compiled_there & set(os.listdir(near_cache))
