"""Device times under `record --level-zero`: both real loaders, over the strict test driver."""

import collections
import re
import signal
from pathlib import Path

import pytest

from kit import ROOT, ancestors, cc, command, events, need, rangemark, report, run
from kit.devices import assert_typed, device_slices
from kit.jobs import all_stacks
from kit.level_zero import (
    BARRIER,
    LOADERS,
    TICK_NS,
    assert_as_the_driver_ran,
    client,
    driver_env,
    loader_file,
    ran,
    scenario,
    ticks,
    work,
)

both = pytest.mark.parametrize("loader", LOADERS)
LAUNCH, EXECUTE = "zeCommandListAppendLaunchKernel", "zeCommandQueueExecuteCommandLists"
COPY, FILL = "zeCommandListAppendMemoryCopy", "zeCommandListAppendMemoryFill"


def sizes(size, count):
    pairs = [("group_size", size), ("group_count", count)]
    return {f"{key}_{axis}": n for key, values in pairs for axis, n in zip("xyz", values, strict=True)}


@both
@pytest.mark.parametrize("how", ["linked", "dlopen"])
def test_work_has_its_true_time_and_descends_from_the_range_that_submitted_it(loader, how):
    scenario(loader, "basics", how=how)
    table = events()
    assert_as_the_driver_ran(table)
    shape = sizes((8, 4, 2), (16, 3, 1))
    download = {"direction": "D2H", "bytes": 32768}
    assert [(event["name"], event["args"], ancestors(table, event)) for event in work(table)] == [
        (f"{COPY}(H2D)", {"direction": "H2D", "bytes": 65536}, [COPY, "upload", "step"]),
        (f"{COPY}(M2S)", {"direction": "M2S", "bytes": 1024}, [COPY, "upload", "step"]),
        (f"{FILL}(D)", {"direction": "D", "bytes": 4096}, [FILL, "upload", "step"]),
        ("scale(float*, int)", shape, [LAUNCH, "compute", "step"]),
        ("blur", shape, [EXECUTE, "first run", "step"]),
        (f"{COPY}(D2H)", download, [EXECUTE, "first run", "step"]),
        ("blur", shape, [EXECUTE, "second run", "step"]),
        (f"{COPY}(D2H)", download, [EXECUTE, "second run", "step"]),
    ]
    assert {(event["source"], event["device"], event["queue"]) for event in work(table)} == {
        ("level-zero", "device 0: Test Device", "immediate list 0 (engine 0.0)"),
        ("level-zero", "device 0: Test Device", "queue 1 (engine 0.0)"),
    }
    assert [ticks(event) for event in table if (event["kind"], event["name"]) == ("kernel", BARRIER)] == [
        3,
        3,
    ]
    calls = collections.Counter(event["name"] for event in table if event["kind"] == "api")
    assert calls["zeInit"] >= 1
    # The tracer's own calls are not the program's.
    assert (calls["zeEventCreate"], calls["zeEventQueryKernelTimestamp"], calls[LAUNCH]) == (1, 0, 2)
    assert report()["lost"] == 0


@both
@pytest.mark.parametrize("other_clock", [None, 1])
def test_device_times_are_on_the_clock_of_the_calls(loader, other_clock):
    scenario(loader, "basics", env={"TEST_DRIVER_OTHER_HOST_CLOCK": other_clock})
    table = events()
    first_run = next(event for event in table if event["name"] == "first run")
    inside = [event for event in work(table) if "first run" in ancestors(table, event)]
    # With no usable host time from the driver, the middle of the call stands for it.
    slack = 20_000_000 if other_clock else 2000
    assert first_run["start_ns"] < inside[0]["start_ns"] < inside[-1]["end_ns"] < first_run["end_ns"] + slack


@both
@pytest.mark.parametrize(
    "words",
    [
        "own_events any-order",
        "own_events in-order",
        "counter_based",
        "extension_events",
        "device_reset any-order",
        "device_reset in-order",
        "churn",
    ],
)
def test_no_time_is_stale_or_lost_and_events_are_reused(loader, words):
    done = scenario(loader, *words.split(), env={"TEST_DRIVER_MAX_EVENTS": 64})
    assert_as_the_driver_ran(events())
    assert report()["lost"] == 0
    assert "counted as lost" not in done.stderr


@pytest.mark.parametrize("seed", range(6))
def test_in_any_mix_each_time_is_true_or_counted_as_lost(seed):
    too_early = int(scenario(LOADERS[seed % 2], "mixed", seed).stdout)
    traced = collections.Counter(ticks(event) for event in work(events()))
    true = collections.Counter(one.ticks for one in ran())
    assert not traced - true
    assert (true - traced).total() == report()["lost"] <= too_early


