"""Traces with made-up times, so that a test knows every figure exactly.

Each function but `synthesize` gives a list of steps, and takes such lists as its children. Keywords
other than `domain` and `source` become arguments.
"""

import itertools
import json
from pathlib import Path

from kit.build import program
from kit.process import run

_keys = itertools.count(1)


def _step(step, ns, name=None, kind=None, key=None, domain="app", source="rust", newer=0, **fields):
    about = {"name": name, "kind": kind, "domain": domain, "source": source}
    return {"step": step, "ns": ns, "key": key, "newer": newer, "fields": fields} | about


def span(name, start, end, *children, newer=0, **fields):
    """A range, unfinished if `end` is None. It ends with `newer` later ones still open."""
    ending = [] if end is None else [_step("end", end, newer=newer)]
    return [_step("begin", start, name, **fields), *itertools.chain(*children), *ending]


def call(name, start, end, *children, **fields):
    """A call of a GPU runtime."""
    return span(name, start, end, *children, **{"source": "level-zero", "domain": "level-zero"} | fields)


def mark(name, ns, **fields):
    return [_step("instant", ns, name, "mark", **fields)]


def counter(name, ns, value):
    return [_step("instant", ns, name, "counter", value=value)]


def task(name, start, end, *polls, kind="task", **fields):
    """A task, unfinished if `end` is None. Each poll is (start, end, *children)."""
    key = next(_keys)
    steps = [_step("open", start, name, kind, key, **fields)]
    steps += itertools.chain(*(span(name, *poll, task=key) for poll in polls))
    return steps + ([] if end is None else [_step("close", end, key=key)])


def work(kind, name, submitted, start, end, device="GPU 0", queue="queue 0", **fields):
    """A kernel, copy or device range."""
    key, fields = next(_keys), {"source": "level-zero", "domain": "level-zero"} | fields
    done = _step("close", max(start, end), key=key, start_=start, end_=end, device=device, queue=queue)
    return [_step("open", submitted, name, kind, key, **fields), done]


def synthesize(*events, threads=(), folder="trace", pid=100, rank=None, host="node", booted=10**18):
    """Writes one process. `events` are its main thread's; `threads` has a list of such for each other one.

    Times count from the host's boot, which was at the wall time `booted`, and start at 1 or later.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    steps = [sorted(itertools.chain(*thread), key=lambda step: step["ns"]) for thread in (events, *threads)]
    about = {"pid": pid, "rank": rank, "host": host, "booted": booted}
    run(
        program("synthesize"),
        input=json.dumps({"path": f"{folder}/{host}-{pid}.rmk", "threads": steps} | about),
    )
    return folder
