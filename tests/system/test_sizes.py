"""Readers on traces that are large in one way each. `benches/sizes` has their time and memory."""

import collections
import contextlib
import csv
import io
import json
import os
import pty
import random
import re
import subprocess
from pathlib import Path

import pytest

from kit import clean_env, command, events, perfetto_slices, program, rangemark, report, rows, run
from kit.synthetic import span, synthesize, task
from kit.viewer import opened, shows


def record_shape(*arguments):
    run(program("sizes"), *arguments, env={"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"})


def overlapping(count, max_open, pick):
    """Writes ranges of which `pick` chooses the next to end. Gives each name's durations and self time."""
    durations, self_ns = collections.defaultdict(list), collections.Counter()
    generator, steps, still_open, now = random.Random(1), [], [], 1
    for index in range(count + max_open):
        if index >= max_open:
            self_ns[still_open[-1][0]] += (passed := generator.randint(1, 99))
            now += passed
            place = pick(len(still_open))
            name, start = still_open.pop(place)
            steps.append(span(name, start, now, newer=len(still_open) - place))
            durations[name].append(now - start)
        if index < count:
            now += (passed := generator.randint(1, 99))
            if still_open:
                self_ns[still_open[-1][0]] += passed
            still_open.append((f"step {index % 3}", now))
    synthesize(*steps)
    return durations, self_ns


@pytest.mark.parametrize("pick", [lambda _: 0, random.Random(2).randrange], ids=["oldest", "any"])
def test_ranges_that_end_out_of_order_with_thousands_open(pick):
    durations, self_ns = overlapping(7000, 3000, pick)
    expected = {name: (len(each), sum(each), self_ns[name]) for name, each in durations.items()}
    assert {name: (r["calls"], r["total_ns"], r["self_ns"]) for name, r in rows().items()} == expected

    assert sorted((event["name"], event["end_ns"] - event["start_ns"]) for event in events()) == sorted(
        (name, ns) for name, each in durations.items() for ns in each
    )
    folded = collections.Counter()
    for line in rangemark("export", "trace", "-f", "folded", "-o", "-").stdout.splitlines():
        path, ns = line.rsplit(" ", 1)
        folded[path.rsplit(";")[-1].replace("\u00a0", " ")] += int(ns)
    assert folded == self_ns


def test_a_recorded_queue_of_ranges_has_the_same_figures_in_the_tree_and_the_timeline():
    record_shape("oldest-first", 9000, 3000)
    table, totals = events(), collections.Counter()
    for event in table:
        totals[event["name"]] += event["end_ns"] - event["start_ns"]
    assert [event["end_ns"] for event in table[1:]] == sorted(event["end_ns"] for event in table[1:])
    tree = report("trace", "--tree")["rows"]
    assert {row["name"]: (row["depth"], row["calls"], row["total_ns"]) for row in tree} == {
        name: (0, 1, ns) if name == "serve" else (1, 3000, ns) for name, ns in totals.items()
    }
    rangemark("export", "trace", "-o", "out.pftrace")
    for one in perfetto_slices("out.pftrace"):
        totals[one["name"]] -= int(one["dur"])
    assert set(totals.values()) == {0}


def test_a_poll_that_ends_below_a_newer_one_is_no_parent_afterwards():
    first = task("first", 1, 100, (10, 30))
    first[2]["newer"] = 1
    synthesize(first, task("second", 2, 51, (20, 50)), task("later", 60, 90))
    tasks = {row["name"]: row for row in report()["rows"] if row["kind"] == "task"}
    # Before its poll, in it until the second is polled, and after the second has ended.
    assert tasks["first"]["self_ns"] == 9 + 10 + 49


def test_ranks_whose_threads_are_read_in_turn_keep_their_own_time():
    generator, totals = random.Random(3), collections.defaultdict(collections.Counter)
    for rank in range(3):
        threads = [[] for _ in range(20)]
        for thread in threads:
            for index in range(generator.randint(1, 40)):
                name, ns = f"name {generator.randrange(30)}", generator.randint(1, 900)
                thread.append(span(name, 1 + 1000 * index, 1 + 1000 * index + ns))
                totals[name][rank] += ns
        synthesize(threads=threads, rank=rank, pid=100 * (rank + 1))
    for flags in [], ["--by", "rank"]:
        found = report("trace", *flags)["imbalance"]
        assert {row["name"]: (row["least_ns"], row["most_ns"], row["slowest"]["rank"]) for row in found} == {
            name: (min(by_rank.values()), max(by_rank.values()), by_rank.most_common(1)[0][0])
            for name, by_rank in totals.items()
        }


def test_a_tree_past_its_limit_says_so_and_its_rows_have_all_their_calls():
    record_shape("paths", 600_000, 4)
    found = report("trace", "--tree", "--top", 0)
    assert found["rows_left_out"] == 50 + 524_288 and found["partial"]
    assert any("call paths past the first 524,288 are left out" in note for note in found["notes"])

    page = page_data()
    assert any("call paths past the first 524,288" in note for note in page["limits"])
    # Self times add up to the time of the outermost ranges.
    assert width_below(page, None) == sum(row["self_ns"] for row in rows().values())


