"""What each part of the Rust API leaves in a trace."""

import collections
import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kit import (
    cargo_build,
    clean_env,
    events,
    example,
    need_root,
    perfetto,
    program,
    rangemark,
    record,
    report,
    run,
    tree,
)

RECORD = {"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"}


def annotate(scenario, **env):
    run(program("annotations"), scenario, env=RECORD | env)
    return events()


def on_runtime(name):
    return run(cargo_build(name, "-p", "rangemark-test-runtimes"), env=RECORD | {"RANGEMARK": "perfetto"})


def qualified(event):
    return f"{event['domain']}/{event['name']}"


def test_every_kind_of_annotation():
    table = annotate("every-kind")
    assert tree(table) == (
        "outer\n  query\n    hit [mark]\n  job [task]\n  depth [counter]\n  load [counter]\njob\n"
    )
    task, entered = (event for event in table if event["name"] == "job")
    assert entered["task"] == task["id"] and entered["tid"] != task["tid"]
    assert {event["name"] for event in table if event["domain"] == "db"} == {"query", "hit"}


def test_values_keep_their_types():
    found = {event["name"]: event["args"] or event["value"] for event in annotate("values")}
    assert found == {
        "computed": {"small": 1, "negative": -2, "large": 2**64 - 1, "float": 0.25, "flag": True},
        "task": {"text": "é", "path": "/a", "time": 3000},
        "mark": {"type": "computed"},
        "unsigned": 2**64 - 1,
        "signed": -128,
        "float": 1.5,
    }


def test_the_attribute_names_functions_and_methods():
    assert [qualified(event) for event in annotate("names")] == [
        "app/call_all",
        "db/Store::get",
        "db/Store::get",
        "own/renamed",
        "app/Source::provided",
        "app/Store::required",
        "app/loop",
        "db/Store::fetch",
        "db/Store::fetch",
        "app/ready",
    ]


def test_a_future_is_a_task_with_a_range_for_each_poll():
    table = annotate("futures")
    polls = collections.Counter(event["task"] for event in table)
    tasks = [event for event in table if event["kind"] == "task"]
    assert [(task["name"], polls[task["id"]]) for task in tasks] == [
        ("asynchronous", 3),
        ("returns_block", 2),
        ("returns_call", 2),
        ("returns_box", 2),
        ("adapter", 2),
    ]
    assert tasks[0]["args"] == {"times": 2}
    for task, ready in zip(tasks, (event for event in table if event["name"] == "ready"), strict=True):
        busy = sum(event["end_ns"] - event["start_ns"] for event in table if event["task"] == task["id"])
        assert task["end_ns"] - task["start_ns"] - busy > 4_000_000
        assert task["end_ns"] <= ready["start_ns"]


def test_guards_dropped_out_of_order_keep_their_times():
    first, second, between = annotate("out-of-order")
    assert second["start_ns"] <= first["end_ns"] <= between["start_ns"] <= second["end_ns"]


def test_pause_and_resume():
    assert tree(annotate("pause")) == "before\n  after\n"


def test_a_task_whose_begin_is_missing_still_has_its_polls_recorded_or_counted():
    assert (
        tree(annotate("task-from-a-pause", RANGEMARK="record,paused")) == "connection\n  inside [mark]\n" * 2
    )
    shutil.rmtree("trace")
    assert annotate("task-from-a-pause", RANGEMARK_MAX_SIZE="1") == []
    assert report()["lost"] == 5 and report()["notes"][-1] == "no event is left to show"


def test_a_program_that_annotates_only_if_enabled_can_be_resumed_from_outside():
    line, env = (
        [program("annotations"), "only-if-enabled"],
        clean_env() | RECORD | {"RANGEMARK": "record,paused"},
    )
    with subprocess.Popen(line, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as job:
        for word, then in [(b"a\n", "resume"), (b"b\n", "pause"), (b"c\n", "resume")]:
            job.stdin.write(word)
            assert job.stdout.readline() == word
            rangemark(then, "trace")
    assert tree(events()) == "b [mark]\n"


def test_odd_names_are_kept():
    names = [event["name"] for event in annotate("odd-names") if event["kind"] == "mark"]
    assert len(names) == 4 and names[0] == "nul\0inside" and names[2] == "%s%n"


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        ("db", "db/Store::get db/Store::fetch"),
        ("*::elsewhere", "app/Store::required"),
        ("-app,-Store::*,*::get", "db/Store::get own/renamed"),
    ],
)
def test_the_filter_tries_name_domain_and_module(globs, expected):
    assert set(map(qualified, annotate("names", RANGEMARK_FILTER=globs))) == set(expected.split())


@pytest.mark.parametrize(
    ("env", "evaluated"),
    [({}, ""), (RECORD, "name argument attribute"), (RECORD | {"RANGEMARK_FILTER": "-*"}, "name")],
)
def test_names_and_arguments_are_evaluated_only_for_a_listener(env, evaluated):
    assert run(program("annotations"), "lazy", env=env).stdout.split() == evaluated.split()


@pytest.mark.parametrize(("scenario", "folder"), [("config", "from-variable"), ("config-alone", "from-code")])
def test_the_environment_wins_over_config_unless_ignored(scenario, folder):
    run(program("annotations"), scenario, env={"RANGEMARK_OUTPUT": "from-variable"})
    assert os.listdir() == [folder]
    assert tree(events(folder)) == "shown\n"


