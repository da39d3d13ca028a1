"""Names made for each request: none is lost, and reports fold them."""

import collections
import json
from pathlib import Path

import pytest

from kit import cc, events, program, rangemark, record, report, run
from kit.jobs import RECORD, all_stacks, started
from kit.synthetic import span, synthesize
from kit.vendors import as_tool, itt_flags

FOLDED = "`{}` stands for more than 1,000 names; --no-fold shows each"


def serve(case, count, **env):
    return run(program("requests"), case, count, env=RECORD | env)


def calls(found):
    return {(row["name"], row["kind"]): row["calls"] for row in found["rows"]}


def expected_events(request):
    return [
        (f"request {request}", "task", "app"),
        (f"request {request}", "range", "app"),
        (f"GET /users/{request}", "range", "app"),
        (f"users_{request}", "range", "db"),
        (f"render {request:x}{2**32 - 1 + request:08x}", "range", "app"),
        (f"hit {request}", "mark", "app"),
        (f"depth {request}", "counter", "app"),
    ]


@pytest.mark.parametrize("keep_last", [None, "256K"])
def test_each_form_of_annotation_keeps_its_name_domain_and_site(keep_last):
    serve("every-form", 5000, RANGEMARK_KEEP_LAST=keep_last)
    table = events()
    found = [(event["name"], event["kind"], event["domain"]) for event in table]
    # The flight recorder's oldest request is cut somewhere.
    first = 4500 if keep_last else 0
    expected = [event for request in range(first, 5000) for event in expected_events(request)]
    assert found[-len(expected) :] == expected and (keep_last or len(found) == len(expected))
    assert "(name lost)" not in {event["name"] for event in table}
    [query] = (event for event in table if event["name"] == "users_4999")
    assert (query["args"], query["module"]) == ({"length": 10}, "requests")


def test_the_recorders_filter_sees_the_name_domain_and_module():
    serve("every-form", 3000, RANGEMARK_FILTER="GET /users/299?,requests,-db")
    names = collections.Counter(event["name"].split()[0] for event in events())
    assert names == {"GET": 10, "render": 3000}


def test_a_report_folds_very_many_similar_names_and_says_so():
    serve("every-form", 3000)
    found = report()
    folded = {"request #", "GET /users/#", "users_#", "render #", "hit #", "depth #"}
    assert {name for name, _ in calls(found)} == folded and set(calls(found).values()) == {3000}
    assert [note for note in found["notes"] if "stands for" in note] == list(
        map(FOLDED.format, sorted(folded))
    )
    assert (found["partial"], found["folded"]) == (False, sorted(folded))
    assert len(report("trace", "--no-fold")["rows"]) == 7 * 3000
    assert "GET /users/#" in rangemark("report", "trace", "--tree").stdout


def test_a_name_that_a_flag_singles_out_is_not_folded_away():
    serve("every-form", 3000)
    assert calls(report("trace", "--filter", "GET /users/17")) == {("GET /users/17", "range"): 1}
    assert calls(report("trace", "--filter", "GET*,-GET /users/1?")) == {("GET /users/#", "range"): 2990}
    assert calls(report("trace", "--group", "GET /users/2?"))["GET /users/2?", "range"] == 10
    slowest = rangemark("report", "trace", "--slowest", "GET /users/2999").stdout
    assert "users_2999" in slowest


@pytest.mark.parametrize(("names", "rows"), [(1000, 1000), (1001, 1)])
def test_names_are_counted_over_all_processes_before_they_are_folded(names, rows):
    for pid, numbers in enumerate([range(600), range(400, names)], 1):
        synthesize(*(span(f"layer {n}", 10 * n + 1, 10 * n + 5) for n in numbers), pid=pid)
    found = report()["rows"]
    assert (len(found), sum(row["total_ns"] for row in found)) == (rows, 4 * (names + 200))


def test_diff_and_the_summaries_fold_too():
    summaries = [
        record(program("requests"), "every-form", 2000, output="old").stderr,
        serve("every-form", 2000, RANGEMARK="summary").stderr,
    ]
    assert all(FOLDED.format("GET /users/#") in summary for summary in summaries)
    for flags, count in ([], 5), (["--no-fold"], 5 * 2000):
        compared = rangemark("diff", "old", "trace", "--format", "json", *flags)
        assert len(json.loads(compared.stdout)["rows"]) == count


def test_diff_compares_a_run_that_folds_with_one_that_does_not():
    for folder, names, length in ("few", 900, 4), ("many", 1100, 8):
        synthesize(*(span(f"user {n}", 10 * n + 1, 10 * n + 1 + length) for n in range(names)), folder=folder)
    rangemark("report", "many", "-o", "many.json")
    for new in "many", "many.json":
        compared = json.loads(rangemark("diff", "few", new, "--format", "json").stdout)
        assert [(row["name"], row["old"], row["new"]) for row in compared["rows"]] == [("user #", 3600, 8800)]
        assert FOLDED.format("user #") in compared["notes"]
    refused = rangemark("diff", "few", "many", "--metric", "p50", "--fail-over", "1000", status=1)
    assert "its p50 cannot be compared" in refused.stdout


@pytest.mark.parametrize("keep_last", [None, "1M"])
def test_stacks_name_old_open_work_in_full(keep_last):
    with started(program("requests"), "stuck", 400_000, **RECORD, RANGEMARK_KEEP_LAST=keep_last) as job:
        assert job.stdout.readline() == b"stuck\n"
        [running] = all_stacks()
    for process in running, *all_stacks():
        assert [(found["domain"], found["name"]) for found in process["threads"][0]["ranges"]] == [
            ("app", "connection 400000"),
            ("app", "polled task 7"),
            ("db", "transaction 400000"),
        ]
        long = ("long " * 100)[: 91 if keep_last else None]
        assert {group["name"] for group in process["tasks"]} == {"hung task 7", "polled task 7", long}


def test_a_flight_recorder_stays_near_its_size_and_keeps_its_names():
    with started(program("requests"), "stuck", 400_000, **RECORD, RANGEMARK_KEEP_LAST="1M") as job:
        assert job.stdout.readline() == b"stuck\n"
    [file] = Path("trace").glob("*.rmk")
    assert file.stat().st_size < 1.25 * 2**20
    table = events()
    requests = [event["name"] for event in table if event["name"].startswith("GET")]
    assert len(requests) > 20_000
    assert requests == [f"GET /users/{n}" for n in range(400_000 - len(requests), 400_000)]
    assert [event["kind"] for event in table if event["name"] == "slow task 7"] == ["task", "range"]
    assert not any("damaged" in note for note in report()["notes"])


def test_the_flight_recorder_keeps_as_many_open_tasks_as_it_promises():
    serve("open-tasks", 65_536, RANGEMARK_KEEP_LAST="128K")
    assert {event["name"] for event in events()} == {f"task {n}" for n in range(65_536)}


@pytest.mark.parametrize(("kept_at", "kept"), [(390_000, "kept"), (200_000, "(too many names)")])
def test_itt_handles_past_those_that_last_work_until_they_expire(kept_at, kept):
    client = cc("itt/api.c", "-rdynamic", *itt_flags())
    run(client, "distinct_names", 400_000, 100, kept_at, env=as_tool())
    found = report()
    assert calls(found) == {("#", "range"): 400_000, ("first", "range"): 1, (kept, "range"): 1}
    assert any("past the name limit" in note for note in found["notes"]) == (kept != "kept")
