"""Recording with `--sample`, and reading the functions of each range."""

import functools
import tempfile

import pytest

from kit.build import cc
from kit.traces import rangemark, record, rows
from kit.vendors import roctx_flags

OUTSIDE = "(outside any range)"
REFINE = "mesh::refine(int)"


@functools.cache
def _refusal():
    with tempfile.TemporaryDirectory() as folder:
        return rangemark("record", "-q", "--sample", "-o", folder, "true").stderr


def need_perf_events():
    """Skips the test where running code cannot be sampled."""
    if _refusal():
        pytest.skip(_refusal())


def client(*flags, output=None):
    """tests/clients/sampling/program.cpp, optimised and without frame pointers."""
    return cc(
        "sampling/program.cpp", "-O2", "-g", "-fomit-frame-pointer", *flags, *roctx_flags(), output=output
    )


def sample(*argv, flags=(), hz=997, **options):
    """Records with samples into ./trace."""
    return record(*argv, flags=[f"--sample={hz}" if hz else "--sample", *flags], **options)


def sampled_rows(trace="trace", *flags):
    """The report's rows by name, with their functions by name."""
    found = rows(trace, "--functions", *flags)
    for row in found.values():
        row["functions"] = {function["name"]: function for function in row["functions"]}
    return found


def share(row, name, field="self_samples"):
    """The part of a row's samples that the function has."""
    return row["functions"].get(name, {field: 0})[field] / row["samples"]


def functions_text(trace="trace", *flags):
    return rangemark("report", trace, "--functions", *flags, env={"COLUMNS": 200}).stdout