def test_unset_it_leaves_no_sign():
    assert run(example("pipeline")).stderr == ""
    assert os.listdir() == []


def test_summary_and_perfetto_need_nothing_else():
    done = run(example("pipeline"), env={"RANGEMARK": "summary,perfetto", "PATH": ""})
    assert done.stdout == run(example("pipeline")).stdout
    assert re.search(r"name\b.*calls\b.*total\b.*self\b.*mean\b.*p50\b.*p99\b.*max", done.stderr)
    assert re.search(r"count_words\s+app\s+120\s", done.stderr)
    [timeline] = Path("rangemark-out").rglob("*.pftrace")
    assert timeline.name in done.stderr
    counts = perfetto(
        timeline,
        "select count(*) as n from slice where name = 'count_words'",
        "select count(*) as n from flow join slice on slice.id = slice_in where name = 'document'",
        "select count(*) as n from counter join track on track.id = track_id where name = 'distinct words'",
    )
    assert counts == [[{"n": 120}]] * 3
    assert re.search(r"wall +cpu +self +busy", done.stderr)


def test_the_summary_covers_forks_but_not_earlier_runs():
    for _ in range(2):
        done = run(program("first_range"), "parent-and-child", env=RECORD | {"RANGEMARK": "summary"})
        assert re.findall(r"Subject::first +(?:app +)?(\d+)", done.stderr) == ["3"]


@pytest.mark.parametrize("state", ["broken", "full", "closed", "size-limit"])
def test_output_at_exit_cannot_change_how_the_program_ends(state):
    reader, writer = os.pipe()
    if state == "broken":
        os.close(reader)
    if state == "full":
        os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    script = {"closed": 'exec "$@" 2>&-', "size-limit": 'ulimit -f 2000; exec "$@" 2>>log'}.get(
        state, 'exec "$@"'
    )
    with open("log", "w") as log:
        log.truncate(2_048_000)
    argv = ["bash", "-c", script, "bash", program("first_range"), "exit"]
    env = clean_env(**RECORD | {"RANGEMARK": "summary,perfetto"})
    assert subprocess.run(argv, env=env, stderr=writer, timeout=60).returncode == 7
    assert list(Path("trace").glob("*.pftrace"))


def test_under_record_there_is_one_summary():
    assert record(example("pipeline"), env={"RANGEMARK": "summary"}).stderr.count("count_words") == 1


def test_a_wrong_variable_or_folder_gets_one_message_and_the_program_runs():
    [line] = run(example("pipeline"), env={"RANGEMARK": "sumary"}).stderr.splitlines()
    assert "sumary" in line and "summary" in line
    Path("file").touch()
    done = run(example("pipeline"), env={"RANGEMARK": "summary", "RANGEMARK_OUTPUT": "file/trace"})
    [line] = done.stderr.splitlines()
    assert "file" in line and "120 documents" in done.stdout


@pytest.mark.parametrize("place", ["allocator", "signal", "destructor", "child", "errno", "race"])
@pytest.mark.parametrize("launcher", ["variable", "command"])
def test_the_first_range_in_an_awkward_place(place, launcher):
    if launcher == "command":
        record(program("first_range"), place, timeout=60)
    else:
        run(program("first_range"), place, env=RECORD, timeout=60)
    expected = ["racer"] * 16 if place == "race" else ["Subject::first"]
    assert [event["name"] for event in events()] == expected
    assert report()["lost"] == 0


def test_a_setuid_program_ignores_the_variables():
    need_root()
    copy = Path(shutil.copy(program("annotations"), "privileged")).absolute()
    env = RECORD | {"NVTX_INJECTION64_PATH": "/missing.so", "RANGEMARK_LOG": "debug"}
    os.chown(copy, 65534, 65534)
    copy.chmod(0o4755)
    done = run(copy, "lazy", env=env)
    assert (done.stdout, done.stderr, os.listdir()) == ("", "", ["privileged"])


def slices_in_perfetto():
    """Counts by name and by whether they lie on a thread, after checking that no two cross."""
    [timeline] = Path("trace").glob("*.pftrace")
    counts, crossed = perfetto(
        timeline,
        """select s.name, t.id is not null as on_thread, count(*) as n
           from slice s left join thread_track t on s.track_id = t.id group by 1, 2""",
        """select count(*) as n from slice s left join slice p on s.parent_id = p.id
           where s.dur < 0 or s.ts < p.ts or s.ts + s.dur > p.ts + p.dur""",
    )
    assert crossed == [{"n": 0}]
    return {(row["name"], "thread" if row["on_thread"] else "task"): row["n"] for row in counts}


def test_ten_thousand_tokio_tasks():
    polls = int(on_runtime("on_tokio").stdout)
    assert slices_in_perfetto() == {
        ("request", "task"): 10_000,
        ("request", "thread"): polls,
        ("Server::respond", "task"): 9_000,
        ("Server::respond", "thread"): 18_000,
        ("encode", "thread"): 9_000,
    }
    table = {event["id"]: event for event in events()}
    assert not any(event["unfinished"] for event in table.values())
    nesting = {(e["name"], table[e["parent"]]["name"]) for e in table.values() if e["parent"]}
    assert nesting == {("Server::respond", "request"), ("encode", "Server::respond")}


def test_rayon():
    on_runtime("on_rayon")
    assert slices_in_perfetto() == {("split", "thread"): 511, ("leaf", "thread"): 2048}