def test_devices_and_work_are_stored_typed():
    scenario("1.33", "basics")
    assert_typed("group_size_x", "group_count_x", "direction", "bytes", "result")


def test_the_calls_of_newer_loaders():
    scenario("1.33", "recent")
    table = events()
    assert_as_the_driver_ran(table)
    assert work(table)[0]["args"] == sizes((4, 5, 6), (1, 2, 3))
    replayed = [ancestors(table, event) for event in work(table)[1:4]]
    assert replayed == [["zeCommandListImmediateAppendCommandListsExp", "replay"]] * 3
    assert table[0]["name"] == "zeInitDrivers"


@both
@pytest.mark.parametrize(
    "signalled", ["none", "plain", "timestamps", "counter", "counter-timestamps", "reused"]
)
def test_nothing_is_asked_that_a_current_driver_would_spin_on(loader, signalled):
    done = scenario(loader, "held_back", signalled, env={"TEST_DRIVER_SPINS": "spins"}, status=None)
    assert done.returncode in (-signal.SIGKILL, 128 + signal.SIGKILL), done.stderr
    assert Path("spins").read_text() == ""
    assert_as_the_driver_ran(events())
    assert len(ran()) == 5


@pytest.mark.parametrize("lacks", [None, "EventGetCounterBasedFlags"])
@pytest.mark.parametrize("name", ["counter_events", "extension_events"])
def test_the_program_reads_its_kernels_times_from_counter_based_events(name, lacks):
    stderr = scenario("1.33", name, env={"TEST_DRIVER_OMIT": lacks}).stderr
    assert_as_the_driver_ran(events())
    assert "did not see" not in stderr


def test_an_event_of_unknown_origin_keeps_its_times_or_gets_a_warning():
    done = scenario("1.33", "unseen_event")
    assert done.stdout == "5000\n" and "did not see" not in done.stderr
    env = {"TEST_DRIVER_OMIT": "EventGetCounterBasedFlags"}
    assert (
        "they are not those of its command" in scenario("1.33", "unseen_event", env=env, output="old").stderr
    )
    assert [ticks(event) for event in work(events()) + work(events("old"))] == [5000, 5000]


def test_a_signal_with_parameters_does_not_take_a_kernels_times():
    scenario("1.33", "signal_with_parameters")
    assert_as_the_driver_ran(events())


def test_a_graph_is_timed_as_a_whole():
    scenario("1.33", "graph")
    assert_as_the_driver_ran(events())
    assert report()["lost"] == 0


def test_each_of_many_kernels_keeps_its_group_size():
    scenario("1.33", "many_kernels")
    shapes = [(event["args"]["group_size_x"], ticks(event)) for event in work(events())]
    assert shapes == [(number, number) for number in range(2, 1502)]


def test_work_past_the_limit_of_unread_commands_is_counted_as_lost():
    done = scenario("1.33", "backlog", env={"TEST_DRIVER_MAX_EVENTS": 65536 + 3, "TEST_DRIVER_LOG": None})
    summary = report()
    assert [row["calls"] for row in summary["rows"] if row["name"] == "work"] == [65536]
    assert (summary["lost"], "65536 Level Zero commands" in done.stderr) == (100, True)


@both
def test_exit_from_a_handler_that_interrupted_the_tracer(loader):
    scenario(loader, "exit_from_handler", env={"TEST_DRIVER_INTERRUPT": 1}, status=3, timeout=60)
    assert report()["lost"] >= 1


def test_work_on_cloneable_lists_is_counted_as_lost():
    assert "cloneable" in scenario("1.33", "clones").stderr
    assert (work(events()), report()["lost"], len(ran())) == ([], 3, 3)


@both
def test_regions_images_and_reused_kernel_handles(loader):
    scenario(loader, "shapes")
    table = events()
    assert_as_the_driver_ran(table)
    assert [(event["name"], event["args"]) for event in work(table)] == [
        (f"{COPY}Region(D2H)", {"direction": "D2H", "bytes": 640}),
        ("zeCommandListAppendImageCopyFromMemory(H2D)", {"direction": "H2D", "bytes": 32 * 16 * 4}),
        ("zeCommandListAppendImageCopyFromMemory(H2D)", {"direction": "H2D", "bytes": 4 * 2 * 4}),
        ("first", sizes((8, 4, 2), (16, 3, 1))),
        ("second", sizes((5, 6, 7), (16, 3, 1))),
    ]


@both
def test_threads_keep_their_own_work(loader):
    scenario(loader, "threads")
    table = events()
    assert_as_the_driver_ran(table)
    parents = {event["id"]: event["parent"] for event in table}
    ranges = {event["id"]: event["name"] for event in table if event["kind"] == "range"}
    assert all(ranges[parents[event["parent"]]] == event["name"] for event in work(table))


