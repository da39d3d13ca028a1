"""Range and task annotations that reach VTune, rocprofv3, Nsight, or a trace that survives a kill.

    import rangemark

    @rangemark.traced
    def load(path): ...

    with rangemark.range("step", index=i):
        load(path)

They do nothing until a profiler is attached, or a trace is asked for: RANGEMARK=summary python train.py
"""

import os
import sys

# The wheel also serves these interpreters, with the command alone.
if sys.hexversion < 0x030A0000 or sys.implementation.name != "cpython" or "free-threading" in sys.version:
    raise ImportError("the rangemark module needs CPython 3.10 or later, built with the GIL")

from ._annotations import Domain, counter, enabled, mark, pause, resume, snapshot, task
from ._annotations import range as range
from ._native import Range
from ._tasks import Link, Task, link
from ._traced import traced

# `range` is left out, or `import *` would hide the built-in one.
__all__ = [
    "Domain",
    "Link",
    "Range",
    "Task",
    "counter",
    "enabled",
    "link",
    "mark",
    "pause",
    "resume",
    "snapshot",
    "task",
    "traced",
]

# This starts the trace, so that the summary at exit covers workers forked before the first annotation.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=enabled)
