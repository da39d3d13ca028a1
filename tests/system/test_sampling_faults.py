"""Sampling where it is refused, killed, stopped or short of room, and its files when they are damaged."""

import errno
import os
import random
import re
import shutil
import signal
import tempfile
import time
from pathlib import Path

import pytest

from kit import cc, command, need, need_root, rangemark, report, run
from kit.jobs import started
from kit.sampling import (
    OUTSIDE,
    REFINE,
    client,
    functions_text,
    need_perf_events,
    sample,
    sampled_rows,
    share,
)

QUIETLY = "record", "-q", "--sample=997", "-o", "trace", "--"


@pytest.fixture
def as_nobody(monkeypatch):
    """What runs the command as an ordinary user, in a folder that such a user can reach."""
    need_root()
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, 65534, 65534)
        monkeypatch.chdir(folder)
        own = "env", f"HOME={folder}", f"XDG_CACHE_HOME={folder}/cache", shutil.copy(command(), folder)
        yield need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", *own


def refusing(error):
    return cc("sampling/refuse.c"), "perf_event_open", error


def assert_all_remains_that_needs_no_perf_event(refusal):
    found = sampled_rows()
    assert share(found["receive"], "waits()", "waiting_samples") > 0.9
    assert found["receive"]["cpu_ns"] < found["receive"]["total_ns"] / 20
    assert share(found[OUTSIDE], "[no stack]") > 0.8
    assert re.search(r"^\d+ replier +\d+ +(100|9\d)\.\d%", functions_text(), re.MULTILINE)
    assert refusal.strip().removeprefix("rangemark: ") in report("trace", "--functions")["notes"]


def test_an_ordinary_user_gets_both_kinds_of_stack(as_nobody):
    need_perf_events()
    assert run(*as_nobody, *QUIETLY, client(), "waits").stderr == ""
    found = sampled_rows()
    assert share(found["receive"], "waits()", "waiting_samples") > 0.9 and share(found[OUTSIDE], REFINE) > 0.5


def test_time_in_the_kernel_is_sampled_for_root_and_a_remainder_for_others(as_nobody):
    need_perf_events()
    sample(client(), "faults", output="root")
    assert share(sampled_rows("root")["faults"], "[kernel]") > 0.9
    assert re.search(r"% in .*mmap.*, from faults\(\)", functions_text("root"))
    run(*as_nobody, *QUIETLY, "./program", "faults")
    is_allowed = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2
    assert ("probably spent in the kernel" in functions_text()) != is_allowed


def test_a_container_that_denies_the_call_gets_one_line(as_nobody):
    done = run(*refusing(errno.EPERM), *as_nobody, *QUIETLY, client(), "waits")
    assert re.fullmatch(
        r"rangemark: running code is not sampled: a seccomp .*--cap-add PERFMON.*\n", done.stderr
    )
    assert_all_remains_that_needs_no_perf_event(done.stderr)
    assert (
        "--cap-add PERFMON"
        in run(*refusing(errno.EPERM), command(), "doctor", "--section", "Sampling").stdout
    )


def test_a_paranoid_kernel_gets_one_line(as_nobody):
    """Only Debian's and Ubuntu's kernels know the level, so it and their error are put in place."""
    Path("level").write_text("3\n")
    mount = 'mount --bind level /proc/sys/kernel/perf_event_paranoid && exec "$@"'
    paranoid = need("unshare"), "--mount", "sh", "-c", mount, "sh", *refusing(errno.EACCES)
    done = run(*paranoid, *as_nobody, *QUIETLY, client(), "waits")
    assert re.fullmatch(r"rangemark: .* is 3, .*`sudo sysctl kernel.perf_event_paranoid=2` .*\n", done.stderr)
    assert_all_remains_that_needs_no_perf_event(done.stderr)


def test_without_perf_events_children_and_their_execs_are_followed():
    script = f"sleep 0.1; (sleep 0.1; exec {client()} waits); true"
    done = run(*refusing(errno.EPERM), command(), "record", "--sample=997", "-o", "trace", "sh", "-c", script)
    assert done.stderr.count("running code is not sampled") == 1
    assert share(sampled_rows()["receive"], "waits()", "waiting_samples") > 0.9
    quiet = run(
        *refusing(errno.EPERM), command(), "record", "-q", "--sample", "true", env={"RANGEMARK_LOG": "quiet"}
    )
    assert quiet.stderr == ""


