"""The event table's formats, OTF2, folded stacks and plugins, each read by its real reader."""

import collections
import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kit import cc, command, events, need, need_module, program, rangemark, record, run
from kit.samples import ODD_NAMES, everything, odd_names, timed
from kit.synthetic import span, synthesize
from kit.tools import ROOT

EXPORT = ROOT / "crates/export"
FORMATS = ["perfetto", "chrome", "jsonl", "parquet", "folded", "otf2", "rocprof-csv", "rocprof-json"]


def export(format_, output, *flags, **options):
    return rangemark("export", "trace", "--format", format_, "-o", output, *flags, **options)


def by_id(table, absent=(None,)):
    return {row["id"]: {key: cell for key, cell in row.items() if cell not in absent} for row in table}


def duckdb_rows(query):
    need_module("duckdb")
    import duckdb

    result = duckdb.sql(query)
    return [dict(zip(result.columns, row, strict=True)) for row in result.fetchall()]


def parquet_events():
    export("parquet", "out.parquet")
    table = duckdb_rows("from 'out.parquet'")
    return [
        row | {"args": json.loads(row["args"] or "null"), "unfinished": row["unfinished"] or None}
        for row in table
    ]


def test_the_event_table_has_every_column():
    everything(rank=3)
    table = {(event["name"], event["start_ns"]): event for event in events()}
    step, copy = table["step", 1000], table["MEMORY_COPY_HOST_TO_DEVICE", 1150]
    assert dict(step) == {
        **{"kind": "range", "source": "rust", "name": "step", "domain": "app", "host": "node", "pid": 100},
        **{"tid": 100, "rank": 3, "start_ns": 1000, "end_ns": 3000, "id": step["id"]},
        "args": {"index": -3, "rate": 0.5, "ok": True, "file": "a.txt"},
    }
    assert (copy["parent"], copy["device"], copy["queue"]) == (
        table["hipMemcpy", 1100]["id"],
        "Agent 1",
        "copies",
    )
    assert table["request", 5100]["task"] == table["request", 5000]["id"]
    assert (table["depth", 6400]["value"], table["stuck", 6000]["unfinished"]) == (-2, True)


@pytest.mark.parametrize("sample", [everything, odd_names])
def test_parquet_is_the_event_table(sample):
    sample()
    everything(host="other", rank=1)
    assert by_id(parquet_events()) == by_id(events())


def test_parquet_with_several_row_groups_and_many_names():
    need_module("pyarrow")
    import pyarrow.parquet

    record(program("ranges"), 140_000, 1, 70_000, flags=["--quiet"])
    export("parquet", "out.parquet")
    export("jsonl", "out.jsonl")
    columns = "kind, name, domain, pid, tid, start_ns, end_ns, id"
    query = f"select {columns} from 'out.jsonl' except select {columns} from 'out.parquet'"
    assert duckdb_rows(query) == []
    file = pyarrow.parquet.ParquetFile("out.parquet")
    assert file.num_row_groups > 1 and file.metadata.num_rows == 140_000
    assert len(set(file.read(["name"])["name"].to_pylist())) == 70_000


def test_dask_reads_each_nodes_part_as_one_table():
    need_module("dask")
    for rank, host in enumerate(["east", "west"]):
        steps = span("step", 10, 20 + rank), span("step", 30, 60)
        synthesize(*steps, folder=host, host=host, rank=rank, booted=10**18 + 500 * rank)
        rangemark("export", host, "--format", "parquet", "--wall-clock", "-o", "parts/")
    output = run(sys.executable, EXPORT / "examples/dask_summary.py", "parts/*.parquet").stdout
    assert output == "name,host,count,sum,max\nstep,east,2,40,30\nstep,west,2,41,30\n"
    starts = duckdb_rows("select min(start_ns) as ns from 'parts/*.parquet' group by host order by host")
    assert [row["ns"] - 10**18 for row in starts] == [10, 510]


