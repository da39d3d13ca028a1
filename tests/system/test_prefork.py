"""Servers that start as root, and whose workers give that up and so may not create files."""

import subprocess
from pathlib import Path

import pytest

from kit import command, events, need, need_root, program, rangemark, record, report, rows, run
from kit.jobs import RECORD, USUAL_STATUS, accounted, all_stacks, host, started

WORKERS = {"w0": 100_000, "w1": 100_000, "w2": 100_000, "thread": 60, "waiting": 3}


@pytest.fixture(autouse=True)
def _as_root():
    need_root()
    Path("jail").mkdir()


def serve(master_ranges, then, **env):
    return run(host(), "prefork", master_ranges, then, env=RECORD | env, status=USUAL_STATUS)


def calls():
    return {name: row["calls"] for name, row in rows().items()}


def assert_closed_to_others():
    assert not any(path.stat().st_mode & 0o022 for path in [Path("trace"), *Path("trace").iterdir()])


@pytest.mark.parametrize("then", ["nothing", "chroot"])
def test_workers_are_recorded_in_their_masters_file(then):
    done = serve(10, then)
    assert (accounted(done)["lost"], done.stderr) == (0, "")
    assert calls() == WORKERS | {"master": 20}
    by_process = report("trace", "--by", "process")["rows"]
    assert len({row["pid"] for row in by_process if row["name"] == "waiting"}) == 3
    assert len(list(Path("trace").glob("*.rmk"))) == 1
    assert_closed_to_others()


def test_workers_share_their_masters_flight_recorder():
    serve(10, "nothing", RANGEMARK_KEEP_LAST="256K")
    assert report()["lost"] == 0 and calls()["waiting"] == 3
    assert next(Path("trace").glob("*.rmk")).stat().st_size < 2**20


def test_workers_that_close_what_they_inherited_are_counted_and_fail_the_gate():
    done = serve(10, "close")
    assert accounted(done)["lost"] == sum(WORKERS.values())
    [warning] = done.stderr.splitlines()
    assert "permission denied" in warning
    rangemark("diff", "trace", "trace", "--fail-over", "10", status=1)


def test_under_record_the_master_need_not_annotate():
    done = record(host(), "prefork", 0, "nothing", status=USUAL_STATUS)
    assert (accounted(done)["lost"], calls()) == (0, WORKERS)
    assert "3 processes" in done.stderr
    assert_closed_to_others()


def test_under_record_a_program_may_be_started_as_another_user():
    drop_root = need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"
    with open(program("ranges"), "rb") as executable:
        descriptor = executable.fileno()
        record(*drop_root, f"/proc/self/fd/{descriptor}", 10, pass_fds=[descriptor])
    assert len(events()) == 10


def test_record_leaves_no_file_for_guests_if_none_came():
    record(program("ranges"), 10)
    assert not list(Path("trace").glob("*.guests"))


def test_record_can_be_told_to_pass_no_descriptor():
    listing = "ls", "/proc/self/fd"
    assert "62" in record(*listing, output="usual").stdout.split()
    assert record(*listing, env={"RANGEMARK_GUEST_FILE": "off"}).stdout == run(*listing).stdout


@pytest.mark.parametrize("launched", [False, True])
def test_running_workers_show_their_stacks_and_can_be_paused(launched):
    launcher = [command(), "record", "-q", "-o", "trace", "--"] if launched else []
    argv = *launcher, host(), "prefork", int(not launched), "wait"
    with started(*argv, stderr=subprocess.PIPE, **RECORD) as job:
        assert [job.stderr.read(1) for _ in range(3)] == [b"w"] * 3
        workers = [process for process in all_stacks() if process["threads"]]
        assert [(one["state"], one["threads"][0]["ranges"][0]["name"]) for one in workers] == [
            ("running", "waiting")
        ] * 3
        for action in "pause", "resume":
            rangemark(action, "trace")
            job.stdin.write(b"x")
            assert job.stderr.read(1) == b"l"
        job.stdin.close()
        assert job.wait() == USUAL_STATUS
    assert calls()["after letter"] == 1
    assert "running" not in {process["state"] for process in all_stacks()}
