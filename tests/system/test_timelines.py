"""The Perfetto and Chrome exports, as the real Perfetto reads them."""

import json
from pathlib import Path

import pytest

from kit import events, example, perfetto, program, rangemark, record
from kit.samples import ODD_NAMES, everything, kernel, odd_names, timed
from kit.synthetic import counter, span, synthesize, task, work

both = pytest.mark.parametrize("file", ["out.pftrace", "out.json"])

SLICES = "select coalesce(name, '') as name, ts, dur, depth, category, track_id from slice order by ts, depth"
FLOWS = """select a.name as source, a.ts as source_ts, b.name as target, b.ts as target_ts
    from flow join slice a on a.id = slice_out join slice b on b.id = slice_in order by b.ts"""
TRACKS = """select s.name, depth, coalesce(thread.name, track.name) as track from slice s
    join track on track.id = s.track_id left join thread_track t on t.id = track.id
    left join thread using (utid)"""


def export(file, *flags):
    rangemark("export", "trace", "-o", file, *flags)
    return file


def drawn(slices):
    return sorted((row["name"], row["ts"], row["dur"]) for row in slices)


def depths(table):
    by_id = {event["id"]: event for event in table}

    def depth(event):
        return 1 + depth(by_id[event["parent"]]) if event["parent"] else 0

    return sorted(
        (event["name"], event["start_ns"], depth(event)) for event in table if event["kind"] == "range"
    )


@both
def test_a_real_run_has_the_names_depths_and_times_of_the_event_table(file):
    record(example("pipeline"))
    table, slices = events(), perfetto(export(file), SLICES)
    assert len(table) > 20
    assert drawn(slices) == timed(table)
    assert set(depths(table)) <= {(row["name"], row["ts"], row["depth"]) for row in slices}


@both
def test_every_kind_of_event_keeps_its_true_times(file):
    everything()
    slices, flows, plots, args = perfetto(
        export(file),
        SLICES,
        FLOWS,
        "select name, ts, value from counter join counter_track t on t.id = track_id order by name, ts",
        "select name, key, display_value as value from slice join args using (arg_set_id)",
    )
    assert drawn(slices) == timed(events())
    depth = {row["name"]: row["depth"] for row in slices}
    assert [depth[name] for name in ("outer", "same", "empty", "sent", "hsa_signal_store")] == [0, 1, 2, 1, 2]
    assert [depth[name] for name in ("crossed", "crossing", "request", "parse")] == [0, 0, 0, 1]
    assert {row["category"] for row in slices} == {"app", "hip", "hsa"}
    plotted = [(row["name"].split()[0], row["ts"], row["value"]) for row in plots]
    assert plotted == [("depth", 6300, 7), ("depth", 6400, -2), ("load", 6400, 0.25)]
    shown = {(row["name"], row["key"].split(".")[-1]): row["value"] for row in args}
    assert [shown["step", key] for key in ("index", "rate", "ok", "file")] == ["-3", "0.5", "true", "a.txt"]
    assert [name for name, key in shown if key == "unfinished"] == ["stuck"]

    arrows = [(row["source_ts"], row["target_ts"]) for row in flows]
    to_work = [(1100, 1150), (1200, 1250), (1400, 1500), (1460, 1800)]
    to_polls = [(5000, 5100), (5050, 5300), (5100, 5600)]
    assert arrows == to_work + (to_polls if file.endswith("pftrace") else [])


@both
@pytest.mark.parametrize(
    ("by", "tracks"),
    [
        ("stream", ["Agent 1, stream 1", "Agent 1, stream 2", "Agent 1, stream 1"]),
        ("queue", ["Agent 1, queue 1", "Agent 1, queue 1", "Agent 1, queue 2"]),
        ("device", ["Agent 1"] * 3),
    ],
)
def test_overlapping_kernels_lie_side_by_side(file, by, tracks):
    synthesize(kernel("a", 1, 100, 900, 1), kernel("b", 2, 200, 300, 2), kernel("c", 3, 250, 950, 1, 2))
    found, slices = perfetto(export(file, "--device-tracks", by), TRACKS + " order by ts", SLICES)
    assert [(row["track"], row["depth"]) for row in found] == [(track, 0) for track in tracks]
    assert drawn(slices) == [("a", 100, 800), ("b", 200, 100), ("c", 250, 700)]


def test_reversed_times_are_swapped_or_discarded():
    synthesize(work("kernel", "good", 1, 10, 20), work("kernel", "reversed", 2, 50, 30))
    assert drawn(perfetto(export("a.pftrace"), SLICES)) == [("good", 10, 10), ("reversed", 30, 20)]
    assert drawn(perfetto(export("b.pftrace", "--discard-reversed"), SLICES)) == [("good", 10, 10)]


@both
def test_equal_pids_of_two_hosts_stay_apart(file):
    for rank, host in enumerate(["east", "west"]):
        synthesize(span(host, 10, 90 + rank), counter("n", 50, rank), rank=rank, host=host)
    query = """select s.name, dur, p.name as process from slice s join thread_track t on t.id = track_id
        join thread using (utid) join process p using (upid) order by s.name"""
    found, plots = perfetto(export(file), query, "select distinct track_id from counter")
    assert [(row["name"], row["dur"]) for row in found] == [("east", 80), ("west", 81)]
    assert "(rank 0, east)" in found[0]["process"] and "(rank 1, west, pid 100)" in found[1]["process"]
    assert len(plots) == 2


@both
def test_names_stay_text(file):
    odd_names()
    shown = [row["name"] for row in perfetto(export(file), SLICES)]
    if file.endswith("pftrace"):
        assert shown == ODD_NAMES
    else:
        # Perfetto shows a backslash or a control character as its JSON escape, and no name as a phrase.
        plain = {name for name in ODD_NAMES if name and name.isprintable() and "\\" not in name}
        assert len(shown) == len(ODD_NAMES) and plain <= set(shown)
        text = Path(file).read_text()
        assert "\x1b" not in text and "\x9b" not in text
        assert [event["name"] for event in json.loads(text)["traceEvents"] if event["ph"] == "X"] == ODD_NAMES


def test_ten_thousand_tasks_at_once():
    synthesize(
        *(task("t", 1 + n, 50_000 + n * 7 % 10_000, (20_000 + 2 * n, 20_001 + 2 * n)) for n in range(10_000))
    )
    slices, flows = perfetto(export("out.pftrace"), SLICES, "select count(*) as n from flow")
    assert drawn(slices) == timed(events())
    assert {row["depth"] for row in slices} == {0} and flows == [{"n": 10_000}]


def test_a_large_trace_is_compressed_and_whole():
    record(program("ranges"), 360_000, 2, flags=["--quiet"])
    (row,) = json.loads(rangemark("report", "trace", "--format", "json").stdout)["rows"][:1]
    query = f"select count(*) as calls, sum(dur) as total from slice where name = '{row['name']}'"
    assert perfetto(export("out.pftrace"), query) == [{"calls": row["calls"], "total": row["total_ns"]}]
    assert Path("out.pftrace").stat().st_size < 20 * row["calls"]


def test_chrome_keeps_nanoseconds_on_the_wall_clock():
    synthesize(span("a", 1001, 1004), span("b", 1005, 1012))
    slices = perfetto(export("out.json", "--wall-clock"), SLICES)
    origin = json.loads(Path("out.json").read_text())["otherData"]["origin_ns"]
    assert [(row["ts"] + origin - 10**18, row["dur"]) for row in slices] == [(1001, 3), (1005, 7)]
