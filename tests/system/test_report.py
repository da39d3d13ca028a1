"""What `report` makes of traces whose every figure is known."""

import collections
import csv
import io
import json
import math
import os
import pty
import random
import statistics
import subprocess
from pathlib import Path

import pytest

from kit import clean_env, command, events, program, rangemark, record, report, rows, run
from kit.synthetic import call, counter, mark, span, synthesize, task, work

US, MS = 1000, 1_000_000
HOSTILE = [
    'say "hi", twice',
    "two\nlines",
    "</script><img src=x>",
    "\x1b[2J\x9b1m\u202e",
    "=1+1",
    " @x",
    "-2",
]


def text(*flags, trace="trace", **options):
    return rangemark("report", trace, *flags, **options).stdout


def figures(row, *fields):
    return tuple(row.get(field) for field in fields)


@pytest.fixture
def steps():
    def step(start, solve_ms, **args):
        load, solve = span("load", start, start + MS), span("solve", start + MS, start + (1 + solve_ms) * MS)
        return span("step", start, start + (2 + solve_ms) * MS, load, solve, **args)

    extra = span("solve", 50 * MS, 51 * MS, mark("saved", 50 * MS))
    depths = counter("depth", 60 * MS, 4) + counter("depth", 61 * MS, 9) + counter("depth", 62 * MS, 0.5)
    synthesize(
        step(MS, 2, index=0), step(10 * MS, 7, index=1, path="a b"), step(30 * MS, 3, index=2), extra, depths
    )


@pytest.fixture
def gpu():
    launch = call("launch", 2 * US, 3 * US, work("kernel", "_Z4fillPf", 2 * US, 12 * US, 52 * US))
    copy = call("copy", 4 * US, 5 * US, work("copy", "H2D", 4 * US, 60 * US, 62 * US, bytes=4000))
    synthesize(
        span(
            "step",
            US,
            9 * US,
            span("inner", US, 3 * US, launch),
            copy,
            call("copy", 6 * US, 7 * US, result="LOST"),
        )
    )


def test_the_flat_table(steps):
    assert text() == (
        "1 process, 1 thread on node\n\n"
        "name   calls    total     self     mean      p50      p99      max\n"
        "step       3  18.0 ms  3.00 ms  6.00 ms  5.00 ms  9.00 ms  9.00 ms\n"
        "solve      4  13.0 ms  13.0 ms  3.25 ms  2.00 ms  7.00 ms  7.00 ms\n"
        "load       3  3.00 ms  3.00 ms  1.00 ms  1.00 ms  1.00 ms  1.00 ms\n\n"
        "mark   calls\n"
        "saved      1\n\n"
        "counter  samples     min   mean  max    last\n"
        "depth          3  0.5000  4.500    9  0.5000\n"
    )


def test_the_tree_keeps_call_paths_apart(steps):
    tree = [
        figures(row, "name", "depth", "parent", "calls", "total_ns")
        for row in report("trace", "--tree")["rows"]
    ]
    assert tree == [
        ("step", 0, None, 3, 18 * MS),
        ("solve", 1, 0, 3, 12 * MS),
        ("load", 1, 0, 3, 3 * MS),
        ("solve", 0, None, 1, MS),
        ("saved", 1, 3, 1, 0),
        ("depth", 0, None, 3, 0),
    ]
    assert [line[:7] for line in text("--tree", "--top", 1).splitlines()[3:6]] == ["step   ", "  solve", ""]


def test_threads_that_interleave_keep_their_own_trees():
    def thread(name, at):
        return [task("t", at, at + 100), span(name, at + 2, at + 90, span("inner", at + 20, at + 40))]

    synthesize(*thread("a", 1), threads=[thread("b", 5)])
    tree = [
        figures(row, "name", "depth", "calls") for row in report("trace", "--tree", "--sort", "name")["rows"]
    ]
    assert tree == [("a", 0, 1), ("inner", 1, 1), ("b", 0, 1), ("inner", 1, 1), ("t", 0, 2)]


def test_crossing_and_unfinished_ranges_count_alike_in_table_and_tree():
    synthesize(span("open", 1, None), span("a", 10, 30, newer=1), span("b", 20, 45), task("stuck", 50, None))
    for flags in [], ["--tree"]:
        found = {
            name: figures(row, "calls", "total_ns", "unfinished")
            for name, row in rows("trace", *flags).items()
        }
        assert found == {"a": (1, 20, 0), "b": (1, 25, 0), "open": (0, 0, 1), "stuck": (0, 0, 1)}


