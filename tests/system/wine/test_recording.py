"""The crate records on Windows, and its trace is whole however the program ends."""

import json
import re
import signal
from pathlib import Path

import pytest

from kit import events, example, perfetto_slices, report, rows, run
from kit.jobs import RECORD, eventually, tell
from kit.wine import COMMAND, KILLS, OBEY, PIPELINE, PORTABLE, on_drive, thread_names, wine, wine_started


def calls(trace="trace"):
    return {(row["name"], row["kind"]): row["calls"] for row in report(trace)["rows"]}


def test_the_example_gives_the_rows_that_it_gives_on_linux():
    run(example("pipeline"), env=RECORD | {"RANGEMARK_OUTPUT": "linux"})
    done = wine(PIPELINE, env=RECORD | {"RANGEMARK": "summary,perfetto"})
    assert calls() == calls("linux") and report()["notes"] == []
    assert re.search(r"^count_words +app +120 ", done.stderr, re.MULTILINE)
    [timeline] = Path("trace").glob("pipeline-*.pftrace")
    assert sum(row["name"] == "count_words" for row in perfetto_slices(timeline)) == 120


def test_off_it_writes_nothing():
    assert wine(PIPELINE).stderr == ""
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(("keep_last", "seed"), [(None, 1), ("128K", 2)])
def test_a_hundred_kills_lose_double_and_misname_nothing(keep_last, seed):
    done = wine(KILLS, ".", 100, seed, env={"RANGEMARK_KEEP_LAST": keep_last}, timeout=None)
    ranges, wrapped = map(int, done.stdout.split())
    assert ranges > 100_000 and (wrapped > 40 if keep_last else wrapped == 0)


@pytest.mark.parametrize("ending", ["return", "exit", "exit-elsewhere"])
def test_each_normal_ending_keeps_its_status_and_prints_one_summary(ending):
    checked = 0
    for attempt in range(5):
        env = {"RANGEMARK": "summary", "RANGEMARK_OUTPUT": f"trace{attempt}"}
        done = wine(PORTABLE, ending, env=env, status=None, timeout=60)
        # A fault in the program would give an exception's status. This one is inside Wine.
        if done.returncode == -signal.SIGSEGV:
            continue
        checked += 1
        assert done.returncode == 7 and len(re.findall(r"^work +1 ", done.stderr, re.MULTILINE)) == 1, done
        found = report(f"trace{attempt}")
        assert found["lost"] == 0 and not any(re.search("cut short|damaged", note) for note in found["notes"])
    assert checked >= 4


@pytest.mark.parametrize("redirection", ["2>said", "2>>said", "2<>said"])
def test_the_summary_reaches_a_file(redirection):
    line = f'wine "$0" exit-elsewhere {redirection}'
    run("sh", "-c", line, PORTABLE, env={"RANGEMARK": "summary"}, status=7)
    assert re.search(r"^work +1 ", Path("said").read_text(), re.MULTILINE)


def test_an_abort_leaves_the_open_range():
    assert (
        wine(PORTABLE, "abort", env=RECORD | {"WINEDLLOVERRIDES": "winedbg.exe="}, status=None).returncode
        != 7
    )
    assert [(event["name"], event["unfinished"]) for event in events()] == [("work", None), ("dying", True)]


@pytest.mark.parametrize(("no_cycles", "milliseconds"), [(None, 2), ("1", 100)], ids=["cycles", "steps"])
def test_cpu_time_tells_work_from_waiting(no_cycles, milliseconds):
    wine(PORTABLE, "cpu", milliseconds, env=RECORD | {"RANGEMARK_TEST_NO_CYCLES": no_cycles}, status=7)
    spin, sleep = rows()["spin"], rows()["sleep"]
    assert sleep["cpu_ns"] < spin["cpu_ns"] / 2 and spin["cpu_ns"] <= spin["total_ns"]


@pytest.mark.parametrize("clock", ["auto", "os"])
def test_times_agree_with_the_programs_own_clock(clock):
    with wine_started(OBEY, RANGEMARK_CLOCK=clock, **RECORD) as job:
        tell(job, "push outer", "sleep 200", "pop", "push inner", "sleep 1", "pop")
    assert rows()["outer"]["total_ns"] >= 200e6 and rows()["inner"]["total_ns"] >= 1e6
    assert events()[0]["end_ns"] <= events()[1]["start_ns"]


