"""One binary reaches each vendor's profiler, or several, and reaches our own collector once."""

import os
import re
from pathlib import Path

import pytest

from kit import cc, collector, example, need, program, rangemark, record, report, run
from kit.profilers import (
    LEGACY,
    SDK,
    SDK_6,
    all_tools,
    heard,
    itt_tool,
    log,
    nvtx_tool,
    pushes,
    reference_collector,
    reference_log,
    roctx_library,
    roctx_tool,
)


def annotate(scenario, env):
    return run(program("annotations"), scenario, env=env)


def assert_reference_collector_saw_the_example():
    text = reference_log()
    assert "Incorrect function call" not in text
    assert (
        text.count("domain=app handle=count_words") == text.count("domain=index handle=Index::merge") == 120
    )
    assert text.count("__itt_task_begin(") == text.count("__itt_task_end(")
    assert text.count("counter_name=distinct words counter_value=") == 120


def test_intels_reference_collector_sees_the_example():
    run(example("pipeline"), env=reference_collector())
    assert_reference_collector_saw_the_example()


@pytest.mark.parametrize("soname", [SDK, SDK_6, LEGACY])
@pytest.mark.parametrize("how", ["profiler", "preloaded", "forced"])
def test_roctx_sees_the_example_under_each_soname(soname, how):
    env = roctx_tool(soname)
    env = {
        "profiler": env,
        "preloaded": {"LD_PRELOAD": Path(soname).absolute()},
        "forced": {"LD_LIBRARY_PATH": Path.cwd(), "RANGEMARK": "roctx"},
    }[how]
    assert run(example("pipeline"), env=env).stderr == ""
    assert pushes("roctx")["count_words"] == 120


def test_roctx_is_left_alone_when_merely_installed():
    annotate("every-kind", {"LD_LIBRARY_PATH": roctx_library().parent})
    assert not Path("roctx.log").exists()


def test_each_amd_profiler_gets_the_generation_that_it_listens_to():
    roctx_library(SDK)
    annotate("every-kind", roctx_tool(LEGACY))
    assert "push outer" in log("roctx") and "thread worker" not in log("roctx")
    annotate("every-kind", roctx_tool(SDK))
    assert "thread worker" in log("roctx")


@pytest.mark.parametrize("launcher", ["variable", "command"])
def test_all_at_once_while_recording(launcher):
    env = reference_collector() | nvtx_tool() | roctx_tool() | {"LD_PRELOAD": Path(SDK).absolute()}
    if launcher == "command":
        record(example("pipeline"), env=env)
    else:
        run(example("pipeline"), env=env | {"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"})
    assert_reference_collector_saw_the_example()
    assert pushes("roctx")["count_words"] == pushes("nvtx")["count_words"] == 120
    assert calls("count_words") == [120]


def calls(name, trace="trace"):
    return [row["calls"] for row in report(trace)["rows"] if row["name"] == name]


def test_each_vendor_gets_the_closest_thing_it_has():
    assert annotate("every-kind", all_tools()).stderr == ""
    assert heard("itt") == (
        "push app/outer | push db/query | arg table users | arg rows u3 | mark db/hit | pop db | "
        "start 1 app/job | task-arg priority i-1 | thread worker | push app/job in 1 | pop app | "
        "stop 1 app | counter depth i7 | counter load f0.5 | pop app"
    )
    assert heard("nvtx") == (
        "push app/outer | push db/query u3 | mark db/hit | pop db | "
        "start 0 app/job i-1 | thread worker | push app/job | pop app | stop 0 app | "
        "mark app/depth i7 | mark app/load f0.5 | pop app"
    )
    assert heard("roctx") == (
        "push outer | push db::query | mark db::query table=users rows=3 | mark db::hit | pop | "
        "start 1 job | mark job priority=-1 | thread worker | push job | pop | stop 1 | "
        "mark depth=7 | mark load=0.5 | pop"
    )


def test_unitrace_gets_floats_as_text_and_a_tasks_arguments_on_a_range_of_its_own():
    """It drops doubles, and gives all metadata to the innermost range, whatever id that names."""
    tool = itt_tool()["INTEL_LIBITTNOTIFY64"].rename("libunitrace_tool.so").absolute()
    annotate("values", {"INTEL_LIBITTNOTIFY64": tool, "UNITRACE_ChromeIttLogging": 1})
    assert "arg float 0.25" in log("itt")
    assert "push app/task in 1 | arg text é | arg path /a | arg time u3000 | pop app" in heard("itt")