def test_percentiles_are_within_one_percent_and_the_rest_is_exact():
    generator = random.Random(7)
    lengths = [int(generator.lognormvariate(12, 2.5)) for _ in range(6000)]
    for pid in 1, 2, 3:
        synthesize(
            *(span("x", 1 + (i << 40), 1 + (i << 40) + ns) for i, ns in enumerate(lengths[pid - 1 :: 3])),
            pid=pid,
        )
    row, ordered = rows()["x"], sorted(lengths)
    assert figures(row, "calls", "total_ns", "min_ns", "max_ns") == (
        6000,
        sum(lengths),
        ordered[0],
        ordered[-1],
    )
    assert row["mean_ns"] == pytest.approx(statistics.mean(lengths), rel=1e-14)
    assert row["stddev_ns"] == pytest.approx(statistics.stdev(lengths), rel=1e-14)
    for percent in 50, 99:
        assert row[f"p{percent}_ns"] == pytest.approx(ordered[math.ceil(60 * percent) - 1], rel=0.01)


@pytest.mark.parametrize("hidden", ["", "c"])
def test_a_random_tree_of_several_blocks_agrees_with_a_model(hidden):
    generator, now = random.Random(3), 0
    by_path, by_name, parents = collections.Counter(), collections.Counter(), {}

    def tick():
        nonlocal now
        now += generator.choice([1, 30, 5000] * 300 + [1 << 31])
        return now

    def grow(path, parent, depth):
        """Gives the steps of a range, and the time that it takes from its parent's self time."""
        name, start = generator.choice("abc"), tick()
        if generator.random() < 0.05:
            return mark("m", start), 0
        if name != hidden:
            path, parents[start], parent = (*path, name), parent, start
        children = [grow(path, parent, depth + 1) for _ in range(generator.randrange(4 if depth < 6 else 1))]
        inside, end = sum(ns for _, ns in children), tick()
        for table, key in [(by_path, path), (by_name, name)] * (name != hidden):
            table.update(
                {(key, "calls"): 1, (key, "total_ns"): end - start, (key, "self_ns"): end - start - inside}
            )
        args = {"n": 1} if generator.random() < 0.05 else {}
        return span(
            name, start, end, *(steps for steps, _ in children), **args
        ), inside if name == hidden else end - start

    synthesize(*(grow((), None, 0)[0] for _ in range(1000)))
    flags, fields = ["--filter", f"-m,-{hidden or 'm'}"], ("calls", "total_ns", "self_ns")
    assert Path("trace/node-100.rmk").stat().st_size > 200_000
    assert {
        (name, field): row[field] for name, row in rows("trace", *flags).items() for field in fields
    } == by_name
    paths, tree = [], report("trace", "--tree", *flags)["rows"]
    for row in tree:
        paths.append((*(paths[row["parent"]] if row["depth"] else ()), row["name"]))
    assert {
        (path, field): row[field] for path, row in zip(paths, tree, strict=True) for field in fields
    } == by_path
    table = events("trace", *flags)
    starts = {event["id"]: event["start_ns"] for event in table}
    assert {event["start_ns"]: starts.get(event["parent"]) for event in table} == parents


def test_sort_and_group():
    synthesize(span("batch 1", 1, 4), span("batch 2", 5, 9), span("b", 10, 19), span("a", 20, 21))
    assert list(rows("trace", "--sort", "name")) == ["a", "b", "batch 1", "batch 2"]
    grouped = rows("trace", "--group", "batch *", "--sort", "calls", "--top", 2)
    assert list(grouped) == ["batch *", "a"]
    assert figures(grouped["batch *"], "calls", "total_ns") == (2, 7)


def test_windows_filters_and_least_durations(steps):
    def calls(*flags):
        return {name: row["calls"] for name, row in rows("trace", *flags).items()}

    assert calls("--from", "12ms", "--to", "20ms") == {"step": 1, "solve": 1}
    assert calls("--min-duration", "3ms") == {"step": 3, "solve": 2}
    assert calls("--filter", "-s*") == {"load": 3, "depth": 3}
    assert report("trace", "--filter", "absent")["notes"][1:] == [
        "no event passes --from, --to, --filter and --min-duration"
    ]
    assert "unit" in rangemark("report", "trace", "--from", "5", status=2).stderr
    assert "later than" in rangemark("report", "trace", "--from", "2s", "--to", "1s", status=2).stderr


