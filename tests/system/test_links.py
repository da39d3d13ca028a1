"""Links: which event is whose cause, and what reports, timelines and exports make of that."""

import collections
import re

import pytest

from kit import cargo_build, events, need_module, perfetto, rangemark, report, run
from kit.jobs import RECORD

MS = 1_000_000


def traced(*words, **env):
    run(cargo_build("on_links", "-p", "rangemark-test-runtimes"), *words, env=RECORD | env)
    return events()


def paths(*flags):
    """The tree's rows by their paths, such as `request/job [task]`."""
    rows = report("trace", "--tree", *flags)["rows"]
    for row in rows:
        above = "" if row.get("parent") is None else rows[row["parent"]]["path"] + "/"
        row["path"] = above + row["name"] + ("" if row["kind"] == "range" else f" [{row['kind']}]")
    return {row["path"]: row for row in rows}


def of_their_request(table):
    """How many events of each name have an id, given that the request with that id is the cause of each."""
    by_id = {event["id"]: event for event in table}
    found = [event for event in table if event["args"] and event["name"] != "request" and not event["task"]]
    for event in found:
        cause = by_id[event["cause"]]
        assert (cause["name"], cause["kind"], cause["args"]) == ("request", "task", event["args"]), event
    return collections.Counter(event["name"] for event in found)


def test_work_has_its_request_as_its_cause_however_it_is_handed_over():
    table = traced("everywhere")
    names = ["wrapped", "async_fn", "begun_at_the_call", "marked", "blocking", "thread"]
    assert of_their_request(table) == dict.fromkeys(names, 20) | {"rayon": 160}
    requests = {event["id"] for event in table if (event["name"], event["kind"]) == ("request", "task")}
    for name in "traced", "awaited":
        assert {event["cause"] for event in table if event["name"] == name} == requests
    assert {event["cause"] for event in table if event["name"] in ("inner", "request")} == {None}
    assert {event["parent"] for event in table if event["name"] == "thread"} == {None}


def test_the_tree_has_linked_work_under_its_cause_and_self_time_stays():
    traced("everywhere")
    tree = paths()
    assert {path for path in tree if "/" not in path} == {"request", "request [task]"}
    calls = {"request/rayon/inner": 160, "request/thread": 20, "request/traced [task]": 20}
    assert {path: tree[path]["calls"] for path in calls} == calls
    assert tree["request/marked [mark]"]["calls"] == 20 and tree["request/async_fn"]["calls"] >= 20
    in_tree = collections.Counter()
    for row in tree.values():
        in_tree[row["name"], row["kind"]] += row["self_ns"]
    assert in_tree == collections.Counter(
        {(row["name"], row["kind"]): row["self_ns"] for row in report()["rows"]}
    )
    folded = rangemark("export", "trace", "--format", "folded", "-o", "-").stdout
    assert "\nrequest;blocking;inner " in folded and "\nblocking" not in folded


def test_a_filter_that_leaves_out_the_cause_leaves_the_work_at_the_root():
    traced("everywhere")
    assert paths("--filter", "-request")["rayon/inner"]["calls"] == 160


def test_spans_have_their_parent_or_what_they_follow_from_as_their_cause():
    table = traced("tracing")
    assert of_their_request(table) == dict.fromkeys(["spawned", "blocking", "adopted", "follower"], 20)
    blocking = {event["id"]: event["kind"] for event in table if event["name"] == "blocking"}
    assert {event["cause"] for event in table if event["name"] == "inner"} == set(blocking)
    assert set(blocking.values()) == {"range"}
    assert set(paths()) == {
        *("worker", "request", "request [task]", "request/spawned", "request/spawned [task]"),
        *("request/blocking", "request/blocking/inner", "request/adopted"),
        *("request/follower",),
    }


def test_odd_links_do_no_harm():
    table = traced("odd")
    names = {event["id"]: event["name"] for event in table}
    assert {event["name"]: names[event["cause"]] for event in table if event["cause"]} == dict.fromkeys(
        ["outliving", "passed on", "crossing"], "over"
    )
    assert {"from nowhere", "default", "paused", "forked", "afterwards"} <= set(names.values())
    found = report()
    assert "unseen" not in names.values() and (found["lost"], found["misuse"]) == (0, 0)