@both
def test_a_failed_call_has_its_result_and_no_work(loader):
    scenario(loader, "failures", env={"TEST_DRIVER_MAX_EVENTS": 16})
    table = events()
    assert_as_the_driver_ran(table)
    calls = [event for event in table if "result" in (event["args"] or {})]
    assert collections.Counter((call["name"], call["args"]["result"]) for call in calls) == {
        (LAUNCH, "ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION"): 600,
        (EXECUTE, "ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE"): 1,
    }
    assert report()["lost"] == 0


@both
def test_timestamp_writes_and_a_list_submitted_twice_do_not_hang(loader):
    scenario(loader, "stamps")
    traced = [(event["name"], ticks(event)) for event in work(events())]
    true = [(one.name, one.ticks) for one in ran()]
    assert true[1000:] == [("held", 100), ("held", 101), ("held", 102)]
    assert (traced, report()["lost"]) == (true[:1000] + true[1001:], 1)


@both
def test_a_reset_on_a_copy_engine_loses_a_time_and_invents_none(loader):
    scenario(loader, "reset_on_copy_engine")
    assert [(event["args"]["bytes"], ticks(event)) for event in work(events())] == [(4096, 356)]
    assert report()["lost"] == 1


@both
def test_only_a_true_wrap_is_unwrapped(loader):
    scenario(loader, "odd_times")
    table = events()
    found = {event["name"]: event for event in work(table)}
    true = {one.name: one for one in ran()}
    assert true["reversed"].start >> 32 != true["after"].start >> 32, "the clock should have wrapped"
    lengths = {name: ticks(event) for name, event in found.items()}
    assert lengths == {"reversed": 24, "early": 1200, "wraps": 3600000, "after": 2400}
    waited = next(event for event in table if event["name"] == "zeEventHostSynchronize")
    for event in found.values():
        submitted = next(call for call in table if call["id"] == event["parent"])
        assert submitted["start_ns"] - 2000 <= event["start_ns"] < waited["end_ns"]
    summary = report()
    assert summary["lost"] == 1
    assert any("swapped" in note for note in summary["notes"])


@both
@pytest.mark.parametrize("death", [signal.SIGABRT, signal.SIGKILL])
def test_what_was_waited_for_survives_a_crash(loader, death):
    assert scenario(loader, "crash", int(death), status=None).returncode in (-death, 128 + death)
    table = events()
    assert_as_the_driver_ran(table)
    assert (len(work(table)), report()["lost"]) == (100, 1)
    [[stream]] = (process["streams"] for process in all_stacks())
    assert [(run["name"], run["count"]) for run in stream["launches"]] == [("never", 1)]


@both
def test_exit_reads_what_has_ended_and_waits_for_nothing(loader):
    scenario(loader, "no_wait")
    assert ([event["name"] for event in work(events())], report()["lost"]) == (["ends"], 1)


@both
def test_ranks_that_fork_and_clean_up_in_an_exit_handler(loader):
    launcher = [need("mpiexec"), "-n", 4]
    recorded = [command(), "record", "--level-zero", "-o", "trace", "--", client(), "rank"]
    run(*launcher, *recorded, env=driver_env(loader, TEST_DRIVER_NO_LEAKS=None))
    table = events()
    kernels = collections.Counter((event["rank"], event["name"]) for event in work(table))
    assert [kernels[rank, "work"] for rank in range(4)] == [10] * 4
    assert sum(kernels[rank, "last"] for rank in range(4)) + report()["lost"] == 4
    assert sum(event["name"] == "worker" for event in table) == 4


@both
def test_a_pause_leaves_out_what_is_submitted_during_it(loader):
    scenario(loader, "paused")
    assert [(event["name"], ticks(event)) for event in work(events())] == [("before", 60000), ("after", 3000)]
    assert report()["lost"] == 0


@both
def test_filtering_out_the_calls_keeps_the_kernels_under_their_ranges(loader):
    scenario(loader, "basics", flags=["--filter=-ze*"])
    table = events()
    assert [(event["name"], ancestors(table, event)[0]) for event in table if event["source"] != "roctx"] == [
        ("scale(float*, int)", "compute"),
        ("blur", "first run"),
        ("blur", "second run"),
    ]


@both
@pytest.mark.parametrize(
    ("variable", "function", "named"),
    [
        ("TEST_DRIVER_OMIT", "DeviceGetGlobalTimestamps", "zeDeviceGetGlobalTimestamps"),
        ("TEST_DRIVER_OMIT", "EventQueryKernelTimestamp", "zeEventQueryKernelTimestamp"),
        ("TEST_DRIVER_FAIL", "DeviceGetProperties", "zeDeviceGetProperties"),
        ("TEST_DRIVER_FAIL", "TimestampPools", "zeEventPoolCreate"),
    ],
)
def test_what_the_driver_lacks_is_named_once_and_the_calls_are_still_traced(
    loader, variable, function, named
):
    stderr = scenario(loader, "basics", env={variable: function}).stderr
    assert len(re.findall(f"^rangemark: {named} failed with ZE_RESULT_ERROR", stderr, re.MULTILINE)) == 1
    table, summary = events(), report()
    assert (work(table), summary["lost"]) == ([], 10)
    assert any(named in note for note in summary["notes"])
    assert sum(event["name"] == LAUNCH for event in table) == 2


