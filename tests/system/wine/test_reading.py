"""The command gives on Windows what it gives on Linux, whichever of them recorded the trace."""

import filecmp
import json
import os
import re
import shutil
import tarfile
from pathlib import Path

import pytest

from kit import ROOT, events, example, need, rangemark, record, rocpd, samples
from kit.browser import browser_page
from kit.jobs import RECORD
from kit.synthetic import span, synthesize
from kit.viewer import keep_picture, serving
from kit.wine import COMMAND, PIPELINE, mingw, own_server, wine

READINGS = [
    "export trace --format jsonl -o -",
    "export trace --format folded -o -",
    "report trace",
    "report trace --format json",
    "report trace --format csv --by thread",
    "report trace --tree",
    "report trace --slowest *",
    "stacks trace",
    "diff trace trace --format json",
]


def unpack(name):
    with tarfile.open(ROOT / f"tests/fixtures/{name}.tar.xz") as archive:
        archive.extractall(filter="data")


TRACES = {
    "linux": lambda: record(example("pipeline")),
    "windows": lambda: wine(PIPELINE, env=RECORD),
    "release-1": lambda: unpack("format-1"),
    "every-kind": samples.everything,
}


def assert_same_output(words):
    on_linux, on_windows = rangemark(*words.split()), wine(COMMAND, *words.split())
    assert on_linux.stdout and lines(on_windows) == lines(on_linux), words


def lines(done):
    """Rows come in the order in which the reader's threads finish."""
    return sorted(done.stdout.splitlines())


@pytest.mark.parametrize("trace", TRACES)
def test_each_reading_is_the_same(trace):
    TRACES[trace]()
    for words in READINGS:
        assert_same_output(words)


def test_the_trace_that_the_script_leaves_is_the_same():
    shutil.copytree(os.environ["RANGEMARK_TEST_WINDOWS_TRACE"], "trace")
    assert sum(event["name"] == "count_words" for event in events()) == 120
    assert_same_output(READINGS[0])


def test_a_gpus_account_and_samples_are_the_same():
    unpack("cuda-h200")
    assert_same_output("report trace --gpu")
    record(example("why"), flags=["--sample"], output="sampled")
    assert_same_output("report sampled --functions")


@pytest.mark.parametrize("kind", ["perfetto", "chrome", "parquet", "otf2", "rocprof-csv", "rocprof-json"])
def test_each_exported_file_is_the_same(kind):
    # With several threads, the order of a file's parts varies.
    synthesize(
        *(
            span("шаг", at, at + 900, span("load", at, at + 99, source="roctx"))
            for at in range(1, 600_000, 1000)
        )
    )
    rangemark("export", "trace", "--format", kind, "-o", "linux/")
    wine(COMMAND, "export", "trace", "--format", kind, "-o", "окна 漢\\")
    # OTF2's anchor file has a random id.
    files = [file.relative_to("linux") for file in Path("linux").rglob("*.*") if file.suffix != ".otf2"]
    assert files and filecmp.cmpfiles("linux", "окна 漢", files, shallow=False)[1:] == ([], [])


def test_a_file_is_kept_unless_it_is_to_be_replaced():
    samples.everything()
    for flags in [], [], ["--force"]:
        said = wine(COMMAND, "export", "trace", "-o", "out.jsonl", *flags).stderr
    assert sorted(file.name for file in Path().iterdir()) == ["out.jsonl", "out_v2.jsonl", "trace"]
    assert re.search(r"wrote Z:\\.*out.jsonl", said)
    wine(COMMAND, "export", "trace", "--format", "jsonl", "-o", "NUL")


def test_an_import_is_the_same():
    rocpd.sample("run 漢.db")
    rangemark("import", "run 漢.db", "-o", "linux")
    wine(COMMAND, "import", "run 漢.db", "-o", "trace")
    assert events() == events("linux") != []


def test_a_plugin_is_a_dll():
    samples.everything()
    Path("rangemark_plugin.h").write_text(wine(COMMAND, "export", "--plugin-header").stdout)
    plugin = mingw("plugin.dll", "export/plugin.c", "-I.", "-Wl,--exclude-all-symbols")
    lines = wine(COMMAND, "export", "trace", "--plugin", plugin).stdout.splitlines()
    assert len(lines) >= len(events()) > 0 and json.loads(lines[0])["name"]


def test_the_viewer_and_the_report_show_in_a_browser():
    record(example("pipeline"))
    wine(COMMAND, "report", "trace", "-o", "report.html")
    with (
        browser_page() as page,
        own_server() as env,
        serving(need("wine"), COMMAND, "view", "trace", "--no-open", **env) as url,
    ):
        for name, address in ("view", url), ("report", Path("report.html").absolute().as_uri()):
            page.goto(address)
            page.get_by_text("count_words").first.wait_for()
            assert page.is_hidden("#error")
            keep_picture(page, f"windows-{name}")