def test_device_work_is_charged_to_every_range_around_its_launch(gpu):
    for flags in [], ["--tree"]:
        found = rows("trace", *flags)
        assert [found[name].get("device_ns") for name in ("step", "inner", "launch", "copy")] == [
            42 * US,
            40 * US,
            40 * US,
            2 * US,
        ]
        assert figures(found["fill(float*)"], "kind", "total_ns", "mean_wait_ns") == (
            "kernel",
            40 * US,
            10 * US,
        )
        assert figures(found["H2D"], "bytes", "bytes_per_s") == (4000, 2e9)
        assert figures(found["copy"], "kind", "calls", "failed") == ("api", 2, 1)
    assert found["fill(float*)"]["depth"] == 3
    shown = [line.split() for line in text().splitlines()]
    assert shown[2][:5] == ["name", "calls", "host", "self", "device"]
    assert any(line[-2:] == ["2.00", "GB/s"] for line in shown) and "host times" in text()


def test_slowest_leads_to_the_calls_with_their_arguments_and_children(steps):
    assert text("--slowest", "step", "--top", 1) == (
        "step: 9.00 ms, self 1.00 ms\n"
        "  at 0.010000s, thread 100 of process 100 on node\n"
        "  index = 1\n"
        '  path = "a b"\n'
        "    7.00 ms  solve\n"
        "    1.00 ms  load\n"
        "\nnote: 2 faster calls not shown; --top N shows more\n"
    )
    calls = report("trace", "--slowest", "sol*")["calls"]
    assert [figures(it, "duration_ns", "within") for it in calls] == [
        (7 * MS, "step"),
        (3 * MS, "step"),
        (2 * MS, "step"),
        (MS, None),
    ]
    for output in "-", "slow.txt":
        refusal = rangemark("report", "trace", "--slowest", "stop", "-o", output, status=1).stderr
        assert refusal.startswith("rangemark: error: no selected call is named")
    assert (
        "Usage: rangemark report"
        in rangemark("report", "trace", "--from", "2s", "--to", "1s", status=2).stderr
    )


def test_a_task_is_busy_only_while_it_is_polled():
    synthesize(task("fetch", 1, 1001, (10, 110, span("parse", 20, 50)), (500, 550, span("parse", 510, 520))))
    [row] = [row for row in report()["rows"] if row["kind"] == "task"]
    assert figures(row, "total_ns", "busy_ns") == (1000, 150)
    [slow] = report("trace", "--slowest", "fetch")["calls"]
    assert figures(slow, "busy_ns", "waiting_ns") == (150, 850)
    assert slow["children"] == [
        {"name": "parse", "kind": "range", "calls": 2, "total_ns": 40, "busy_ns": None}
    ]


@pytest.fixture
def request_with_children():
    """It awaits `early`, which was made before it; then `query`; and makes `quick`, which is done at once."""
    early = task("early", 1, 300, (110, 120), (290, 300))
    query = task("query", 305, 900, (310, 320, span("connect", 312, 316)), (890, 900))
    quick = task("quick", 905, 915, (906, 914))
    polls = (100, 130), (280, 330), (880, 950, span("encode", 920, 940))
    synthesize(task("request", 90, 1000, *polls), early, query, quick)


def test_slowest_lists_each_child_task_once_for_as_long_as_it_kept_the_call_waiting(request_with_children):
    [slow] = report("trace", "--slowest", "request")["calls"]
    assert [figures(child, "name", "kind", "calls", "total_ns", "busy_ns") for child in slow["children"]] == [
        ("query", "task", 1, 595, 20),
        ("early", "task", 1, 210, 20),
        ("encode", "range", 1, 20, None),
        ("quick", "task", 1, 10, 8),
    ]
    assert "   595 ns  query (busy 20 ns)\n" in text("--slowest", "request")


def test_slowest_lists_a_task_that_a_range_blocks_on_once():
    synthesize(span("main", 1, 1000), task("request", 10, 900, (20, 30), (880, 890)))
    [slow] = report("trace", "--slowest", "main")["calls"]
    assert [figures(child, "kind", "calls", "total_ns") for child in slow["children"]] == [("task", 1, 890)]


def test_a_tasks_self_time_is_its_life_outside_its_children(request_with_children):
    def self_times(*flags):
        return {
            row["name"]: row["self_ns"] for row in report("trace", *flags)["rows"] if row["kind"] == "task"
        }

    # Its polls take 150, of which 68 are within others, and it waits 10 and 50 with no child alive.
    assert self_times() == self_times("--tree") == {"request": 142, "early": 299, "query": 591, "quick": 10}
    # What the filter leaves out becomes its parent's: the life of `query`, but for the poll of its own child.
    assert self_times("--filter", "-query,-connect")["request"] == 142 + 20 + 550
    assert report("trace", "--slowest", "request")["calls"][0]["self_ns"] == 142


