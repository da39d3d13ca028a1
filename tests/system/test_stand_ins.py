"""`rangemark unitrace` and `rangemark rocprofv3`: those tools' command lines, tables and file names."""

import collections
import csv
import json
import socket
import sys
from pathlib import Path

import pytest

from kit import command, need, need_module, perfetto, rangemark, rocprof, run
from kit.level_zero import TICK_NS, client, driver_env, ran

# What AMD's validators run: two threads with a start/stop range, two marks and 550 pushes each.
MARKERS = """
import ctypes, threading
c = ctypes.CDLL("libroctx64.so")
c.roctxRangeStartA.restype = ctypes.c_uint64
def work():
    run = c.roctxRangeStartA(b"run")
    c.roctxMarkA(b"run/begin")
    for n in range(500):
        c.roctxRangePushA(b"run/iteration")
        if n % 10 == 9:
            c.roctxRangePushA(b"run/iteration/sync"); c.roctxRangePop()
        c.roctxRangePop()
    c.roctxMarkA(b"run/end")
    c.roctxRangeStop(ctypes.c_uint64(run))
thread = threading.Thread(target=work)
thread.start(); work(); thread.join()
"""
FORKS = """
import ctypes, os
c = ctypes.CDLL("libroctx64.so")
child = os.fork()
c.roctxMarkA(b"child" if child == 0 else b"parent")
os.write(1, b"%d\\n" % os.getpid())
os._exit(0) if child == 0 else os.wait()
"""
PYTHON = [sys.executable, "-c"]


def files(folder="."):
    return sorted(str(file.relative_to(folder)) for file in Path(folder).rglob("*") if not file.is_dir())


def test_rocprofv3_writes_the_files_that_pass_amds_rules():
    flags = "--marker-trace --stats --output-format csv json -d DIR -o out --"
    rangemark("rocprofv3", *flags.split(), *PYTHON, MARKERS)
    tables = ["agent_info", "domain_stats", "marker_api_stats", "marker_api_trace"]
    assert files() == [*(f"DIR/out_{table}.csv" for table in tables), "DIR/out_results.json"]
    rocprof.validate("DIR/out")
    calls = {row["Name"]: row["Calls"] for row in rocprof.table("DIR/out_marker_api_stats.csv")}
    assert calls == {"run": 2, "run/begin": 2, "run/end": 2, "run/iteration": 1000, "run/iteration/sync": 100}
    (process,) = rocprof.processes("DIR/out_results.json")
    assert [(entry["domain"], entry["stats"]["count"]) for entry in process["summary"]] == [
        ("MARKER_API", 1106)
    ]
    assert rocprof.json_events("DIR/out_results.json") == rocprof.csv_events("DIR/out_marker_api_trace.csv")


def test_rocprofv3_names_files_by_process_or_shares_them():
    pids = rangemark("rocprofv3", "--marker-trace", "--", *PYTHON, FORKS).stdout.split()
    tables = ["agent_info", "marker_api_trace"]
    assert files() == sorted(f"{socket.gethostname()}/{pid}_{table}.csv" for pid in pids for table in tables)

    flags = ["--marker-trace", "true", "-d", "%env{WHERE}%/{rank}", "-o", "%tag%-%j"]
    for prefix in ("python-77", "python-77_v2"):
        env = {"WHERE": "runs", "SLURM_JOB_ID": 77, "PATH": Path(sys.executable).parent}
        rangemark("rocprofv3", *flags, "--", "python", "-c", FORKS, env=env)
        rows = rocprof.table(f"runs/0/{prefix}_marker_api_trace.csv")
        assert sorted(row["Function"] for row in rows) == ["child", "parent"]


def test_rocprofv3_inside_mpiexec():
    launcher = [need("mpiexec.hydra"), "-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.1", "-n", 2]
    run(*launcher, command(), "rocprofv3", "--marker-trace", "-o", "r%rank%", "--", *PYTHON, MARKERS)
    assert [len(rocprof.table(f"r{rank}_marker_api_trace.csv")) for rank in (0, 1)] == [1106, 1106]
    assert len(files()) == 4


def test_rocprofv3s_four_formats_agree_on_hip(rocm):
    need_module("otf2")
    import otf2

    flags = "--sys-trace -T -f csv json pftrace otf2 -o out --"
    rangemark("rocprofv3", *flags.split(), rocm / "program", env={"ROCM_PATH": rocm})
    rocprof.validate("out")
    found = list(rocprof.records(*rocprof.processes("out_results.json")))
    counts = collections.Counter(one["table"] for one in found)
    assert (counts["kernel_dispatch"], counts["memory_copy"], len(counts)) == (2, 2, 5)
    assert rocprof.csv_events(*Path().glob("*_trace.csv")) == rocprof.json_events("out_results.json")
    assert {row["Kernel_Name"] for row in rocprof.table("out_kernel_trace.csv")} == {"scale", "fill"}
    slices = perfetto("out_results.pftrace", "select category, count(*) as n from slice group by category")
    assert {row["category"]: row["n"] for row in slices} == counts
    with otf2.reader.open("out_results.otf2") as archive:
        enters = [event for _, event in archive.events if isinstance(event, otf2.events.Enter)]
    marks = collections.Counter(one["table"] for one in found if one["operation"] == "roctxMarkA")
    assert (
        collections.Counter(text for event in enters for text in event.attributes.values()) == counts - marks
    )


