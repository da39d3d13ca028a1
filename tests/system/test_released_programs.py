"""Released programs keep working: their binaries under today's command, their source on today's crate."""

import collections
import fcntl
import io
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from kit import CLIENTS, ROOT, events, rangemark, record, report, run, tree
from kit.build import TARGET

RELEASE_1 = "ee09288"
RECORD = {"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"}
PROGRAMS = {"pipeline": "examples/pipeline.rs", "annotations": "tests/programs/src/bin/annotations.rs"}


def package(name, dependencies, targets):
    return f'[package]\nname = "{name}"\nedition = "2024"\n[dependencies]\n{dependencies}\n{targets}'


def programs(prefix, paths):
    return "".join(f'[[bin]]\nname = "{prefix}{name}"\npath = "{path}"\n' for name, path in paths.items())


def write_workspace(folder, commit):
    """The release's programs on the release's crate, the same on today's, and one program on both."""
    archive = run("git", "archive", commit, "examples", "tests/programs", cwd=ROOT, text=False).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as source:
        source.extractall(folder / "source", filter="data")
    theirs = {name: folder / "source" / path for name, path in PROGRAMS.items()}
    theirs["patterns"] = CLIENTS / "release/patterns.rs"
    released = f'{{ package = "rangemark", git = "{ROOT.as_uri()}", rev = "{commit}" }}'
    today = f'rangemark = {{ path = "{ROOT}" }}\n'
    more = {"level_zero": folder / "source/examples/level_zero.rs", "both": CLIENTS / "release/both.rs"}
    manifests = {
        "old": package("old", f"rangemark = {released}", programs("old-", theirs)),
        "new": package(
            "new",
            f'{today}released = {released}\nlevel-zero-sys = {{ path = "{ROOT}/crates/gpu/level-zero-sys" }}',
            programs("new-", theirs | more),
        ),
    }
    for name in "decode", "solve":
        library = f'[lib]\npath = "{folder}/source/examples/mixed/{name}/src/lib.rs"'
        manifests[name] = package(name, today, library)
    for name, text in manifests.items():
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "Cargo.toml").write_text(text)
    workspace = f'[workspace]\nresolver = "3"\nmembers = {list(manifests)}\n[profile.dev]\ndebug = false\n'
    (folder / "Cargo.toml").write_text(workspace)
    if not (folder / "Cargo.lock").exists():
        shutil.copy(ROOT / "Cargo.lock", folder)


@pytest.fixture(scope="module")
def built():
    """The folder with the programs."""
    found = run("git", "rev-parse", "--verify", f"{RELEASE_1}^{{commit}}", cwd=ROOT, status=None)
    if found.returncode != 0:
        pytest.skip(f"this checkout lacks the released commit {RELEASE_1}")
    folder = TARGET.parent / "released"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        write_workspace(folder, found.stdout.strip())
        where = ["--manifest-path", folder / "Cargo.toml", "--target-dir", folder / "target"]
        run("cargo", "build", "--workspace", *where, cwd=ROOT, timeout=1800)
    return folder / "target/debug"


def counts(trace):
    found = report(trace)
    assert (found["lost"], found["misuse"], found["partial"]) == (0, 0, False)
    rows = collections.Counter()
    for row in found["rows"]:
        # How often a future is polled differs from run to run.
        is_poll = row["kind"] == "range" and any(
            other["kind"] == "task" and other["name"] == row["name"] for other in found["rows"]
        )
        rows[row["domain"], row["name"], row["kind"]] += 1 if is_poll else row["calls"]
    return rows


def test_the_released_example_gives_one_table_on_either_crate_under_todays_command(built):
    for side in "old", "new":
        assert "count_words" in record(built / f"{side}-pipeline", output=side).stderr
    assert counts("old") == counts("new")
    assert counts("old")["app", "count_words", "range"] == 120


@pytest.mark.parametrize("scenario", ["every-kind", "out-of-order", "pause", "values", "names", "futures"])
def test_the_released_api_leaves_the_same_events_on_either_crate(built, scenario):
    def described(event):
        fields = "kind", "domain", "name", "file", "args", "value", "unfinished"
        return str([event[field] for field in fields])

    for side in "old", "new":
        record(built / f"{side}-annotations", scenario, output=side)
    assert tree(events("old"), described) == tree(events("new"), described) != ""


@pytest.mark.parametrize("side", ["old", "new"])
def test_a_star_on_a_patterns_variable_gives_its_value_on_either_crate(built, side):
    record(built / f"{side}-patterns")
    assert [event["args"] for event in events() if event["kind"] == "task"] == [
        {"id": 5, "wide": 5, "odd": True, "sum": 12, "length": 3},
        {"area": 6, "first": 4, "text": "5"},
    ]


def test_todays_flags_reach_a_released_program(built):
    record(built / "old-annotations", "every-kind", flags=["--filter", "db", "--keep-last", "1M"])
    assert tree(events()) == "query\n  hit [mark]\n"
    assert "query" in rangemark("export", "trace", "--format", "folded", "-o", "-").stdout


@pytest.mark.parametrize("launcher", ["command", "variable"])
def test_both_crates_in_one_process_share_a_tree_a_pause_and_a_summary(built, launcher):
    if launcher == "command":
        done = record(built / "new-both")
    else:
        done = run(built / "new-both", env=RECORD | {"RANGEMARK": "summary"})
    assert len(list(Path("trace").glob("*.rmk"))) == 2
    assert tree(events()) == "main\n  old_library\n    old mark [mark]\n    new callback\n  old task [task]\n"
    assert sorted(re.findall(r"^(main|old_library) ", done.stderr, re.MULTILINE)) == ["main", "old_library"]
