"""`import rangemark`, in Python as it is built for Windows."""

import re
import shutil
from pathlib import Path

import pytest

from kit import CLIENTS, ROOT, events, report, tree
from kit.jobs import RECORD
from kit.wine import BUILT, COMMAND, python, wine


@pytest.fixture
def package():
    shutil.copytree(ROOT / "bindings/python/rangemark", "site/rangemark")
    shutil.copy(BUILT / "rangemark_python.dll", "site/rangemark/_native.pyd")
    return {"PYTHONPATH": Path("site")}


@pytest.mark.parametrize("env", [{}, RECORD], ids=["off", "recording"])
def test_traced_functions_behave_as_untraced_ones(package, env):
    source = CLIENTS / "python/behaviour.py"
    done = wine(*python("-X", "dev", "-W", "error", source), env=package | env)
    assert done.stdout.split() == re.findall(r"^def (test_\w+)", source.read_text(), re.MULTILINE)
    assert done.stderr == "" and (not env or report()["misuse"] == 0)


@pytest.mark.parametrize(
    "launcher", [[], [COMMAND, "record", "-o", "trace", "--"]], ids=["alone", "launched"]
)
def test_ours_and_nvtx_make_one_tree_and_one_summary(package, launcher):
    script = """if True:
        import nvtx, rangemark
        with rangemark.range("шаг", index=1), nvtx.annotate("inside"):
            rangemark.mark("here")"""
    env = package | {"RANGEMARK": "summary", "RANGEMARK_OUTPUT": "trace"}
    said = wine(*launcher, *python("-c", script), env=env).stderr
    assert len(re.findall("^шаг ", said, re.MULTILINE)) == 1
    assert tree(events()) == ("шаг\n  inside\n    here [mark]\n" if launcher else "шаг\n  here [mark]\n")
