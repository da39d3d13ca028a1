"""Programs that are recorded with no launcher, and looked at while they run."""

import contextlib
import json
import subprocess
import time

from kit.build import cc, collector
from kit.process import clean_env
from kit.traces import rangemark, report

RECORD = {"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace", "RANGEMARK_LOG": "warn"}
USUAL_STATUS = 5


def host():
    """A C program that prints how many ranges it made, and ends with USUAL_STATUS."""
    return cc("hardening/host.c", collector())


def accounted(done, trace="trace"):
    """Checks that recorded + lost = emitted, and gives the report."""
    found = report(trace)
    assert sum(row["calls"] + row["unfinished"] for row in found["rows"]) + found["lost"] == int(done.stdout)
    assert not any("damaged" in note or "misuse" in note for note in found["notes"])
    return found


@contextlib.contextmanager
def started(*argv, stderr=None, **env):
    """A running program with pipes for stdin and stdout, which is killed afterwards."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    with subprocess.Popen([str(word) for word in argv], env=clean_env(**env), bufsize=0, **pipes) as job:
        try:
            yield job
        finally:
            job.kill()


def all_stacks(trace="trace"):
    """What `rangemark stacks` says of each process."""
    return json.loads(rangemark("stacks", trace, "--format", "json").stdout)["processes"]


def tell(job, *lines):
    """Has tests/programs' `obey` do these things, and waits until it has."""
    for line in lines:
        job.stdin.write(f"{line}\n".encode())
        assert job.stdout.readline(), f"it died of: {line}"


def eventually(look, seconds=60):
    """The first true result of `look`."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return found
