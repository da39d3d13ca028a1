"""How the Level Zero tracer gets in, stays out, and is described by `doctor`."""

import re
import sys
from pathlib import Path

import pytest

from kit import CLIENTS, ancestors, collector, events, example, program, rangemark, record, report, run
from kit.level_zero import (
    BARRIER,
    LOADERS,
    assert_as_the_driver_ran,
    client,
    driver_env,
    intel_driver_env,
    loader_file,
    ran,
    ticks,
    work,
)

both = pytest.mark.parametrize("loader", LOADERS)
FROM_THE_CRATE = {"RANGEMARK": "l0", "RANGEMARK_OUTPUT": "trace", "ZE_ENABLE_TRACING_LAYER": 1}
SCRIPT = CLIENTS / "level_zero/script.py"


def test_a_script_that_uses_no_gpu_runs_and_loads_nothing():
    assert record(sys.executable, "-c", "a = 1", flags=["--level-zero"]).stdout == ""
    maps = "print(open('/proc/self/maps').read())"
    loaded = record(sys.executable, "-c", maps, flags=["--level-zero"], output="second").stdout
    assert "librangemark_collector" in loaded
    assert not re.search(r"libze_|libstdc\+\+", loaded)


@pytest.mark.parametrize("broken", ["libze_loader.so.1", "libstdc++.so.6"])
def test_a_script_runs_beside_an_unusable_library(broken):
    Path(broken).write_text("not a library")
    done = record(
        sys.executable, "-c", "print(1)", flags=["--level-zero"], env={"LD_LIBRARY_PATH": Path.cwd()}
    )
    assert done.stdout == "1\n"


@both
@pytest.mark.parametrize(
    "driver",
    [{}, {"ZE_ENABLE_ALT_DRIVERS": "/nonexistent.so"}, {"TEST_DRIVER_FAIL": "Init,InitDrivers"}],
    ids=["working", "missing", "failing"],
)
def test_a_script_is_told_what_it_is_told_untraced(loader, driver):
    argv, env = [sys.executable, SCRIPT, loader_file(loader)], driver_env(loader, **driver)
    traced = record(*argv, flags=["--level-zero"], env=env)
    assert traced.stdout == run(*argv, env=env).stdout
    assert (traced.stdout == "0x0 1\n") == (not driver)
    if not driver:
        assert "zeDriverGet" in [event["name"] for event in events()]
    elif "ZE_ENABLE_ALT_DRIVERS" in driver:
        assert "loaded but not traced" in traced.stderr


@both
def test_without_the_flag_nothing_is_traced(loader):
    record(client(), "basics", env=driver_env(loader, ZE_ENABLE_TRACING_LAYER=1))
    assert {event["source"] for event in events()} == {"roctx"}


@both
def test_a_loader_under_another_name_still_starts(loader):
    private = Path("libze_loadeX.so.1").absolute()
    private.write_bytes(
        loader_file(loader).read_bytes().replace(b"libze_loader.so.1\0", b"libze_loadeX.so.1\0")
    )
    done = record(sys.executable, SCRIPT, private, flags=["--level-zero"], env=driver_env(loader))
    assert done.stdout == "0x0 1\n"


def run_rust(route, *argv, env):
    if route == "record":
        return record(*argv, flags=["--level-zero"], env=env)
    if route == "both":
        env = env | {"LD_PRELOAD": collector()}
    return run(*argv, env=env | FROM_THE_CRATE)


@both
@pytest.mark.parametrize("route", ["crate", "record", "both"])
def test_the_rust_example_has_each_kernel_once(loader, route):
    Path("kernels.spv").touch()
    run_rust(route, example("level_zero"), "kernels.spv", env=driver_env(loader))
    table = events()
    assert_as_the_driver_ran(table)
    on_device = [event for event in table if event["kind"] == "device_range"]
    assert len(work(table)) == 12
    assert {ancestors(table, event)[1] for event in work(table) + on_device} == {"frame"}
    # Two kernels, and a few ticks for the barriers.
    assert [event["name"] for event in on_device] == ["two passes"] * 3
    assert all(24000 < ticks(event) < 24030 for event in on_device)
    assert sum(event["name"] == "zeContextCreate" for event in table) == 1
    assert sum((event["kind"], event["name"]) == ("api", BARRIER) for event in table) == 3
    assert any("were missed" in note for note in report()["notes"]) == (route == "crate")


