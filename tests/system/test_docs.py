"""The manual's commands run, and its links lead somewhere.

A block fenced as `sh` runs, after those before it on its page, with the example as ./my-program.
"""

import os
import re
import sys
from pathlib import Path

import pytest

from kit import ROOT, command, example, run
from kit.bindings import c_program, fortran_program, package
from kit.pages import PAGES, README, fenced


@pytest.mark.parametrize("page", [page for page in PAGES if fenced(page, "sh")], ids=lambda page: page.name)
def test_the_commands_on_a_page(page):
    Path("my-program").symlink_to(example("pipeline"))
    env = {"PATH": f"{command().parent}:{os.environ['PATH']}", "CHECKOUT": ROOT}
    done = run("bash", "-euo", "pipefail", "-c", "".join(fenced(page, "sh")), env=env)
    assert done.stdout or done.stderr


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
        assert page == README or f"](docs/{page.name})" in README.read_text()