def test_an_nvtx_tool_without_domains_gets_plain_text():
    annotate("every-kind", nvtx_tool("-DTEXT_ONLY"))
    assert heard("nvtx") == "push outer | push query | pop | push job | pop | pop"


def test_guards_dropped_out_of_order_end_what_they_began():
    annotate("out-of-order", all_tools())
    expected = (
        "push app/first | push db/second | pop db | pop app | push db/second | mark app/between | pop db"
    )
    assert heard("itt") == heard("nvtx") == expected


def test_deep_nesting_reaches_the_vendors():
    run(need("valgrind"), "-q", "--error-exitcode=1", program("annotations"), "deep", env=all_tools())
    assert pushes("itt") == pushes("nvtx") == pushes("roctx") == {"descend": 2000}


def test_a_pause_hides_what_begins_during_it_and_keeps_pops_matched():
    annotate("pause", all_tools())
    assert heard("itt") == "push app/before | pause | resume | push app/after | pop app | pause | pop app"
    assert heard("roctx") == "push before | pause 0 | resume 0 | push after | pop | pause 0 | pop"
    assert heard("nvtx") == "push app/before | push app/after | pop app | pop app"


def test_starting_paused():
    annotate("pause", itt_tool() | {"RANGEMARK": "paused"})
    assert heard("itt") == "pause | pause | resume | push app/after | pop app | pause"


def test_odd_names_and_a_domain_that_the_tool_switched_off():
    annotate("odd-names", all_tools())
    assert [pushes(backend).total() for backend in ("itt", "nvtx", "roctx")] == [4, 5, 5]
    assert "mark %s%n" in log("roctx")


def test_the_filter_applies_to_vendors():
    annotate("every-kind", nvtx_tool() | {"RANGEMARK_FILTER": "db"})
    assert heard("nvtx") == "push db/query u3 | mark db/hit | pop db"


@pytest.mark.parametrize(
    ("modes", "expected"),
    [("off", ""), ("-itt,-roctx", "nvtx"), ("auto, -NVTX", "itt roctx"), ("nvtx", "itt nvtx roctx")],
)
def test_the_variable_forbids_backends(modes, expected):
    annotate("every-kind", all_tools() | {"RANGEMARK": modes})
    assert " ".join(sorted(path.stem for path in Path().glob("*.log"))) == expected


@pytest.mark.parametrize("backend", ["itt", "nvtx", "roctx"])
def test_a_forced_backend_that_is_missing_earns_one_warning(backend):
    [line] = annotate("every-kind", {"RANGEMARK": backend}).stderr.splitlines()
    assert f"{backend}: not attached" in line


def broken_library(fault):
    path = Path("libbroken.so").absolute()
    entry_points = (
        "int f(void); int InitializeInjectionNvtx2() { return f(); } void __itt_api_init() { f(); }"
    )
    if fault == "text":
        path.write_text("not a library")
    elif fault == "pipe":
        os.mkfifo(path)
    elif fault != "missing":
        Path("broken.c").write_text(entry_points if fault == "undefined" else "int unrelated;")
        cc(Path("broken.c").absolute(), output=path)
    if fault == "cut":
        os.truncate(path, 3000)
    return path


@pytest.mark.parametrize("variable", ["INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH"])
@pytest.mark.parametrize("fault", ["missing", "text", "pipe", "cut", "undefined", "unrelated"])
def test_a_broken_library_does_no_harm(variable, fault):
    done = annotate("every-kind", roctx_tool() | {variable: broken_library(fault)})
    [line] = done.stderr.splitlines()
    assert "not attached" in line and "libbroken.so" in line
    assert pushes("roctx")["outer"] == 1


def test_a_tool_that_declines_is_not_called():
    assert "returned 0" in annotate("every-kind", nvtx_tool("-DDECLINE")).stderr
    assert log("nvtx") == []


