"""The real Level Zero loaders over our test driver, and what that driver says it ran."""

import collections
import functools
import os
from pathlib import Path

from kit.build import TARGET, cc
from kit.process import run
from kit.tools import CLIENTS, need
from kit.traces import record

LOADERS = ["1.8", "1.33"]
TICK_NS = 1e9 / 12_000_048
BARRIER = "zeCommandListAppendBarrier"

Ran = collections.namedtuple("Ran", "engine start ticks name")


def _built(name, source, *flags):
    """Compiled once for all tests, and again when a source changes."""
    need("level-zero-include")
    path = TARGET / "level-zero" / name
    newest = max(file.stat().st_mtime for file in (CLIENTS / "level_zero").iterdir())
    if not path.exists() or path.stat().st_mtime < newest:
        path.parent.mkdir(parents=True, exist_ok=True)
        cc(f"level_zero/{source}", *flags, output=path.with_name(f"{os.getpid()}-{name}")).rename(path)
    return path


@functools.cache
def client(how="linked"):
    """The program of scenarios, which is `linked` to the loader or reaches it by `dlopen`."""
    return _built(how, "scenarios.cpp", {"linked": "-lze_loader", "dlopen": "-DDLOPEN"}[how])


def loader_file(loader):
    """The library of one of LOADERS."""
    return need("level-zero-old") if loader == "1.8" else need("level-zero-new") / "libze_loader.so.1"


def loader_env(loader):
    """The variables that choose one of LOADERS."""
    return {"LD_LIBRARY_PATH": loader_file(loader).parent}


def driver_env(loader, **more):
    """The variables that put the test driver under a loader."""
    driver = {"ZE_ENABLE_ALT_DRIVERS": _built("driver.so", "driver.cpp"), "TEST_DRIVER_NO_LEAKS": 1}
    return loader_env(loader) | driver | {"TEST_DRIVER_LOG": Path("driver.log").absolute()} | more


def intel_driver_env(loader):
    """The variables that make Intel's driver write its commands to a file. It also makes ./kernels.spv."""
    need("intel-gpu-driver")
    source = CLIENTS / "level_zero/kernels.cl"
    run(need("ocloc"), "compile", "-file", source, "-device", "tgllp", "-spv_only", "-output_no_suffix")
    # Other values of SetCommandStreamReceiver connect to a simulator over the network.
    capture = {"NEOReadDebugKeys": 1, "SetCommandStreamReceiver": 1, "ProductFamilyOverride": "tgllp"}
    return loader_env(loader) | capture


def scenario(loader, *words, how="linked", env=None, flags=(), **options):
    """Records a scenario on the test driver."""
    env = driver_env(loader, **env or {})
    return record(client(how), *words, flags=["--level-zero", *flags], env=env, **options)


def ran():
    """The kernels, copies and fills that the driver finished, by start."""
    lines = (line.split(" ", 3) for line in Path("driver.log").read_text().splitlines())
    return sorted((Ran(*map(int, numbers), name) for *numbers, name in lines), key=lambda one: one.start)


def work(table):
    """The kernels and copies of an event table, without barriers."""
    return [event for event in table if event["kind"] in ("kernel", "copy") and event["name"] != BARRIER]


def ticks(event):
    """An event's length, to the nearest tick."""
    return round((event["end_ns"] - event["start_ns"]) / TICK_NS)


def assert_as_the_driver_ran(table):
    """The trace has each piece of work once, as long as the driver made it, and as far from the first."""

    def driver_name(event):
        if event["kind"] == "copy":
            return "fill" if "Fill" in event["name"] else "copy"
        return {"scale(float*, int)": "_Z5scalePfi"}.get(event["name"], event["name"])

    traced = sorted((driver_name(event), ticks(event), event["start_ns"]) for event in work(table))
    true = sorted((one.name, one.ticks, one.start * TICK_NS) for one in ran())
    assert true, "the driver ran nothing"
    assert [one[:2] for one in traced] == [one[:2] for one in true]
    offsets = [ours[2] - theirs[2] for ours, theirs in zip(traced, true, strict=True)]
    span = max(one[2] for one in true) - min(one[2] for one in true)
    assert max(offsets) - min(offsets) < 2000 + span / 1000
