"""The CPU time and allocations of ranges and tasks, against the thread's own clock and exact counts."""

import errno
import json
import re
import signal
import tarfile
from pathlib import Path

import pytest

from kit import ROOT, cargo_build, cc, events, need_module, program, rangemark, record, report, rows, run
from kit.jobs import RECORD
from kit.vendors import intel_source, roctx_flags

MS = 1_000_000
ALLOCATIONS = "alloc_bytes", "alloc_calls", "self_alloc_bytes", "self_alloc_calls"
ONE_ROUND = {"outer": [1134, 4, 1024, 2], "grow": [110, 2, 110, 2], "nothing": [0, 0, 0, 0]}


def usage(*argv, status=0, **env):
    return run(program("usage"), *argv, env=RECORD | env, status=status).stdout


def allocated(found, rounds=1):
    return {name: [found[name][field] / rounds for field in ALLOCATIONS] for name in ONE_ROUND}


def assert_right_to_5_percent(printed):
    table = [event for event in events() if event["name"] in ("spin", "half")]
    bounds = zip(table, json.loads(printed), strict=True)
    errors = sorted(max(least - event["cpu_ns"], event["cpu_ns"] - most) for event, (least, most) in bounds)
    # The recorder reads its two clocks one after the other, and an interrupt may come between those too.
    assert len(errors) == 100 and errors[90] < 0.05 * MS


@pytest.mark.parametrize("env", [{}, {"RANGEMARK_CLOCK": "os"}, {"RANGEMARK_KEEP_LAST": "1M"}], ids=str)
def test_a_range_of_a_millisecond_agrees_with_the_clock(env):
    assert_right_to_5_percent(usage("milliseconds", **env))
    found = rows()
    assert found["half"]["cpu_ns"] < 0.6 * found["half"]["total_ns"]
    assert found["spin"]["self_cpu_ns"] == found["spin"]["cpu_ns"] <= found["spin"]["total_ns"]


def test_a_threads_sum_agrees_with_its_clock_however_short_the_waits():
    used = int(usage("short-waits"))
    found = rows()
    assert found["all"]["cpu_ns"] == pytest.approx(used, rel=0.03)
    assert sum(row["self_cpu_ns"] for row in found.values()) == found["all"]["cpu_ns"]
    assert rows("trace", "--filter", "all")["all"]["self_cpu_ns"] == pytest.approx(used, rel=0.03)
    assert rows("trace", "--tree")["wait"]["cpu_ns"] == found["wait"]["cpu_ns"]


def test_a_kill_loses_no_usage():
    assert_right_to_5_percent(usage("killed", status=-signal.SIGKILL))
    assert allocated(rows()) == ONE_ROUND
    assert [event["cpu_ns"] for event in events() if event["name"] == "open"] == [None]


def test_a_flight_recorder_has_the_usage_of_every_range_whose_begin_it_has_kept():
    usage("for-long", RANGEMARK_KEEP_LAST="256K")
    found = rows()
    assert 100 < found["outer"]["calls"] < 10_000
    kept = [event for event in events() if event["name"] == "outer"][1:]
    assert {(event["alloc_bytes"], event["alloc_calls"]) for event in kept} == {(1134, 4)}
    assert found["nap"]["cpu_ns"] < 0.2 * found["nap"]["total_ns"]
    assert "cpu_ns" not in found["whole"] and "alloc_bytes" not in found["whole"]


def test_a_task_has_the_usage_of_its_polls():
    usage("task")
    tasks = {row["name"]: row for row in report()["rows"] if row["kind"] == "task"}
    request = tasks["request"]
    assert [request[field] for field in ALLOCATIONS] == [321, 6, 300, 3]
    assert (request["cpu_ns"], request["self_cpu_ns"]) == pytest.approx((9 * MS, 6 * MS), rel=0.1)
    assert tasks["entered twice"]["alloc_bytes"] == 9
    assert "cpu_ns" not in tasks["never entered"]


@pytest.mark.parametrize(("argv", "rounds"), [(["allocations", 5000], 5000), (["threads"], 4000)])
def test_allocations_are_exact(argv, rounds):
    usage(*argv)
    assert allocated(rows(), rounds) == allocated(rows("trace", "--tree"), rounds) == ONE_ROUND
    assert rows("trace", "--filter", "outer")["outer"]["self_alloc_bytes"] == 1134 * rounds


