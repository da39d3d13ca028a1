"""Functions and ranges that share a name stay apart, in every reader."""

import csv
import io
import json
import re
from pathlib import Path

import duckdb
import pytest

from kit import ROOT, events, program, rangemark, record, report

SOURCE = "tests/programs/src/bin/namesakes.rs"


@pytest.fixture(autouse=True)
def _trace():
    record(program("namesakes"))


def calls(*flags):
    return sorted(
        (row["name"], row.get("module", ""), row["calls"]) for row in report("trace", *flags)["rows"]
    )


def changes(*args):
    rows = json.loads(rangemark("diff", *args, "--metric", "calls", "--format", "json").stdout)["rows"]
    return [(row["name"], row["module"], row["old"], row["new"]) for row in rows if row["status"] != "same"]


@pytest.mark.parametrize("flags", [[], ["--tree"]])
def test_each_function_has_a_row_and_a_chosen_name_has_one_in_each_module(flags):
    assert [row for row in calls(*flags) if row[0] != "all"] == [
        ("Id::from", "namesakes", 1),
        ("Id::from", "namesakes", 2),
        ("load", "namesakes::disk", 1),
        ("load", "namesakes::network", 2),
        ("read", "namesakes::disk", 2),
    ]


def test_a_name_with_no_site_joins_its_only_namesake_and_a_group_folds_any():
    assert ("all", "", 2) in calls()
    assert [row for row in calls("--group", "load") if row[0] == "load"] == [("load", "", 3)]


def test_rows_say_where_they_stand_as_far_as_that_is_one_place():
    lines = (ROOT / SOURCE).read_text().splitlines()
    for row in csv.DictReader(io.StringIO(rangemark("report", "trace", "--format", "csv").stdout)):
        if row["name"] == "load":
            assert row["file"] == SOURCE and "traced" in lines[int(row["line"]) - 1]
        if row["name"] == "Id::from":
            assert "fn from" in lines[int(row["line"]) - 1]
        if row["name"] == "read":
            assert (row["file"], row["line"]) == (SOURCE, "")
    text = rangemark("report", "trace").stdout
    assert re.search(rf"^load +2 .* namesakes::network \({SOURCE}:\d+\)$", text, re.MULTILINE)
    assert re.search(r"^read +2 .*s$", text, re.MULTILINE)
    assert f"namesakes::network ({SOURCE}:" in rangemark("report", "trace", "--format", "html").stdout
    assert f"  in namesakes::disk ({SOURCE}:" in rangemark("report", "trace", "--slowest", "load").stdout


def test_a_module_filter_takes_only_its_own():
    assert calls("--filter", "*::network") == [("load", "namesakes::network", 2)]
    assert ("load", "namesakes::disk", 1) in calls("--filter", "-*::network")


def test_exports_have_the_site_of_each_event():
    table = [(event["name"], event["module"], event["file"], event["line"]) for event in events()]
    assert len({line for name, _, _, line in table if name == "read"}) == 2
    assert ("all", None, None, None) in table
    rangemark("export", "trace", "-o", "events.parquet")
    query = "select name, module, file, line from 'events.parquet' order by start_ns, end_ns desc"
    assert duckdb.sql(query).fetchall() == table
    folded = rangemark("export", "trace", "--format", "folded", "-o", "-").stdout
    assert "all;namesakes::disk::load;read " in folded and "all;namesakes::network::load " in folded


def test_diff_pairs_namesakes_by_module_wherever_their_lines_have_moved():
    record(program("namesakes"), 5, output="more")
    saved = report()
    for row in saved["rows"]:
        row["line"] = row.get("line", 0) + 100
    Path("moved.json").write_text(json.dumps(saved))
    assert changes("trace", "more") == changes("moved.json", "more") == [("load", "namesakes::network", 2, 5)]
    assert changes("moved.json", "more", "--filter", "*::disk") == []


def test_diff_adds_namesakes_up_against_a_report_that_has_no_modules():
    record(program("namesakes"), 5, output="more")
    saved = report("trace", "--group", "load", "--group", "Id::from")
    for row in saved["rows"]:
        for field in "module", "file", "line":
            row.pop(field, None)
    Path("old.json").write_text(json.dumps(saved))
    assert changes("old.json", "more") == [("load", None, 3, 6)]
