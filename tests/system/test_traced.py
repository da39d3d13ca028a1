"""`#[traced]` changes nothing but the trace. Each program is built with and without it, and compared."""

import functools
import json
import os
import re
import shutil
from pathlib import Path

import pytest

import traced_shapes
from kit import CLIENTS, ROOT, events, need, run, tree

RECORD = {"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"}
# Set another to explore.
SEED = int(os.environ.get("RANGEMARK_TEST_SEED", 1))
LINTS = ["unused", "let_underscore", "rust_2018_idioms", "unused_qualifications", "clippy::pedantic"]


def libraries(names, *cargo_arguments):
    """Runs cargo, and returns the compiler's flags for using the named crates."""
    built = run("cargo", *cargo_arguments, "--message-format=json", cwd=ROOT, timeout=1800)
    flags = []
    for message in map(json.loads, built.stdout.splitlines()):
        if message["reason"] == "compiler-artifact" and message["target"]["name"] in names:
            library = Path(message["filenames"][0])
            flags += ["--extern", f"{message['target']['name']}={library}", "-L", library.parent]
        elif message["reason"] == "build-script-executed":
            flags += [f"-L{path}" for path in message["linked_paths"]]
    return flags


@functools.cache
def dependencies(disabled):
    """With the `disabled` feature, programs are only checked."""
    build = ["build", "-p", "rangemark-test-runtimes", "--bin", "on_tokio"]
    if not disabled:
        return libraries(["async_trait", "rangemark"], *build)
    check = ["check", "-p", "rangemark", "--no-default-features", "--features=macros,disabled"]
    return ["--emit=metadata", *libraries(["async_trait"], *build), *libraries(["rangemark"], *check)]


def build(source, edition, variant, disabled):
    """Builds ./bare or ./traced under Clippy. Returns each warning's text, by its lint and where it ends."""
    flags = [
        f"--edition={edition}",
        f"--cfg={variant}",
        "--error-format=json",
        "-o",
        Path(variant).absolute(),
    ]
    flags += [f"-W{lint}" for lint in LINTS]
    # From the checkout, so that its toolchain applies.
    done = run(
        need("clippy-driver"), Path(source).absolute(), *flags, *dependencies(disabled), cwd=ROOT, status=None
    )
    messages = [json.loads(line) for line in done.stderr.splitlines()]
    assert done.returncode == 0, "".join(m["rendered"] for m in messages if m["level"] == "error")[:9000]
    return {
        (message["code"]["code"], span["line_end"], span["column_end"]): message["rendered"]
        for message in messages
        for span in message["spans"]
        if message["code"] and span["is_primary"]
    }


def build_both(source, edition, disabled=False):
    """Checks that the attribute adds no warning and hides none of rustc's. Returns the lints that fired."""
    bare, traced = (build(source, edition, variant, disabled) for variant in ("bare", "traced"))
    added = [traced[key] for key in traced if key not in bare]
    hidden = [bare[key] for key in bare if key not in traced and not key[0].startswith("clippy::")]
    assert not added, "".join(added[:9])
    assert not hidden, "".join(hidden[:9])
    return {lint for lint, _, _ in traced}


@pytest.mark.parametrize("edition", [2021, 2024])
def test_generated_functions_behave_the_same(edition):
    source, shapes = traced_shapes.program(SEED * 10_000 + edition, edition, count=200)
    Path("shapes.rs").write_text(source)
    shutil.copy(CLIENTS / "traced/support.rs", ".")
    lints = build_both("shapes.rs", edition)
    assert {"unused_variables", "unused_mut", "unfulfilled_lint_expectations"} <= lints

    expected = run("./bare").stdout.splitlines()
    for env in None, RECORD:
        for shape, bare, traced in zip(
            shapes, expected, run("./traced", env=env).stdout.splitlines(), strict=True
        ):
            assert traced == bare, shape.source

    table = events()
    assert not any(event["unfinished"] for event in table)
    recorded = {(e["name"], e["kind"], frozenset(e["args"] or ())) for e in table if not e["task"]}
    assert recorded == {(shape.name, shape.kind, frozenset(shape.arguments)) for shape in shapes}


def calls(table):
    """The ranges and tasks without the polls, as text."""
    lines = []
    for event in table:
        if event["kind"] != "mark" and not event["task"]:
            arguments = "".join(f" {key}={value}" for key, value in (event["args"] or {}).items())
            lines.append(f"{event['kind']} {event['domain']}/{event['name']}{arguments}")
    return lines


@pytest.mark.parametrize("edition", [2021, 2024])
def test_awkward_functions_are_traced(edition):
    source = CLIENTS / "traced/awkward.rs"
    assert build_both(source, edition) == set()
    run("./bare")
    run("./traced", env=RECORD)
    table = events()
    assert calls(table) == re.findall(r"// => (.*)", source.read_text())

    polled = {event["task"] for event in table}
    assert [e["name"] for e in table if e["kind"] == "task" and e["id"] not in polled] == ["trimmer", "route"]
    assert "\nsteps [task]\nsteps\n  before [mark]\nsteps\n  after [mark]\n" in tree(table)


def test_awkward_functions_compile_when_disabled():
    assert build_both(CLIENTS / "traced/awkward.rs", 2021, disabled=True) == set()
