"""A trace of each released format version opens, whole, with the same events and the same table.

An archive holds `trace/`, and the `events.jsonl` and `report.json` that its release made of it.
That of format 2 also has CPU time, allocations, links, inline names, guests, flight recorders and samples.
Never change one.
"""

import json
import tarfile
from pathlib import Path

import pytest

from kit import ROOT, events, report

KINDS = {"range", "task", "frame", "mark", "counter", "api", "kernel", "copy", "device_range"}
SOURCES = {1: {"rust", "itt", "roctx", "nvtx", "level-zero", "hip", "hsa"}}
SOURCES[2] = SOURCES[1] | {"cuda", "c", "python"}


def assert_same(found, expected, key):
    """A later release may add fields, and order rows as it likes."""
    assert len(found) == len(expected)
    for row, released in zip(sorted(found, key=key), sorted(expected, key=key), strict=True):
        assert {field: row[field] for field in released} == released


@pytest.mark.parametrize("version", SOURCES)
def test_a_released_trace_gives_its_events_and_its_table(version):
    with tarfile.open(ROOT / f"tests/fixtures/format-{version}.tar.xz") as archive:
        archive.extractall(filter="data")
    expected = [json.loads(line) for line in Path("events.jsonl").read_text().splitlines()]
    assert ({row["kind"] for row in expected}, {row["source"] for row in expected}) == (
        KINDS,
        SOURCES[version],
    )
    assert_same(events(), expected, lambda row: row["id"])
    found = report("trace", *["--functions"] * (version > 1))
    expected = json.loads(Path("report.json").read_text())
    # Release 1 gave each task its whole life as self time.
    for row in expected["rows"]:
        if version == 1 and row.get("busy_ns"):
            del row["self_ns"]
    assert_same(
        found["rows"],
        expected["rows"],
        lambda row: (row["name"], row["domain"], row["kind"], row["total_ns"]),
    )
    assert found["lost"] == expected["lost"] > 0
    assert not any("damaged" in note for note in found["notes"])


def test_a_trace_that_a_mac_has_copied_is_the_same():
    with tarfile.open(ROOT / "tests/fixtures/format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    before = report()
    for name in [f"._{file.name}" for file in Path("trace").iterdir()] + [".DS_Store", "._run~0~a.samples"]:
        Path("trace", name).write_bytes(b"\0\5\26\7\0\2\0\0Mac OS X".ljust(4096, b"\0"))
    assert report() == before