def test_threads_have_their_names_record_to_their_end_and_share_buffers():
    wine(PORTABLE, "threads", env=RECORD, status=7)
    assert {name: row["calls"] for name, row in rows().items()} == {
        "work": 1,
        "on thread": 2000,
        "in destructor": 2000,
    }
    assert thread_names() == {"main", "рабочий поток 漢 with a long name"}
    assert sum(file.stat().st_size for file in Path("trace").iterdir()) < 1 << 20


def test_the_last_error_is_kept():
    wine(PORTABLE, "last-error", env=RECORD, status=7)
    assert rows()["step"]["calls"] == 300_000


@pytest.mark.parametrize(
    ("template", "folder"),
    [
        (r"след 漢\😀 a\%program%", "след 漢/😀 a/portable"),
        ("with/slashes", "with/slashes"),
        ("\\".join(["long" * 20] * 5), "/".join(["long" * 20] * 5)),
        (r"{here}\absolute\%pid%", "absolute/*"),
        (r"\\?\{here}\verbatim\below", "verbatim/below"),
        ("", "rangemark-out/portable-*"),
    ],
    ids=["scripts", "slashes", "long", "absolute", "verbatim", "default"],
)
def test_any_path_will_do(template, folder, monkeypatch):
    Path("рабочая папка").mkdir()
    monkeypatch.chdir("рабочая папка")
    env = {"RANGEMARK": "summary,perfetto", "RANGEMARK_OUTPUT": template.format(here=on_drive("."))}
    assert re.search("^work ", wine(PORTABLE, "exit-elsewhere", env=env, status=7).stderr, re.MULTILINE)
    [trace] = Path().glob(folder)
    assert sorted(file.suffix for file in trace.iterdir()) == [".pftrace", ".rmc", ".rmk"]
    assert "work" in wine(COMMAND, "report", trace).stdout


@pytest.mark.parametrize(
    ("output", "why"), [("a|b", "a character that the system forbids"), ("file", "not a folder")]
)
def test_a_folder_that_cannot_be_made_is_named_and_the_program_runs(output, why):
    Path("file").touch()
    said = wine(PORTABLE, "exit-elsewhere", env=RECORD | {"RANGEMARK_OUTPUT": output}, status=7).stderr
    assert said.count("\n") == 1 and output in said and why in said


def test_the_size_limit_stops_it_and_the_rest_is_counted():
    wine(PORTABLE, "last-error", env=RECORD | {"RANGEMARK_MAX_SIZE": "1M"}, status=7)
    found = report()
    assert found["lost"] > 0
    assert found["lost"] + sum(row["calls"] + row["unfinished"] for row in found["rows"]) == 300_001


def stacks():
    [process] = json.loads(wine(COMMAND, "stacks", "trace", "--format", "json").stdout)["processes"]
    return process


def test_a_running_program_is_read_paused_and_resumed():
    with wine_started(OBEY, **RECORD) as job:
        tell(job, "push outer", "push stuck", "repeat before 10")
        assert stacks()["state"] == "running"
        assert "stuck" in wine(COMMAND, "top", "trace", "--once").stdout
        wine(COMMAND, "pause", "trace")
        tell(job, "repeat paused 10")
        wine(COMMAND, "resume", "trace")
        tell(job, "repeat after 10")
    eventually(lambda: stacks()["state"] != "running")
    assert "cut short" in wine(COMMAND, "stacks", "trace").stdout
    assert set(rows()) == {"outer", "stuck", "before", "after"}


def test_the_flight_recorder_stays_its_size_and_gives_snapshots():
    settings = {"RANGEMARK_KEEP_LAST": "1M", "RANGEMARK_SNAPSHOT": "slow>20ms"}
    with wine_started(OBEY, **RECORD, **settings) as job:
        tell(job, "begin open", "repeat step 1000000", "push slow", "sleep 30", "pop", "repeat later 10")
        wine(COMMAND, "snapshot", "trace", "-o", "by hand")
    [by_trigger] = Path("trace/snapshots").iterdir()
    assert set(rows(by_trigger)) == {"open", "step", "slow"}
    assert rows("by hand")["later"]["calls"] == 10
    assert 50_000 < rows()["step"]["calls"] < 1_000_000
    assert sum(file.stat().st_size for file in Path("trace").glob("*.rmk")) < 2 << 20


def test_what_only_linux_has_is_said_to_be_so():
    said = wine(PORTABLE, "exit-elsewhere", env=RECORD | {"RANGEMARK": "record,l0,roctx"}, status=7).stderr
    assert "traced only on Linux" in said and "AMD's profilers are only for Linux" in said
    assert "work" in rows()
