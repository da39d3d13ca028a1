"""The trace is there when the job dies, and can be looked at while it runs or hangs.

RANGEMARK_TEST_SCALE=10 makes ten times as many kills, and RANGEMARK_TEST_SEED makes them at other moments.
"""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from kit import command, events, need, need_root, program, rangemark, report, rows, run, tree
from kit.jobs import RECORD, all_stacks, host, started

SCALE = int(os.environ.get("RANGEMARK_TEST_SCALE", "1"))
SEED = int(os.environ.get("RANGEMARK_TEST_SEED", "1"))


@pytest.mark.parametrize("keep_last", [None, "128K"])
@pytest.mark.parametrize("place", [".", "/dev/shm"])
def test_a_thousand_kills_lose_double_and_misname_nothing(place, keep_last):
    with tempfile.TemporaryDirectory(dir=place) as folder:
        done = run(
            program("kills"), folder, 250 * SCALE, SEED, env={"RANGEMARK_KEEP_LAST": keep_last}, timeout=None
        )
    ranges, wrapped = map(int, done.stdout.split())
    assert ranges > 250_000 and (wrapped > 100 if keep_last else wrapped == 0)


@pytest.mark.parametrize("clock", ["auto", "os"])
@pytest.mark.parametrize(
    ("death", "ranges", "microseconds"),
    [
        (signal.SIGKILL, 0, 1000),
        (signal.SIGKILL, 100_000, 1_200_000),
        (signal.SIGABRT, 1000, 100_000),
        (0, 1000, 0),
    ],
)
def test_a_sudden_end_keeps_every_range_and_its_duration(death, ranges, microseconds, clock):
    done = run(
        host(),
        "sudden_end",
        ranges,
        microseconds,
        int(death),
        env=RECORD | {"RANGEMARK_CLOCK": clock},
        status=-death,
    )
    before, begun, ending, after = map(int, done.stdout.split())
    assert rows().get("ended", {"calls": 0})["calls"] == ranges
    table = events("trace", "--filter=-ended")
    assert tree(table) == "open (unfinished)\n  timed\n"
    start, end = table[1]["start_ns"], table[1]["end_ns"]
    allowed = (after - before) // 1000 + 2000
    assert ending - begun - allowed <= end - start <= after - before + allowed
    assert before - allowed <= start <= begun + allowed
    assert table[0]["end_ns"] >= end


def stacks():
    [process] = all_stacks()
    return process


def check_stuck(process, state):
    assert process["state"] == state
    assert {thread["name"]: [r["name"] for r in thread["ranges"]] for thread in process["threads"]} == {
        "awkward": ["serve", "request"],
        "worker": ["busy", "wait"],
    }
    tasks = {group["name"]: group for group in process["tasks"]}
    assert {name: (g["open"], g["running"]) for name, g in tasks.items()} == {
        "request": (3, 1),
        "idle": (1, 0),
        "orphan": (1, 0),
    }
    assert tasks["idle"]["longest_idle_ns"] == tasks["idle"]["oldest_ns"]
    serve, busy = (thread["ranges"][0]["age_ns"] for thread in process["threads"])
    assert serve > tasks["request"]["oldest_ns"] > tasks["request"]["longest_idle_ns"] > busy > 0
    return serve


@pytest.mark.parametrize("keep_last", [None, "256K"])
def test_stacks_of_a_hung_process_and_then_of_its_remains(keep_last):
    with started(program("awkward"), "stuck", 50_000, **RECORD, RANGEMARK_KEEP_LAST=keep_last) as job:
        assert job.stdout.readline() == b"stuck\n"
        ages = [check_stuck(stacks(), "running") for _ in range(2)]
        text = rangemark("stacks", "trace").stdout
    assert check_stuck(stacks(), "cut short") < ages[0] < ages[1]
    assert f"awkward (pid {job.pid}, on {os.uname().nodename}): running" in text
    assert "\n  serve port=80 " in text and "since last poll" in text


def test_stacks_under_record_say_when_the_job_ended():
    with started(command(), "record", "-o", "trace", "--", program("awkward"), "stuck", 1) as job:
        assert job.stdout.readline() == b"stuck\n"
        alive = check_stuck(stacks(), "running")
        job.terminate()
        job.wait()
    process = stacks()
    assert check_stuck(process, "cut short") + process["died_within_ns"] > alive


