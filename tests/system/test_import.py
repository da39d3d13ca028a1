"""`rangemark import`, on real files from AMD hardware and on small ones of our own."""

import collections
import json
import sys
from pathlib import Path

import pytest

from kit import events, need, perfetto, rangemark, record, report, rocprof, tree
from kit.samples import ODD_NAMES, everything, odd_names, timed

REAL = """
    AMD-AGI-TraceLens/908_results.json HazyResearch-HipKittens mkn-mkn.gpu
    ROCm-rocm-systems/hip_trace.csv ROCm-rocm-systems/hsa_core_api_trace.csv
    ROCm-rocm-systems/kernel_trace.csv
    ROCm-rocm-systems/memory_copy_trace.csv ROCm-rocm-systems/python_bindings.csv
    ROCm-rocprofiler-sdk/hip_runtime_trace.csv ROCm-rocprofiler-sdk/hsa_api_trace.csv
    ROCm-rocprofiler-sdk/kernel_trace.csv ROCm-rocprofiler-sdk/marker_api_trace.csv
    ROCm-rocprofiler-sdk/memory_copy_trace.csv
""".split()

HEADER = '"Domain","Function","Process_Id","Thread_Id","Correlation_Id","Start_Timestamp","End_Timestamp"\n'
KERNEL_HEADER = "Kind,Agent_Id,Queue_Id,Thread_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\n"
MARKERS = HEADER + (
    '"MARKER_CORE_RANGE_API","load, größe",41,41,2,1520113899312225,1520113899312347\n'
    '"MARKER_CORE_RANGE_API","step",41,41,1,1520113899312101,1520113899313003\n'
)
EXPECTED = [("load, größe", 1520113899312225, 122), ("step", 1520113899312101, 902)]


def imported(content, *flags, file="in.csv", status=0):
    Path(file).write_bytes(content.encode() if isinstance(content, str) else content)
    return rangemark("import", file, "-o", "trace", *flags, status=status).stderr


def export_both(trace="trace"):
    for format_ in ("rocprof-csv", "rocprof-json"):
        rangemark("export", trace, "--format", format_, "-o", f"{format_}/out")


@pytest.mark.parametrize("name", REAL)
def test_a_real_file_gives_its_own_figures_and_exports_to_itself(name):
    path = need("rocprofv3-files") / name
    files = sorted(path.glob("*_trace.csv")) if path.is_dir() else [path]
    expected = rocprof.json_events(path) if path.suffix == ".json" else rocprof.csv_events(*files)
    rangemark("import", path, "-o", "trace")

    durations = collections.defaultdict(list)
    for event_name, _, duration in expected:
        durations[event_name].append(duration)
    figures = {
        row["name"]: [row[key] for key in ("calls", "total_ns", "min_ns", "max_ns")]
        for row in report()["rows"]
    }
    assert figures == {name: [len(ns), sum(ns), min(ns), max(ns)] for name, ns in durations.items()}

    export_both()
    assert rocprof.csv_events(*Path("rocprof-csv").glob("*_trace.csv")) == expected
    assert rocprof.json_events("rocprof-json/out_results.json") == expected
    kernels = {row["Start_Timestamp"]: row for row in rocprof.table("rocprof-csv/out_kernel_trace.csv")}
    for row in (row for file in files if "kernel" in file.name for row in rocprof.table(file)):
        same = [key for key in row if key in kernels[row["Start_Timestamp"]] and not key.endswith("_Id")]
        same += [key for key in ("Queue_Id", "Stream_Id", "Thread_Id", "Dispatch_Id") if key in row]
        assert {key: kernels[row["Start_Timestamp"]][key] for key in same} == {key: row[key] for key in same}