def read_otf2(anchor):
    """Regions as (name, start, duration, depth, attributes), and metrics, after both readers' checks."""
    need_module("otf2")
    import otf2

    printed = run(need("otf2-print"), "-A", "-Werror", anchor)
    assert printed.stderr == "" and "INVALID" not in printed.stdout
    stacks, regions, metrics = collections.defaultdict(list), [], []
    with otf2.reader.open(anchor) as archive:
        clock = archive.definitions.clock_properties
        for location, event in archive.events:
            assert clock.global_offset <= event.time <= clock.global_offset + clock.trace_length
            attributes = {key.name: value for key, value in (event.attributes or {}).items()}
            if isinstance(event, otf2.events.Enter):
                stacks[location].append((event, attributes))
            elif isinstance(event, otf2.events.Leave):
                enter, own = stacks[location].pop()
                assert enter.region is event.region
                duration, depth = event.time - enter.time, len(stacks[location])
                regions.append((event.region.name, enter.time, duration, depth, own | attributes))
            else:
                metrics.append((event.member.name, event.time, event.value))
    assert not any(stacks.values())
    assert printed.stdout.count("\nENTER ") == len(regions)
    return regions, metrics


def test_otf2_has_everything_but_marks():
    everything()
    everything(host="other")
    export("otf2", "dir/out")
    regions, metrics = read_otf2("dir/out_results.otf2")
    assert sorted(region[:3] for region in regions) == timed(events(), without=("counter", "mark"))
    assert sorted(metrics) == sorted(2 * [("depth", 6300, 7), ("depth", 6400, -2), ("load", 6400, 0.25)])
    depth, attributes = ({region[0]: region[column] for region in regions} for column in (3, 4))
    assert [depth[name] for name in ("outer", "same", "empty", "scale(float*, int)")] == [0, 1, 2, 0]
    assert attributes["step"] == {
        "category": "marker_api",
        "index": -3,
        "rate": 0.5,
        "ok": 1,
        "file": "a.txt",
    }
    assert attributes["stuck"]["unfinished"] == 1
    categories = collections.Counter(region[4]["category"] for region in regions)
    assert [categories[key] for key in ("hip_api", "hsa_api", "kernel_dispatch", "memory_copy")] == [
        8,
        2,
        6,
        2,
    ]


def test_otf2_across_chunks_and_with_odd_names():
    odd_names()
    synthesize(*(span("s", 10 * n, 10 * n + 5) for n in range(1, 20_000)), pid=200)
    export("otf2", "exact.otf2")
    assert Path("exact/1.evt").stat().st_size > 2 * 256 * 1024
    assert sorted(region[:3] for region in read_otf2("exact.otf2")[0]) == timed(events())


def folded():
    lines = export("folded", "-").stdout.split("\n")[:-1]
    return {path: int(ns) for path, ns in (line.rsplit(" ", 1) for line in lines)}


def test_folded_stacks_hold_self_time():
    everything()
    stacks = folded()
    assert stacks["step"] == 2000 - 100 - 100 - 50 - 30
    assert stacks["step;hipLaunchKernel;hsa_signal_store"] == 10
    assert (stacks["crossed"], stacks["crossed;crossing"]) == (200, 200)
    assert stacks["[device];step;hipLaunchKernel;scale(float*, int)"] == 1300
    of_host = sum(ns for path, ns in stacks.items() if not path.startswith(("[device]", "stuck")))
    assert of_host == 2000 + 500 + 400 + 300 + 1000


def test_a_flame_graph_tool_reads_every_name():
    odd_names()
    synthesize(span("epoch 12", 1, 51), span("#1", 60, 110), pid=200)
    assert list(folded().values()) == [50] * (len(ODD_NAMES) + 2)
    export("folded", "out.folded")
    drawing = run("perl", need("flamegraph.pl"), "out.folded")
    assert drawing.stderr == "" and drawing.stdout.count("%)</title>") == 1 + len(ODD_NAMES) + 2
    assert "epoch\u00a012 (50 samples" in drawing.stdout and "\x1b" not in drawing.stdout


def plugin(*flags):
    return cc("export/plugin.c", "-Werror", "-I", EXPORT / "include", *flags, output="libplugin.so").name


def test_a_plugin_gets_the_event_table():
    everything(rank=1)
    result = rangemark("export", "trace", "--plugin", plugin(), "-o", "somewhere")
    assert by_id(map(json.loads, result.stdout.splitlines()), (None, 0)) == by_id(events())
    assert "output: somewhere\ncomplete: 1\n" in result.stderr


