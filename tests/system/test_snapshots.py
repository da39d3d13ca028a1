"""Snapshots of the flight recorder: by a trigger, by a call and from outside."""

import collections
import shutil
import time
from pathlib import Path

import pytest

from kit import cargo_build, cc, collector, command, events, program, rangemark, record, report, rows, run
from kit.jobs import RECORD, all_stacks, eventually, started, tell

MS = 1_000_000
FLIGHT = RECORD | {"RANGEMARK_KEEP_LAST": "1M"}
SLOW = ["push request", "sleep 250", "pop"]


def snapshots():
    return sorted(Path("trace/snapshots").glob("*"))


def obeying(*lines, triggers="request>200ms", **env):
    env = FLIGHT | {"RANGEMARK_SNAPSHOT": triggers} | env
    return run(program("obey"), input="".join(f"{line}\n" for line in lines), env=env)


@pytest.mark.parametrize("env", [{}, {"RANGEMARK_CPU": "off"}, {"RANGEMARK_CLOCK": "os"}], ids=str)
@pytest.mark.parametrize("work", ["sleep 250", "spin child 250"])
def test_a_slow_range_is_kept_although_the_flight_recorder_drops_it(work, env):
    obeying("repeat request 50", "push request", work, "repeat child 3", "pop", "repeat later 300000", **env)
    [snapshot] = snapshots()
    found = report(snapshot)
    assert found["partial"] and "this is a snapshot: `request` took " in " ".join(found["notes"])
    assert not any("damaged" in note or "cut short" in note for note in found["notes"])
    kept = rows(snapshot)
    assert set(kept) == {"request", "child"} and kept["request"]["max_ns"] >= 250 * MS
    assert set(rows()) == {"later"}


@pytest.mark.parametrize("before", [[], ["names 20000"]], ids=["in the table", "in its record"])
def test_a_task_asks_at_its_end_and_not_at_that_of_a_long_poll(before):
    obeying(*before, "begin request", "enter request", "sleep 250", "pop", "repeat after 1", "end request")
    [snapshot] = snapshots()
    assert {(event["name"], event["kind"], event["unfinished"]) for event in events(snapshot)[-3:]} == {
        ("request", "task", None),
        ("request", "range", None),
        ("after", "range", None),
    }


def test_a_name_that_travels_in_its_record_is_watched_too():
    obeying("names 20000", "push GET/7", "spin child 250", "pop", triggers="other>1h, get/*>200ms")
    assert [path.name[:10] for path in snapshots()] == ["001-get__-"]


def test_what_is_fast_or_has_another_name_asks_for_none():
    obeying("push other", "repeat request 100", "begin request", "end request", "sleep 250", "pop")
    assert snapshots() == [] and "snapshot" not in str(report()["notes"])


def test_a_foreign_range_and_a_span_ask_too():
    Path("slow.c").write_text("""#include <unistd.h>
        int roctxRangePushA(const char *); int roctxRangePop(void);
        int main(void) { roctxRangePushA("request"); usleep(100000); roctxRangePop(); }""")
    flags = ["--keep-last", "1M", "--snapshot", "request>40ms"]
    assert (
        "1 snapshot is in trace/snapshots"
        in record(cc(Path("slow.c").absolute(), collector()), flags=flags).stderr
    )
    assert rows(snapshots()[0])["request"]["calls"] == 1
    shutil.rmtree("trace")
    record(cargo_build("on_tracing", "-p", "rangemark-test-runtimes"), "requests", flags=flags)
    assert report(snapshots()[0], "--slowest", "request")["calls"][0]["args"] == {"id": 0}


def test_a_storm_gets_few_and_the_rest_are_counted():
    began = time.monotonic()
    obeying(*["push request", "sleep 1", "pop"] * 300, triggers="request>500us")
    count = len(snapshots())
    assert 1 <= count <= 1 + time.monotonic() - began
    assert f"{300 - count} snapshots were not taken" in " ".join(report()["notes"])


def test_past_the_limit_there_is_one_warning_and_deleting_makes_room():
    for number in range(100):
        Path(f"trace/snapshots/{number}-old").mkdir(parents=True)
    done = obeying("snapshot a", "sleep 1100", "snapshot b", "sleep 2100")
    assert done.stderr.count("no more snapshots until some are deleted") == 1 and len(snapshots()) == 100
    Path("trace/snapshots/0-old").rmdir()
    obeying("snapshot c")
    assert len(list(Path("trace/snapshots").glob("100-c-*"))) == 1


