"""What the spans and events of `tracing` leave in a trace."""

import signal

from kit import cargo_build, events, report, run, tree

MS = 1_000_000


def traced(scenario, status=0, **env):
    program = cargo_build("on_tracing", "-p", "rangemark-test-runtimes")
    run(program, scenario, env={"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"} | env, status=status)
    return events()


def test_spans_that_are_entered_once_are_plain_ranges_on_the_same_timeline():
    table = traced("nesting")
    assert tree(table) == "ours\n  theirs\n    inside\n      retry [mark]\n  first\n    second\n"
    assert [event["task"] for event in table] == [None] * 6
    assert [(event["domain"], event["args"]) for event in table if event["name"] in ("theirs", "retry")] == [
        ("dependency", {"rows": 3, "shape": "[1, 2]"}),
        ("on_tracing", {"message": "trying again", "attempt": 2, "odd": "half"}),
    ]


def test_fields_are_kept_whenever_they_are_recorded():
    assert [(event["name"], event["kind"], event["args"]) for event in traced("late-fields")] == [
        ("inside", "range", {"table": "pets", "rows": 7}),
        ("before", "range", {"rows": 1}),
        ("after", "task", {"rows": 2, "status": 200}),
        ("after", "range", {"rows": 1}),
        ("never entered", "task", {"rows": 3}),
    ]


def test_a_record_of_the_log_crate_has_its_own_target_and_place():
    [event] = traced("log", RANGEMARK_FILTER="old::*")
    assert (event["domain"], event["module"]) == ("old::library", "on_tracing")
    assert event["name"] == f"event tests/runtimes/src/bin/on_tracing.rs:{event['line']}"
    assert event["args"] == {"message": "disk 90% full"}


def test_an_instrumented_future_is_a_task_for_its_whole_life():
    table = traced("requests")
    tasks = {row["name"]: row for row in report()["rows"] if row["kind"] == "task"}
    assert {name: row["calls"] for name, row in tasks.items()} == {"request": 10, "query": 10}
    assert tasks["request"]["min_ns"] >= 50 * MS
    requests = [event for event in table if (event["name"], event["kind"]) == ("request", "task")]
    assert [event["args"]["id"] for event in requests] == list(range(10))
    polls = [event for event in table if (event["name"], event["kind"]) == ("request", "range")]
    assert {poll["task"] for poll in polls} == {event["id"] for event in requests}
    [slowest] = report("trace", "--slowest", "request", "--top", 1)["calls"]
    children = {(child["name"], child["kind"]): child for child in slowest["children"]}
    assert {key: child["calls"] for key, child in children.items()} == {
        ("query", "task"): 1,
        ("parse", "range"): 1,
    }
    assert children["query", "task"]["total_ns"] >= 50 * MS
    assert slowest["self_ns"] <= slowest["duration_ns"] - 50 * MS + slowest["busy_ns"]


def test_a_flight_recorder_that_has_wrapped_shows_no_task_for_a_plain_span():
    table = traced("many", RANGEMARK_KEEP_LAST="1M")
    assert 1000 < len(table) < 200_000
    assert {(event["kind"], event["task"]) for event in table} == {("range", None)}


def test_a_span_that_waits_for_its_second_entry_is_seen_after_a_crash():
    assert tree(traced("killed", status=-signal.SIGABRT)) == "request [task] (unfinished)\nrequest\n"