def test_a_program_that_hides_its_memory_gets_one_line(as_nobody):
    need_perf_events()
    done = run(*as_nobody, *QUIETLY, client(), "private_memory")
    assert re.fullmatch(r'rangemark: waiting threads of "program" are not sampled: .*dumpable\n', done.stderr)


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("victim", ["program", "launcher"])
def test_a_hung_program_that_is_killed_shows_where_it_hung(victim):
    need_perf_events()
    with started(command(), *QUIETLY, client(), "hangs") as job:
        job.stdout.readline()
        namer, program = children(job.pid)
        wait_until(lambda: sampled_rows()["stuck"]["samples"] > 300)
        os.kill(program if victim == "program" else job.pid, signal.SIGKILL)
        assert job.wait() == -signal.SIGKILL
        wait_until(lambda: has_ended(namer))
    found = sampled_rows()
    assert share(found["before"], REFINE) > 0.5
    assert (
        found["stuck"]["unfinished"] == 1 and share(found["stuck"], "await_reply()", "waiting_samples") > 0.9
    )
    assert (
        "\nstuck;main;hangs();await_reply();"
        in rangemark("export", "trace", "-f", "folded", "-o", "-").stdout
    )


def test_the_death_of_the_namer_costs_only_names():
    need_perf_events()
    with started(command(), *QUIETLY, "sh", "-c", f"echo; read x; {client()} hot 200; exit 7") as job:
        job.stdout.readline()
        os.kill(children(job.pid)[0], signal.SIGKILL)
        job.stdin.write(b"\n")
        assert job.wait() == 7
    assert share(sampled_rows()["solve"], "[no name]") > 0.9
    assert "some sampled code has no name" in functions_text()


def test_samples_that_come_while_the_launcher_is_stopped_are_counted():
    need_perf_events()
    with started(command(), *QUIETLY, "sh", "-c", f"echo; read x; {client()} hot 1500; echo") as job:
        job.stdout.readline()
        job.send_signal(signal.SIGSTOP)
        job.stdin.write(b"\n")
        job.stdout.readline()
        job.send_signal(signal.SIGCONT)
        assert job.wait() == 0
    found = report("trace", "--functions")
    assert found["lost_samples"] + sampled_rows()["solve"]["samples"] == pytest.approx(1500, rel=0.25)
    assert any(re.match(r"[\d,]+ samples lost", note) for note in found["notes"])


def size_of_samples():
    return sum(file.stat().st_size for file in Path("trace").glob("*.samples"))


def test_samples_past_the_size_limit_are_counted():
    need_perf_events()
    done = sample(client(), "branches", 1000, flags=["--max-size", "128K"])
    assert done.stderr.count("sampling stopped: the samples have reached the size limit") == 1
    found = report("trace", "--functions")
    assert size_of_samples() < 200 << 10
    assert found["lost_samples"] + sum(row["samples"] for row in found["rows"]) == pytest.approx(
        1000, rel=0.25
    )


def test_a_flight_recorder_keeps_the_newest_samples():
    need_perf_events()
    sample("sh", "-c", f"{client()} branches 1500; ./program hot 100", flags=["--keep-last", "256K"])
    found = sampled_rows()
    assert size_of_samples() < 320 << 10 and 100 < found["branch"]["samples"] < 700
    assert "dropped the oldest samples" in functions_text() and "probably" not in functions_text()
    assert share(found["branch"], REFINE) > 0.9 and share(found["solve"], REFINE) > 0.5


def test_a_limit_on_file_size_does_not_end_the_launcher():
    need_perf_events()
    script = f"ulimit -f 200; exec {command()} record -q --sample=997 -o trace {client()} branches 600"
    sample("true", output="unpacked")
    assert "sampling stopped: File too large" in run("sh", "-c", script).stderr
    assert "cut or damaged" in functions_text()


def test_very_many_threads_are_all_sampled_within_the_limit_on_descriptors():
    script = f"ulimit -Sn 256; exec {command()} record -q --sample -o trace {client()} crowd 1000 2000"
    run("sh", "-c", script)
    assert re.search(r"^program \(1,001 threads\) ", functions_text(), re.MULTILINE)
    assert sampled_rows()[OUTSIDE]["waiting_samples"] == pytest.approx(1000 * 2 * 199, rel=0.5)


def test_a_damaged_file_gives_what_comes_before_and_a_note():
    sample(client(), "waits")
    whole = sum(row["samples"] for row in sampled_rows().values())
    generator = random.Random(1)
    for file in *Path("trace").glob("*.samples"), *Path("trace").glob("*.symbols"):
        intact = file.read_bytes()
        for place in 0, *generator.sample(range(len(intact)), 8):
            for damaged in (
                intact[:place] + bytes([intact[place] ^ 0x40]) + intact[place + 1 :],
                intact[: place | 1],
            ):
                file.write_bytes(damaged)
                found = report("trace", "--functions")
                assert any(file.name in note for note in found["notes"])
                assert sum(row["samples"] for row in found["rows"]) <= whole
        file.write_bytes(intact)
