"""Real roctx clients, unchanged, with the collector standing in for the library."""

import collections
import concurrent.futures
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kit import cc, clean_env, command, events, need, need_module, record, report, rows, run, tree
from kit.vendors import LEGACY_ROCTX, roctx_flags, under_valgrind

SDK = "librocprofiler-sdk-roctx.so.1"
NAMES = ["libroctx64.so", LEGACY_ROCTX, "librocprofiler-sdk-roctx.so", "librocprofiler-sdk-roctx.so.0", SDK]
SHARED = "outer\n  inner\n    mark [mark]\n  first [task]\n  second [task]\nother thread\n"


def client(soname=SDK, *flags):
    return cc("roctx/api.c", *roctx_flags(soname), *flags)


def traced(scenario, *arguments, **options):
    record(*under_valgrind(client(), scenario, *arguments), **options)
    return events()


@pytest.mark.parametrize("linker", ["bfd", "lld"])
@pytest.mark.parametrize("soname", [LEGACY_ROCTX, "librocprofiler-sdk-roctx.so.0", SDK])
def test_linked_clients_of_each_generation_start_silently_and_get_the_real_results(soname, linker):
    need(f"ld.{linker}")
    program = client(soname, f"-fuse-ld={linker}")
    assert ("ROCTX_4.1" in run(need("objdump"), "-p", program).stdout) == (soname == LEGACY_ROCTX)
    done = record(program, "shared", env={"RANGEMARK_LOG": "quiet"})
    assert "version" not in done.stderr
    table = events()
    assert tree(table) == SHARED
    assert {event["source"] for event in table} == {"roctx"}


def test_all_five_names_load_one_library():
    assert tree(traced("by_name", *NAMES)) == "".join(
        "  " * depth + name + "\n" for depth, name in enumerate(NAMES)
    )


def test_pause_keeps_the_nesting():
    assert tree(traced("newer")) == "A\n  C\n  last [mark]\n"
    assert report()["notes"] == []


def test_a_legacy_profiler_still_gets_the_markers():
    done = record(client(LEGACY_ROCTX), "legacy_profiler")
    assert done.stdout == "6 0 m 0\n6 1 r 0\n6 2  0\n6 3 s 1\n6 4  1\n"
    assert tree(events()) == "m [mark]\nr\ns [task]\n"


@pytest.mark.parametrize("how", ["preloaded", "beside its tool"])
def test_rocprofv3s_library_still_gets_the_markers_but_no_misuse(how):
    Path("rocm/rocprofiler-sdk").mkdir(parents=True)
    real = cc("dispatch/roctx.c", "-DSDK", f"-Wl,-soname,{SDK}", output=f"rocm/{SDK}")
    tool = real.parent / "rocprofiler-sdk/librocprofiler-sdk-tool.so"
    record(
        client(LEGACY_ROCTX),
        "unmatched",
        env={"LD_PRELOAD": real} if how == "preloaded" else {"ROCP_TOOL_LIBRARIES": tool},
    )
    assert Path("roctx.log").read_text() == "push good\nstart 1 stopped twice\nstop 1\nmark \npop\n"
    assert tree(events()) == "good\n  stopped twice [task]\n  (null) [mark]\n"


def test_amds_python_bindings():
    need_module("rocm")
    script = """
from rocm.bindings import roctx
assert roctx.roctxRangePushA("outer")[0] == 0
roctx.roctxMarkA(b"bytes")
roctx.roctxRangeStop(roctx.roctxRangeStartA("started")[0])
assert roctx.roctxRangePop()[0] == 0
"""
    record(sys.executable, "-c", script)
    assert tree(events()) == "outer\n  bytes [mark]\n  started [task]\n"


def test_cupys_module_which_needs_the_symbol_version():
    [module] = (need("cupy") / "cuda/libs").glob("nvtx.*.so")
    script = f"""
import importlib.util
nvtx = importlib.util.module_from_spec(spec := importlib.util.spec_from_file_location("nvtx", "{module}"))
spec.loader.exec_module(nvtx)
nvtx.RangePush("outer"); nvtx.Mark("mark"); nvtx.RangePop()
"""
    record(sys.executable, "-c", script)
    assert tree(events()) == "outer\n  mark [mark]\n"


def test_ranges_last_until_their_pop():
    record(client(), "sleeps")
    table = events()
    assert tree(table) == "A\n  B\n    C\n"
    for event, sleeps in zip(table, [3, 2, 1], strict=True):
        assert event["end_ns"] - event["start_ns"] >= sleeps * 19_900_000


@pytest.mark.parametrize("launchers", [1, 2])
def test_forked_and_executed_workers_share_a_folder(launchers):
    program = client()
    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: record(program, "workers", flags=["--append"]), range(launchers)))
    counts = collections.Counter((event["name"], event["pid"]) for event in events())
    expected = [("parent", 1)] * launchers + [("work", 1000)] * 6 * launchers
    assert sorted((name, count) for (name, _), count in counts.items()) == expected
    assert not any("misuse" in note for note in report()["notes"])


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL, None])
def test_an_interrupted_job_ends_as_usual_and_keeps_its_ranges(ending):
    argv = [command(), "record", "-o", "trace", "--", client(), "interrupted"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, env=clean_env(), start_new_session=True, **pipes) as job:
        assert job.stdout.read(2) == b"rr"
        if ending:
            os.killpg(job.pid, ending)
        else:
            job.stdin.close()
        assert job.wait(60) == (-ending if ending else 3)
        assert job.stdout.read() == b""
    table = rows()
    assert (table["done"]["calls"], table["open"]["unfinished"]) == (200, 2)
    assert any("cut short" in note for note in report()["notes"])


@pytest.mark.parametrize("limit", [None, "3M"])
def test_twenty_million_ranges_on_eight_threads_are_recorded_or_counted(limit):
    record(client(), "eight_threads", 2_500_000, env={"RANGEMARK_MAX_SIZE": limit})
    found = report()
    [row] = found["rows"]
    assert (row["calls"] + found["lost"], row["unfinished"]) == (20_000_000, 0)
    assert (found["lost"] > 0) == bool(limit)


def test_odd_names_are_copied_and_stay_text():
    names = [event["name"] for event in traced("odd_names")]
    assert names == ["\\xFF", '"', ",", "\\", "a\nb", "", "(null)", "x" * 16384, "before", "after!"]
    assert "1 name or argument cut at its size limit" in report()["notes"]


def test_unmatched_ends_are_counted():
    assert tree(traced("unmatched")) == "good\n  stopped twice [task]\n  (null) [mark]\n"
    assert report()["notes"] == [
        "misuse: 2 ends with no matching begin",
        "misuse: 3 calls with an unknown id or handle",
        "misuse: 1 call with a NULL name",
    ]


def test_ranges_left_open_are_marked():
    assert tree(traced("left_open")) == "outer (unfinished)\n  inner (unfinished)\nthread (unfinished)\n"


def test_more_names_than_the_table_holds_are_all_kept():
    record(client(), "distinct_names", 300_000, flags=["--quiet"])
    assert [event["name"] for event in events()] == [f"request number {n}" for n in range(300_000)]


def test_fields_in_a_message_become_arguments():
    table = traced("fields")
    assert tree(table) == "aten::mm\n  XlaPass:dce [mark]\n  aten::mm [task]\n"
    assert [event["args"] for event in table] == [
        {"seq": 1, "op_id": 5, "sizes": "[[2, 3], []]"},
        {"name": "dce", "program_id": 9},
        {"op_id": 6},
    ]
