"""NVTX's payload and counters extensions, through NVIDIA's headers and NVIDIA's Python package."""

import collections
import sys

from kit import cc, events, need_module, record, report, run, tree
from kit.vendors import as_tool, nvtx_flags, under_valgrind


def client():
    return cc("nvtx/extensions.c", *nvtx_flags())


def traced(scenario):
    run(*under_valgrind(client(), scenario), env=as_tool())
    return events()


def arguments(table):
    return {event["name"]: event["args"] for event in table}


def samples(table):
    by_name = collections.defaultdict(list)
    for event in table:
        by_name[event["name"]].append(event)
    return by_name


def test_ranges_with_payloads_share_their_stacks_and_ids_with_plain_ones():
    table = traced("stacks")
    assert (
        tree(table) == "query\n" + "  join\n" * 3 + "  scan\n    scan [mark]\n  scan [task]\n  join [task]\n"
    )
    color, rows = {"color": "#00ff80"}, {"rows": 40}
    expected = [color | {"message": "done"}, rows, rows, rows, color, color | rows, color, rows]
    assert [event["args"] for event in table] == expected
    assert report()["notes"] == []


def test_schemas_become_named_arguments():
    assert arguments(traced("types")) == {
        "all": {
            "small": -3,
            "real": 0.1,
            "half": -2.5,
            "bytes": 2**64 - 1,
            "op": "Undefined",
            "mode": "Read|Write",
            "odd": "Read|8",
            "tag": "full",
            "text": "text",
            "none": "",
            "handle": "kept",
            "wide": "é漢",
            "shape": "[4, -8]",
            "category": "io",
            "device": 16,
            "host": 5,
        },
        "nested": {"ends": "[{x: 1, y: 2}, {x: 3, y: 4}]"},
        "dynamic": {"count": 3, "items": "[7, 8, 9]", "word": "hi", "payload 3": -1},
        "numbers": {"payload": "[0.5, 2.0]"},
        "number": {"payload": 0.5},
        "string": {"payload": "plain"},
    }
    assert report()["notes"] == []


def test_what_cannot_be_decoded_is_passed_over_and_said():
    expected = {"union": {"before": 1, "after": 3}, "short": {"before": 0}, "unsized": None, "unknown": None}
    assert arguments(traced("undecodable")) == expected
    deferred, payloads = report()["notes"]
    assert "nvtxEventSubmit" in deferred and "parts of NVTX payloads were left out" in payloads


def test_registered_strings_take_no_place_among_the_names():
    run(client(), "many_strings", env=as_tool())
    table = events()
    assert tree(table) == "Thunk:gemm.1 [mark]\n" * 4 + "new name [mark]\n"
    assert [event["args"]["unique_hlo_op_id"] for event in table[:4]] == [0, 0, 1, 1]
    assert report()["notes"] == []


def test_counters_groups_and_batches():
    run(client(), "counters", env=as_tool())
    found = samples(events())
    [start] = found.pop("start")
    assert {name: [event["value"] for event in table] for name, table in found.items()} == {
        "depth": [-2, 0],
        "bytes": [2**64 - 1],
        "load": [0.25],
        "gpu.heat": [70.5, 71],
        "gpu.fan": [900, 950],
        "paced": [5, 6],
    }
    first, second = (event["start_ns"] for event in found["gpu.fan"])
    assert second - first == 2_000_000 and start["start_ns"] + 990_000 < first < start["start_ns"] + 10**10
    first, second = (event["start_ns"] for event in found["paced"])
    assert start["start_ns"] + 990_000 < first < second < start["start_ns"] + 10**10
    assert report()["notes"] == ["misuse: 1 call with an unknown id or handle"]


def test_numpy_payloads_and_counters_of_nvidias_python_package():
    need_module("nvtx")
    script = """
import numpy, nvtx
nvtx.mark("list", payload=[1, 2, 3])
nvtx.mark("record", payload=numpy.array((7, 0.5, "né"), [("rows", "i4"), ("share", "f2"), ("who", "U4")]))
domain = nvtx.get_domain("training")
domain.get_counter("loss", float).sample(0.25)
domain.get_counter("memory", numpy.dtype([("used", "u8"), ("free", "u4")])).sample((3, 4))
now = domain.get_timestamp()
domain.get_counter("queue", int).batch_submit([1, 2], [now, now + 1000])
"""
    record(sys.executable, "-c", script)
    table = events()
    marks = arguments(event for event in table if event["kind"] == "mark")
    assert marks["list"] == {"size": 3, "data": "[1, 2, 3]", "color": "#0000ff"}
    assert marks["record"] == {"rows": 7, "share": 0.5, "who": "né", "color": "#0000ff"}
    values = [(event["name"], event["value"]) for event in table if event["kind"] == "counter"]
    assert values == [("loss", 0.25), ("memory.used", 3), ("memory.free", 4), ("queue", 1), ("queue", 2)]
    assert report()["notes"] == []
