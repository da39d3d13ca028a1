"""Counting the instructions that a program runs."""

import re

from kit.process import run
from kit.tools import need


def instructions(program, case, env=None):
    """Per repetition, by callgrind."""

    def total(times):
        done = run(need("valgrind"), "--tool=callgrind", program, case, times, env=env)
        return int(re.search(r"Collected : (\d+)", done.stderr)[1])

    return round((total(30_000) - total(10_000)) / 20_000)