def test_a_thread_that_is_read_in_slices_has_the_sums_of_one_that_is_read_in_order():
    usage("busy")
    for options in [], ["--filter=-outer"]:
        # This option has the report made in order.
        sliced, in_order = (rows("trace", *options, *more) for more in ([], ["--min-duration=1ns"]))
        assert [sliced[name] for name in ("open", "phase")] == [in_order[name] for name in ("open", "phase")]
        assert (sliced["phase"]["alloc_bytes"], sliced["open"]["unfinished"]) == (300_000 * 1003, 1)


def test_what_feeds_a_vendors_profiler_is_not_counted():
    headers = [f"-I{intel_source() / folder}" for folder in ("include", "src/ittnotify")]
    tool = cc("dispatch/itt.c", *headers, output="libtool.so")
    usage("allocations", 3, INTEL_LIBITTNOTIFY64=tool)
    assert "a task" in Path("itt.log").read_text()
    assert allocated(rows(), 3) == ONE_ROUND


def test_what_the_tracing_layer_keeps_is_not_counted():
    run(cargo_build("on_tracing", "-p", "rangemark-test-runtimes"), "allocations", env=RECORD)
    ours = rows()["ours"]
    assert (ours["alloc_bytes"], ours["self_alloc_bytes"]) == (64, 0)


def test_a_foreign_program_has_cpu_time_and_no_allocations():
    record(cc("sampling/program.cpp", *roctx_flags()), "waits")
    waiting = rows()["receive"]
    assert waiting["cpu_ns"] < waiting["total_ns"] / 20 and "alloc_bytes" not in waiting


def test_cpu_time_that_is_off_refused_or_of_release_1_has_no_column():
    usage("allocations", 1, RANGEMARK_CPU="off", RANGEMARK_OUTPUT="off")
    refuse = cc("sampling/refuse.c"), "clock_gettime", errno.EPERM
    run(*refuse, program("ranges"), 10, env=RECORD | {"RANGEMARK_OUTPUT": "refused"})
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    for trace in "off", "refused", "trace":
        assert not any("cpu_ns" in row for row in report(trace)["rows"] + events(trace))
        assert not re.search(r"\bcpu\b", rangemark("report", trace).stdout)
        assert "has no `cpu`: " in rangemark("diff", trace, trace, "--metric", "cpu", status=1).stderr
    assert "no row has `cpu` to be sorted by" in rangemark("report", "off", "--sort", "cpu").stdout


def test_a_report_sorts_by_each_and_shows_what_it_is_sorted_by():
    usage("killed", status=-signal.SIGKILL)
    lines = rangemark("report", "trace", "--sort", "self-alloc-bytes").stdout.splitlines()
    heading = next(index for index, line in enumerate(lines) if line.startswith("name"))
    assert re.match(
        r"name +calls +total +cpu +self .* alloc-bytes +alloc-calls .*self-alloc-bytes", lines[heading]
    )
    slowest = rangemark("report", "trace", "--slowest", "grow").stdout
    assert re.match(r"grow: .*, cpu .*, 110 B in 2 allocations\n", slowest)
    assert report("trace", "--sort", "cpu")["rows"][0]["name"] == "spin"


def test_allocations_make_an_exact_gate():
    for folder, size in ("none", 0), ("old", 1000), ("same", 1000), ("new", 1001):
        usage("sized", size, RANGEMARK_OUTPUT=folder)
    rangemark("report", "old", "-o", "old.json")
    gate = "--metric", "alloc-bytes", "--fail-over", "0"
    rangemark("diff", "old.json", "same", *gate)
    for old in "old.json", "none":
        assert "alloc-bytes of `sized` rose" in rangemark("diff", old, "new", *gate, status=1).stderr
    rangemark("diff", "old", "new", *gate, "--floor", "1K")
    assert " -1.00 kB " in rangemark("diff", "old", "none", *gate).stdout
    run(program("ranges"), 1, env=RECORD)
    assert "rangemark::Allocator" in rangemark("diff", "old", "trace", *gate, status=1).stderr


def test_a_gate_on_a_program_that_allocates_nothing_passes():
    usage("sized", 0)
    rangemark("diff", "trace", "trace", "--metric", "alloc_calls", "--fail-over", "0")


def test_parquet_has_the_usage_that_jsonl_has():
    need_module("pyarrow")
    from pyarrow import parquet

    usage("task")
    rangemark("export", "trace", "-o", "events.parquet")
    fields = "id", "cpu_ns", "alloc_bytes", "alloc_calls"
    found = parquet.read_table(Path("events.parquet")).to_pylist()
    assert {tuple(row[field] for field in fields) for row in found} == {
        tuple(event[field] for field in fields) for event in events()
    }
