"""Real ITT clients, unchanged, under the collector."""

import collections
import sys
from pathlib import Path

import pytest

from kit import (
    CLIENTS,
    cc,
    collector,
    events,
    need,
    need_module,
    perfetto,
    program,
    rangemark,
    record,
    report,
    run,
    tree,
)
from kit.vendors import as_tool, itt_flags, under_valgrind

PYTORCH = CLIENTS / "itt/pytorch.py"


def client():
    return cc("itt/api.c", "-rdynamic", *itt_flags())


def library(name):
    return cc("itt/library.c", *itt_flags(), output=f"lib{name}.so")


def traced(scenario, *arguments, **env):
    """The events of a scenario. Each runs under valgrind, since handles are shared with the client."""
    run(*under_valgrind(client(), scenario, *arguments), env=as_tool(**env))
    return events()


def named(table):
    return {event["name"]: event for event in table}


def length(event):
    return event["end_ns"] - event["start_ns"]


def thread_names():
    rangemark("export", "trace", "--format", "perfetto", "-o", "trace.pftrace")
    query = """select s.name as slice, t.name from slice s
        join thread_track k on k.id = track_id join thread t using(utid)"""
    return {(row["slice"], row["name"]) for row in perfetto("trace.pftrace", query)}


def test_handles_made_after_the_first_task_keep_their_names():
    table = traced("late_handles")
    assert tree(table) == "Hello\n  World\n    World\n      count [counter]\n"
    assert [(e["source"], e["domain"]) for e in table] == [("itt", "test")] * 2 + [("itt", "late")] * 2


def test_one_variable_is_enough():
    done = run(client(), "late_handles", env={"INTEL_LIBITTNOTIFY64": collector()})
    [folder] = (path for path in Path("rangemark-out").iterdir() if path.is_dir())
    assert done.stderr == f"rangemark: recording to {folder.absolute()}\n"
    assert "Hello" in rangemark("report").stdout


@pytest.mark.parametrize(("scenario", "mode"), [("only_handles", None), ("late_handles", "off")])
def test_no_file_and_no_message_unless_there_is_something_to_record(scenario, mode):
    done = run(client(), scenario, env=as_tool(RANGEMARK=mode))
    assert (done.stderr, Path("trace").exists()) == ("", False)


def test_ranges_of_two_domains_cross_and_keep_their_times():
    a, b, c = traced("crossing_domains")
    assert a["start_ns"] < b["start_ns"] < a["end_ns"] < c["start_ns"] < c["end_ns"] < b["end_ns"]
    assert (b["parent"], c["parent"]) == (a["id"], b["id"])


def test_markers_and_overlapped_tasks():
    table = traced("overlapping")
    assert tree(table) == "A [task]\nB [task]\n" + "marker [mark]\n" * 4 + "between [mark]\n"
    a, b, *markers, between = table
    assert [marker["args"]["scope"] for marker in markers] == ["global", "process", "thread", "task"]
    assert markers[-1]["start_ns"] < a["end_ns"] < between["start_ns"] < b["end_ns"]
    assert a["tid"] == b["tid"]


def test_regions_frames_events_and_functions():
    table = traced("regions_and_frames")
    assert tree(table) == (
        "region [task]\nouter [task]\ninner [task]\n"
        + "test [frame]\n" * 4
        + "event [task]\nnever ends [mark]\nexported_function\n"
    )
    region, outer, inner, *frames = table[:7]
    assert inner["end_ns"] < region["end_ns"] < outer["end_ns"]
    assert frames[0]["end_ns"] < frames[1]["start_ns"] and length(frames[3]) == 1234
    assert not any("misuse" in note for note in report()["notes"])


def test_counters_of_every_type():
    values = collections.defaultdict(list)
    for event in traced("counters"):
        values[event["name"]].append(event["value"])
    assert values == {
        "early": [1, 11, 7],
        "u64": [2**64 - 1],
        "s64": [-(2**63)],
        "u32": [2**32 - 1],
        "s32": [-32],
        "u16": [65535],
        "s16": [-16],
        "float": [0.5],
        "double": [0.1],
        "v3": [3],
        "named": [1, 6, 5, 3],
    }


def test_metadata_becomes_arguments():
    assert {event["name"]: event["args"] for event in traced("metadata")} == {
        "task": {
            "one": -1,
            "many": "[1.5, 2]",
            "scoped": "whole",
            "mixed": "mixed: s 漢 -1 2 -3 4 -5 6 0.500000 8.2 ab 00ff 100%",
            "floats": "floats=1 2 3 4 5 6 7 8 9 10 11",
            "metadata": "1%n%s",
        },
        "overlapped": {"text": "cut", "late": "late 1 2 3 4 5 6 z"},
        "global": {"value": 9},
    }


