"""`report --gpu` against a query of the event table, and every export of CUDA's work.

fixtures/cuda-h200.tar.xz was recorded on an NVIDIA H200, by
`rangemark record --cuda --paused -- python tests/clients/cuda/frameworks.py overlapped`.
"""

import collections
import csv
import json
import tarfile
from pathlib import Path

import pytest

from kit import ROOT, events, need, need_module, perfetto, rangemark, record, report, run
from kit.cuda import assert_none_starts_before_its_launch, device_work

# The length of the union of the work that passes a condition.
UNION = """
    select coalesce(sum(greatest(0, end_ns - greatest(start_ns, before))), 0) from (
        select start_ns, end_ns, coalesce(max(end_ns) over earlier, 0) as before from work where {}
        window earlier as (order by start_ns, id rows between unbounded preceding and 1 preceding))
"""
# Each stretch with no work, and the call that launched what ended it.
GAPS = """
    create view gaps as select * from (
        select max(work.end_ns) over earlier as start_ns, work.start_ns as end_ns,
            call.start_ns as called_ns, call.end_ns as returned_ns
        from work join events call on call.id = work.parent
        window earlier as (order by work.start_ns, work.id rows between unbounded preceding and 1 preceding))
    where start_ns < end_ns
"""
# All the ranges of this trace are on the thread that called backward().
IDLE_IN_RANGES = """
    select name, sum(least(gaps.end_ns, range.end_ns) - greatest(gaps.start_ns, range.start_ns))
    from gaps join events range on range.start_ns < gaps.end_ns and gaps.start_ns < range.end_ns
    where kind = 'range' and {} group by name
"""


@pytest.fixture
def recorded_on_a_gpu():
    with tarfile.open(ROOT / "tests/fixtures/cuda-h200.tar.xz") as archive:
        archive.extractall(filter="data")


def database():
    need_module("duckdb")
    import duckdb

    rangemark("export", "trace", "--format", "parquet", "-o", "events.parquet")
    tables = duckdb.connect()
    tables.execute(
        """create table events as select * replace (start_ns::hugeint as start_ns, end_ns::hugeint as end_ns)
           from 'events.parquet'"""
    )
    tables.execute("create view work as select * from events where kind in ('kernel', 'copy')")
    return tables


def assert_parts_agree(device, tables):
    def union(condition):
        return tables.execute(UNION.format(f"device = $1 and {condition}"), [device["device"]]).fetchone()[0]

    span = "select max(end_ns) - min(start_ns) from work where device = $1"
    [span_ns] = tables.execute(span, [device["device"]]).fetchone()
    compute, kernels, busy = map(
        union, ["kind = 'kernel' and name not like 'nccl%'", "kind = 'kernel'", "true"]
    )
    parts = [device[f"{part}_ns"] for part in ("span", "compute", "communication", "copy", "idle")]
    assert parts == [span_ns, compute, kernels - compute, busy - kernels, span_ns - busy]
    assert sum(row["ns"] for row in device["idle_in"]) == device["idle_ns"]


def test_the_account_of_a_real_trace_agrees_with_a_query(recorded_on_a_gpu):
    tables, found = database(), report("trace", "--gpu")
    [device] = found["gpu"]
    assert (device["device"], found["lost"]) == ("GPU 0: NVIDIA H200", 0)
    assert_parts_agree(device, tables)
    [copies_ns] = tables.execute("select sum(end_ns - start_ns) from work where kind = 'copy'").fetchone()
    assert 0 < device["copy_ns"] < copies_ns, "some copies overlap the kernels, and some do not"

    # The launch is somewhere within its call, so a gap that begins during the call may be of either sort.
    tables.execute(GAPS)
    surely = dict(tables.execute(IDLE_IN_RANGES.format("called_ns > gaps.start_ns")).fetchall())
    perhaps = dict(tables.execute(IDLE_IN_RANGES.format("returned_ns > gaps.start_ns")).fetchall())
    idle_in = {row["name"]: row["total_ns"] for row in device["idle_in"] if not row["name"].startswith("(")}
    assert idle_in.keys() == perhaps.keys() >= {"step", "forward", "backward", "optimizer"}
    for name, ns in idle_in.items():
        assert surely[name] <= ns <= perhaps[name] <= 1.05 * surely[name], name

    short = """select work.name, count(*) from work join events call on call.id = work.parent
               where work.kind = 'kernel' and call.name <> 'cuGraphLaunch'
               and work.end_ns - work.start_ns < call.end_ns - call.start_ns group by 1"""
    launches = {row["name"]: row["launches"] for row in device["short_kernels"]}
    assert launches == dict(tables.execute(short).fetchall()) != {}
    waits = """select range.name, count(*), sum(call.end_ns - call.start_ns)
               from events call join events range on range.id = call.parent
               where call.name = 'cuStreamSynchronize' group by 1"""
    blocked = [row for row in found["blocking_calls"] if row["call"] == "cuStreamSynchronize"]
    assert {(row["range"], row["calls"], row["ns"]) for row in blocked} == set(
        tables.execute(waits).fetchall()
    )
    assert blocked


