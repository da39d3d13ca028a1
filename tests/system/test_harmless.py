"""Tracing never harms the job, and whatever it cannot record it counts."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from kit import (
    ROOT,
    cargo_build,
    cc,
    clean_env,
    command,
    events,
    need,
    need_root,
    program,
    report,
    rows,
    run,
    tree,
)
from kit.jobs import RECORD, USUAL_STATUS, accounted, host
from kit.vendors import as_tool, itt_flags, under_valgrind

NOBODY = 65534


def survives(*argv, **env):
    return run(host(), *argv, env=RECORD | env, status=USUAL_STATUS)


def one_warning(done, cause):
    [line] = done.stderr.splitlines()
    assert line.startswith("rangemark: ") and cause in line


def in_mount(mount, *argv, **env):
    """Runs with ./disk mounted. Then ./trace is a copy of ./disk/trace, and ./free has the free blocks."""
    need_root()
    Path("disk").mkdir()
    afterwards = "cp -r disk/trace .; stat --file-system --format %a disk >free"
    script = f'mount {mount} none disk && "$@"; status=$?; {afterwards}; exit $status'
    env = RECORD | {"RANGEMARK_OUTPUT": "disk/trace"} | env
    return run(
        need("unshare"), "--mount", "sh", "-c", script, "sh", host(), *argv, env=env, status=USUAL_STATUS
    )


@pytest.mark.parametrize(
    "scenario",
    [
        "plain",
        "change_folder",
        "reuse_descriptors",
        "no_descriptors_later",
        "forks",
        "cancellation",
        pytest.param("raw_forks", marks=pytest.mark.linux_backend),
    ],
)
def test_nothing_is_lost_or_said(scenario):
    done = survives(scenario)
    assert (accounted(done)["lost"], done.stderr) == (0, "")
    assert "(name lost)" not in rows()


@pytest.mark.parametrize("scenario", ["change_folder", "cancellation"])
def test_the_recorder_is_clean_under_valgrind(scenario):
    assert accounted(run(*under_valgrind(host(), scenario), env=RECORD, status=USUAL_STATUS))["lost"] == 0


@pytest.mark.parametrize("size", [5000, 50_000, 2**20])
def test_the_size_limit(size):
    done = survives("plain", RANGEMARK_MAX_SIZE=size)
    assert accounted(done)["lost"] > 0
    one_warning(done, f"the size limit of {size} bytes was reached")
    [file] = Path("trace").glob("*.rmk")
    assert size / 2 < file.stat().st_size <= size + 200


def test_the_smallest_stack_is_enough():
    done = survives(
        "small_stack", RANGEMARK_MAX_SIZE="500K", RANGEMARK_LOG="info", RANGEMARK_OUTPUT="a/b/trace"
    )
    assert accounted(done, "a/b/trace")["lost"] > 0


def test_recording_stops_before_the_disk_is_full():
    done = in_mount("-t tmpfs -o size=2m", "plain")
    assert "recording stopped: the disk is nearly full" in accounted(done)["notes"]
    one_warning(done, "the disk is nearly full")
    assert int(Path("free").read_text()) * os.sysconf("SC_PAGESIZE") > 0.04 * 2**21


def test_the_program_fills_the_disk():
    done = in_mount("-t tmpfs -o size=8m", "fill_disk", "disk/junk", 1000)
    assert accounted(done)["lost"] > 0 and rows()["before"]["calls"] == 1000
    one_warning(done, "pwrite failed: no space left on the device")


def test_a_disk_that_is_full_from_the_start_leaves_a_marker():
    one_warning(in_mount("-t tmpfs -o size=1m", "fill_disk", "disk/junk", 0), "the disk is nearly full")
    assert any("it is empty" in note for note in report()["notes"])


def job_on_tmpfs(options, job, *argv, keep="trace", env=None):
    """Runs a shell line in a new tmpfs, with the host program as $0, and copies the folder `keep` out."""
    need_root()
    Path("disk").mkdir()
    script = f"mount -t tmpfs -o {options} none disk && cd disk && {job} && cp -r {keep} .."
    return run(need("unshare"), "--mount", "sh", "-c", script, host(), *argv, env=env)


@pytest.mark.parametrize("output", ["trace", "trace/%pid%"])
@pytest.mark.parametrize("mount", ["size=5m", "size=100m,nr_inodes=300"])
def test_a_job_of_many_processes_leaves_the_disk_usable_and_warns_once(mount, output):
    job = 'for _ in $(seq 600); do "$0" brief; done; head -c 200000 /dev/zero >result'
    done = job_on_tmpfs(mount, job, env=RECORD | {"RANGEMARK_OUTPUT": output})
    assert done.stdout == "10\n" * 600
    one_warning(done, "the disk is nearly full")
    found = report()
    [row] = found["rows"]
    assert (row["calls"] + found["lost"], found["lost"] > 0) == (6000, True)
    assert len(list(Path("trace").iterdir())) < 600


def test_the_launchers_of_many_ranks_make_no_file_below_the_floor():
    ranks = 'for rank in $(seq 30); do RANK=$rank WORLD_SIZE=30 "$1" record -o trace "$0" brief; done'
    job = f"head -c 990K /dev/zero >full && {ranks}; head -c 20000 /dev/zero >result"
    done = job_on_tmpfs("size=1m", job, command())
    one_warning(done, "the disk is nearly full")
    assert ([file.name for file in Path("trace").iterdir()], report()["lost"]) == (["lost.tally"], 300)


def test_the_default_folders_of_many_processes_leave_the_disk_usable_too():
    job = 'for _ in $(seq 200); do "$0" brief; done; head -c 40000 /dev/zero >result'
    done = job_on_tmpfs("size=1m", job, keep="rangemark-out", env=RECORD | {"RANGEMARK_OUTPUT": None})
    one_warning(done, "the disk is nearly full")
    found = report("rangemark-out")
    assert found["rows"][0]["calls"] + found["lost"] == 2000


@pytest.mark.parametrize("keep_last", [None, "1M"])
def test_mappings_do_not_grow_with_threads(keep_last):
    unrecorded = survives("mappings", 12_000, RANGEMARK="off")
    done = survives("mappings", 12_000, RANGEMARK_KEEP_LAST=keep_last)
    assert done.stdout == unrecorded.stdout and report()["lost"] == 0
    assert int(done.stderr) - int(unrecorded.stderr) < 100


@pytest.mark.parametrize("kib", [0, 500, 1100, 1500, 2200, 2600, 30 << 10])
def test_an_itt_client_with_little_address_space_left(kib):
    done = run(cc("itt/api.c", "-rdynamic", *itt_flags()), "little_memory", kib, env=as_tool())
    if kib == 30 << 10:
        assert [(name, row["calls"]) for name, row in sorted(rows().items())] == [
            ("count", 1),
            ("event", 1),
            ("test", 1),
            ("work", 100),
        ]
    elif "out of memory" not in done.stderr:
        found = report()
        assert sum(row["calls"] for row in found["rows"]) + found["lost"] + found["misuse"] >= 103


def test_each_c_function_of_the_collector_keeps_its_panics_in():
    """Rust aborts the process when one reaches C."""
    constant = {
        "rangemark_collector_v1",
        "api_version",
        "roctx_version_major",
        "roctx_version_minor",
        "is_enabled",
    }
    called_only_under_a_guard = {"visit"}
    pass_on_to_guarded_ones = {"run_last_call", "register_last_call", "process_ends", "register_exit_handler"}
    only_in_tests = {"remove_folder"}
    excused = constant | called_only_under_a_guard | pass_on_to_guarded_ones | only_in_tests
    guarded = []
    for file in [*ROOT.glob("crates/collector/src/**/*.rs"), *ROOT.glob("crates/recorder/src/**/*.rs")]:
        for indent, name, body in re.findall(
            r'^( *)[\w ]*extern "C" fn ([$\w]+)(?=(.*?)^\1\})', file.read_text(), re.MULTILINE | re.DOTALL
        ):
            is_guarded = re.search(rf"\n{indent}    (let .* = )?(recorder::)?guard\(", body)
            assert is_guarded or name in excused, f"{file.name}: {name}"
            guarded.append(name)
    assert len(guarded) > 90


def test_a_file_system_without_fallocate():
    assert accounted(in_mount("-t ramfs", "plain"))["lost"] == 0


@pytest.mark.parametrize("size", [4096, 10_000, 500_001])
def test_a_limit_on_file_size(size):
    done = survives("file_size", size)
    assert accounted(done)["lost"] > 0
    one_warning(done, "file size limit exceeded")


@pytest.mark.parametrize(
    "scenario", ["no_descriptors_at_first", "no_descriptors_until_exit", "ours_closed_and_none_left"]
)
def test_running_out_of_descriptors_costs_only_what_happens_meanwhile(scenario):
    done = survives(scenario)
    assert 5000 <= accounted(done)["lost"] <= 100_000
    one_warning(done, "too many open files")


def test_a_warning_never_lands_in_a_file_that_took_the_place_of_stderr():
    assert accounted(survives("stderr_closed", RANGEMARK_MAX_SIZE="100K"))["lost"] > 0


@pytest.mark.parametrize("state", ["full", "broken"])
def test_a_warning_neither_blocks_nor_raises_a_signal(state):
    reader, writer = os.pipe()
    if state == "broken":
        os.close(reader)
    else:
        os.set_blocking(writer, False)
        with contextlib.suppress(BlockingIOError):
            while os.write(writer, bytes(4096)):
                pass
        os.set_blocking(writer, True)
    env = clean_env(**RECORD | {"RANGEMARK_MAX_SIZE": "100K", "RANGEMARK_LOG": "debug"})
    done = subprocess.run([host(), "plain"], env=env, stdout=subprocess.PIPE, stderr=writer, timeout=120)
    assert done.returncode == USUAL_STATUS and accounted(done)["lost"] > 0


def test_exec_starts_a_new_process_with_the_same_pid():
    survives("execs")
    table = events()
    assert tree(table) == "before exec\n" * 1000 + "open at exec (unfinished)\n" + "work\n" * 10
    assert len({event["pid"] for event in table}) == 1


def test_ranges_in_a_signal_handler_are_recorded_or_counted():
    found = accounted(survives("signals", 2000))
    assert found["notes"][0] == f"{found['lost']} events lost because they interrupted another annotation"


def test_a_handler_that_interrupts_start_up_does_not_hang():
    argv = [host(), "signals", 3]
    emitted = [int(run(*argv, env=RECORD, status=USUAL_STATUS, timeout=60).stdout) for _ in range(300)]
    found = report()
    assert sum(row["calls"] for row in found["rows"]) + found["lost"] == sum(emitted)


def test_ranges_in_a_global_allocator():
    done = run(program("awkward"), "allocator", env=RECORD | {"IN_ALLOCATOR": 1})
    table = rows()
    assert table.pop("alloc")["calls"] + report()["lost"] == int(done.stdout) > 80_000
    assert [row["calls"] for row in table.values()] == [800] * 100


def test_ranges_in_thread_local_destructors_and_during_unwinding():
    assert accounted(run(program("awkward"), "destructor", env=RECORD))["lost"] == 0
    run(program("awkward"), "unwinding", env=RECORD | {"RANGEMARK_OUTPUT": "unwound"})
    assert tree(events("unwound")) == "outer\n  inner\n    hook\n  unwinding\nafter\n"


def test_unloading_a_library_that_holds_the_crate():
    library = cargo_build("librangemark_test_programs.so", "-p", "rangemark-test-programs", "--lib")
    run(cc("hardening/unload.c"), "unload", library, env=RECORD)
    assert tree(events()) == "in_library\n" * 3


@pytest.mark.parametrize("ranges", [10, 100_000])
def test_a_deleted_folder_earns_one_warning(ranges):
    one_warning(survives("deleted", ranges), "the trace was deleted")


def test_an_unwritable_folder_earns_one_warning():
    Path("file").touch()
    one_warning(
        survives("plain", RANGEMARK_OUTPUT="file/trace"),
        f"cannot record to {Path.cwd()}/file/trace: mkdir failed: not a folder",
    )


def test_a_read_only_working_folder_sends_the_trace_to_tmpdir():
    need_root()
    argv, temporary = [host(), "brief"], Path("temporary").absolute()
    Path("disk").mkdir()
    temporary.mkdir()
    script = 'mount -t tmpfs -o ro none disk && cd disk && exec "$@"'
    done = run(
        need("unshare"),
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        *argv,
        env={"TMPDIR": temporary},
        status=USUAL_STATUS,
    )
    [folder] = temporary.glob("rangemark-out/host-*")
    assert done.stderr == f"rangemark: recording to {folder}\n"
    assert accounted(done, folder)["lost"] == 0


def in_pid_namespace(*argv, **options):
    need_root()
    return run(need("unshare"), "--pid", "--fork", "--mount-proc", *argv, env=RECORD, **options)


def test_two_runs_as_pid_one_do_not_collide():
    for _ in range(2):
        in_pid_namespace(host(), "sudden_end", 10, 0, 0)
    table = events()
    assert tree(table) == ("open (unfinished)\n" + "  ended\n" * 10 + "  timed\n") * 2
    assert {event["pid"] for event in table} == {1} and table[0]["end_ns"] < table[12]["start_ns"]


@pytest.mark.linux_backend
def test_reused_thread_ids_and_pids_are_not_confused():
    in_pid_namespace(host(), "reused_ids")
    table = events()
    assert tree(table) == "left open (unfinished)\n" * 6
    assert [(event["pid"], event["tid"]) for event in table] == [(1, 100)] * 3 + [(100, 100)] * 3


def test_a_setuid_program_ignores_the_variables():
    need_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o777)
        copy = shutil.copy(program("ranges"), folder)
        for mode, recorded in (0o4755, False), (0o755, True):
            os.chmod(copy, mode)
            run(copy, 10, env=RECORD, cwd=folder, user=NOBODY)
            assert Path(folder, "trace").exists() == recorded


def test_files_obey_the_umask_and_planted_links_are_not_followed():
    Path("trace").mkdir()
    script = 'ln -s ../victim "trace/host-$(uname -n)-$$.rmk"; umask 027; exec "$0" brief'
    assert accounted(run("sh", "-c", script, host(), env=RECORD, status=USUAL_STATUS))["lost"] == 0
    assert not Path("victim").exists()
    assert [file.stat().st_mode & 0o777 for file in Path("trace").iterdir() if not file.is_symlink()] == [
        0o640
    ] * 2


@pytest.mark.parametrize(
    ("scenario", "threads", "buffers"), [("short_threads", 100_000, 1), ("live_threads", 2000, 2000)]
)
def test_threads_cost_their_records_and_one_small_buffer_while_they_live(scenario, threads, buffers):
    assert accounted(survives(scenario, threads))["lost"] == 0
    [file] = Path("trace").glob("*.rmk")
    block = 64 + 24 + 10 * 12
    # Room for a quarter more buffers may have been set aside, which takes no disk space.
    assert file.stat().st_size <= threads * block + (buffers * 1.25 + 8) * os.sysconf("SC_PAGE_SIZE")


def test_ranges_past_the_nesting_limit_are_counted_and_the_rest_nest():
    found = accounted(survives("deep", 5000))
    assert found["notes"] == [f"{5000 - 4096 + 10} events lost past the nesting limit"]
    outermost, *_ = table = events()
    assert {event["parent"] for event in table if event["name"] == "second level"} == {outermost["id"]}


def test_arguments_past_their_limit_are_cut_and_counted():
    run(program("awkward"), "arguments", env=RECORD)
    assert events()[0]["args"] == {"a": "x" * 4096, "c": 3}
    assert report()["notes"] == ["2 names or arguments cut at their size limit"]
