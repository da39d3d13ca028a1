"""The manual's commands run, and its links lead somewhere.

A block fenced as `sh` runs after those before it on its page, beside the programs that the page shows and
those that `furnish` adds. The few that are fenced as `console` need more, and each has a test of its own.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from kit import ROOT, command, rangemark, run
from kit.bindings import c_program, fortran_program, package
from kit.pages import PAGES, README, fenced, furnish, script_of

# `view` serves until it is interrupted. The examples are built in the checkout.
PRELUDE = """
rangemark() {
    [[ $1 == view ]] || { command rangemark "$@"; return; }
    rm -f opened
    BROWSER=browser command rangemark "$@" &
    until [[ -e opened ]]; do kill -0 $!; sleep 0.1; done
    kill $!
}
cargo() { (cd "$CHECKOUT" && command cargo "$@"); }
"""
# What the pages say that their commands show.
SHOWN = {
    "slow-function.md": [r"^allocate +4 .* 1,600,000$", r"^sleep: \d+ samples"],
    "slow-request.md": [r"^request: "],
    "idle-gpu.md": [r"no kernels or copies|^idle during"],
    "hung-job.md": [r"^ +wait for the cache ", r"^ +wait for the index "],
    "python.md": [r"^step +100 "],
    "c-and-fortran.md": [r"^solve +100 (?s:.*)^step +100 "],
    "other-languages.md": [r"^aten::addmm "],
}
STARTS_A_COMMAND = r"^(\$ |[A-Z_]+=|(rangemark|cargo|python|cc|srun|pip) [^(]|scripts/|benches/)"


@pytest.mark.parametrize("page", [page for page in PAGES if fenced(page, "sh")], ids=lambda page: page.name)
def test_the_commands_on_a_page(page):
    path = [furnish(page), command().parent, Path(sys.executable).parent, os.environ["PATH"]]
    env = package() | {"PATH": ":".join(map(str, path)), "CHECKOUT": ROOT}
    done = run("bash", "-euo", "pipefail", "-c", PRELUDE + script_of(page), env=env, timeout=1800)
    for pattern in SHOWN.get(page.name, [r"\w"]):
        assert re.search(pattern, done.stdout + done.stderr, re.MULTILINE), done.stdout + done.stderr


def test_no_command_stands_where_no_test_runs_it():
    # test_install.py builds the README's program, and runs it as the line above its table does.
    for page in PAGES[1:]:
        assert not re.search(STARTS_A_COMMAND, "".join(fenced(page, "text")), re.MULTILINE), page
    # test_record_suites.py runs those of recording.md.
    assert [page.name for page in PAGES if fenced(page, "console")] == [
        "README.md",
        "platforms.md",
        "recording.md",
    ]
    [checks] = fenced(ROOT / "docs/platforms.md", "console")
    assert checks in (ROOT / ".ci/run").read_text()


def test_the_commands_and_options_in_the_running_text_exist():
    verbs = re.findall(r"^  (\w+)  ", rangemark("--help").stdout, re.MULTILINE)
    helps = {verb: rangemark("help", verb).stdout for verb in verbs}
    found = 0
    for page in PAGES:
        prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
        for words in (code.partition(" -- ")[0].split() for code in re.findall(r"`([^`]+)`", prose)):
            is_ours = words[0] == "rangemark" and len(words) > 1
            verb, *rest = words[is_ours:]
            assert verb in helps or not is_ours, (page.name, words)
            # These two are also the names of the tools that they stand in for.
            if verb in helps and (is_ours or verb not in ("rocprofv3", "unitrace")):
                for option in re.findall(r"(?<!\S)--[\w-]+", " ".join(rest)):
                    assert re.search(rf"{option}\b", helps[verb]), (page.name, words)
                    found += 1
    assert found > 30


def test_the_readmes_first_command_prints_the_examples_table():
    first, second = fenced(README, "console")[0].splitlines()
    done = run("sh", "-c", first, cwd=ROOT, env={"RANGEMARK_OUTPUT": Path("trace").absolute()}, timeout=1800)
    assert re.search(
        r"^name +domain +calls +total +cpu +self +mean +p50 +p99 +max$", done.stderr, re.MULTILINE
    )
    assert re.search(r"^count_words +app +120 ", done.stderr, re.MULTILINE)
    assert second in (ROOT / ".ci/run").read_text().splitlines()


@pytest.mark.parametrize(
    ("page", "language"), [("python", "python"), ("c-and-fortran", "c"), ("c-and-fortran", "fortran")]
)
def test_the_programs_on_a_page(page, language):
    sources = fenced(ROOT / f"docs/{page}.md", language)
    for number, source in enumerate(sources):
        file = (
            Path(f"example{number}")
            .absolute()
            .with_suffix({"python": ".py", "c": ".c", "fortran": ".f90"}[language])
        )
        file.write_text(source)
        if language == "python":
            argv = [sys.executable, file]
        else:
            argv = [c_program(sources=[file]) if language == "c" else fortran_program(source=file)]
        summary = run(*argv, env=package() | {"RANGEMARK": "summary"}).stderr
        assert re.search(r"^(step +100|network +2) ", summary, re.MULTILINE), summary
    assert sources


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                f"{page.name}: {file}#{anchor}"
            )
        assert page == README or f"]({page.relative_to(ROOT)})" in README.read_text()