def test_rocprofv3_without_hip_calls_gives_a_kernel_its_markers_id(rocm):
    rangemark(
        "rocprofv3",
        "--kernel-trace",
        "--marker-trace",
        "-o",
        "out",
        "--",
        rocm / "program",
        env={"ROCM_PATH": rocm},
    )
    assert sorted(map(str, Path().glob("*_trace.csv"))) == [
        "out_kernel_trace.csv",
        "out_marker_api_trace.csv",
    ]
    markers = {row["Correlation_Id"]: row["Function"] for row in rocprof.table("out_marker_api_trace.csv")}
    launched = {
        row["Kernel_Name"]: markers[row["Correlation_Id"]] for row in rocprof.table("out_kernel_trace.csv")
    }
    assert launched == {"scale(float*, int)": "left", "fill": "right"}


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("rocprofv3 --kernel-trace --pmc SQ_WAVES GRBM_COUNT --", "--pmc is not supported"),
        ("rocprofv3 -i counters.txt --", "-i/--input is not supported"),
        ("rocprofv3 --att --", "--att is not supported"),
        ("rocprofv3 --marker-trace --output-format rocpd --", "rocpd is not supported"),
        ("rocprofv3 --marker-trace --brand-new --", "--brand-new"),
        ("rocprofv3 --stats --", "nothing to trace"),
        ("unitrace -d -k", "-k/--metric-sampling is not supported"),
        ("unitrace --stall-sampling", "--stall-sampling is not supported"),
        ("unitrace --brand-new", "--brand-new"),
    ],
)
def test_what_we_do_not_do_is_refused_before_the_program_starts(words, named):
    assert named in rangemark(*words.split(), "touch", "ran", status=2).stderr
    assert files() == []


@pytest.mark.parametrize("words", ["unitrace -h", "unitrace --chrome-itt-logging", "rocprofv3 -r --"])
def test_the_program_keeps_its_arguments_and_status(words):
    result = rangemark(*words.split(), "sh", "-c", 'echo "$@"; exit 7', "sh", "-h", "-k", "--", status=7)
    assert result.stdout == "-h -k --\n"
    assert not list(Path().glob(".rangemark*"))


def test_unitrace_runs_a_script_that_uses_no_gpu():
    Path("simple.py").write_text("a = 1\nprint(a)\n")
    assert rangemark("unitrace", "-h", sys.executable, "simple.py").stdout == "1\n"
    flags = ["--chrome-kernel-logging", "--chrome-dnn-logging", "--chrome-ccl-logging"]
    assert rangemark("unitrace", *flags, sys.executable, "simple.py").stdout == "1\n"
    (timeline,) = Path().glob("python*.*.json")
    assert {event["ph"] for event in json.loads(timeline.read_text())["traceEvents"]} == {"M"}


def section(text, title):
    body = text.split(f"=== {title} Summary ===")[1].split("===")[0].split("Backend ==\n\n")[1]
    header, *rows = csv.reader(body.split("\n\n")[0].strip().splitlines(), skipinitialspace=True)
    return {row[0]: dict(zip(header[1:], map(float, row[1:]), strict=True)) for row in rows}


def unitrace(*flags, **env):
    return rangemark("unitrace", *flags, client(), "basics", env=driver_env("1.33", **env))


def test_unitraces_tables_and_logs():
    text = unitrace("-hdst", "-c", "--tid").stderr
    device, host = section(text, "Device Timing"), section(text, "API Timing")
    blurs = [one.ticks * TICK_NS for one in ran() if one.name == "blur"]
    assert device["blur"]["Calls"] == 2 and device["scale(float*, int)"]["Calls"] == 1
    figures = [device["blur"][key] for key in ("Time (ns)", "Min (ns)", "Max (ns)")]
    assert figures == pytest.approx([sum(blurs), min(blurs), max(blurs)], abs=TICK_NS)
    assert sum(row["Time (%)"] for row in device.values()) == pytest.approx(100, abs=0.01)
    assert section(text, "Kernel Submission")["blur"]["Execute (ns)"] == device["blur"]["Time (ns)"]
    assert host["zeCommandQueueExecuteCommandLists"]["Calls"] == 2
    assert text.count(">>>> [") == text.count("<<<< [") == sum(row["Calls"] for row in host.values())
    assert text.count(" (start) ") == sum(row["Calls"] for row in device.values())


def test_unitraces_files_shapes_and_filters():
    flags = "-d -v --exclude-kernels scale,none -o log.txt --output-dir-path out --chrome-kernel-logging"
    unitrace(*flags.split(), PMI_RANK=3, PMI_SIZE=4)
    timeline, log = files("out")
    pid = log.split(".")[1]
    assert (timeline, log) == (f"linked.{pid}.3.json", f"log.{pid}.3.txt")
    names = section(Path("out", log).read_text(), "Device Timing")
    assert {"blur[{16; 3; 1} {8; 4; 2}]", "zeCommandListAppendMemoryCopy(H2D)[65536]"} <= names.keys()
    assert not any("scale" in name for name in names)
    query = """select a.name from flow join slice a on a.id = slice_out join slice b on b.id = slice_in
        where b.name = 'blur'"""
    assert perfetto(f"out/{timeline}", query) == 2 * [{"name": "zeCommandQueueExecuteCommandLists"}]


def test_unitrace_sums_up_oneccls_tasks():
    need_module("ittapi")
    script = """
import os, ittapi
assert os.environ["CCL_ITT_LEVEL"] == "1"
for domain in ("oneCCL::API", "oneCCL::API", "other"):
    with ittapi.task("allreduce", domain=domain): pass
"""
    assert section(rangemark("unitrace", "-r", *PYTHON, script).stderr, "CCL")["allreduce"]["Calls"] == 2
