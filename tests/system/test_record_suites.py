"""A whole test run under `record` gives one trace and one summary."""

import os
import shutil
from pathlib import Path

import pytest

from kit import ROOT, need, rangemark, rows
from kit.pages import fenced

MANIFEST = f"""
[package]
name = "suite"
edition = "2024"
[dependencies]
rangemark = {{ path = "{ROOT}", default-features = false, features = ["record"] }}
[workspace]
[profile.dev]
debug = false
"""
LIBRARY = """
/// ```
/// suite::work();
/// ```
pub fn work() { rangemark::scope!("work"); }
#[test] fn first() { work() }
#[test] fn second() { work() }
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    files = {
        "Cargo.toml": MANIFEST,
        "src/lib.rs": LIBRARY,
        "tests/more.rs": "#[test] fn third() { suite::work() }",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    shutil.copy(ROOT / "Cargo.lock", folder)
    return folder


@pytest.mark.parametrize("runner, calls", [("test", 4), ("nextest run", 3)])
def test_one_trace_and_one_summary(project, runner, calls):
    if "nextest" in runner:
        need("cargo-nextest")
    assert f"rangemark record -- cargo {runner}\n" in fenced(ROOT / "docs/recording.md", "console")[0]
    line = ["cargo", *runner.split(), "--manifest-path", project / "Cargo.toml"]
    done = rangemark(
        "record", "--", *line, env={"RANGEMARK": "summary", "CARGO_TARGET_DIR": project / "target"}
    )
    [trace] = Path("rangemark-out").glob("cargo-*")
    assert rows(trace)["work"]["calls"] == calls and len(os.listdir("rangemark-out")) == 2
    assert (done.stdout + done.stderr).count(" p99 ") == 1 and done.stderr.count("rangemark: ") == 1
    assert not list(project.rglob("rangemark-out"))