@both
@pytest.mark.parametrize(("route", "mode"), [("crate", "prompt"), ("crate", "early"), ("record", "late")])
def test_list_ranges_hold_their_own_work_and_no_more(loader, route, mode):
    run_rust(route, program("list_ranges"), mode, env=driver_env(loader))
    table = events()
    assert_as_the_driver_ran(table)
    first, second, before, last = work(table)
    ranges = {event["name"]: event for event in table if event["kind"] == "device_range"}

    def inside(name):
        span = range(ranges[name]["start_ns"] - 200, ranges[name]["end_ns"] + 200)
        return [event for event in work(table) if event["start_ns"] in span and event["end_ns"] in span]

    assert (inside("outer"), inside("inner"), inside("until close")) == ([first, second], [second], [last])
    assert before["end_ns"] < ranges["until close"]["start_ns"]
    assert ancestors(table, second)[1:] == ["inner", "outer"]
    # What the tracer allocates is not the program's.
    assert {event["alloc_calls"] for event in table if event["kind"] == "range"} == {0}
    assert report()["lost"] == 0


def test_a_new_loader_describes_lists_older_than_the_tracer_and_needs_no_variable():
    env = driver_env("1.33") | FROM_THE_CRATE | {"ZE_ENABLE_TRACING_LAYER": None}
    run(program("list_ranges"), "late", env=env)
    assert_as_the_driver_ran(events())


def test_an_old_loader_loses_the_work_of_lists_older_than_the_tracer():
    assert (
        "older than the tracer"
        in run_rust("crate", program("list_ranges"), "late", env=driver_env("1.8")).stderr
    )
    assert (work(events()), report()["lost"]) == ([], len(ran()) + 3)


def test_an_old_loader_says_which_variable_it_needs():
    done = run(
        program("list_ranges"), env=driver_env("1.8") | FROM_THE_CRATE | {"ZE_ENABLE_TRACING_LAYER": None}
    )
    assert done.stderr.count("needs ZE_ENABLE_TRACING_LAYER=1") == 1
    assert [event["name"] for event in events() if event["kind"] != "mark"] == [
        "outer",
        "inner",
        "until close",
    ]


@both
@pytest.mark.parametrize(
    ("mode", "driver"), [("idle", {"TEST_DRIVER_CRASH": "Init"}), ("early", {"TEST_DRIVER_FAIL": "Init"})]
)
def test_the_crate_starts_no_driver_and_survives_a_failed_one(loader, mode, driver):
    done = run_rust("crate", program("list_ranges"), mode, env=driver_env(loader, **driver))
    assert mode != "idle" or "loaded but not traced" in done.stderr
    assert [(event["kind"], event["name"]) for event in events()][-1] == ("range", "no device")


@both
@pytest.mark.parametrize(("which", "commands"), [("c++", 10), ("rust", 24)])
def test_intels_driver_takes_all_that_the_tracer_adds(loader, which, commands):
    """It runs nothing in this mode, so every time is lost."""
    argv = [client(), "basics"] if which == "c++" else [example("level_zero"), "kernels.spv"]
    done = record(*argv, flags=["--level-zero"], env=intel_driver_env(loader))
    assert re.findall(r"^rangemark: (\w+) failed", done.stderr, re.MULTILINE) == [
        "zeDeviceGetGlobalTimestamps"
    ]
    table = events()
    assert (work(table), report()["lost"]) == ([], commands)
    named = [(event["name"], event["args"]) for event in table if event["kind"] == "api" and event["args"]]
    kernels = ["scale(float*, int)" if which == "c++" else "blur", "blur"]
    assert named == [("zeCommandListAppendLaunchKernel", {"kernel": kernel}) for kernel in kernels]


def doctor(env, status):
    return rangemark("doctor", env=env, status=status).stdout.split("Level Zero\n")[1]


@both
def test_doctor_names_the_loader_and_the_driver(loader):
    text = doctor(driver_env(loader), 0)
    assert f"loader: {loader_file(loader).resolve()}\n" in text
    assert f"  loader {loader}." in text
    assert "driver 0: version 0x1020003, API 1.15\n    Test Device: 12000048 ticks a second" in text


@both
def test_doctor_names_a_failing_call(loader):
    text = doctor(intel_driver_env(loader), 1)
    assert "libze_intel_gpu.so" in text
    assert "! zeDeviceGetGlobalTimestamps failed with 0x70000001 (ZE_RESULT_ERROR_DEVICE_LOST)" in text
    assert "! zeInit failed with 0x7" in doctor(driver_env(loader, TEST_DRIVER_FAIL="Init,InitDrivers"), 1)


@both
def test_doctor_outlives_a_driver_that_crashes(loader):
    text = doctor(driver_env(loader, TEST_DRIVER_CRASH="Init,InitDrivers"), 1)
    assert re.search(r"zeInit\n! a library ended this check.*SIGSEGV.*\nHIP\n", text)