@pytest.mark.parametrize(
    ("flags", "fields", "said"),
    [
        (
            ["--from", "1ms", "--to", "20ms"],
            {"from_ns": MS, "to_ns": 20 * MS},
            "window from 1.00 ms to 20.0 ms",
        ),
        (["--filter", "-load"], {"filter": "-load"}, "pass the filter `-load`"),
        (["--min-duration", "2ms"], {"min_duration_ns": 2 * MS}, "events of 2.00 ms or more"),
        (["--top", "1"], {"rows_left_out": 2}, "not shown"),
    ],
)
def test_every_format_says_what_it_was_asked_to_leave_out(steps, flags, fields, said):
    whole = report()
    assert whole["notes"] == [] and not fields.keys() & whole.keys()
    for found in report("trace", *flags), report("trace", "--slowest", "step", *flags):
        assert fields.items() <= found.items() and said in found["notes"][0]
    assert said in text(*flags) and said in text("--format", "html", *flags)
    table = rangemark("report", "trace", "--format", "csv", *flags)
    assert said in table.stderr
    for row in csv.DictReader(io.StringIO(table.stdout)):
        assert {field: row[field].lstrip("'") for field in fields} == {
            key: str(it) for key, it in fields.items()
        }
    assert said in rangemark("diff", "trace", "trace", "--fail-over", "1", *flags).stdout
    rangemark("report", "trace", "-o", "saved.json", *flags)
    assert (
        "saved.json was saved with events or rows left out" in rangemark("diff", "saved.json", "trace").stdout
    )


def test_names_stay_text_everywhere():
    synthesize(
        *(span(name, 1 + i * MS, (i + 1) * MS, arg=name) for i, name in enumerate(HOSTILE)), host="h\x1b[H"
    )
    assert set(rows()) == set(HOSTILE)
    table = csv.DictReader(io.StringIO(text("--format", "csv")), strict=True)
    assert {row["name"] for row in table} == {*HOSTILE[:4], "'=1+1", "' @x", "'-2"}
    for flags in [], ["--tree"], ["--by", "thread"], ["--slowest", "*"]:
        shown = text(*flags)
        assert "two\\nlines" in shown and all(c == "\n" or c.isprintable() for c in shown)


def on_terminal(*args, **env):
    ours, theirs = pty.openpty()
    subprocess.run([command(), *args], stdout=theirs, env=clean_env(TERM="xterm", **env), check=True)
    return os.read(ours, 1 << 16).decode()


def test_colour_is_for_terminals_and_long_names_fit():
    synthesize(span("start" + "x" * 5000 + "end", 1, MS))
    assert "\x1b[1mname" in on_terminal("report", "trace")
    line = on_terminal("report", "trace", NO_COLOR=1, COLUMNS=100).splitlines()[3]
    assert len(line) == 100 and line.startswith("startx") and "x…x" in line and "xend" in line


def test_hints():
    synthesize(
        span("dropped", 1, 20),
        span("real", 100, MS),
        span("step", MS, 2 * MS, source="itt", domain="PyTorch"),
    )
    pytorch, empty = report()["notes"]
    assert "emit_itt()" in pytorch and "`dropped`." in empty and "let _ =" in empty
    synthesize(span("aten::add", 1, MS, source="itt", domain="PyTorch"), span("dropped", MS, 2 * MS), pid=2)
    assert report()["notes"] == []


def test_the_command_its_ending_and_losses_are_shown():
    done = record(
        "sh", "-c", '"$0" 100000; kill -TERM $$', program("ranges"), flags=["--max-size", "300K"], status=-15
    )
    found = report()
    assert found["lost"] > 0 and found["lost"] + found["rows"][0]["calls"] == 100_000
    assert found["runs"][0]["signal"] == 15 and found["hosts"] == [os.uname().nodename]
    for shown in done.stderr, text():
        assert (
            "`sh -c" in shown
            and "cut short by SIGTERM after" in shown
            and f"{found['lost']} events lost" in shown
        )
    assert "events lost" in rangemark("report", "trace", "--format", "csv").stderr


def test_an_empty_trace_says_why():
    assert "may have met no annotation" in record("true").stderr and report()["rows"] == []
    assert "was paused" in record(program("ranges"), flags=["--paused"], output="paused").stderr


def test_with_no_trace_named_the_newest_is_read():
    assert "rangemark record" in rangemark("report", status=1, env={"TMPDIR": Path.cwd()}).stderr
    synthesize(span("old", 1, MS), folder="rangemark-out/z")
    os.utime("rangemark-out/z/node-100.rmk", (1, 1))
    synthesize(span("new", 1, MS), folder="rangemark-out/a")
    assert json.loads(rangemark("report", "--format", "json").stdout)["rows"][0]["name"] == "new"