@both
def test_a_driver_without_the_optional_queries_still_gives_times(loader):
    missing = "MemGetAllocProperties,DeviceGetCommandQueueGroupProperties,KernelGetName,GetOrdinal"
    scenario(loader, "basics", env={"TEST_DRIVER_OMIT": missing})
    assert_as_the_driver_ran(events())


@both
def test_with_two_drivers_and_the_validation_layer(loader):
    second = cc("level_zero/driver.cpp", output="second.so")
    drivers = f"{driver_env(loader)['ZE_ENABLE_ALT_DRIVERS']},{second}"
    checks = {"ZE_ENABLE_VALIDATION_LAYER": 1, "ZE_ENABLE_PARAMETER_VALIDATION": 1}
    scenario(loader, "device_reset", env={"ZE_ENABLE_ALT_DRIVERS": drivers} | checks)
    assert_as_the_driver_ran(events())


@both
def test_every_call_that_the_loader_can_trace_is_traced(loader):
    symbols = run(need("nm"), "-D", loader_file(loader)).stdout
    offered = set(re.findall(r"zelTracer(\w+)RegisterCallback", symbols)) - {"DriverExtension"}
    listed = (ROOT / "crates/gpu/level-zero/src/calls.txt").read_text().split()
    assert offered <= {re.sub("^zer?", "", name) for name in listed}
    stderr = scenario(loader, "basics", env={"RANGEMARK_LOG": "debug"}).stderr
    assert f"level-zero: tracing {len(offered)} functions" in stderr


def test_the_report_has_device_time_per_range_bandwidth_and_waits():
    scenario("1.33", "basics")
    table = events()
    rows = {(row["kind"], row["name"]): row for row in report()["rows"]}
    uploads = sum(one.ticks for one in ran()[:3]) * TICK_NS
    assert rows["range", "upload"]["device_ns"] == pytest.approx(uploads, abs=5)
    everything = (sum(one.ticks for one in ran()) + 6) * TICK_NS
    assert rows["range", "step"]["device_ns"] == pytest.approx(everything, abs=15)
    assert not rows["range", "build"].get("device_ns")
    assert rows["copy", f"{COPY}(H2D)"]["bytes_per_s"] == pytest.approx(65536e9 / (4196 * TICK_NS), rel=1e-4)
    kernel = next(event for event in table if event["name"] == "scale(float*, int)")
    call = next(event for event in table if event["id"] == kernel["parent"])
    waited = rows["kernel", kernel["name"]]["mean_wait_ns"]
    assert kernel["start_ns"] - call["end_ns"] <= waited <= kernel["start_ns"] - call["start_ns"]
    text = rangemark("report", "trace").stdout
    assert re.search(r"^scale\(float\*, int\) +1 +1.00 ms", text, re.MULTILINE)
    assert re.search(r"\(H2D\) .* 187 MB/s", text)


def test_an_end_before_its_start_can_be_discarded():
    scenario("1.33", "odd_times")
    assert {event["name"] for event in work(events("trace", "--discard-reversed"))} == {
        "early",
        "wraps",
        "after",
    }


def test_perfetto_has_a_track_per_queue_and_an_arrow_from_each_call():
    scenario("1.33", "overlap")
    slices, arrows = device_slices("left", "right", "beside")
    assert {name: one["depth"] for name, one in slices.items()} == {"left": 0, "right": 0, "beside": 0}
    assert len({one["track_id"] for one in slices.values()}) == 3
    assert [re.search(r"immediate list \d", slices[name]["track"])[0][-1] for name in slices] == [
        "0",
        "1",
        "1",
    ]
    assert slices["beside"]["ts"] < slices["right"]["ts"] + slices["right"]["dur"]
    assert arrows == dict.fromkeys(slices, LAUNCH)

    merged, _ = device_slices("left", "right", "beside", flags=["--device-tracks", "device"])
    assert {(one["track"], one["depth"]) for one in merged.values()} == {("device 0: Test Device", 0)}


def test_perfetto_has_an_arrow_to_each_command_of_an_executed_list():
    scenario("1.33", "basics")
    _, arrows = device_slices("blur", f"{COPY}(D2H)")
    assert arrows == {"blur": EXECUTE, f"{COPY}(D2H)": EXECUTE}