def test_a_window_cuts_the_span_even_within_a_kernel(recorded_on_a_gpu):
    [kernel] = report("trace", "--slowest", "*gemm*", "--top", 1)["calls"]
    middle = f"{kernel['at_ns'] + kernel['duration_ns'] // 2}ns"
    whole, *parts = (
        report("trace", "--gpu", *flags)["gpu"][0] for flags in ([], ["--to", middle], ["--from", middle])
    )
    for figure in "span_ns", "compute_ns", "idle_ns":
        assert sum(part[figure] for part in parts) == whole[figure] > parts[0][figure] > 0


@pytest.mark.parametrize(
    "name", ["AMD-AGI-TraceLens/908_results.json", "mkn-mkn.gpu", "ROCm-rocprofiler-sdk"]
)
def test_the_account_of_an_import_agrees_with_a_query(name):
    rangemark("import", need("rocprofv3-files") / name, "-o", "trace")
    tables, devices = database(), report("trace", "--gpu")["gpu"]
    assert devices
    for device in devices:
        assert_parts_agree(device, tables)


def test_the_account_of_hip_agrees_with_a_query(rocm):
    record(rocm / "program", flags=["--hip"], env={"ROCM_PATH": rocm})
    found = report("trace", "--gpu")
    assert_parts_agree(found["gpu"][0], database())
    assert "hipDeviceSynchronize" in {row["call"] for row in found["blocking_calls"]}


def test_the_text_has_each_table_and_other_formats_are_refused(recorded_on_a_gpu):
    lines = rangemark("report", "trace", "--gpu", "--top", 2).stdout.split("\n\n")
    headings = ["device ", "idle during ", "shorter than their launch: ", "host blocked in ", "note: "]
    assert [part[: len(heading)] for part, heading in zip(lines, headings, strict=True)] == headings
    assert "text, json or html" in rangemark("report", "trace", "--gpu", "--format", "csv", status=2).stderr


def test_a_trace_with_no_device_work_says_how_to_get_some():
    record("true")
    assert "record --gpu" in rangemark("report", "trace", "--gpu").stdout
    assert report("trace", "--gpu")["gpu"] == []


def test_every_export_has_all_the_work_of_a_real_trace(recorded_on_a_gpu):
    table = events()
    assert_none_starts_before_its_launch(table)
    work = collections.Counter(event["name"] for event in device_work(table))
    total_ns = sum(event["end_ns"] - event["start_ns"] for event in device_work(table))

    def export(format_, output):
        rangemark("export", "trace", "--format", format_, "-o", output)
        return Path(output)

    def count(names):
        return collections.Counter(name for name in names if name in work)

    slices, [arrows] = perfetto(
        export("perfetto", "t.pftrace"), "select name from slice", "select count(*) n from flow"
    )
    assert count(row["name"] for row in slices) == work
    assert arrows["n"] == len({event["parent"] for event in device_work(table)})
    chrome = json.loads(export("chrome", "t.json").read_text())["traceEvents"]
    assert count(event["name"] for event in chrome if event["ph"] == "X") == work
    folded = export("folded", "t.folded").read_text().splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in folded if line.startswith("[device]")) == total_ns
    listing = run(need("otf2-print"), export("otf2", "t.otf2")).stdout.splitlines()
    assert count(line.split('"')[1] for line in listing if line.startswith("ENTER")) == work
    export("rocprof-csv", "csv")
    kernels = collections.Counter(event["name"] for event in table if event["kind"] == "kernel")
    with open("csv_kernel_trace.csv") as file:
        assert count(row["Kernel_Name"] for row in csv.DictReader(file)) == kernels
    export("rocprof-json", "json")
    [tool] = json.loads(Path("json_results.json").read_text())["rocprofiler-sdk-tool"]
    assert len(tool["buffer_records"]["kernel_dispatch"]) == kernels.total()
