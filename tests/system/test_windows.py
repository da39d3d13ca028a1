"""`--from` and `--to` pass over blocks, and give what reading all of them would."""

import sys
from pathlib import Path

import pytest

from kit import cc, command, events, need, need_module, program, record, report, run
from kit.jobs import RECORD, started, tell
from kit.vendors import itt_flags
from kit.viewer import start_of_trace


def test_ranges_around_a_window_keep_their_names_and_figures():
    def phase(name):
        return f"push {name}", "repeat work 200000", "sleep 100", "repeat work 200000", "pop", "sleep 30"

    with started(program("obey"), **RECORD) as job:
        tell(job, "push main", *phase("first"), *phase("second"), "push here", "pop", *phase("third"), "pop")
    whole = {event["name"]: event for event in events("trace", "--filter", "-work")}
    at = whole["here"]["start_ns"] - start_of_trace()
    window = ["--from", f"{at}ns", "--to", f"{at}ns"]
    main, here = events("trace", *window)
    assert main["cpu_ns"] == pytest.approx(whole["main"]["cpu_ns"], abs=2_000_000)
    for event in main, here:
        assert event | {"cpu_ns": 0} == whole[event["name"]] | {"cpu_ns": 0}

    found, everything = report("trace", *window), report()
    self_times = [{row["name"]: row["self_ns"] for row in it["rows"]}["main"] for it in (found, everything)]
    assert self_times[0] == self_times[1] and not any("damaged" in note for note in found["notes"])

    run(need("strace"), "-o", "reads", "-f", "-e", "pread64", command(), "report", "trace", *window)
    read = sum(int(line.rsplit("= ")[-1]) for line in Path("reads").read_text().splitlines() if "= " in line)
    assert read < sum(file.stat().st_size for file in Path("trace").iterdir()) / 3


@pytest.mark.parametrize("interface", ["itt", "nvtx"])
def test_an_event_with_a_time_of_its_own_is_found_far_from_its_record(interface):
    script = """
import nvtx
domain = nvtx.get_domain("app")
start = domain.get_timestamp()
for index in range(200_000):
    if index == 100_000:
        domain.get_counter("late", int).batch_submit([1], [start])
    nvtx.push_range("work")
    nvtx.pop_range()
"""
    if interface == "itt":
        record(cc("itt/late_marker.c", *itt_flags()))
    else:
        need_module("nvtx")
        record(sys.executable, "-c", script)
    (late,) = events("trace", "--filter", "late")
    assert late in events("trace", "--to", f"{max(0, late['start_ns'] - start_of_trace())}ns")
