"""`record --hip`, against a stand-in runtime that is built from AMD's real headers."""

import signal
import sys
from pathlib import Path

import pytest

from kit import ancestors, events, rangemark, record, report
from kit.devices import assert_typed, device_slices


def hip(rocm, *words, env=None, **options):
    return record(rocm / "program", *words, flags=["--hip"], env={"ROCM_PATH": rocm} | (env or {}), **options)


def work(table):
    return {event["name"]: event for event in table if event["device"]}


def test_kernels_and_copies_descend_from_the_range_that_launched_them(rocm):
    assert hip(rocm).stdout == "done\n"
    table = events()
    found = work(table)
    through = ["hsa_signal_store_screlease", "hipLaunchKernel"]
    assert {name: (ancestors(table, event), event["queue"]) for name, event in found.items()} == {
        "MEMORY_COPY_HOST_TO_DEVICE": (["hipMemcpyAsync", "upload"], "copies"),
        "scale(float*, int)": ([*through, "left"], "queue 3"),
        "fill": ([*through, "right"], "queue 3"),
        "MEMORY_COPY_DEVICE_TO_HOST": (["hipMemcpyAsync", "right"], "copies"),
    }
    assert {(event["source"], event["device"]) for event in found.values()} == {("hip", "Agent 2")}
    assert {event["source"] for event in table if event["name"] in through} == {"hip", "hsa"}
    assert found["fill"]["args"] == {
        "stream": 2,
        "kernel_id": 18,
        "dispatch_id": 2,
        "private_segment_size": 8,
        "group_segment_size": 512,
        "sgpr_count": 16,
        "vgpr_count": 12,
        "accum_vgpr_count": 4,
        **dict(zip((f"workgroup_size_{axis}" for axis in "xyz"), (64, 2, 1), strict=True)),
        **dict(zip((f"grid_size_{axis}" for axis in "xyz"), (4096, 6, 5), strict=True)),
    }
    download = {"direction": "D2H", "bytes": 4096, "src_agent": 2, "dst_agent": 0, "stream": 0}
    assert found["MEMORY_COPY_DEVICE_TO_HOST"]["args"] == download
    true = sorted(tuple(map(int, line.split()[:2])) for line in Path("hip.log").read_text().splitlines())
    lengths = [event["end_ns"] - event["start_ns"] for event in found.values()]
    assert lengths == [end - start for start, end in true]
    waited = next(event for event in table if event["name"] == "hipDeviceSynchronize")
    assert waited["start_ns"] < found["MEMORY_COPY_DEVICE_TO_HOST"]["end_ns"] < waited["end_ns"]
    assert report()["lost"] == 0


@pytest.mark.parametrize(
    ("by", "tracks"),
    [
        ("stream", ["Agent 2, stream 1", "Agent 2, stream 2", "Agent 2, stream 1"]),
        ("queue", ["Agent 2, queue 3"] * 3),
        ("device", ["Agent 2"] * 3),
    ],
)
def test_overlapping_kernels_are_side_by_side_in_perfetto(rocm, by, tracks):
    hip(rocm, "lanes")
    slices, arrows = device_slices("scale(float*, int)", "fill", "early", flags=["--device-tracks", by])
    origin = slices["scale(float*, int)"]["ts"]
    assert [(one["ts"] - origin, one["dur"], one["depth"]) for one in slices.values()] == [
        (0, 3000000, 0),
        (1000000, 4000000, 0),
        (2000000, 2000000, 0),
    ]
    assert [one["track"] for one in slices.values()] == tracks
    assert arrows == dict.fromkeys(slices, "hsa_signal_store_screlease")


def test_odd_times_and_failed_calls(rocm):
    hip(rocm, "odd")
    table, summary = events(), report()
    found = work(table)
    assert found["reversed"]["end_ns"] - found["reversed"]["start_ns"] == 500
    assert any("swapped" in note for note in summary["notes"])
    assert (found.keys() & {"timeless", "abandoned"}, summary["lost"]) == (set(), 2)
    failed = {event["name"]: event["args"] for event in table if event["kind"] == "api" and event["args"]}
    assert failed == {"hipMalloc": {"result": 2}}


@pytest.mark.parametrize("words", [[], ["odd"]])
def test_devices_work_and_results_are_stored_typed(rocm, words):
    hip(rocm, *words)
    stored = assert_typed("workgroup_size_x", "sgpr_count", "direction", "src_agent", "result")
    assert b"Stand-in GPU" in stored


def test_what_was_waited_for_survives_a_kill(rocm):
    assert hip(rocm, "kill", status=None).returncode in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert (len(work(events())), report()["lost"]) == (4, 0)


@pytest.mark.parametrize(("version", "shown"), [(600, "0.6.0"), (20001, "2.0.1")])
def test_other_major_versions_are_declined(rocm, version, shown):
    done = hip(rocm, env={"STANDIN_VERSION": version})
    assert (done.stdout, f"rocprofiler-sdk is {shown}" in done.stderr) == ("done\n", True)
    assert {event["source"] for event in events()} == {"roctx"}


def test_a_refused_service_is_named_and_the_rest_is_traced(rocm):
    assert "streams are not traced" in hip(rocm, env={"STANDIN_REFUSE": 20}).stderr
    assert ["stream" in event["args"] for event in work(events()).values()] == [False] * 4


def test_with_no_sdk_the_runtime_is_offered_no_tool():
    script = "import os; print([name for name in os.environ if name.startswith('ROCP')])"
    done = record(sys.executable, "-c", script, flags=["--hip"])
    assert (done.stdout, "HIP is not traced" in done.stderr) == ("[]\n", True)


def test_the_users_own_tool_stays(rocm):
    env = {"ROCM_PATH": rocm, "ROCP_TOOL_LIBRARIES": "/theirs.so"}
    tools = record("printenv", "ROCP_TOOL_LIBRARIES", flags=["--hip"], env=env).stdout
    assert tools.endswith("librangemark_hip_tool.so:/theirs.so:\n")


def test_help_says_that_no_hardware_was_used():
    assert "not run on hardware" in " ".join(rangemark("record", "--help").stdout.split())
