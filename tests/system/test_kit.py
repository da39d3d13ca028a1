"""The kit's own checks must be able to fail."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from kit import ROOT, perfetto, perfetto_slices, run


def chrome_trace(*slices):
    table = [{"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": ts, "dur": dur} for name, ts, dur in slices]
    Path("trace.json").write_text(json.dumps(table))
    return "trace.json"


def test_perfetto_rows_keep_types_and_text():
    name = 'a "b",\n\nc'
    slices, nothing = perfetto(chrome_trace((name, 1, 2)), "select name, dur from slice", "select null as n")
    assert (slices, nothing) == ([{"name": name, "dur": 2000}], [{"n": None}])


def test_a_slice_that_perfetto_drops_fails_the_test():
    with pytest.raises(AssertionError, match="Perfetto had problems"):
        perfetto_slices(chrome_trace(("a", 10, 20), ("b", 20, 20)))


@pytest.mark.parametrize(
    "ci, status, said", [(None, 0, "1 CHECKS WERE LEFT OUT"), ("true", 1, "CI skips nothing")]
)
def test_a_missing_tool_is_loud_and_fails_ci(ci, status, said):
    shutil.copy(ROOT / "tests/system/conftest.py", ".")
    Path("test_it.py").write_text("import kit\ndef test_it(): kit.need('no-such-tool')\n")
    done = run(
        sys.executable, "-m", "pytest", env={"CI": ci, "PYTHONPATH": ROOT / "tests/system"}, status=status
    )
    assert said in done.stdout and "no-such-tool is not installed" in done.stdout
