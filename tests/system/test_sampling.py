"""`record --sample` and `report --functions`, on programs whose time goes to known places."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from kit import CLIENTS, cc, example, need, perfetto, rangemark, report, rows, run
from kit.browser import browser_page
from kit.sampling import (
    OUTSIDE,
    REFINE,
    client,
    functions_text,
    need_perf_events,
    sample,
    sampled_rows,
    share,
)


@pytest.fixture(autouse=True)
def _with_perf_events():
    need_perf_events()


def section(text, name):
    return next(part for part in text.split("\n\n") if part.startswith(name + ":"))


def test_four_ranges_each_tell_their_cause():
    sample(example("why"), hz=None)
    found, text = sampled_rows(), functions_text()
    spin, sleep, lock, allocate = (found[name] for name in ("spin", "sleep", "lock", "allocate"))
    assert share(spin, "why::scramble") > 0.8 and spin["waiting_samples"] == 0
    for waiting, call in (sleep, r"thread::.*sleep"), (lock, r"Mutex.*::lock"):
        assert waiting["cpu_ns"] < waiting["total_ns"] / 20 < spin["cpu_ns"]
        assert share(waiting, f"why::{waiting['name']}", "waiting_samples") > 0.9
        assert re.search(rf"%  .*{call}.*\n +from why::{waiting['name']}", section(text, waiting["name"]))
    assert [row["alloc_calls"] for row in (spin, sleep, lock, allocate)] == [0, 0, 0, 1_600_000]
    in_libc = [
        function for function in allocate["functions"].values() if function.get("library") == "libc.so.6"
    ]
    assert sum(function["self_samples"] for function in in_libc) > 0.3 * allocate["samples"]
    assert "spin;why::keep_busy;why::scramble" in folded_lines()
    assert "from why::allocate" in section(text, "allocate") and "from <rangemark::allocator" not in text
    assert re.search(r"^\d+ holder +\d+ +\d+\.\d% +\d+\.\d%$", text, re.MULTILINE)


def test_cpp_has_its_names_inlined_frames_and_lines_without_frame_pointers():
    sample(client(), "hot", 600)
    found = sampled_rows()
    solve = found["solve"]
    assert share(solve, REFINE) == pytest.approx(0.75, abs=0.08)
    assert share(solve, "mesh::work(long)", "samples") > 0.98 and share(solve, "_start", "samples") > 0.98
    assert solve["samples"] * 1e9 / 997 == pytest.approx(solve["cpu_ns"], rel=0.25)
    assert found["outer"]["samples"] < 5
    source = CLIENTS / "sampling/program.cpp"
    churn = next(function for name, function in solve["functions"].items() if "churn" in name)
    assert (churn["inlined"], churn["self_samples"], Path(churn["file"])) == (True, 0, source)
    assert "the hot line" in source.read_text().splitlines()[churn["line"] - 1]
    assert re.search(rf"% inlined .*churn.* +sampling/program.cpp:{churn['line']}\n", functions_text())
    assert re.match(
        r".*\n.*\n +[678]\d\.\d% +mesh::refine", section(functions_text(), "(everywhere), running")
    )
    assert "outer > solve: " in functions_text("trace", "--tree")


def test_the_hottest_function_has_the_share_that_perf_gives():
    program = client()
    sample(program, "bare", 1500, hz=1999)
    outside = sampled_rows()[OUTSIDE]
    preload = rangemark("env", "-o", "unused").stdout
    run("sh", "-c", f"{preload}\nexec {need('perf')} record -q -o perf.data {program} bare 1500")
    theirs = re.search(
        r"([\d.]+)% .*mesh::refine", run("perf", "report", "-i", "perf.data", "--stdio").stdout
    )
    assert 100 * share(outside, REFINE) == pytest.approx(float(theirs[1]), abs=5)


def test_a_blocked_thread_has_its_whole_stack():
    sample(client(), "waits")
    receive = sampled_rows()["receive"]
    assert receive["waiting_samples"] * 1e9 / 997 == pytest.approx(receive["total_ns"], rel=0.1)
    # Its buffer holds what the collector's calls have left there, which are not its callers.
    callers = [function for function in receive["functions"].values() if function["waiting_samples"] > 100]
    assert {function["library"] for function in callers} == {"program", "libc.so.6"}
    for name in "read", "await_reply()", "with_buffer(long)", "waits()", "_start":
        assert share(receive, name, "waiting_samples") > 0.95, name
    assert re.search(
        r"% +(__libc_)?read .*\n +from await_reply\(\) +sampling/program.cpp:\d+", functions_text()
    )
    threads = {row["thread"]: row for row in report("trace", "--functions", "--by", "thread")["rows"]}
    assert threads["replier"]["name"] == OUTSIDE and threads["replier"]["waiting_samples"] < 5


def test_children_are_sampled_whether_they_annotate_or_not():
    done = sample("sh", "-c", f"{client()} family; true")
    found = sampled_rows()
    for row in found["forked"], found[OUTSIDE]:
        assert row["functions"][REFINE]["self_samples"] > 80
    assert share(found["parent"], "family()", "waiting_samples") > 0.9
    assert REFINE not in found["parent"]["functions"]
    assert REFINE in done.stderr


def test_a_program_with_no_annotation_gets_an_answer():
    done = sample(client(), "bare", 300)
    assert re.search(rf"{re.escape(OUTSIDE)}, running: .*\n.*\n.*mesh::refine", done.stderr)
    assert "nothing was recorded" not in done.stderr
    assert "which --functions shows" in rangemark("report", "trace").stdout
    assert rows() == {}


def test_a_trace_without_samples_says_how_to_get_them():
    rangemark("record", "-o", "trace", "--", client(), "hot", 1)
    assert "`rangemark record --sample` takes them" in functions_text()
    assert "text, json or html" in rangemark("report", "trace", "--functions", "-o", "a.csv", status=2).stderr
    assert "1..=10000" in rangemark("record", "--sample=0", "true", status=2).stderr


def test_the_names_are_there_after_a_rebuild_and_elsewhere():
    program = client()
    sample(program, "hot", 200)
    shutil.move("trace", "moved")
    shutil.copy(need("true"), program)
    assert share(sampled_rows("moved")["solve"], REFINE) > 0.5


def test_a_library_at_the_addresses_of_an_unloaded_one_has_its_own_names():
    libraries = [cc("sampling/plugin.c", f"-DNAME={name}", output=f"lib{name}.so") for name in ("one", "two")]
    sample(client(), "plugins", *libraries)
    found = sampled_rows()
    assert share(found["first"], "one") > 0.9 and share(found["second"], "two") > 0.9


def test_a_stripped_program_has_an_entry_for_each_function_and_its_names_from_a_debug_file():
    program = client()
    start = int(re.search(r"(\w+) T mesh::refine", run("nm", "-C", program).stdout)[1], 16)
    run("objcopy", "--only-keep-debug", program, "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program)
    sample(program, "hot", 200)
    assert share(sampled_rows()["solve"], REFINE) > 0.5
    # That of another build must not be believed.
    run("objcopy", "--only-keep-debug", client("-O1", output="other"), "program.debug")
    sample(program, "hot", 200, output="stripped")
    assert share(sampled_rows("stripped")["solve"], f"program+{start:#x}") > 0.5


def test_a_stack_deeper_than_the_copy_says_so():
    sample(client(), "deep")
    outside = sampled_rows()[OUTSIDE]
    assert (
        share(outside, "[unknown callers]", "samples") > 0.9
        and share(outside, "descend(long)", "samples") > 0.9
    )


def test_python_frames_have_their_names():
    Path("script.py").write_text(
        "import time\n"
        "def count(n): return sum(i * i for i in range(n))\n"
        "def nap(): time.sleep(0.3)\n"
        "def main(): count(5_000_000); nap()\n"
        "main()\n"
    )
    done = sample(need("python3.12"), "-X", "perf", "-c", "import os; print(os.getpid()); import script")
    Path(f"/tmp/perf-{int(done.stdout)}.map").unlink()
    functions = sampled_rows()[OUTSIDE]["functions"]
    count, nap, main = (
        functions[f"py::{name}:{Path('script.py').absolute()}"] for name in ("count", "nap", "main")
    )
    assert count["samples"] > 100 and nap["waiting_samples"] > 250
    assert main["samples"] >= 0.95 * (count["samples"] + nap["samples"])
    assert "from py::nap:" in functions_text()


def test_javascript_frames_have_their_names():
    script = "function crunch(n) { let s = 0; while (n--) s = (s * 31 + n) | 0; return s }\n"
    script += "for (let i = 0; i < 100; i++) crunch(3e6); console.log(process.pid)"
    done = sample(need("node"), "--perf-basic-prof", "-e", script)
    Path(f"/tmp/perf-{int(done.stdout)}.map").unlink()
    outside = sampled_rows()[OUTSIDE]
    assert (
        sum(function["self_samples"] for name, function in outside["functions"].items() if "crunch" in name)
        > 100
    )


def test_a_window_has_its_own_samples():
    sample(client(), "waits")
    whole = sampled_rows()["receive"]["waiting_samples"]
    part = sampled_rows("trace", "--from", "100ms", "--to", "200ms")["receive"]["waiting_samples"]
    assert whole > 350 and part == pytest.approx(100, abs=25)


def folded_lines(*flags):
    lines = rangemark("export", "trace", "--format", "folded", "-o", "-", *flags).stdout.splitlines()
    return {path: int(ns) for path, ns in (line.rsplit(" ", 1) for line in lines)}


def test_folded_stacks_put_frames_under_their_ranges_and_keep_the_ranges_times():
    sample("sh", "-c", f"{client()} hot 300; ./program waits")
    lines, found = folded_lines(), rows()
    assert max(lines, key=lambda path: lines[path] * path.startswith("outer;solve;")).startswith(
        f"outer;solve;main;hot();mesh::work(long);{REFINE};"
    )
    assert any(
        re.fullmatch(r"receive;main;waits\(\);with_buffer\(long\);await_reply\(\);read;\[waiting\]", path)
        for path in lines
    )
    for name, prefix in ("solve", "outer;solve"), ("receive", "receive"):
        assert sum(ns for path, ns in lines.items() if path.startswith(prefix)) == found[name]["self_ns"]
    assert any(path.startswith(OUTSIDE + ";") for path in lines)
    rangemark("export", "trace", "-o", "stacks.folded")
    assert REFINE in run("perl", need("flamegraph.pl"), "stacks.folded").stdout


def test_the_flame_graph_has_the_frames():
    sample(client(), "hot", 300)
    rangemark("report", "trace", "-o", "report.html")
    with browser_page() as page:
        page.goto(Path("report.html").absolute().as_uri())
        range_box, first, second = (
            page.locator(f"#flame [title^='{name}']").first.bounding_box()
            for name in ("solve", REFINE, "mesh::smooth")
        )
    assert first["y"] > range_box["y"] and first["width"] + second["width"] <= range_box["width"]
    assert first["width"] / (first["width"] + second["width"]) == pytest.approx(0.75, abs=0.15)


def test_perfetto_has_each_sample_on_its_thread_and_within_its_range():
    sample(client(), "waits")
    rangemark("export", "trace", "-o", "trace.pftrace")
    leaves, [within] = perfetto(
        "trace.pftrace",
        """select thread.name as thread, frame.name as frame, count(*) as samples from perf_sample
        join thread using (utid) join stack_profile_callsite site on site.id = callsite_id
        join stack_profile_frame frame on frame.id = frame_id group by 1, 2 order by 3 desc""",
        """select count(*) as samples from perf_sample join thread_track using (utid)
        join slice on slice.track_id = thread_track.id
        where perf_sample.ts between slice.ts and slice.ts + dur""",
    )
    found = sampled_rows()
    assert sum(leaf["samples"] for leaf in leaves) == sum(row["samples"] for row in found.values())
    assert within["samples"] == found["receive"]["samples"]
    top = {leaf["thread"]: leaf["frame"] for leaf in reversed(leaves)}
    assert top["program"] == "[waiting]" and "churn" in top["replier"]


def test_a_hostile_function_name_stays_text():
    name = "</script>\x1b[2J;x 1"
    run("objcopy", f"--redefine-sym=_ZN4mesh6refineEi={name}", client())
    done = sample("./program", "hot", 200)
    assert name in sampled_rows()["solve"]["functions"]
    assert "\x1b" not in done.stderr + functions_text() + "".join(folded_lines())
    rangemark("report", "trace", "-o", "report.html")
    assert "</script>\\u001b" not in Path("report.html").read_text()


def test_each_rank_has_its_own_samples():
    program = client()
    for rank in 0, 1:
        sample(program, "hot", 300, env={"RANGEMARK_RANK": rank})
    found = [row for row in report("trace", "--functions", "--by", "rank")["rows"] if row["name"] == "solve"]
    assert [(row["rank"], row["samples"] > 30) for row in found] == [(0, True), (1, True)]


def test_the_program_sees_no_difference():
    script = """
import os, resource, signal
print(sorted(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task")), os.nice(0))
print(resource.getrlimit(resource.RLIMIT_NOFILE), signal.pthread_sigmask(signal.SIG_BLOCK, []))
exit(3)
"""
    plain = rangemark("record", "-o", "plain", "--", sys.executable, "-c", script, status=3)
    assert sample(sys.executable, "-c", script, status=3).stdout == plain.stdout