def test_real_agents_sizes_and_short_names_come_back():
    data = need("rocprofv3-files")
    rangemark("import", data / "HazyResearch-HipKittens", "-o", "csv")
    rangemark("export", "csv", "--format", "rocprof-csv", "-o", "out")
    assert (
        Path("out_agent_info.csv").read_text()
        == (data / "HazyResearch-HipKittens/66960_agent_info.csv").read_text()
    )

    original = data / "AMD-AGI-TraceLens/908_results.json"
    rangemark("import", original, "-o", "trace")
    export_both()

    def dispatches(file):
        (process,) = rocprof.processes(file)
        agents = {
            agent["id"]["handle"]: (agent["logical_node_id"], agent["name"]) for agent in process["agents"]
        }
        for one in sorted(
            process["buffer_records"]["kernel_dispatch"], key=lambda one: one["start_timestamp"]
        ):
            info = one["dispatch_info"]
            symbol = process["kernel_symbols"][info.pop("kernel_id")]
            agent = agents[info.pop("agent_id")["handle"]]
            short = symbol["truncated_kernel_name"].removesuffix(".kd")
            yield info, agent, one["stream_id"], one["thread_id"], short, symbol["sgpr_count"]

    assert list(dispatches("rocprof-json/out_results.json")) == list(dispatches(original))
    rangemark("export", "trace", "-o", "out.pftrace")
    query = "select count(*) as n, max(depth) as deepest, min(dur) > 0 as closed from slice"
    assert perfetto("out.pftrace", query) == [{"n": 800, "deepest": 0, "closed": 1}]


def test_real_kernels_descend_from_their_markers():
    rangemark("import", need("rocprofv3-files") / "mkn-mkn.gpu", "-o", "trace")
    launch = "  launch\n    kernel(float*, unsigned long) [kernel]\n"
    assert tree(events()) == "outer\n  before launch [mark]\n" + 3 * launch


@pytest.mark.parametrize("format_", ["rocprof-csv", "rocprof-json"])
def test_our_own_export_comes_back_with_its_parents(format_):
    def family(table):
        names = {event["id"]: event["name"] for event in table}
        kept = [event for event in table if event["start_ns"] < 4000]
        columns = ["kind", "name", "start_ns", "pid", "tid", "device", "queue"]
        return sorted(
            [*(event[key] or "" for key in columns), names.get(event["parent"], "")] for event in kept
        )

    everything()
    everything(pid=200)
    export_both()
    rangemark("import", format_, "-o", "again")
    table, again = [event for event in events() if not event["unfinished"]], events("again")
    assert timed(again) == timed(table)
    # A range of no length is a mark in the CSV.
    assert [row for row in family(again) if row[1] != "empty"] == [
        row for row in family(table) if row[1] != "empty"
    ]


def test_odd_names_come_back_and_a_run_in_two_formats_counts_once():
    odd_names()
    for format_ in ("rocprof-csv", "rocprof-json"):
        rangemark("export", "trace", "--format", format_, "-o", "dir/out")
    rangemark("import", "dir/out_marker_api_trace.csv", "-o", "csv")
    assert "repeat the JSON" in rangemark("import", "dir", "dir/out_results.json", "-o", "both").stderr
    assert (
        [event["name"] for event in events("csv")] == [event["name"] for event in events("both")] == ODD_NAMES
    )


def test_merged_with_a_recording_each_marker_appears_once():
    script = """
import ctypes, time
c = ctypes.CDLL('libroctx64.so')
c.roctxRangePushA(b'step'); c.roctxRangePushA(b'launch')
time.sleep(0.01); c.roctxRangePop(); c.roctxRangePop()
"""
    record(sys.executable, "-c", script, output="ours")
    step, launch = events("ours")
    pid, early = step["pid"], 100
    rows = [(event["name"], event["start_ns"] - early, event["end_ns"] + early) for event in (step, launch)]
    rows.append(("only theirs", launch["end_ns"] - 20, launch["end_ns"] - 10))
    lines = [
        f'"MARKER_CORE_API","{name}",{pid},{pid},{n},{a},{b}\n' for n, (name, a, b) in enumerate(rows, 1)
    ]
    Path("r_marker_api_trace.csv").write_text(HEADER + "".join(lines))
    done = step["end_ns"] + 5000
    Path("r_kernel_trace.csv").write_text(
        KERNEL_HEADER + f"KERNEL_DISPATCH,1,1,{pid},k,2,{done - 99},{done}\n"
    )
    files = ["r_marker_api_trace.csv", "r_kernel_trace.csv"]
    rangemark("import", *files, "-o", "theirs")
    expected = "step\n  launch\n    only theirs\n    k [kernel]\n"
    assert tree(events("ours", "theirs")) == expected

    assert "--append" in rangemark("import", *files, "-o", "ours", status=1).stderr
    rangemark("import", *files, "-o", "ours", "--append")
    assert "already" in rangemark("import", *files, "-o", "ours", "--append", status=1).stderr
    assert tree(events("ours")) == expected