def test_metadata_goes_to_the_task_or_marker_whose_id_it_names():
    table = traced("metadata_by_id")
    assert tree(table) == (
        "outer\n  exported_function\n    inner\n      first [mark]\n      second [mark]\n    again\n"
        "  too late [mark]\n  reused [mark]\n"
    )
    assert {event["name"]: event["args"] for event in table} == {
        "outer": {"of outer": 1, "of outer too": 6},
        "exported_function": {"of function": 2},
        "inner": {"of inner": 4},
        "first": {"scope": "task", "of first": 3},
        "second": {"scope": "task"},
        "again": {"of again": 5},
        "too late": {"value": 7},
        "reused": {"scope": "task", "of reused": 8},
    }


@pytest.mark.parametrize("keep_last", [None, "64M"])
def test_events_with_no_end_are_instants_however_many(keep_last):
    run(client(), "ticks", 200_000, env=as_tool(RANGEMARK_KEEP_LAST=keep_last))
    found = report("trace", "--tree")
    assert [
        (row["depth"], row["name"], row["kind"], row["calls"]) for row in found["rows"] if row["calls"] > 1
    ] == [
        (1, "phase", "task", 2),
        (1, "marker", "mark", 200_000),
        (1, "tick", "mark", 200_000),
    ]
    assert (found["notes"], sum(row["unfinished"] for row in found["rows"])) == ([], 0)
    assert "No range or task is open" in rangemark("stacks", "trace").stdout


def test_an_event_with_no_end_is_an_instant_in_perfetto():
    traced("ticks", 2)
    rangemark("export", "trace", "--format", "perfetto", "-o", "trace.pftrace")
    query = "select dur, depth from slice where name = 'tick'"
    assert perfetto("trace.pftrace", query) == [{"dur": 0, "depth": 1}] * 2


def test_ends_that_itt_says_to_ignore_are_no_misuse():
    assert tree(traced("stray_ends")) == "test [frame]\n"
    assert report()["notes"] == []


def test_a_counter_that_is_stepped_keeps_the_sign_of_its_type():
    assert [event["value"] for event in traced("counter_signs")] == [2**63 - 1, 2**63, 2**64 - 1, -1, 65535]


def test_times_of_a_clock_domain_land_on_the_timeline():
    table = named(traced("clock_domains"))
    origin = table["outer"]["start_ns"]
    timed = ["outer", "exported_function", "overlapped", "marker", "counter"]
    microseconds = [((table[name]["start_ns"] - origin) / 1000, length(table[name]) / 1000) for name in timed]
    assert microseconds == [(0, 500), (100, 200), (600, 100), (800, 0), (900, 0)]
    assert table["exported_function"]["parent"] == table["outer"]["id"]
    assert origin + 1_000_000 < table["now"]["start_ns"] < table["slower"]["start_ns"]
    assert length(table["slower"]) == 2_000_000


def test_the_last_name_of_a_thread_counts_even_if_given_while_paused():
    traced("thread_names")
    assert thread_names() == {("kept", "keeper"), ("renamed", "second")}


def test_only_resumed_work_appears_whichever_copy_paused():
    table = traced("starts_paused", library("other"), RANGEMARK="paused")
    assert tree(table) == "straddles pause\nouter\n  inner\n"
    assert report()["notes"] == ["the program called __itt_detach, which stopped recording"]


def test_threads_of_two_libraries_make_their_first_call_together():
    argv = [client(), "first_calls_together", library("one"), library("two")]
    for _ in range(200):
        run(*argv, env=as_tool(), timeout=60)
    assert {row["name"]: row["calls"] for row in report()["rows"]} == {f"thread {n}": 200 for n in range(16)}


def test_misuse_is_counted_and_the_good_events_stay():
    assert tree(traced("misuse")) == "good\n  (null)\n  \n  \\xFF\nno domain\n"
    assert report()["notes"] == [
        "misuse: 1 end with no matching begin",
        "misuse: 4 calls with an unknown id or handle",
        "misuse: 1 call with a NULL name",
    ]


def test_calls_before_main_during_exit_and_from_a_dying_thread():
    table = traced("odd_times", AT_ODD_TIMES=1)
    assert tree(table) == "before main\nthread\ndying thread\nends during exit\n  exit handler\ndestructor\n"


