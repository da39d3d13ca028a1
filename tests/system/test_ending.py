"""Whatever becomes of the summary or the Perfetto file, the program ends as it does unrecorded."""

import contextlib
import fcntl
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from kit import cc, clean_env, collector, command, events, need, program, report, rows, run
from kit.vendors import under_valgrind

AT_EXIT = {"RANGEMARK_OUTPUT": "trace", "RANGEMARK_LOG": "warn"}
LIMITED = ["sh", "-c", 'ulimit -v 250000; ulimit -c unlimited; exec "$@"', "sh"]
ADVICE = "`rangemark report` can read the trace"
OUTPUTS = {"summary": "summary", "perfetto": "Perfetto file"}


def as_unrecorded(argv, prefix=(), launcher=(), **env):
    """Runs a program unrecorded and then recorded, and gives the second run if both end alike."""
    plain = run(*prefix, *argv, status=7)
    done = run(*prefix, *launcher, *argv, env=AT_EXIT | env, status=7)
    assert done.stdout == plain.stdout == "done\n"
    return done


def leftovers():
    return [file for file in Path().rglob("*") if re.match(r"(vg)?core\b|.*\.partial$", file.name)]


@pytest.mark.parametrize("case", [("tasks", 500_000), ("names", 250_000)], ids=["tasks", "names"])
@pytest.mark.parametrize("how", ["summary", "perfetto", "record"])
def test_a_large_trace_under_a_limit_on_address_space(case, how):
    argv = [program("ending"), *case]
    if how == "record":
        done = as_unrecorded(argv, LIMITED, [command(), "record", "--"])
    else:
        done = as_unrecorded(argv, LIMITED, RANGEMARK=how)
    if done.stderr.startswith("rangemark: no "):
        [line] = done.stderr.splitlines()
        assert "out of memory" in line and ADVICE in line
    elif how == "perfetto":
        assert list(Path("trace").glob("*.pftrace"))
    else:
        assert re.search(r"name\b.*calls", done.stderr)
    assert leftovers() == []


@pytest.mark.linux_backend
@pytest.mark.parametrize("mode", OUTPUTS)
def test_work_at_exit_keeps_to_its_budget(mode):
    done = as_unrecorded([program("ending"), "greedy"], RANGEMARK=mode)
    why = "out of memory (work at exit may use 128 MiB)"
    assert done.stderr == f"rangemark: no {OUTPUTS[mode]}: {why}; {ADVICE}\n"
    assert rows()["work"]["calls"] == 1


@pytest.mark.linux_backend
def test_the_program_sees_no_child():
    done = as_unrecorded([program("ending"), "watching"], RANGEMARK="summary,perfetto")
    assert re.search(r"^work\b", done.stderr, re.MULTILINE) and list(Path("trace").glob("*.pftrace"))


@pytest.mark.linux_backend
def test_a_crash_midway_reaches_no_handler_and_leaves_no_file():
    done = as_unrecorded([program("ending"), "watching-a-failure"], LIMITED, RANGEMARK="perfetto")
    [line] = done.stderr.splitlines()
    assert line.startswith("rangemark: no Perfetto file: out of memory")
    assert leftovers() == [] and not list(Path("trace").glob("*.pftrace"))


def test_an_allocator_that_was_locked_at_the_clone_is_tried_again():
    done = as_unrecorded([program("ending"), "locked-once"], RANGEMARK="summary")
    assert re.search(r"^work\b", done.stderr, re.MULTILINE)


def test_an_allocator_that_stays_locked_does_not_hang_the_exit():
    done = as_unrecorded([program("ending"), "locked"], RANGEMARK="summary")
    assert done.stderr == f"rangemark: no summary: another thread holds the allocator's lock; {ADVICE}\n"


@pytest.mark.linux_backend
def test_the_child_does_not_outlive_a_killed_program():
    env = clean_env(**AT_EXIT, RANGEMARK="summary")
    with subprocess.Popen([program("ending"), "child-waits"], env=env, stdout=subprocess.PIPE) as host:
        assert host.stdout.readline() == b"done\n"
        child = os.pidfd_open(int(host.stdout.readline()))
        host.kill()
        has_ended = select.select([child], [], [], 60)[0]
        if not has_ended:
            signal.pidfd_send_signal(child, signal.SIGKILL)
        assert has_ended


def test_an_annotated_allocator_adds_no_process_to_the_trace():
    env = AT_EXIT | {"RANGEMARK": "summary,perfetto", "IN_ALLOCATOR": 1}
    done = run(program("awkward"), "destructor", env=env)
    assert re.search(r"^alloc\b", done.stderr, re.MULTILINE) and "rangemark:" not in done.stderr
    assert len({event["pid"] for event in events()}) == 1
    assert len(list(Path("trace").iterdir())) == 3, "a trace file, its control page and the Perfetto file"


def test_the_summary_under_valgrind():
    argv = under_valgrind(cc("hardening/host.c", collector()), "brief")
    done = run(*argv, env=AT_EXIT | {"RANGEMARK": "summary"}, status=5)
    assert re.search(r"^work\b", done.stderr, re.MULTILINE) and "rangemark:" not in done.stderr


@pytest.mark.parametrize(
    ("launcher", "missing"),
    [
        (["record", "--"], "summary"),
        (["rocprofv3", "--marker-trace", "--"], "output"),
        (["unitrace"], "output"),
    ],
    ids=["record", "rocprofv3", "unitrace"],
)
def test_the_command_runs_out_of_memory_after_the_program(launcher, missing):
    """The program gives its parent a limit that is long since passed, so the parent's heap cannot grow."""
    script = '"$@"; status=$?; "$0" --pid $PPID --data=4096; exit $status'
    argv = ["sh", "-c", script, need("prlimit"), program("ending"), "tasks", 50_000]
    done = run(command(), *launcher, *argv, status=7)
    [line] = done.stderr.splitlines()
    start = f"rangemark: no {missing}: out of memory; {ADVICE} in "
    assert done.stdout == "done\n" and line.startswith(start)
    assert report(line.removeprefix(start))["lost"] == 0
    assert leftovers() == []


def test_record_cannot_write_its_summary_past_a_limit_on_file_size():
    script = '"$@"; status=$?; "$0" --pid $PPID --fsize=2000; head -c 3000 /dev/zero >&2; exit $status'
    argv = ["sh", "-c", script, need("prlimit"), program("ending"), "names", 1]
    done = run("sh", "-c", 'exec "$@" 2>log', "sh", command(), "record", "--", *argv, status=7)
    assert done.stdout == "done\n"


def children(parent):
    found = set()
    for status in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent}\n" in status.read_text():
                found.add(int(status.parent.name))
    return found


def test_record_outlives_a_summary_that_is_killed():
    """A full stderr holds the summary until it is killed, as the OOM killer would."""
    reader, writer = os.pipe()
    filler = os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    argv = [command(), "record", "--", "sh", "-c", "echo $$; exit 7"]
    with subprocess.Popen(argv, env=clean_env(), stdout=subprocess.PIPE, stderr=writer) as launcher:
        os.close(writer)
        shell = int(launcher.stdout.readline())
        while not (found := children(launcher.pid) - {shell}):
            time.sleep(0.01)
        os.kill(found.pop(), signal.SIGKILL)
        while children(launcher.pid):
            time.sleep(0.01)
        with open(reader) as stderr:
            [line] = stderr.read()[filler:].splitlines()
    assert launcher.returncode == 7 and "SIGKILL" in line and ADVICE in line
