"""The trace is there when the job dies, and can be looked at while it runs or hangs.

RANGEMARK_TEST_SCALE=10 makes ten times as many kills, and RANGEMARK_TEST_SEED makes them at other moments.
"""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from kit import cc, clean_env, collector, command, events, program, rangemark, report, rows, run, tree

SCALE = int(os.environ.get("RANGEMARK_TEST_SCALE", "1"))
SEED = int(os.environ.get("RANGEMARK_TEST_SEED", "1"))
RECORD = {"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace", "RANGEMARK_LOG": "warn"}


def host():
    return cc("hardening/host.c", collector())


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


@contextlib.contextmanager
def started(*argv, **env):
    argv = [str(word) for word in argv]
    with subprocess.Popen(
        argv, env=clean_env(**env), stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as job:
        try:
            yield job
        finally:
            job.kill()


def stacks():
    [process] = json.loads(rangemark("stacks", "trace", "--format", "json").stdout)["processes"]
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