def test_intels_rust_crate():
    record(program("ittapi_client"))
    assert tree(events()) == "a\n  b\nevent [task]\nc\n"


@pytest.mark.parametrize("module", ["ittapi", "pyitt"])
def test_python_bindings(module):
    need_module(module)
    record(sys.executable, CLIENTS / "itt/bindings.py", module)
    table = events()
    more = "n [counter]\n" * 3 + "pyitt [frame]\n" if module == "pyitt" else ""
    assert tree(table) == "outer é漢\n  work\nA [task]\nB [task]\nevent [task]\nwork\n" + more
    assert [e["value"] for e in table if e["kind"] == "counter"] == ([5, 7, 6] if more else [])
    assert ("work", "helper") in thread_names()


def test_onednn():
    record(cc("itt/onednn.c", need("onednn")), env={"OMP_NUM_THREADS": 2})
    table = events()
    assert {(e["name"], e["domain"], e["unfinished"]) for e in table} == {
        ("eltwise", "dnnl::primitive::execute", None)
    }
    assert list(collections.Counter(event["tid"] for event in table).values()) == [10, 10]


def test_old_and_new_static_parts_with_workers_that_never_end_their_tasks():
    run(*under_valgrind(cc("itt/tbb.cpp", need("tbb"), *itt_flags())), env=as_tool())
    table = events()
    main = [event for event in table if event["tid"] == event["pid"]]
    assert tree(main) == "round\n  tbb_parallel_for\n" * 10
    assert {(e["name"], e["domain"]) for e in table if e not in main} <= {("tbb_parallel_for", "tbb")}
    assert not any("misuse" in note for note in report()["notes"])


def test_llvm_openmp():
    run(need("cc"), "-fopenmp", "-c", CLIENTS / "itt/openmp.c")
    run(need("cc"), "openmp.o", need("openmp"), "-o", "openmp")
    record("./openmp")
    frames = [event for event in events() if event["kind"] == "frame"]
    assert collections.Counter(frame["name"].split("$")[2].split("@")[0] for frame in frames) == {
        "parallel:2": 10,
        "barrier": 10,
    }
    regions = [frame for frame in frames if "parallel" in frame["name"]]
    assert all(
        a["start_ns"] < a["end_ns"] <= b["start_ns"] for a, b in zip(regions, regions[1:], strict=False)
    )


def test_pytorch_with_intels_variables():
    need_module("torch")
    run(
        sys.executable,
        PYTORCH,
        "hello",
        env={"INTEL_LIBITTNOTIFY_LOG_DIR": Path.cwd(), "INTEL_LIBITTNOTIFY64": collector()},
    )
    assert tree(events(".")) == "Hello\n  World\n"


def test_pytorch_under_record_says_how_to_see_operators():
    need_module("torch")
    done = record(sys.executable, PYTORCH, "hello")
    assert tree(events()) == "Hello\n  World\n"
    assert "emit_itt" in done.stderr


def test_pytorch_operators_and_onednn_descriptions_lie_under_each_step():
    need_module("torch")
    done = record(sys.executable, PYTORCH, "model")
    table = events()
    by_id = {event["id"]: event for event in table}
    steps = [event for event in table if event["name"] == "step"]
    assert len(steps) == 5
    for step in steps:
        operators = [e["name"] for e in table if e["parent"] == step["id"]]
        assert operators[:5] == ["aten::conv2d", "aten::relu", "aten::flatten", "aten::linear", "aten::sum"]
    forward = [e for e in table if by_id.get(e["parent"], {}).get("name") == "aten::mkldnn_convolution"]
    described = [
        e["args"]["metadata"]
        for e in forward
        if (e["name"], e["domain"]) == ("convolution", "dnnl::primitive::execute")
    ]
    assert len(described) == 5 and all("mb8_ic3oc16_ih32oh30kh3" in text for text in described)
    assert "emit_itt" not in done.stderr


def test_forked_dataloader_workers_keep_their_ranges():
    need_module("torch")
    record(sys.executable, PYTORCH, "workers")
    counts = collections.Counter((event["name"], event["pid"], event["unfinished"]) for event in events())
    assert sorted((name, count, unfinished) for (name, _, unfinished), count in counts.items()) == [
        ("epoch", 1, None),
        ("item", 10, None),
        ("item", 10, None),
    ]
    assert len({pid for _, pid, _ in counts}) == 3
    assert not any("cut short" in note for note in report()["notes"])
