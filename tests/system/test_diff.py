"""`diff`, as a table and as a gate."""

import json
from pathlib import Path

import pytest

from kit import command, program, rangemark, record
from kit.synthetic import span, synthesize
from kit.terminal import on_terminal

MS = 1_000_000


def trace(folder, **lengths_ms):
    calls = [
        (name, ms) for name, each in lengths_ms.items() for ms in (each if isinstance(each, list) else [each])
    ]
    return synthesize(
        *(span(name, 1 + (i << 40), 1 + (i << 40) + int(ms * MS)) for i, (name, ms) in enumerate(calls)),
        folder=folder,
    )


def statuses(*args, status=0):
    found = json.loads(rangemark("diff", *args, "--format", "json", status=status).stdout)
    assert found["failed"] == bool(status)
    return {row["name"]: row["status"] for row in found["rows"]}


@pytest.fixture
def runs():
    trace("old", solve=100, load=50, gone=5, tiny=0.001, same=7)
    trace("new", solve=110, load=20, fresh=8, tiny=0.003, same=7)


def test_the_largest_change_comes_first(runs):
    assert rangemark("diff", "old", "new").stdout == (
        "name   old total  new total    change        %\n"
        "load     50.0 ms    20.0 ms  -30.0 ms   -60.0%\n"
        "solve     100 ms     110 ms  +10.0 ms   +10.0%\n"
        "fresh               8.00 ms  +8.00 ms           new\n"
        "gone     5.00 ms             -5.00 ms           vanished\n"
        "tiny     1.00 µs    3.00 µs  +2.00 µs  +200.0%\n"
        "same     7.00 ms    7.00 ms      0 ns    +0.0%\n"
    )


def test_the_gate_fails_over_its_limit_and_above_its_floor(runs):
    assert (
        "total of `tiny` rose by more than 10%"
        in rangemark("diff", "old", "new", "--fail-over", "10", "--top", 1, status=1).stderr
    )
    assert statuses("old", "new", "--fail-over", "10%", "--floor", "1ms")["tiny"] == "same"
    statuses("old", "new", "--fail-over", "9.9", "--floor", "1ms", status=1)


def test_the_metric_is_a_choice():
    trace("old", query=[6, 6]), trace("new", query=[2, 2, 2])
    assert statuses("old", "new", "--fail-over", 0) == {"query": "decreased"}
    assert statuses("old", "new", "--fail-over", 0, "--metric", "calls", status=1) == {"query": "increased"}
    statuses("old", "new", "--fail-over", 0, "--metric", "calls", "--floor", 2)
    statuses("old", "new", "--fail-over", 0, "--metric", "device", status=1)
    assert (
        "number of calls"
        in rangemark("diff", "old", "new", "--metric", "calls", "--floor", "1ms", status=2).stderr
    )


def test_several_runs_tell_noise_from_change():
    old = [trace(f"old{i}", noisy=noisy, steady=100 + i) for i, noisy in enumerate([100, 160, 70])]
    new = [trace(f"new{i}", noisy=noisy, steady=120 + i) for i, noisy in enumerate([150, 90, 170])]
    gate = ["--old", *old, "--new", *new, "--fail-over", 10]
    assert statuses(*gate, status=1) == {"noisy": "noise", "steady": "increased"}
    assert statuses(*gate, "--filter", "noisy") == {"noisy": "noise"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_saved_report_stands_for_its_trace(runs, encoding):
    saved = rangemark("report", "old", "--format", "json").stdout
    Path("base.json").write_text(saved, encoding=encoding, newline="\r\n")
    for flags in [], ["--metric", "p99"], ["--filter", "s*"]:
        assert (
            rangemark("diff", "base.json", "new", *flags).stdout
            == rangemark("diff", "old", "new", *flags).stdout
        )


@pytest.mark.parametrize(
    "spoil, why",
    [
        (lambda text: text[:200], "invalid JSON: EOF"),
        (
            lambda text: text.replace('"total_ns": 5000000,', '"total_ns": "5,000,000",'),
            'row 4: "total_ns" is "5,000,000"',
        ),
        (lambda text: text.replace('"total_ns"', '"total"'), 'row 1: it has no "total_ns"'),
        (lambda text: text.replace('"load"', '"solve"'), "without --by and --tree"),
    ],
)
def test_a_spoilt_baseline_is_refused_with_the_cause(runs, spoil, why):
    Path("base.json").write_text(spoil(rangemark("report", "old", "--format", "json").stdout))
    said = rangemark("diff", "base.json", "new", status=1).stderr
    assert "base.json" in said and why in said


def test_an_empty_or_unrelated_run_cannot_pass(runs):
    record("true", output="empty")
    assert "empty is empty" in rangemark("diff", "old", "empty", "--fail-over", 10, status=1).stderr
    assert "both sides" in rangemark("diff", "old", trace("other", x=1), "--fail-over", 10, status=1).stderr


@pytest.mark.parametrize(
    "flags, then, why",
    [
        (["--max-size", "300K"], "", "lost"),
        (["--keep-last", "128K"], "", "only part"),
        ([], "kill -KILL $$", "a signal cut short"),
    ],
)
def test_an_incomplete_run_cannot_pass_nor_can_its_saved_report(flags, then, why):
    record(program("ranges"), 100_000, output="whole")
    record("sh", "-c", f'"$0" 100000; {then}', program("ranges"), flags=flags, output="part", status=None)
    rangemark("report", "part", "-o", "part.json")
    for part in "part", "part.json":
        assert (
            why in rangemark("diff", "whole", part, "--metric", "calls", "--fail-over", 10, status=1).stderr
        )
        assert why in rangemark("diff", "whole", part).stdout


def napping(side, ms):
    """A command line whose one range takes so long, and which notes that it ran."""
    return f"echo {side} >>order; printf 'push nap\\nsleep {ms}\\npop\\n' | {program('obey')}"


def test_commands_take_turns_and_stop_once_it_is_sure():
    flags = ["--commands", napping("old", 5), napping("new", 300), "--fail-over", 10]
    found = json.loads(rangemark("diff", *flags, "--format", "json", status=1).stdout)
    assert 5 <= found["pairs"] < 50 and found["rows"][0]["over_limit"]
    order = Path("order").read_text().split()
    assert order == (["old", "new", "new", "old"] * 50)[: 2 * found["pairs"]]
    assert list(Path().iterdir()) == [Path("order")]


def test_commands_that_do_the_same_pass():
    same = napping("same", 1)
    done = rangemark("diff", "--commands", same, same, "--metric", "calls", "--fail-over", 0)
    assert "note: from 5 pairs of runs\n" in done.stdout
    done = rangemark("diff", "--commands", same, same, "--pairs", 3, "--fail-over", 1000)
    assert "note: from 3 pairs of runs" in done.stdout


def test_a_command_that_fails_or_records_nothing_is_an_error():
    done = rangemark("diff", "--commands", napping("old", 1), "echo 'no \033[2J input' >&2; exit 3", status=1)
    assert done.stdout == "" and "failed with exit status: 3\n  no \\u{1b}[2J input" in done.stderr
    assert "run 1 of `true` is empty" in rangemark("diff", "--commands", "true", "true", status=1).stderr
    assert "--commands" in rangemark("diff", "a", "b", "--pairs", 5, status=2).stderr


def test_commands_have_a_progress_bar_on_a_terminal():
    with on_terminal(command(), "diff", "--commands", napping("old", 100), napping("new", 900)) as terminal:
        terminal.shows("^pair 2 of at most 300 ")