def page_data(*flags):
    html = rangemark("report", "trace", "--format", "html", *flags).stdout
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', html)[1])[
        "summary"
    ]


def width_below(page, parent):
    return sum(node["width_ns"] for node in page["tree"] if node["parent"] == parent)


def test_a_page_of_many_names_has_the_largest_and_accounts_for_the_rest():
    count = 21_000
    children = (span(f"n{ns}", count * ns, count * ns + ns) for ns in range(1, count + 1))
    synthesize(span("main", 1, count * (count + 2), *children), task("brief", 1, 2))
    page = page_data("--no-fold")
    kept, boxes = len(page["rows"]) - 2, len(page["tree"]) - 2
    assert 10_000 < kept < count and 5000 < boxes < count
    # The table of tasks keeps its row, though that is the smallest.
    assert [row["name"] for row in page["rows"]] == ["main", *(f"n{count - n}" for n in range(kept)), "brief"]
    assert width_below(page, 0) == count * (count + 1) // 2
    narrow, rest = page["tree"][-1], count - boxes
    assert (narrow["name"], narrow["width_ns"]) == (f"({rest:,} narrower)", rest * (rest + 1) // 2)
    assert len(page_data("--no-fold", "--top", 30_000)["rows"]) == count + 2

    with opened("report", "--no-fold") as screen:
        notes, cut = screen.page.text_content("#notes"), count - kept
        assert f"last {cut:,} rows, with {cut:,} calls" in notes
        assert shows(notes.split("a total of")[1], cut * (cut + 1) // 2)
        assert f"the widest {boxes + 1:,} of 21,001 call paths" in notes
        screen.flame_boxes(narrow["name"]).click()
        assert screen.page.locator("#flame span").all_text_contents() == ["all", "main", narrow["name"]]
        screen.page.fill("#filter", "n12345")
        assert list(screen.table()) == ["n12345"]


def test_otf2_takes_ten_thousand_open_tasks():
    record_shape("tasks", 10_000)
    rangemark("export", "trace", "-o", "out.otf2")
    assert len(os.listdir("out")) == 2 * (1 + 10_000)


@pytest.mark.parametrize("count", [10_001, 100_000])
def test_otf2_refuses_more_and_leaves_nothing(count):
    record_shape("tasks", count)
    Path("out.otf2").write_text("older")
    refusal = rangemark("export", "trace", "-o", "out.otf2", "--force", status=1).stderr
    assert "more than 10,000 OTF2 locations" in refusal
    assert (sorted(os.listdir()), Path("out.otf2").read_text()) == (["out.otf2", "trace"], "older")
    rangemark("export", "trace", "-o", "part.otf2", "--filter", "-request")


STEERING = "a\x1b[2J\x9b1m\x7f\u202e\r\x07漢"


def on_terminal(*args, status=0):
    """What the command shows on a terminal without colour, whose path stands in for `TTY`."""
    ours, theirs = pty.openpty()
    argv = [command(), *(os.ttyname(theirs) if word == "TTY" else word for word in args)]
    shown = b""
    with subprocess.Popen(argv, stdout=theirs, stderr=theirs, env=clean_env(NO_COLOR=1)) as child:
        os.close(theirs)
        # Linux ends the reading with an error once the child has gone.
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while more := terminal.read(1 << 16):
                shown += more
    assert child.returncode == status, shown
    return shown.decode().replace("\r\n", "\n")


@pytest.fixture
def steering_trace():
    texts = {"domain": STEERING, STEERING: STEERING}
    synthesize(span(STEERING, 1, 9, **texts), span(STEERING, 10, None, **texts), host=STEERING)


@pytest.mark.usefixtures("steering_trace")
@pytest.mark.parametrize(
    "line",
    [
        *(f"report trace --format {name}" for name in ("text", "csv", "json", "html")),
        "report trace --format csv -o TTY",
        "report trace --format csv -o /dev/stderr",
        *(
            f"{start} --format {name}"
            for start in ("report trace --slowest *", "diff trace trace", "stacks trace")
            for name in ("text", "json")
        ),
        *(f"export trace -o - --format {name}" for name in ("chrome", "jsonl", "folded", "rocprof-json")),
    ],
)
def test_no_format_lets_a_name_steer_the_terminal(line):
    shown = on_terminal(*line.split())
    assert "漢" in shown and all(letter in "\n\t" or letter.isprintable() for letter in shown)
    if line.endswith("json"):
        assert json.JSONDecoder().raw_decode(shown)[0] == json.loads(rangemark(*line.split()).stdout)


@pytest.mark.usefixtures("steering_trace")
def test_files_and_pipes_keep_the_exact_text():
    on_terminal("report", "trace", "-o", "out.csv")
    piped = rangemark("report", "trace", "--format", "csv", text=False).stdout
    assert Path("out.csv").read_bytes() == piped
    assert [row["name"] for row in csv.DictReader(io.StringIO(piped.decode(), newline=""))] == [STEERING]


@pytest.mark.usefixtures("steering_trace")
@pytest.mark.parametrize("output", ["-", "TTY", "/dev/stdout"])
def test_a_binary_format_is_not_sent_to_a_terminal(output):
    assert "this format is binary" in on_terminal("export", "trace", "-o", output, status=2)
