"""`rangemark unitrace` and `rangemark rocprofv3`: those tools' command lines, tables and file names."""

import collections
import csv
import json
import re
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


# From the tools' own parsers: rocprofv3.py and unitrace.cc, with the flags of their earlier releases.
ALL_FLAGS = {
    "rocprofv3": """
        -v --version -i --input -o --output-file -d --output-directory -f --output-format --output-config
        --log-level -E --extra-counters -r --runtime-trace -s --sys-trace --hip-trace --marker-trace
        --kernel-trace --hip-graph-trace --hip-event-trace --memory-copy-trace --memory-allocation-trace
        --kfd-trace --scratch-memory-trace --hsa-trace --rccl-trace --ompt-trace --kokkos-trace
        --rocdecode-trace --rocjpeg-trace --rocshmem-trace --hipfile-trace --hip-runtime-trace
        --hip-compiler-trace --hsa-core-trace --hsa-amd-trace --hsa-image-trace --hsa-finalizer-trace
        --kfd-page-migration-trace --kfd-page-mapping-trace --kfd-queue-trace --kfd-dropped-events-trace --pmc
        --replay-mode --kernel-replay-beta-enabled --spm-beta-enabled --spm --spm-sample-interval
        --spm-sample-interval-unit --pc-sampling-beta-enabled --pc-sampling-unit --pc-sampling-method
        --pc-sampling-interval --stats -S --summary -D --summary-per-domain --summary-groups
        --summary-output-file -u --summary-units -M --mangled-kernels -T --truncate-kernels --kernel-rename
        --profile-mpi-ranks --mpi-world-rank-variable --mpi-world-size-variable --kernel-include-regex
        --kernel-exclude-regex --kernel-iteration-range -P --collection-period --collection-period-unit
        --selected-regions --selected-regions-ref-count --perfetto-backend --perfetto-buffer-size
        --perfetto-buffer-fill-policy --perfetto-shmem-size-hint -L --list-avail --group-by-queue --preload
        --rocm-root --sdk-soversion --sdk-version --readlink --realpath --benchmark-mode -A --agent-index
        --suppress-marker-preload --echo --disable-signal-handlers --process-sync --minimum-output-data -p
        --pid --attach --attach-duration-msec --attach-children --doctor --attach-sync-output
        --advanced-thread-trace --att --att-no-intercept --att-library-path --att-target-cu --att-simd-select
        --att-consecutive-kernels --att-buffer-size --att-resource-mode --att-shader-engine-mask
        --att-gpu-index --att-perfcounters --att-perfcounter-ctrl --att-perfcounter-target-only --att-activity
        --att-serialize-all --att-no-detail --att-parse --list-metrics --kernel-names
    """,
    "unitrace": """
        --call-logging --ccl-summary-report --chrome-call-logging --chrome-ccl-logging --chrome-device-logging
        --chrome-device-stages --chrome-device-timeline --chrome-dnn-logging --chrome-event-buffer-size
        --chrome-itt-logging --chrome-kernel-logging --chrome-kernel-timeline --chrome-kmd-logging
        --chrome-mpi-logging --chrome-no-engine-on-device --chrome-no-thread-on-device --chrome-sycl-logging
        --conditional-collection --demangle --device-id --device-list --device-timeline --device-timing
        --devices-to-sample --exclude-kernels --exclude-kernels-file --filter --filter-file --filter-in
        --filter-out --follow-child-process --group --host-timing --idle-sampling --include-kernels
        --include-kernels-file --kernel-submission --kernels-per-tile --metric-list --metric-query
        --metric-sampling --opencl --output --output-dir-path --pause --pid --ranks-to-sample
        --reset-event-on-device --result-dir --resume --sampling-interval --separate-tiles --seperate-tiles
        --session --stall-sampling --start-paused --stop --system-time --teardown-on-signal --tid --verbose
        --version -c -d -g -h -i -k -o -q -r -s -t -v
    """,
}


@pytest.mark.parametrize("tool", ALL_FLAGS)
def test_every_flag_of_the_tool_is_taken_or_refused_by_name(tool):
    # With no program, a flag that is taken leads to a complaint about what is missing.
    for flag in ALL_FLAGS[tool].split():
        error = rangemark(tool, flag, status=2).stderr
        is_refused = re.match(rf"error: (\S+/)?{flag}(/\S+)? is not supported: rangemark ", error)
        assert is_refused or re.match("error: (a value is required|the following required)", error), error


def test_rocprofv3s_json_has_the_command_line_of_the_program_and_its_forks():
    other = "import ctypes; ctypes.CDLL('libroctx64.so').roctxMarkA(b'other')"
    script = FORKS + f"import subprocess, sys; subprocess.run([sys.executable, '-c', {other!r}])"
    argv = [*PYTHON, script, "--size", "two words", "", "größe"]
    flags = "--marker-trace --disable-signal-handlers true -f json -o out --"
    rangemark("rocprofv3", *flags.split(), *argv)
    commands = {
        process["strings"]["marker_api"][0]["value"]: process["metadata"]["command"]
        for process in rocprof.processes("out_results.json")
    }
    assert commands["parent"] == commands["child"] == argv
    assert len(commands["other"]) == 1 and commands["other"][0].startswith("python")


@pytest.mark.parametrize(("unit", "ns"), [("sec", 1e9), ("msec", 1e6), ("usec", 1e3), ("nsec", 1)])
def test_rocprofv3s_summary_in_one_unit(unit, ns):
    flags = f"--marker-trace --stats -S -u {unit} -o out --"
    lines = rangemark("rocprofv3", *flags.split(), *PYTHON, MARKERS).stderr.splitlines()
    assert any(f"total ({unit})" in line for line in lines)
    (cells,) = (line.split() for line in lines if line.startswith("run/iteration "))
    (true,) = (row for row in rocprof.table("out_marker_api_stats.csv") if row["Name"] == "run/iteration")
    assert cells[2] == "1000"
    shown = [round(float(cells[column]) * ns) for column in (3, 5, 6)]
    assert shown == [true["TotalDurationNs"], true["MinNs"], true["MaxNs"]]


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