def test_the_flight_recorder_keeps_the_newest_and_the_open_in_bounded_space():
    sizes = []
    for count in 100_000, 400_000:
        with started(
            program("awkward"),
            "stuck",
            count,
            **RECORD | {"RANGEMARK_OUTPUT": count},
            RANGEMARK_KEEP_LAST="1M",
        ) as job:
            assert job.stdout.readline() == b"stuck\n"
        [file] = Path(str(count)).glob("*.rmk")
        sizes.append(file.stat().st_size)
        table = events(file)
        steps = [event for event in table if event["name"] == "step" and event["args"]]
        assert [step["args"]["index"] for step in steps] == list(range(count - len(steps), count))
        assert 2**20 / 100 < len(steps) < 2**20 / 50
        [busy] = (event for event in table if event["name"] == "busy")
        assert busy["unfinished"] and {step["parent"] for step in steps} == {busy["id"]}
        slow, poll = (event for event in table if event["name"] == "slow")
        assert (slow["unfinished"], poll["task"], slow["tid"]) == (None, slow["id"], slow["pid"])
        assert slow["start_ns"] < busy["start_ns"] and slow["end_ns"] > steps[-1]["end_ns"]
        assert not any(event["name"] == "ended elsewhere" for event in table)
        assert report(file)["lost"] == 0
    assert abs(sizes[0] - sizes[1]) <= 8192 and sizes[1] < 4 * 2**20


def test_pause_and_resume_from_outside():
    with started(host(), "obedient", **RECORD | {"RANGEMARK": "paused"}) as job:
        for letter, then in [(b"a", "resume"), (b"b", "pause"), (b"c", "resume"), (b"d", "pause")]:
            job.stdin.write(letter)
            assert job.stdout.read(1) == letter
            assert rangemark(then, "trace").stderr == f"rangemark: {then}d 1 process\n"
    assert tree(events()) == "b\nd\n"
    assert "trace: no running process" in rangemark("resume", "trace", status=1).stderr


def test_stacks_on_a_running_flight_recorder_show_its_short_tasks():
    with started(program("requests"), "churn", 1000, **RECORD, RANGEMARK_KEEP_LAST="1M") as job:
        assert job.stdout.readline() == b"churning\n"
        counts = [sum(group["open"] for group in stacks()["tasks"]) for _ in range(30)]
    # The table is read while it changes.
    assert all(700 < count < 1300 for count in counts), counts
    assert stacks()["tasks"][0]["open"] in (1000, 1001)


def test_a_flight_recorder_stays_near_its_size_with_a_thousand_busy_threads():
    run(host(), "busy_threads", 1000, 20_000, env=RECORD | {"RANGEMARK_KEEP_LAST": "1M"}, status=5)
    [file] = Path("trace").glob("*.rmk")
    assert file.stat().st_size < 3 * 2**20
    assert report()["lost"] == 0 and rows()["thread"]["calls"] > 50_000


def on_another_node(*argv):
    need_root()
    return need("unshare"), "--uts", "sh", "-c", 'hostname node7 && exec "$@"', "sh", *argv


def test_a_lock_that_is_not_seen_from_another_host_proves_no_death():
    """A copy has no lock, like a file of another node where locks are local to each."""
    with started(*on_another_node(program("awkward"), "stuck", 10), **RECORD) as job:
        assert job.stdout.readline() == b"stuck\n"
        check_stuck(stacks(), "running")
        shutil.copytree("trace", "seen from here")
        [process] = all_stacks("seen from here")
        found = report("seen from here")
    check_stuck(process, "running or cut short")
    assert found["partial"] and found["notes"][0].startswith(
        f"process {job.pid} is either still running or cut"
    )
    assert "such as node7, cannot be reached" in rangemark("pause", "seen from here", status=1).stderr


def test_the_launchers_note_tells_another_host_that_the_job_is_dead():
    argv = command(), "record", "-o", "trace", "--", program("awkward"), "stuck", 10
    with started(*on_another_node(*argv)) as job:
        assert job.stdout.readline() == b"stuck\n"
        job.terminate()
        job.wait()
    check_stuck(stacks(), "cut short")
    assert not report()["partial"]
