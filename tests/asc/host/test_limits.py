"""Limits are read from a made-up /proc and cgroup tree."""

import os
from types import SimpleNamespace

import pytest

import cluster
from asc.execution.clock import CountedClock
from asc.host import limits
from asc.options import usable_cores
from asc.speculation.pool import MEMORY_SHARE, RankPool

MIB = 1 << 20
VERSION_1 = "4:memory:{group}\n2:cpuset:/\n1:cpu,cpuacct:{group}\n0::/\n"


@pytest.fixture
def container(tmp_path, monkeypatch):
    def container(version, files, group="/jobs/ours", root="/"):
        top = tmp_path / "control groups"
        escaped = str(top).replace(" ", r"\040")
        systems = (
            {"": "cgroup2 cgroup2 rw"}
            if version == 2
            else {"/cpu": "cgroup cgroup rw,cpu,cpuacct", "/memory": "cgroup cgroup rw,memory"}
        )
        mounts = [f"9 1 0:9 {root} {escaped}{place} rw shared:4 - {kind}" for place, kind in systems.items()]
        (tmp_path / "mountinfo").write_text("\n".join(["1 0 8:1 / / rw - ext4 /dev/sda rw", *mounts]))
        (tmp_path / "cgroup").write_text(f"0::{group}\n" if version == 2 else VERSION_1.format(group=group))
        for name, text in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(f"{text}\n")

    monkeypatch.delenv("SLURM_CPUS_ON_NODE", raising=False)
    monkeypatch.setattr(limits, "PROCESS", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)))
    return container


@pytest.mark.parametrize(
    ("version", "files", "cores"),
    [
        (2, {"jobs/ours/cpu.max": "max 100000"}, 16),
        (2, {"jobs/ours/cpu.max": "350000 100000"}, 3),
        (2, {"jobs/ours/cpu.max": "20000 100000"}, 1),
        (2, {"jobs/ours/cpu.max": "6400000 100000"}, 16),
        (2, {"jobs/ours/cpu.max": "800000 100000", "jobs/cpu.max": "200000 50000"}, 4),
        (2, {"jobs/theirs/cpu.max": "100000 100000"}, 16),
        (1, {"cpu/jobs/ours/cpu.cfs_quota_us": -1, "cpu/jobs/ours/cpu.cfs_period_us": 100000}, 16),
        (1, {"cpu/jobs/ours/cpu.cfs_quota_us": 500000, "cpu/jobs/ours/cpu.cfs_period_us": 100000}, 5),
    ],
)
def test_a_cpu_quota_bounds_the_cores(container, version, files, cores):
    container(version, files)
    assert usable_cores() == cores


def test_a_slurm_allocation_bounds_the_cores(container, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "6")
    assert usable_cores() == 6


@pytest.mark.parametrize(("mebibytes", "workers"), [(64, 11), (1, 0)])
def test_workers_fit_in_shared_memory(monkeypatch, mebibytes, workers):
    usage = SimpleNamespace(f_blocks=1024, f_bavail=mebibytes, f_frsize=MIB)
    monkeypatch.setattr(os, "statvfs", lambda _: usage)
    assert cluster.most_local_workers() == workers


def test_a_container_may_see_only_its_own_group(container):
    container(1, {"memory/memory.limit_in_bytes": 64 * MIB}, group="/docker/1f", root="/docker/1f")
    assert limits.usable_memory_bytes() == 64 * MIB


@pytest.mark.parametrize(
    ("version", "files"),
    [
        (2, {"jobs/ours/memory.max": "max", "jobs/memory.max": 100 * MIB}),
        (2, {"jobs/ours/memory.max": 200 * MIB, "jobs/ours/memory.high": 100 * MIB}),
        (1, {"memory/jobs/ours/memory.limit_in_bytes": 100 * MIB, "memory/memory.limit_in_bytes": 1 << 62}),
    ],
)
def test_replicas_share_the_memory_of_the_group_before_any_worker_starts(container, version, files):
    container(version, files)
    assert RankPool(None, CountedClock(), workers=1).largest_replica_bytes == MEMORY_SHARE * 100 * MIB / 2


def test_without_control_groups_the_machine_is_the_limit(container):
    assert usable_cores() == 16
    assert limits.usable_memory_bytes() == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
