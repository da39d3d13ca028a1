"""Many ranks and many hosts: real launchers on loopback, and made-up hosts with clocks of their own."""

import os
import resource
import sys

import pytest

from kit import command, events, need, need_module, program, rangemark, record, report, run
from kit.browser import loopback_only
from kit.synthetic import mark, span, synthesize

MS, SECOND = 1_000_000, 1_000_000_000


def mpiexec(ranks):
    return [need("mpiexec.hydra"), "-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.1", "-n", ranks]


def per_rank(variable):
    """A program whose rank N records 10 * (N + 1) ranges."""
    return ["sh", "-c", f'exec "$0" $((10 * ({variable} + 1)))', program("ranges")]


def calls_by_rank(trace="trace"):
    return {row.get("rank"): row["calls"] for row in report(trace, "--by", "rank")["rows"]}


def summaries(done):
    return done.stderr.count(" calls ")


def test_record_outside_mpiexec():
    done = record(*mpiexec(4), *per_rank("PMI_RANK"))
    assert calls_by_rank() == {0: 10, 1: 20, 2: 30, 3: 40}
    assert summaries(done) == 1 and "4 ranks" in done.stderr and "imbalance by rank" in done.stderr


def test_record_inside_mpiexec_shares_a_folder_but_not_with_the_next_job():
    job = [command(), "record", "-o", "trace", "--", *per_rank("PMI_RANK")]
    done = run(*mpiexec(4), *job)
    assert summaries(done) == 1 and "(ranks 0, 1, 2, 3) exited with status 0" in done.stderr
    for ranks in 4, 6:
        assert "--append" in run(*mpiexec(ranks), *job, status=1).stderr
    assert calls_by_rank() == {0: 10, 1: 20, 2: 30, 3: 40}


def test_ranks_with_no_job_id_agree_on_a_default_folder():
    for _ in range(2):
        run(*mpiexec(3), command(), "record", *per_rank("PMI_RANK"))
    assert sorted(os.listdir("rangemark-out")) == [".gitignore", "sh-ranks", "sh-ranks-2"]
    assert calls_by_rank("rangemark-out/sh-ranks-2") == {0: 10, 1: 20, 2: 30}


def test_a_folder_for_each_rank_reads_as_one_trace():
    run(*mpiexec(2), command(), "record", "-q", "-o", "trace/%rank%", *per_rank("PMI_RANK"))
    assert sorted(os.listdir("trace")) == ["0", "1"] and calls_by_rank() == {0: 10, 1: 20}


def test_env_in_a_job_script():
    run("sh", "-c", 'eval "$("$0" env -o trace)"; "$@"', command(), *mpiexec(2), *per_rank("PMI_RANK"))
    assert calls_by_rank() == {0: 10, 1: 20}
    assert "--append" in rangemark("env", "-o", "trace", status=1).stderr


def test_torchrun_under_slurm():
    need_module("torch")
    slurm = {"SLURM_JOB_ID": 47, "SLURM_STEP_ID": 2, "SLURM_PROCID": 5, "SLURM_NTASKS": 8}
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        2,
        "--master-addr",
        "127.0.0.1",
    ]
    with loopback_only():
        done = run(
            *torchrun,
            "--local-addr",
            "127.0.0.1",
            "--no-python",
            command(),
            "record",
            *per_rank("RANK"),
            env=slurm,
        )
    assert calls_by_rank("rangemark-out/slurm-47.2") == {0: 10, 1: 20} and summaries(done) == 1


@pytest.mark.parametrize(
    "variable",
    "OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK PMI_RANK PMIX_RANK "
    "PALS_RANKID FLUX_TASK_RANK SLURM_PROCID MPI_RANK".split(),
)
def test_each_launchers_variable_gives_the_rank(variable):
    run(
        program("ranges"),
        env={"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace", "SLURM_STEP_ID": 0, variable: 12},
    )
    assert calls_by_rank() == {12: 1}


def test_imbalance_names_the_slowest_rank():
    for rank, ms in enumerate([10, 40, 10]):
        saving = [span("save", SECOND, SECOND + 3 * MS)] if rank == 0 else []
        synthesize(span("solve", 1, 1 + ms * MS), *saving, rank=rank, pid=rank + 1)
    synthesize(span("solve", 1, 1 + 20 * MS), rank=2, pid=9)
    synthesize(span("solve", 1, SECOND), pid=10)
    for flags in [], ["--by", "rank"]:
        found = [
            (it["name"], it["least_ns"], it["mean_ns"], it["most_ns"], it["slowest"])
            for it in report("trace", *flags)["imbalance"]
        ]
        assert found == [
            ("solve", 10 * MS, 80 * MS / 3, 40 * MS, {"rank": 1}),
            ("save", 0, MS, 3 * MS, {"rank": 0}),
        ]
    assert "1.50 rank 1" in " ".join(rangemark("report", "trace").stdout.split())
    assert report("trace", "--by", "process")["imbalance"][0]["slowest"]["pid"] == 10


def test_hosts_are_put_on_one_clock_and_equal_pids_stay_apart():
    # The second host booted an hour later; both marks are at the same wall time.
    synthesize(mark("go", 3601 * SECOND), host="early", pid=7)
    synthesize(mark("go", SECOND), host="late", pid=7, booted=10**18 + 3600 * SECOND)
    assert [event["start_ns"] for event in events()] == [3601 * SECOND] * 2
    assert [
        (row["host"], row["pid"], row["calls"]) for row in report("trace", "--by", "process")["rows"]
    ] == [("early", 7, 1), ("late", 7, 1)]


@pytest.mark.parametrize("name", ["go", "barrier"])
def test_align_undoes_a_wrong_wall_clock(name):
    for rank, host, error in (0, "a", 0), (1, "b", 25 * MS):
        barrier = span("barrier", SECOND - (rank + 1) * MS, SECOND)
        synthesize(
            barrier,
            mark("go", SECOND),
            mark("go", (2 + rank) * SECOND),
            host=host,
            rank=rank,
            booted=10**18 + error,
        )
    synthesize(mark("helper", SECOND), host="a", pid=5)

    def firsts(*flags):
        return [event["start_ns"] - SECOND for event in events("trace", *flags) if event["kind"] == "mark"][
            :3
        ]

    assert firsts() == [0, 0, 25 * MS] and firsts("--align", name) == [25 * MS] * 3
    assert "no mark or range named" in rangemark("report", "trace", "--align", "stop", status=1).stderr


def test_more_ranks_than_open_files():
    script = 'for rank in $(seq 0 299); do MPI_RANK=$rank "$0" 5; done'
    run("sh", "-c", script, program("ranges"), env={"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"})
    done = rangemark(
        "report", "trace", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
    )
    assert "300 ranks" in done.stdout and "1,500" in done.stdout
