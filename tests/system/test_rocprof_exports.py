"""The exports in rocprofv3's formats."""

from pathlib import Path

from kit import events, rangemark, rocprof, rows
from kit.samples import ODD_NAMES, everything, odd_names, timed
from kit.synthetic import call, span, synthesize, work


def export(*flags):
    rangemark("export", "trace", "--format", "rocprof-json", "-o", "dir/out", *flags)
    return rangemark("export", "trace", "--format", "rocprof-csv", "-o", "dir/out", *flags).stderr


def lines(name):
    return Path(f"dir/out_{name}.csv").read_text().splitlines()


def test_both_formats_have_every_finished_event():
    everything()
    everything(host="other")
    assert "2 unfinished events are left out" in export()
    finished = timed(event for event in events() if not event["unfinished"])
    assert rocprof.csv_events(*Path("dir").glob("*_trace.csv")) == finished
    assert rocprof.json_events("dir/out_results.json") == finished
    rocprof.validate("dir/out")
    assert len({row["Process_Id"] for row in rocprof.table("dir/out_marker_api_trace.csv")}) == 2


def test_the_device_tables_byte_for_byte():
    everything()
    export()
    (kernel,) = (row for row in rocprof.table("dir/out_kernel_trace.csv") if row["Start_Timestamp"] == 1500)
    assert (
        f'"KERNEL_DISPATCH","Agent 1",1,2,100,{kernel["Dispatch_Id"]},1,"scale(float*, int)",5,1500,2500,'
        "512,0,8,0,0,64,1,1,4096,1,1"
    ) in lines("kernel_trace")
    assert '"HIP_RUNTIME_API","hipLaunchKernel",100,100,5,1400,1450' in lines("hip_api_trace")
    assert lines("memory_copy_trace") == [
        '"Kind","Direction","Stream_Id","Source_Agent_Id","Destination_Agent_Id","Correlation_Id",'
        '"Start_Timestamp","End_Timestamp"',
        '"MEMORY_COPY","MEMORY_COPY_HOST_TO_DEVICE",1,"Agent 0","Agent 1",2,1150,1190',
    ]
    assert lines("kernel_stats")[1:] == [
        '"scale(float*, int)",2,1300,650.000000,66.67,300,1000,494.974747',
        '"void a::fill<int>(int*)",1,650,650.000000,33.33,650,650,0.00000000e+00',
    ]
    domains = [row["Name"] for row in rocprof.table("dir/out_domain_stats.csv")]
    assert domains == ["MARKER_API", "KERNEL_DISPATCH", "HIP_API", "MEMORY_COPY", "HSA_API"]


def test_each_record_names_what_encloses_it():
    everything()
    export()
    (process,) = rocprof.processes("dir/out_results.json")
    found = list(rocprof.records(process))
    names = {one["correlation_id"]["internal"]: one["name"] for one in found if "stream_id" not in one}
    table = events()
    by_id = {event["id"]: event["name"] for event in table}
    parents = {(event["name"], event["start_ns"]): by_id.get(event["parent"]) for event in table}
    for one in found:
        assert names.get(one["correlation_id"]["ancestor"]) == parents[one["name"], one["start_timestamp"]]
    operations = {one["name"]: one["operation"] for one in found}
    assert [operations[name] for name in ("sent", "step", "frame")] == [
        "roctxMarkA",
        "roctxThreadRangeA",
        "roctxProcessRangeA",
    ]
    counts = {entry["domain"]: entry["stats"]["count"] for entry in process["summary"]}
    assert counts == {key.upper(): len(array) for key, array in process["buffer_records"].items() if array}
    (copy,) = process["buffer_records"]["memory_copy"]
    types = {agent["id"]["handle"]: agent["type"] for agent in process["agents"]}
    assert (copy["bytes"], types[copy["src_agent_id"]["handle"]], types[copy["dst_agent_id"]["handle"]]) == (
        4096,
        1,
        2,
    )


def test_two_calls_of_three_seconds_have_no_deviation():
    second = 10**9
    synthesize(
        span("long", 1, 3 * second + 1),
        span("long", 4 * second, 7 * second),
        span("short", 8 * second, 8 * second + 9),
    )
    export()
    assert lines("marker_api_stats")[1:] == [
        '"long",2,6000000000,3000000000.000000,100.00,3000000000,3000000000,0.00000000e+00',
        '"short",1,9,9.000000,1.500e-07,9,9,0.00000000e+00',
    ]
    assert not Path("dir/out_kernel_trace.csv").exists()


def test_names_stay_text():
    odd_names()
    export()
    assert [row["Function"] for row in rocprof.table("dir/out_marker_api_trace.csv")] == ODD_NAMES
    assert {row["Name"] for row in rocprof.table("dir/out_marker_api_stats.csv")} == set(ODD_NAMES)
    assert rocprof.json_events("dir/out_results.json") == timed(events())
    assert "\x9b" not in Path("dir/out_results.json").read_text()


def test_level_zero_work_fits_the_tables():
    shape = {f"group_{what}_{axis}": n for what, n in [("size", 4), ("count", 3)] for axis in "xyz"}
    fill = work("copy", "zeCommandListAppendMemoryCopy(M2D)", 6, 30, 40, direction="M2D")
    synthesize(
        call("zeCommandListAppendLaunchKernel", 1, 9, work("kernel", "blur", 5, 10, 20, **shape), fill)
    )
    export()
    (kernel,), (copy,) = (
        rocprof.table("dir/out_kernel_trace.csv"),
        rocprof.table("dir/out_memory_copy_trace.csv"),
    )
    assert (kernel["Agent_Id"], kernel["Workgroup_Size_Y"], kernel["Grid_Size_Y"]) == ("Agent 1", 4, 12)
    assert (copy["Direction"], copy["Source_Agent_Id"]) == ("MEMORY_COPY_HOST_TO_DEVICE", "Agent 0")
    assert rocprof.table("dir/out_agent_info.csv")[1]["Name"] == "GPU 0"
    assert rocprof.table("dir/out_level_zero_api_trace.csv")[0]["Domain"] == "LEVEL_ZERO_API"


def test_short_kernel_names():
    everything()
    export("--short-kernel-names")
    assert [row["Name"] for row in rocprof.table("dir/out_kernel_stats.csv")] == ["scale", "fill"]
    report = rangemark("report", "trace", "--short-kernel-names", "--format", "csv").stdout
    assert "fill" in report and "a::fill" not in report
    assert "fill" in rows("trace", "--short-kernel-names", "--filter", "fill")
