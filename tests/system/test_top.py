"""`rangemark top`, as one frame and on a real pseudo-terminal."""

import re
from pathlib import Path

import pytest

from kit import cargo_build, command, events, program, rangemark, report, rows, run
from kit.jobs import RECORD, eventually, started, tell
from kit.synthetic import counter, span, synthesize, task, work
from kit.terminal import on_terminal

S = 1_000_000_000
KINDS = pytest.mark.parametrize("env", [{}, {"RANGEMARK_KEEP_LAST": "1M"}], ids=["whole", "flight recorder"])


def top(*flags, **size):
    return on_terminal(command(), "top", "trace", *flags, **size)


def test_a_frame_has_the_figures_of_the_last_five_seconds():
    synthesize(
        span("old", 1, S),
        span("step", 4 * S, 6 * S),
        span("step", 7 * S, 8 * S, span("inner", 7 * S, 7 * S + S // 2)),
        task("request", 8 * S, 10 * S, (9 * S, 9 * S + S // 4)),
        counter("depth", 6 * S, 9),
        counter("depth", 9 * S, 2),
        work("kernel", "gemm", 6 * S, 6 * S, 8 * S),
        work("kernel", "gemm", 6 * S, 7 * S, 9 * S, queue="queue 1"),
    )
    assert rangemark("top", "trace", "--once").stdout == (
        "the job has ended\n"
        "the last 5.00 s\n"
        "\n"
        "name     domain      kind    calls/s   busy     p50     p99     max\n"
        "gemm     level-zero  kernel      0.4  80.0%  2.00 s  2.00 s  2.00 s\n"
        "step     app         range       0.4  40.0%  1.00 s  2.00 s  2.00 s\n"
        "inner    app         range       0.2  10.0%  500 ms  500 ms  500 ms\n"
        "request  app         task        0.2   5.0%  2.00 s  2.00 s  2.00 s\n"
        "\n"
        "counter  last  min  max\n"
        "depth       2    2    9\n"
        "\n"
        "GPU    in use\n"
        "GPU 0   60.0%\n"
    )
    lines = rangemark("top", "trace", "--sort", "name", "--filter", "app,-inner").stdout.splitlines()
    assert [line.split()[0] for line in lines[4:6]] == ["request", "step"]


@KINDS
def test_it_shows_what_threads_and_old_tasks_are_inside_until_they_end(env):
    with started(program("obey"), **RECORD | env) as job:
        tell(job, "begin request", "enter request", "begin fetch", "pop", "push outer", "counter depth 7")
        with top() as terminal:
            terminal.shows(r"^request +1 .* waiting for .*, in fetch$")
            # Their begins are now many blocks back, and the flight recorder has dropped them.
            tell(job, "repeat filler 300000", "enter request", "push \x1b[2Jparse")
            terminal.shows(r"^request +1 .* running on \d+ obey, in request > \\u\{1b\}\[2Jparse$")
            terminal.shows(r"^\d+ obey .* outer > request > ")
            tell(job, "pop", "pop", "pop", "end fetch", "end request")
            terminal.shows(r"^request +task +0\.\d .* \d\.\d\d s$")
            terminal.shows(r"^depth +7\b")
            eventually(lambda: "which is" not in terminal.text() and "inside" not in terminal.text())
            job.stdin.close()
            terminal.shows("^the job has ended")
            terminal.press("q")
            assert terminal.job.wait(30) == 0 and terminal.is_as_it_was()


def test_the_rates_of_a_small_flight_recorder_are_of_the_time_that_it_holds():
    run(
        program("obey"),
        input="repeat early 1\nsleep 2000\nrepeat filler 100000\n",
        env=RECORD | {"RANGEMARK_KEEP_LAST": "128K"},
    )
    kept = events()
    rate = len(kept) * S / (kept[-1]["end_ns"] - kept[0]["start_ns"])
    shown = re.search(r"^filler +([\d,]+) ", rangemark("top", "trace").stdout, re.MULTILINE)[1]
    assert len(kept) < 50_000 and rate / 10 < int(shown.replace(",", "")) <= rate * 1.01


def bytes_read(terminal):
    return int(re.search(r"rchar: (\d+)", Path(f"/proc/{terminal.job.pid}/io").read_text())[1])


@pytest.mark.parametrize("env", [{}, {"RANGEMARK_KEEP_LAST": "16M"}], ids=["whole", "flight recorder"])
def test_a_refresh_reads_only_what_is_new(env):
    with started(program("obey"), **RECORD | env) as job:
        tell(job, "begin request", "repeat filler 2000000")
        with top() as terminal:
            terminal.shows("^filler ")
            before = bytes_read(terminal)
            for number in range(3):
                tell(job, f"counter depth {number}")
                terminal.shows(rf"^depth +{number} ")
            assert before > 10_000_000 and bytes_read(terminal) - before < 1_500_000


def test_it_follows_new_processes_and_ranks():
    with started(program("obey"), **RECORD, RANGEMARK_RANK=0) as first:
        tell(first, "push early")
        with top() as terminal:
            terminal.shows("^1 process is running")
            with started(program("obey"), **RECORD, RANGEMARK_RANK=5) as second:
                tell(second, "push late")
                terminal.shows(r"^2 processes are running(.|\n)*^rank 5, \d+ obey .* late$")
            terminal.shows(r"^1 process is running\n.*1 process has ended")
            assert "rank 5" not in terminal.text()


def test_the_keys_sort_filter_freeze_and_pause():
    with started(program("obey"), **RECORD) as job:
        tell(job, "push zebra", "push mule", "push ant", "counter depth 1")
        with top() as terminal:
            terminal.shows(r"^name .*\nzebra .*\nmule .*\nant ")
            terminal.press("ssssss")
            terminal.shows(r"^name .*\nant .*\nmule .*\nzebra (.|\n)*sort: name")
            terminal.press("/uqq\x7f\x7fl\r")
            terminal.shows(r"^name .*\nmule .*\n\n(.|\n)*filter: \*ul\*")
            terminal.press("\x1b")
            terminal.shows("^zebra ")

            terminal.press("p")
            terminal.shows("recording is paused")
            tell(job, "repeat unseen 1")
            terminal.press("p")
            eventually(lambda: "recording is paused" not in terminal.text())
            terminal.press(" ")
            terminal.shows("FROZEN")
            tell(job, "counter depth 2", "sleep 1500")
            terminal.shows(r"^depth +1\b", seconds=0)
            terminal.press(" ")
            terminal.shows(r"^depth +2\b")
            assert "unseen" not in rows()

            terminal.resize(3, 2)
            terminal.shows(r"\A1 p")
            terminal.press("\x03")
            assert terminal.job.wait(30) == 0 and terminal.is_as_it_was()


def test_long_tables_share_the_screen_and_the_names_scroll():
    synthesize(*(span(f"name{index:02}", 1 + index * 1000, 900 + index * 999) for index in range(40)))
    with top(lines=12) as terminal:
        terminal.shows(r"^name00 (.|\n)*^name05 .*\nand 34 more\nq quit")
        terminal.press("\x1b[B" * 50)
        terminal.shows(r"^name +calls.*\nname33 (.|\n)*^name39 .*\nq quit")


def held_up_by_compaction(snapshot):
    calls = report(snapshot, "--slowest", "request", "--top", 60)["calls"]
    queued = {
        call["id"] for call in calls if call["pieces"][-1]["kind"] == "link" and call["duration_ns"] > 2e8
    }
    for call in calls:
        if "compact" in [piece["name"] for piece in call["pieces"]]:
            return len({*call["held_up"], *queued} - {call["id"]})
    return 0


def test_the_example_services_stall_is_seen_caught_and_explained():
    service = cargo_build("service", "-p", "rangemark-example-service")
    flags = ["-o", "trace", "--keep-last", "50M", "--snapshot", "request>350ms"]
    with started(command(), "record", *flags, "--", service, 120):
        eventually(lambda: list(Path().glob("trace/*.rmk")))
        with top() as terminal:
            terminal.shows(r"^compact +range .* 4\d\d ms$")
        # A busy machine stalls the service too, so the first snapshot need not be that of a compaction.
        eventually(lambda: 11 in map(held_up_by_compaction, Path().glob("trace/snapshots/*-request-*[0-9]")))