@pytest.mark.parametrize(
    ("flag", "message", "finalized"),
    [
        ("-DVERSION=2", "it is for plugin version 2, and this rangemark has version 1", []),
        ("-DNO_FINALIZE", "it does not export rangemark_plugin_finalize", []),
        ('-DFAIL="initialize"', "initialize failed: out of ink", []),
        ('-DFAIL="write"', "write failed: out of ink", ["complete: 0"]),
        ('-DFAIL="finalize"', "finalize failed: out of ink", ["complete: 1"]),
    ],
)
def test_a_bad_plugin_is_a_clear_error(flag, message, finalized):
    everything()
    lines = rangemark("export", "trace", "--plugin", plugin(flag), status=1).stderr.splitlines()
    assert lines[-1] == f"rangemark: error: plugin libplugin.so: {message}"
    assert [line for line in lines if line.startswith("complete")] == finalized


def test_the_example_plugin_builds_with_the_printed_header():
    Path("rangemark_plugin.h").write_text(rangemark("export", "--plugin-header").stdout)
    library = cc(EXPORT / "examples/slow_ranges.c", "-Werror", "-I.", output="libslow.so")
    synthesize(span("slow\n", 1, 2_000_001, span("quick", 5, 9)))
    rangemark("export", "trace", "--plugin", library, "-o", "slow.txt")
    assert Path("slow.txt").read_text() == "2000000\trange\tslow?\n"
    assert "missing.so" in rangemark("export", "trace", "--plugin", "missing.so", status=1).stderr


def contents(folder):
    return {
        str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()
    }


@pytest.mark.parametrize("format_", FORMATS)
def test_an_export_overwrites_only_when_forced(format_):
    everything()
    export(format_, "dir/out")
    first = contents("dir")
    assert "dir/out_v2" in export(format_, "dir/out", "--filter", "step").stderr
    assert first.items() < contents("dir").items()
    export(format_, "dir/out", "--filter", "step", "--force")
    replaced = {name for name in contents("dir") if "_v2" not in name}
    assert {name.replace("out", "out_v2", 1) for name in replaced} == contents("dir").keys() - replaced


@pytest.mark.parametrize("format_", FORMATS)
def test_a_failed_write_is_an_error_and_leaves_nothing(format_):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    everything()
    argv = [command(), "export", "trace", "--format", format_, "-o", "dir/out"]
    result = subprocess.run(argv, preexec_fn=limit_file_size, capture_output=True, text=True, check=False)
    assert result.returncode == 1 and "cannot write dir/out" in result.stderr and "too large" in result.stderr
    assert list(Path("dir").iterdir()) == []


@pytest.mark.parametrize("format_", FORMATS)
def test_an_empty_selection_exports(format_):
    everything()
    export(format_, "dir/", "--filter", "nothing")
    assert all(file.name.startswith("trace") for file in Path("dir").iterdir())
    if format_ == "otf2":
        assert read_otf2("dir/trace_results.otf2") == ([], [])
    if format_ == "parquet":
        assert duckdb_rows("from 'dir/trace.parquet'") == []


def test_strict_parsers_load_bytes_that_are_not_utf8():
    script = (
        "import ctypes; c = ctypes.CDLL('libroctx64.so'); c.roctxRangePushA(b'a\\xff\"'); c.roctxRangePop()"
    )
    record(sys.executable, "-c", script)
    for format_ in FORMATS:
        export(format_, f"{format_}/out")
    name = 'a\\xFF"'
    assert name in [event["name"] for event in parquet_events()] and name in folded()
    assert read_otf2("otf2/out_results.otf2")[0][0][0] == name
    for file in ("chrome/out", "rocprof-json/out_results.json"):
        assert json.dumps(name) in json.dumps(json.loads(Path(file).read_text()))
    assert '"a\\xFF"""' in Path("rocprof-csv/out_marker_api_trace.csv").read_text()


def test_several_files_cannot_go_to_stdout():
    everything()
    assert "several files" in export("otf2", "-", status=2).stderr
