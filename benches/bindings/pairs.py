"""Empty ranges in Python: pairs.py CASE COUNT. It prints their nanoseconds, with those of the loop."""

import sys
import timeit

SETUP = """
import nvtx, rangemark
def bare(x): pass
def items(count): yield from range(count)
traced, annotated = rangemark.traced(bare), nvtx.annotate("step")(bare)
plain_items, traced_items = items(10**9), rangemark.traced(items)(10**9)
"""
CASES = {
    "loop": "pass",
    "with": "with rangemark.range('step'): pass",
    "with, nvtx": "with nvtx.annotate('step'): pass",
    "arguments": "with rangemark.range('step', index=7, size=64): pass",
    "task": "with rangemark.task('step'): pass",
    "call": "bare(1)",
    "decorator": "traced(1)",
    "decorator, nvtx": "annotated(1)",
    "item": "next(plain_items)",
    "item, traced": "next(traced_items)",
}

timer = timeit.Timer(CASES[sys.argv[1]], SETUP)
timer.timeit(20_000)
print(round(timer.timeit(int(sys.argv[2])) * 1e9))