@pytest.mark.parametrize(
    ("env", "hint"),
    [
        ({"ROCP_TOOL_LIBRARIES": "/rocm/librocprofiler-sdk-tool.so"}, "--marker-trace"),
        ({"HSA_TOOLS_LIB": "libroctracer_tool.so"}, "--roctx-trace"),
        ({"NSYS_PROFILING_SESSION_ID": "1"}, "nvtx in --trace"),
        ({"LD_PRELOAD": "./libunitrace_tool.so"}, "--chrome-itt-logging"),
    ],
)
def test_a_profiler_with_markers_off_earns_one_hint(env, hint):
    broken_library("unrelated").rename("libunitrace_tool.so")
    [line] = annotate("every-kind", env).stderr.splitlines()
    assert hint in line
    assert annotate("every-kind", env | {"RANGEMARK_LOG": "quiet"}).stderr == ""
    assert rangemark("doctor", env=env, status=None).stdout.count(hint) == 1


def test_the_debug_log_and_the_doctor_say_what_attached_and_why_not():
    env = nvtx_tool() | {"INTEL_LIBITTNOTIFY64": broken_library("text")}
    debug = annotate("every-kind", env | {"RANGEMARK_LOG": "debug"}).stderr
    for text in debug, rangemark("doctor", env=env, status=1).stdout:
        assert re.search(r"itt: not attached: INTEL_LIBITTNOTIFY64=\S+libbroken.so: .*too short", text)
        assert re.search(r"nvtx: attached to \S+libnvtx.so", text)
        assert "roctx: not attached: no AMD profiler" in text


def test_the_doctor_survives_a_tool_that_crashes():
    Path("crash.c").write_text("void abort(void); int InitializeInjectionNvtx2() { abort(); }")
    env = {"NVTX_INJECTION64_PATH": cc(Path("crash.c").absolute(), output="libcrash.so")}
    assert "SIGABRT" in rangemark("doctor", env=env, status=1).stdout


def test_the_doctor_on_a_plain_machine():
    text = rangemark("doctor").stdout
    assert "librangemark_collector.so loads" in text
    assert list(Path().iterdir()) == []
    assert "sumary" in rangemark("doctor", env={"RANGEMARK": "sumary"}, status=1).stdout


@pytest.mark.parametrize("place", ["race", "errno", "destructor", "child", "allocator"])
def test_the_first_range_reaches_the_vendors_from_an_awkward_place(place):
    run(program("first_range"), place, env=all_tools(), timeout=60)
    assert [
        len([line for line in log(backend) if "push" in line]) for backend in ("itt", "nvtx", "roctx")
    ] == [16 if place == "race" else 1] * 3


def test_each_range_is_recorded_once_under_record():
    record(example("pipeline"))
    assert calls("count_words") == [120]


@pytest.mark.parametrize("hook", ["INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH", "LD_PRELOAD"])
def test_each_range_is_recorded_once_with_only_a_hook_on_our_collector(hook):
    annotate("every-kind", {hook: collector(), "INTEL_LIBITTNOTIFY_LOG_DIR": "trace"})
    [trace] = {path.parent for path in Path("trace").rglob("*.rmk")}
    assert calls("query", trace) == [1]
    assert '"source":"rust"' in rangemark("export", trace, "--format", "jsonl", "-o", "-").stdout


def test_one_summary_covers_the_crate_and_the_collector():
    Path("early.c").write_text(
        "void roctxMarkA(const char *); "
        '__attribute__((constructor)) static void load(void) { roctxMarkA("from C"); }'
    )
    preload = f"{collector()}:{cc(Path('early.c').absolute(), output='libearly.so')}"
    summary = annotate("every-kind", {"LD_PRELOAD": preload, "RANGEMARK": "summary"}).stderr
    assert summary.count("from C") == summary.count("query") == 1


def test_off_records_nothing_even_with_our_collector():
    hooks = dict.fromkeys(["INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH", "LD_PRELOAD"], collector())
    assert annotate("every-kind", hooks | {"RANGEMARK": "off"}).stderr == ""
    assert list(Path().iterdir()) == []


def test_the_cause_of_a_traced_future_is_no_argument_to_a_profiler():
    annotate("futures", roctx_tool() | nvtx_tool())
    for backend in "roctx", "nvtx":
        lines = [line for line in log(backend) if "adapter" in line]
        assert lines and all(re.fullmatch(r"(start \d+|push) \S*adapter", line) for line in lines), lines