def test_equal_pids_and_ids_in_the_folders_of_two_hosts_stay_apart():
    for host in ("east", "west"):
        Path(f"in/{host}").mkdir(parents=True)
        Path(f"in/{host}/41_marker_api_trace.csv").write_text(
            HEADER + f"MARKER_CORE_API,{host},41,41,1,10,90\n"
        )
        rows = f"KERNEL_DISPATCH,1,1,41,{host} k,1,95,99\nKERNEL_DISPATCH,1,1,42,free,7,60,50\n"
        Path(f"in/{host}/41_kernel_trace.csv").write_text(KERNEL_HEADER + rows)
    rangemark("import", "in", "-o", "trace")
    for host in ("east", "west"):
        own = [event for event in events() if event["host"] == host]
        assert tree(own) == f"{host}\n  {host} k [kernel]\nfree [kernel]\n" and {
            event["pid"] for event in own
        } == {41}
    assert any("2 events ended before they started" in note for note in report()["notes"])


def test_more_overlap_than_a_stack_holds():
    imported(HEADER + "".join(f"MARKER_CORE_API,r,1,1,{n},{n},{10_000 + n}\n" for n in range(1, 5000)))
    assert timed(events()) == [("r", n, 10_000) for n in range(1, 5000)]


SPELLINGS = {
    "mark and CRLF": "\ufeff" + MARKERS.replace("\n", "\r\n"),
    "CR": MARKERS.replace("\n", "\r"),
    "semicolons": "sep=;\n" + MARKERS.replace(",", ";").replace("load;", "load,"),
    "UTF-16 with tabs": MARKERS.replace(",", "\t").replace("load\t", "load,").encode("utf-16"),
    "titles and empty rows": "My run,,,,,,\n\n" + MARKERS.replace("\n", "\n,,,,,,\n"),
    "case": MARKERS.replace(HEADER, HEADER.upper().replace('"', "").replace("_", " ")),
    "grouped digits": MARKERS.replace("1520113899312225", '"1,520,113,899,312,225"'),
    "from rocpd": "".join(
        f'"{first}",{line}\n' for first, line in zip(["Guid", "a", "a"], MARKERS.splitlines(), strict=True)
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_that_passed_through_a_spreadsheet_reads_the_same(spelling):
    imported(SPELLINGS[spelling], file="renamed.txt")
    assert timed(events()) == EXPECTED


def test_padding_is_no_part_of_a_kernels_name():
    imported(KERNEL_HEADER + "KERNEL_DISPATCH,1,1,1, void\u00a0k() ,1,5,9\n")
    assert timed(events()) == [("void k()", 5, 4)]


def test_the_bare_quotes_that_rocprofv3_writes():
    names = ['say "hi", ok', '5" disk', 'ends in "', '","']
    imported(
        HEADER + "".join(f'"MARKER_CORE_API","{name}",1,1,{n},{n},{n}\n' for n, name in enumerate(names, 1))
    )
    assert [event["name"] for event in events()] == names


ROUNDED = HEADER + "".join(
    f"MARKER_CORE_API,a,1,1,{n},15201138993122{n}0,15201138993132{n}0\n" for n in (1, 2)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            MARKERS.replace("1520113899313003", "1.52011E+15"),
            "line 3: End_Timestamp is 1.52011E+15: a spreadsheet",
        ),
        (ROUNDED, "line 2: every time ends in 0, so a spreadsheet has rounded them"),
        (MARKERS.replace(",41,2,", ",x,2,"), 'line 2: Thread_Id is "x", which is not a whole number'),
        (MARKERS.replace(",41,1,", ",1,"), "line 3: the row has 6 cells, and the header 7"),
        (MARKERS + '"MARKER_CORE_API","open\n', "line 4: a quote is never closed"),
        (MARKERS[:-5], "line 3: the file is cut off in End_Timestamp"),
        (MARKERS.replace("End_Timestamp", "End"), "line 1: the header has no End_Timestamp column"),
        (MARKERS.replace("Function", "Text"), "line 1: the header has no Function column"),
        (KERNEL_HEADER + "KERNEL_DISPATCH,1,1,1,k,1,5,9\nTotal,,,,,,5,9\n", "line 3: Kernel_Name is empty"),
        ("a,b\n1,2\n", "is not rocprofv3's JSON, and has no header"),
        ('{"traceEvents": []}', "is not rocprofv3's JSON"),
        ('{"rocprofiler-sdk-tool": [\n{"metadata"', "at line 2 column 11"),
        (HEADER, "no markers, calls, kernels or copies"),
        ("Name,Calls,TotalDurationNs\na,1,2\n", "has statistics, not events"),
        (b"SQLite format 3\0", "the database is cut off"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(content, message):
    error = imported(content, status=1)
    assert "in.csv" in error and message in error
    assert not Path("trace").exists()


def test_rounded_times_can_be_accepted_and_stay_noted():
    imported(ROUNDED, "--accept-rounded")
    assert any("spreadsheet" in note for note in report()["notes"])


def test_json_with_names_last_and_not_utf8():
    marker = {
        "kind": 0,
        "correlation_id": {"internal": 1},
        "start_timestamp": 5,
        "end_timestamp": 9,
        "thread_id": 0,
    }
    kinds = [{"kind": "MARKER_CORE_API", "operations": ["roctxRangeStop"]}]
    strings = {"buffer_records": kinds, "marker_api": [{"key": 1, "value": "a@"}]}
    process = {"buffer_records": {"marker_api": [marker], "scratch_memory": [{}]}, "strings": strings}
    text = json.dumps({"rocprofiler-sdk-tool": [process | {"metadata": {"pid": 7}}]})
    assert "not imported: the scratch_memory records (1)" in imported(text.encode().replace(b"@", b"\xff"))
    assert tree(events()) == "a\\xFF [task]\n"


def test_fields_in_a_markers_text_become_arguments_and_go_back_on_export():
    texts = [f"aten::mm, seq = {n}, op_id = {n + 5}, sizes = [[2, 3], []]" for n in range(3)]
    texts += ["Thunk:#name=f/dot,hlo_op=gemm.1,unique_hlo_op_id=7#", "Wait#id=4#", "layer, n = 3"]
    lines = [f'"MARKER_CORE_RANGE_API","{text}",41,41,{n},{n}00,{n}50\n' for n, text in enumerate(texts, 1)]
    imported(HEADER + "".join(lines))
    assert [(event["name"], event["args"]) for event in events()] == [
        *(("aten::mm", {"seq": n, "op_id": n + 5, "sizes": "[[2, 3], []]"}) for n in range(3)),
        ("Thunk:gemm.1", {"name": "f/dot", "hlo_op": "gemm.1", "unique_hlo_op_id": 7}),
        ("Wait", {"id": 4}),
        ("layer, n = 3", None),
    ]
    export_both()
    assert [row["Function"] for row in rocprof.table("rocprof-csv/out_marker_api_trace.csv")] == texts
    [process] = rocprof.processes("rocprof-json/out_results.json")
    assert [message["value"] for message in process["strings"]["marker_api"]] == texts
