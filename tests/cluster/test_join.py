import os
import signal

import pytest

import cluster
from cluster.environment import SIZE_VARIABLES
from tests.cluster.support import MPIEXEC, PATIENCE_SECONDS, SERVE, SURVIVE_KILLS

STEP = {"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "0", "SLURM_TASK_PID": "1"}
SHELL = {"SLURM_PTY_PORT": "1", "TEST_TERMINAL": "1"}


@pytest.fixture
def launch(run):
    def launch(ranks, *arguments, flags=(), stdin=""):
        job = run.program(*arguments, launcher=[MPIEXEC, "-n", str(ranks), *flags])
        out, err = job.communicate(stdin, timeout=PATIENCE_SECONDS)
        return job.returncode, out, err

    return launch


@pytest.fixture
def no_launcher(monkeypatch):
    for name in (*SIZE_VARIABLES, "SLURM_PTY_PORT", "PMIX_RANK"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, None),
        ({"SLURM_NTASKS": "8"}, None),
        (STEP | {"SLURM_PROCID": "3"}, 8),
        (STEP | {"SLURM_TASK_PID": "ours"}, 8),
        (STEP | {"PMI_SIZE": "8"}, 8),
        (STEP | {"PMIX_RANK": "0"}, 8),
        (STEP | {"PMI_SIZE": "8", "SLURM_PTY_PORT": "1"}, 8),  # srun, from a shell of srun --pty
        (STEP, None),
        (STEP | SHELL | {"PMI_SIZE": "8"}, None),
        (STEP | SHELL | {"PMI_SIZE": "8", "MPI_LOCALNRANKS": "8"}, 8),  # mpiexec, from that shell
        ({"SLURM_STEP_NUM_TASKS": "1", "PMI_SIZE": "1", "SLURM_TASK_PID": "ours"}, None),
        ({"PMI_PORT": "host:1", "MPI_LOCALNRANKS": "2"}, 2),
        ({"SLURM_STEP_NUM_TASKS": "2", "PMI_SIZE": "4"}, 4),
        ({"OMPI_COMM_WORLD_SIZE": "3"}, 3),
    ],
)
def test_launched_ranks(no_launcher, monkeypatch, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, str(os.getpid()) if value == "ours" else value)
    monkeypatch.setattr("cluster.environment._has_terminal", lambda: "TEST_TERMINAL" in environment)
    assert cluster.launched_ranks() == expected


def test_join_needs_a_launcher(no_launcher, monkeypatch):
    with pytest.raises(cluster.ClusterError, match="no ranks to join"):
        cluster.join(SERVE)
    monkeypatch.setenv("PMI_SIZE", "many")
    with pytest.raises(cluster.ClusterError, match="PMI_SIZE"):
        cluster.join(SERVE)


@pytest.mark.parametrize(("workers", "code"), [(0, 0), (1, 0), (3, 42), (8, 139)])
def test_rank_0_owns_stdin_and_the_exit_code(launch, workers, code):
    replies = [(worker, 0, b"input") for worker in range(workers)]
    assert launch(workers + 1, "echo_input", code, stdin="input") == (code, f"{workers + 1} {replies}\n", "")


def test_large_messages(launch):
    assert launch(3, "large_messages") == (0, "True\n", "")


def test_each_join_gives_a_fresh_cluster(launch):
    assert launch(3, "join_repeatedly") == (0, "0\n1\n2\n", "")


def test_a_message_between_workers_stays_in_its_cluster(launch):
    assert launch(3, "pass_across_clusters") == (0, "fresh None\n", "")


def test_a_second_join_by_rank_0_alone_is_a_failure(launch):
    code, out, _ = launch(2, "join_alone_again")
    assert code == 0
    assert "rank 0 joined again" in out


def test_an_error_on_rank_0_ends_every_rank(launch):
    code, out, err = launch(3, "fail_early")
    assert (code, out) == (1, "")
    assert err.count("RuntimeError: a user's error") == 1


def test_a_workers_exception_travels_to_main(launch):
    code, out, err = launch(3, "fail_in_worker")
    assert (code, err) == (0, "")
    assert "ValueError: worker 0 was told to" in out
    assert "b'alive'" in out


@pytest.mark.parametrize("code", [0, 7])
def test_a_stopped_rank_changes_neither_output_nor_exit_code(launch, code):
    assert launch(3, "lose_worker", "SIGSTOP", code)[:2] == (code, "survived\n")


def test_a_busy_rank_is_not_taken_for_lost(launch):
    assert launch(3, "leave_busy_worker") == (0, "", "")


def test_rank_0_outlives_a_killed_rank_if_the_launcher_allows(launch):
    assert launch(3, "lose_worker", "SIGKILL", 7, flags=SURVIVE_KILLS)[:2] == (7, "survived\n")


@pytest.mark.parametrize("signal_name", ["SIGKILL", "SIGSTOP"])
def test_workers_below_a_lost_one_miss_nothing(launch, signal_name):
    assert launch(8, "keep_order", signal_name, flags=SURVIVE_KILLS)[:2] == (0, "in order\n")


def test_a_stopped_rank_does_not_pin_memory_for_ever(launch):
    assert launch(3, "flood_stopped_worker") == (0, "worker 0 is lost: it took no message for 0.1 s\n", "")


def test_ctrl_c_is_left_to_rank_0(run):
    job = run.program("await_interrupt", launcher=[MPIEXEC, "-n", "3"])
    assert job.stdout.readline() == "waiting\n"
    job.send_signal(signal.SIGINT)
    out, err = job.communicate(timeout=PATIENCE_SECONDS)
    assert "interrupted with 2 workers alive" in out
    assert "Traceback" not in err


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        (STEP | {"SLURM_PROCID": "1", "UCX_TLS": "self"}, "started 8 ranks, but MPI sees 1: give srun"),
        ({"OMPI_COMM_WORLD_SIZE": "4", "MPI4PY_LIBMPI": "absent.so"}, "MPI did not start"),
    ],
)
def test_the_wrong_library_is_a_clear_error(run, no_launcher, environment, cause):
    out, err = run.program("echo_input", 0, env=os.environ | environment).communicate("", PATIENCE_SECONDS)
    assert out == ""
    assert "ClusterError" in err
    assert cause in err