@pytest.mark.parametrize(
    "path, why", [("notes.txt", "not a rangemark trace"), ("absent", "No such file"), (".", "no trace files")]
)
def test_what_is_no_trace_is_refused_by_name(path, why):
    Path("notes.txt").write_text("hello, world")
    [message] = rangemark("report", path, status=1).stderr.splitlines()
    assert f"{path}: " in message and why in message


def test_output_is_whole_or_absent(steps):
    rangemark("report", "trace", "-o", "out/r.json")
    saved = Path("out/r.json").read_text()
    assert json.loads(saved) == report()
    rangemark("report", "trace", "--slowest", "absent", "-o", "out/r.json", status=1)
    assert os.listdir("out") == ["r.json"] and Path("out/r.json").read_text() == saved
    assert "No space left" in rangemark("report", "trace", "-o", "/dev/full", status=1).stderr


@pytest.mark.parametrize("format", ["text", "json", "csv"])
def test_a_reader_that_stops_early_is_no_error(format):
    synthesize(*(span(f"name {i}", 1 + i * US, (i + 1) * US) for i in range(5000)))
    assert (
        run(
            "bash",
            "-o",
            "pipefail",
            "-c",
            f'"$0" report trace --no-fold --format {format} | head -1',
            command(),
        ).stderr
        == ""
    )


def test_completions_know_the_subcommands_and_their_options():
    script = """source <("$0" completions bash); COMP_WORDS=(rangemark report --sl); COMP_CWORD=2
                _rangemark rangemark --sl report; echo $COMPREPLY"""
    assert run("bash", "-c", script, command()).stdout == "--slowest\n"


def test_rows_by_an_argument():
    synthesize(
        span("get", 1, 101, span("parse", 10, 20), route="/a", size=10),
        span("get", 200, 500, route="=/b\x1b", size=9),
        span("get", 600, 650),
        threads=[[span("get", 1, 51, route="/a")]],
    )
    found = report("trace", "--by", "arg:route")["rows"]
    assert [(row["name"], row.get("arg"), row["calls"], row["total_ns"]) for row in found] == [
        ("get", "=/b\x1b", 1, 300),
        ("get", "/a", 2, 150),
        ("get", None, 1, 50),
        ("parse", None, 1, 10),
    ]
    assert [row.get("arg") for row in report("trace", "--by", "arg:size", "--sort", "name")["rows"]] == [
        9,
        10,
        None,
        None,
    ]
    lines = rangemark("report", "trace", "--by", "arg:route").stdout.splitlines()
    assert [line.split()[:3] for line in lines[2:4]] == [
        ["name", "route", "calls"],
        ["get", "=/b\\u{1b}", "1"],
    ]
    assert '"\'=/b\x1b"' in rangemark("report", "trace", "--by", "arg:route", "--format", "csv").stdout
    assert "get route=/a" in rangemark(
        "report", "trace", "--by", "arg:route", "--format", "html"
    ).stdout.replace("\\/", "/")
    assert (
        'argument "path"; they have route, size'
        in rangemark("report", "trace", "--by", "arg:path", status=1).stderr
    )
    for wrong in ["arg:"], ["route"], ["arg:route", "--tree"]:
        assert "arg:" in rangemark("report", "trace", "--by", *wrong, status=2).stderr


def test_very_many_values_of_an_argument_share_a_row():
    synthesize(*(span("get", 1 + 10 * index, 5 + 10 * index, id=index) for index in range(10_050)))
    found = report("trace", "--by", "arg:id")
    assert (len(found["rows"]), found["rows"][0]["arg"], found["rows"][0]["calls"]) == (
        10_001,
        "(other values)",
        50,
    )
    assert "past the first 10,000" in found["notes"][0]


def test_a_negative_time_counts_from_the_end():
    second = 10**9
    synthesize(*(span(f"at {at}", 1 + at * second, 1 + at * second + 1000) for at in (0, 3, 6, 9)))
    assert set(rows("trace", "--from", "-5s")) == {"at 6", "at 9"} == set(rows("trace", "--from=-5s"))
    assert set(rows("trace", "--from", "1s", "--to", "-1s")) == {"at 3", "at 6"}
    assert len(rows("trace", "--from", "-1h")) == 4
    assert [event["name"] for event in events("trace", "--from", "-1s")] == ["at 9"]
    assert (
        "from 5.00 s before the end to the end" in rangemark("diff", "trace", "trace", "--from", "-5s").stdout
    )
    assert (
        "which lasts 9.00 s" in rangemark("report", "trace", "--from", "-1s", "--to", "1s", status=1).stderr
    )