def test_a_reason_is_text_and_no_path():
    obeying("push open", "snapshot ../../x y\x1b[2J")
    [snapshot] = snapshots()
    assert snapshot.name.startswith("001-_._.._x_y__2J-")
    assert "this is a snapshot: ../../x y\\u{1b}[2J" in rangemark("report", snapshot).stdout
    [process] = all_stacks(snapshot)
    assert (process["state"], process["threads"][0]["ranges"][0]["name"]) == ("in a snapshot", "open")


def test_a_snapshot_that_cannot_be_written_costs_one_warning_and_leaves_nothing():
    with started("sh", "-c", f"exec {program('obey')} 2>said", **FLIGHT) as job:
        tell(job, "repeat work 10")
        run("prlimit", "--pid", job.pid, "--fsize=8192")
        tell(job, "snapshot now", "repeat work 10")
    assert Path("said").read_text() == "rangemark: no snapshot: pwrite failed: file size limit exceeded\n"
    assert snapshots() == [] and rows()["work"]["calls"] == 20


def test_a_link_in_place_of_the_folder_is_not_followed():
    Path("trace").mkdir()
    Path("elsewhere").mkdir()
    Path("trace/snapshots").symlink_to("../elsewhere")
    assert "no snapshot: mkdir failed" in obeying("snapshot now").stderr and snapshots() == []


def test_the_jobs_other_processes_are_in_it():
    obeying("repeat exited 1")
    with started(program("obey"), **FLIGHT) as other:
        tell(other, "push waiting")
        obeying(*SLOW)
    assert set(rows(snapshots()[0])) == {"exited", "waiting", "request"}


def assert_unbroken(snapshot):
    """Each of two threads has a long run of its numbers, with none missing or doubled."""
    numbers = collections.defaultdict(list)
    for event in events(snapshot):
        if event["args"]:
            numbers[event["args"]["thread"]].append(event["args"]["index"])
    assert all(found == list(range(found[0], found[-1] + 1)) for found in numbers.values())
    assert len(numbers) == 2 and sum(map(len, numbers.values())) > 5000
    assert not any("damaged" in note or "running" in note for note in report(snapshot)["notes"])


def test_threads_that_record_flat_out_are_copied_whole():
    with started(program("obey"), **FLIGHT | {"RANGEMARK_KEEP_LAST": "3M"}) as job:
        tell(job, "thread", "thread")
        eventually(
            lambda: any(Path().glob("trace/*.rmk")) and "kept only the newest" in str(report()["notes"])
        )
        tell(job, "snapshot inside")
        for _ in range(3):
            assert "the snapshot of 1 process is in trace/snapshots/" in rangemark("snapshot", "trace").stderr
        rangemark("snapshot", "trace", "-o", "new/folder")
    assert len(snapshots()) == 4
    for snapshot in [*snapshots(), "new/folder"]:
        assert_unbroken(snapshot)
    assert "is not empty" in rangemark("snapshot", "trace", "-o", "new/folder", status=1).stderr


def test_a_trace_that_is_no_flight_recorder_can_be_copied_from_outside_only():
    with started(program("obey"), **RECORD, RANGEMARK_SNAPSHOT="request>200ms") as job:
        tell(job, "repeat work 100000", *SLOW, "snapshot now")
        assert snapshots() == []
        rangemark("snapshot", "trace", "-o", "copy")
    assert rows("copy")["work"]["calls"] == 100_000


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--snapshot", "request>1s"], "--snapshot needs --keep-last"),
        (["--keep-last", "1M", "--snapshot", "request"], 'cannot use "request"'),
        (["--keep-last", "1M", "--snapshot", "a>1s", "--snapshot", "b>100"], 'cannot use "b>100"'),
    ],
)
def test_wrong_options_are_refused_before_the_program_starts(flags, message):
    assert message in record("touch", "ran", flags=flags, status=2).stderr and not Path("ran").exists()
    assert message in run(command(), "env", *flags, status=2).stderr


def test_wrong_variables_get_one_warning():
    assert 'RANGEMARK_SNAPSHOT: ignoring "request"' in obeying(*SLOW, triggers="request").stderr
    assert (
        obeying(*SLOW, RANGEMARK_KEEP_LAST=None).stderr.count("has no effect without RANGEMARK_KEEP_LAST")
        == 1
    )