def test_work_that_hands_itself_on_for_ever_has_a_tree_that_ends():
    table = traced("relay", 1000)
    assert [event["cause"] for event in table[1:]] == [event["id"] for event in table[:-1]]
    assert [row["calls"] for row in paths().values()] == [1] * 64 + [936]
    longest = max(
        len(call["pieces"]) for call in report("trace", "--slowest", "step", "--top", 1000)["calls"]
    )
    assert longest == 256


def test_a_flight_recorder_that_has_dropped_a_link_gives_no_wrong_cause():
    table = traced("relay", 100_000, RANGEMARK_KEEP_LAST="128K")
    assert 1000 < len(table) < 50_000
    assert [event["cause"] for event in table[2:]] == [event["id"] for event in table[1:-1]]
    assert {event["name"] for event in table} == {"step"}


@pytest.mark.parametrize("file", ["out.pftrace", "out.json"])
def test_perfetto_draws_an_arrow_from_the_cause(file):
    traced("everywhere")
    rangemark("export", "trace", "-o", file)
    query = """select a.name as origin, b.name as work, count(*) as arrows from flow
        join slice a on a.id = slice_out join slice b on b.id = slice_in
        where a.name != b.name group by 1, 2"""
    names = ["wrapped", "async_fn", "begun_at_the_call", "traced", "blocking", "thread"]
    assert {(row["origin"], row["work"]): row["arrows"] for row in perfetto(file, query)} == {
        ("request", name): 20 for name in names
    } | {("request", "rayon"): 160}


def test_parquet_has_the_causes():
    table = traced("everywhere")
    rangemark("export", "trace", "-o", "out.parquet")
    need_module("pyarrow")
    import pyarrow.parquet

    found = pyarrow.parquet.read_table("out.parquet").to_pylist()
    assert {row["id"]: row["cause"] for row in found} == {event["id"]: event["cause"] for event in table}


def test_a_waterfall_has_every_piece_and_those_in_a_row_are_its_chain():
    traced("everywhere")
    [call] = report("trace", "--slowest", "request", "--top", 1)["calls"]
    pieces = [piece for piece in call["pieces"] if piece["parent"] == 0]
    in_a_row = ["wrapped", "async_fn", "begun_at_the_call", "traced", "awaited", "blocking", "thread"]
    assert [piece["name"] for piece in pieces] == in_a_row + ["rayon"] * 8
    assert all(piece["chain_ns"] is not None for piece in pieces[:7])
    assert [piece["name"] for piece in pieces[:8] if piece["queued_ns"] is None] == [
        "awaited",
        "thread",
        "rayon",
    ]
    assert pieces[0]["waiting_ns"] + pieces[0]["busy_ns"] == pieces[0]["duration_ns"] >= MS


def test_the_slowest_calls_name_what_they_were_queued_behind():
    traced("queue")
    found = report("trace", "--slowest", "request", "--top", 3)
    [culprit] = found["culprits"]
    assert culprit["args"] == {"id": 0} and culprit["held_up"] == [call["id"] for call in found["calls"]]
    assert [piece["name"] for piece in culprit["pieces"] if piece["chain_ns"] is not None] == [
        "request",
        "job",
        "stall",
    ]
    for call in found["calls"]:
        job = call["pieces"][1]
        assert (job["behind"]["name"], job["behind"]["call"]) == ("stall", culprit["id"])
        assert job["queued_ns"] >= job["behind"]["ns"] > job["queued_ns"] / 2

    text = rangemark("report", "trace", "--slowest", "request").stdout
    assert "Not among the slowest" not in text and "3 of the calls listed were queued behind it" in text
    assert re.search(r"most of all \d+ ms in stall itself", text)
    assert re.search(r"\*   job .*\|·+█ +\|\n.* in the queue for job, behind stall of the call at", text)


def test_an_async_worker_that_waits_holds_up_those_behind_it():
    traced("async-queue")
    calls = report("trace", "--slowest", "request", "--top", 20)["calls"]
    [culprit] = [call for call in calls if call["held_up"]]
    assert len(culprit["held_up"]) == 19 and culprit["pieces"][1]["waiting_ns"] >= 599 * MS
