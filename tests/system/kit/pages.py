"""The manual's pages, and the code in them."""

import re
from pathlib import Path

from kit.build import TARGET, example, program
from kit.tools import ROOT

README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]

SCRIPTS = {
    "bin/srun": 'while [[ $1 == -* ]]; do shift; done; SLURM_PROCID=0 SLURM_STEP_ID=0 exec "$@"',
    # It stands for a profiler that has heard what the program also recorded.
    "bin/rocprofv3": '"${@: -1}" && rangemark export "$RANGEMARK_OUTPUT" --format rocprof-json -o theirs/out',
    "bin/browser": "touch opened",
    "solver": """exec python -c 'import rangemark; rangemark.mark("MPI_Barrier")'""",
    "old/solver": 'exec "$(dirname "$0")/../counting" allocations 100',
    "new/solver": 'exec "$(dirname "$0")/../counting" allocations 100',
}


def fenced(page, language):
    """The text of each block that is fenced as this language."""
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def script_of(page):
    return "".join(fenced(page, "sh"))


def save_programs(page):
    """Those whose first line is a comment with their file's name."""
    for language in "python", "c", "fortran":
        for source in fenced(page, language):
            if named := re.match(r"(#|//|!) (\w+\.\w+)\n", source):
                Path(named[2]).write_text(source)


def furnish(page):
    """Puts what a page's commands name into the working folder, and gives the folder of stand-in tools."""
    save_programs(page)
    for name, line in SCRIPTS.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(f"#!/bin/bash\n{line}\n")
        Path(name).chmod(0o755)
    links = {"my-program": example("pipeline"), "counting": program("usage"), "target": TARGET.parent}
    links |= {file.name: file for file in (ROOT / "crates/export/examples").iterdir()}
    for name, target in links.items():
        Path(name).symlink_to(target)
    return Path("bin").absolute()
