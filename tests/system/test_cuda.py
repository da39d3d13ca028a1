"""`record --cuda`. Most of these run on the stand-in with the headers of CUDA 12 and of 13, and on a GPU."""

import re
import signal
import time
from pathlib import Path

import pytest

from kit import ROOT, ancestors, cc, command, events, need, rangemark, record, report, rows, run
from kit.cuda import assert_none_starts_before_its_launch, device_work, header_flags, real_gpu, stand_in
from kit.jobs import all_stacks, eventually, started

SCALE = "void scale<4>(unsigned long)"
# CUPTI does not say what memory a fill in a graph writes.
GRAPH_FILL = "Memset (Unknown)"
KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)


@pytest.fixture(params=["cupti12", "cupti13", "real_gpu"])
def cuda(request):
    return real_gpu() if request.param == "real_gpu" else stand_in(int(request.param[-2:]))


def counts(trace="trace"):
    """How often each kernel and copy is in the trace, and how many events are lost."""
    found = report(trace)
    work = {row["name"]: row["calls"] for row in found["rows"] if row["kind"] in ("kernel", "copy")}
    return work, found["lost"]


def untimed(process):
    """For each stream, the launches that `stacks` names."""
    streams = process["streams"]
    return [[(run["name"], run["count"], run["ranges"]) for run in stream["launches"]] for stream in streams]


def test_work_descends_from_the_call_and_the_range_that_launched_it(cuda):
    assert cuda.record("basic").stdout == "done\n"
    table = events()
    work = {event["name"]: event for event in device_work(table)}
    assert {name: ancestors(table, event) for name, event in work.items()} == {
        "Memcpy HtoD (Pinned -> Device)": ["cuMemcpyHtoDAsync", "upload"],
        "Memset (Device)": ["cuMemsetD8Async", "upload"],
        SCALE: ["cuLaunchKernelEx", "compute"],
        "tiny": ["cuLaunchKernel", "compute"],
        "behind": ["cuLaunchKernel", "compute"],
        "Memcpy DtoH (Device -> Pageable)": ["cuMemcpyDtoH", "download"],
    }
    assert {(event["source"], event["device"][:7]) for event in work.values()} == {("cuda", "GPU 0: ")}
    streams = {name: event["args"].pop("stream") for name, event in work.items()}
    assert streams[SCALE] == streams["Memcpy HtoD (Pinned -> Device)"]
    assert streams["tiny"] == streams["Memset (Device)"]
    assert len(set(streams.values())) == 4
    assert 0 < work[SCALE]["args"].pop("registers") < 256
    sizes = {"grid_x": 2, "grid_y": 3, "grid_z": 4, "block_x": 8, "block_y": 5, "block_z": 6}
    assert work[SCALE]["args"] == sizes | {"shared_bytes": 1024 + 64}
    assert [event["args"] for name, event in sorted(work.items()) if name.startswith("Mem")] == [
        {"direction": "D2M", "bytes": 300},
        {"direction": "H2D", "bytes": 4096},
        {"direction": "D", "bytes": 100},
    ]
    failed = [(event["name"], event["args"]) for event in table if event["kind"] == "api" and event["args"]]
    assert failed == [("cuLaunchKernel", {"result": "CUDA_ERROR_INVALID_VALUE"})]
    assert_none_starts_before_its_launch(table)
    assert (report()["lost"], report()["notes"]) == (0, [])


@pytest.mark.parametrize(("times", "ms", "idle_ms"), [(10, 10, 0), (1, 3000, 0), (2, 10, 1500)])
def test_a_kernel_has_its_true_length_even_if_long_or_after_a_rest(cuda, times, ms, idle_ms):
    cuda.record("timed", times, ms, idle_ms)
    table = events()
    lengths = [event["end_ns"] - event["start_ns"] for event in table if event["name"] == "tiny"]
    assert lengths == pytest.approx([ms * 1e6] * times, rel=0.01)
    assert_none_starts_before_its_launch(table)


def test_work_that_ended_200_ms_before_a_kill_has_its_times(cuda):
    assert cuda.record("kill_later", status=None).returncode in KILLED
    assert counts() == ({"tiny": 1000}, 0)


@pytest.mark.parametrize("flags", [[], ["--keep-last", "4M"]])
@pytest.mark.parametrize(("kernels", "replays"), [(2000, 0), (10, 300)])
def test_after_a_kill_recorded_plus_lost_equals_launched(cuda, kernels, replays, flags):
    assert cuda.record("kill_busy", kernels, replays, flags=flags, status=None).returncode in KILLED
    work, lost = counts()
    assert (sum(work.values()) + lost, lost > 0, work["tiny"] > 10) == (kernels + 10 * replays, True, True)
    [process] = all_stacks()
    assert sum(count for [*stream] in untimed(process) for _, count, _ in stream) == lost


def test_stacks_names_the_stuck_kernel_while_it_hangs_and_after_a_kill(cuda):
    launch = "cuLaunchKernel"
    expected = [[("stuck", 1, ["step", "solve", launch]), ("behind", 5, ["step", launch])]]
    lines = rangemark("env", "--cuda", "-o", "trace", env=cuda.env).stdout
    with started("sh", "-c", f"{lines}\nexec {cuda.program} hang", **cuda.env) as job:
        assert job.stdout.readline() == b"launched\n"
        for _ in range(100):
            [process] = all_stacks()
            if untimed(process) == expected:
                break
            time.sleep(0.1)
        assert (process["state"], untimed(process)) == ("running", expected)
        assert [one["name"] for one in process["threads"][0]["ranges"]] == ["step", "cuStreamSynchronize"]
    [process] = all_stacks()
    assert (process["state"], untimed(process), counts()) == ("cut short", expected, ({"tiny": 1000}, 6))
    lines = rangemark("stacks", "trace").stdout.splitlines()
    first = next(index for index, line in enumerate(lines) if "launches without times" in line)
    assert lines[first].startswith("GPU 0: ") and lines[first + 2].split()[:2] == ["stuck", "1"]
    assert lines[first + 2].endswith("step > solve > cuLaunchKernel")


def test_work_that_is_held_behind_a_hung_kernel_is_counted_and_named(cuda):
    cuda.record("hang_beside", status=None)
    [process] = all_stacks()
    named = {name: count for stream in untimed(process) for name, count, _ in stream}
    assert (named, counts()) == ({"stuck": 1, "tiny": 3}, ({}, 4))


def test_stacks_names_the_kernel_that_faulted(cuda):
    cuda.record("fault", status=3)
    [process] = all_stacks()
    ranges = ["solve", "cuLaunchKernel"]
    assert untimed(process) == [[("crash", 1, ranges), ("behind", 1, ranges)]]
    assert counts() == ({"tiny": 999}, 2)


def test_short_work_that_is_running_at_exit_is_kept_and_long_work_is_counted(cuda):
    cuda.record("no_wait")
    assert counts() == ({"tiny": 3}, 1)


@pytest.mark.parametrize("nodes", [3, 400])
def test_each_replay_of_a_graph_has_all_its_nodes_under_its_launch(cuda, nodes):
    cuda.record("graphs", 20, nodes)
    assert counts() == ({"tiny": 20 * nodes, GRAPH_FILL: 20}, 0)
    table = events()
    launches = [event["id"] for event in table if event["name"] == "cuGraphLaunch"]
    assert sorted(event["parent"] for event in device_work(table)) == sorted(launches * (nodes + 1))
    assert len({event["id"] for event in table}) == len(table)
    assert_none_starts_before_its_launch(table)
    found = rows()
    on_device = found["tiny"]["total_ns"] + found[GRAPH_FILL]["total_ns"]
    assert (found["replay"]["device_ns"], found["cuGraphLaunch"]["calls"]) == (on_device, 20)


def test_a_whole_graph_is_one_kernel(cuda):
    cuda.record("graphs", 20, 5, flags=["--cuda-graphs", "whole"])
    table = events()
    work = device_work(table)
    assert [(event["name"][:6], ancestors(table, event)) for event in work] == [
        ("graph ", ["cuGraphLaunch", "replay"])
    ] * 20
    assert report()["lost"] == 0


def test_all_calls_adds_those_that_launch_nothing(cuda):
    for calls in "work", "all":
        cuda.record("basic", flags=["--cuda-calls", calls], output=calls)
    assert counts("all") == counts("work")
    assert "cuStreamQuery" not in rows("work")
    assert (rows("all")["cuStreamQuery"]["calls"], rows("all")["cuStreamQuery"]["failed"]) == (1, 0)


def test_a_hundred_pauses_leave_out_exactly_what_was_launched_during_them(cuda):
    cuda.record("pauses", flags=["--paused"])
    assert counts() == ({SCALE: 100, "tiny": 300, GRAPH_FILL: 100}, 0)
    assert "ran during a pause counts as idle" in report("trace", "--gpu")["gpu_notes"][0]


def test_another_process_can_pause_and_resume(cuda):
    argv = command(), "record", "--cuda", "--paused", "-q", "-o", "trace", "--", cuda.program, "on_request"
    with started(*argv, **cuda.env) as job:
        for order in "pause", "resume", "pause", "resume":
            assert job.stdout.readline() == b"ready\n"
            rangemark(order, "trace")
            job.stdin.write(b"\n")
        job.stdin.close()
        assert job.wait() == 0
    assert counts() == ({"tiny": 20}, 0)


@pytest.mark.parametrize(
    ("scenario", "globs", "expected"),
    [
        (["basic"], "-cu*Kernel*,-Mem*,-behind", {SCALE: ["compute"], "tiny": ["compute"]}),
        (["basic"], "upload,Memset*", {"Memset (Device)": ["upload"]}),
        (["graphs", 2, 3], "replay,tiny", {"tiny": ["replay"]}),
        (["graphs", 2, 3], "-tiny", {GRAPH_FILL: ["cuGraphLaunch", "replay"]}),
        (["basic"], "compute,void scale<*", {SCALE: ["compute"]}),
        (["basic"], "-cuda", {}),
    ],
)
def test_a_filter_picks_calls_and_work_by_name_and_loses_nothing(cuda, scenario, globs, expected):
    cuda.record(*scenario, flags=[f"--filter={globs}"])
    table = events()
    assert {event["name"]: ancestors(table, event) for event in device_work(table)} == expected
    assert report()["lost"] == 0


def test_the_flight_recorder_keeps_the_newest_kernels_whole(cuda):
    cuda.record("many", 50_000, 1, flags=["--keep-last", "256K"])
    work = device_work(events())
    assert (1000 < len(work) < 20_000, report()["lost"]) == (True, 0)
    assert {(event["name"], event["args"]["grid_x"], event["device"][:5]) for event in work} == {
        ("tiny", 1, "GPU 0")
    }
    assert sum(file.stat().st_size for file in Path("trace").iterdir()) < 2 << 20


@pytest.mark.parametrize("scenario", [["many", 20_000, 1], ["graphs", 200, 99]])
def test_at_the_size_limit_recorded_plus_lost_equals_launched(cuda, scenario):
    cuda.record(*scenario, flags=["--max-size", "256K", "--filter=-cu?????*,-replay"])
    work, lost = counts()
    assert (sum(work.values()) + lost, 1000 < lost < 19_000) == (20_000, True)


def test_a_kernel_takes_at_most_64_bytes(cuda):
    for kernels in 50_000, 150_000:
        # Readings of CPU time come by the clock, so a busy machine would add to the size.
        cuda.record("many", kernels, 50, output=str(kernels), env={"RANGEMARK_CPU": "off"})
        assert counts(str(kernels)) == ({"tiny": kernels}, 0)
    small, large = (sum(file.stat().st_size for file in Path(run).iterdir()) for run in ("50000", "150000"))
    assert (large - small) / 100_000 <= 64


def test_kernels_that_are_all_different_keep_their_grids(cuda):
    cuda.record("many", 20_000, 20_000)
    assert sorted(event["args"]["grid_x"] for event in device_work(events())) == list(range(1, 20_001))


def test_forked_workers_that_skip_their_exit_handlers_keep_their_kernels(cuda):
    cuda.record("forks")
    assert counts() == ({"tiny": 20, "behind": 5}, 0)
    assert len({event["pid"] for event in device_work(events())}) == 3
    assert len(report("trace", "--gpu")["gpu"]) == 1


def test_what_autograd_launches_counts_towards_the_range_that_waits_for_it(cuda):
    cuda.record("autograd")
    found = rows()
    backward_ns = found[SCALE]["total_ns"]
    assert (found["backward"]["device_ns"], found["backward"]["inferred_device_ns"]) == (backward_ns,) * 2
    assert found["step"]["device_ns"] == backward_ns + found["tiny"]["total_ns"]
    assert "device_ns" not in found["other"]
    marks = {event["name"]: event["args"].get("inferred_range") for event in device_work(events())}
    assert marks == {"tiny": None, SCALE: "backward", "behind": None}
    tree = report("trace", "--tree")["rows"]
    assert [(tree[row["parent"]]["name"], row["depth"]) for row in tree if row["name"] == SCALE] == [
        ("backward", 2)
    ]
    [device] = report("trace", "--gpu")["gpu"]
    assert next(row["ns"] for row in device["idle_in"] if row["name"] == "backward") > 15e6


def test_with_another_tool_in_place_the_program_runs_and_one_line_says_why(cuda):
    done = cuda.record("other_tool", cuda.cupti, flags=["-q"])
    [line] = done.stderr.splitlines()
    assert (done.stdout, "CUDA is not traced: another tool" in line, counts()) == ("done\n", True, ({}, 0))


def test_with_no_gpu_the_program_runs_and_one_line_says_why(cuda):
    done = cuda.record("needs_no_gpu", env={"STANDIN_NO_GPU": 1, "CUDA_VISIBLE_DEVICES": ""})
    [line] = (line for line in done.stderr.splitlines() if "CUDA" in line)
    assert (done.stdout, "CUDA_ERROR_NO_DEVICE" in line, list(rows())) == ("100\n", True, ["on the host"])


def test_doctor_names_the_gpu_and_the_cupti_and_says_why(cuda):
    env = cuda.env | {"RANGEMARK_CUPTI": cuda.cupti}
    text = rangemark("doctor", "--section", "CUDA", env=env).stdout
    assert "GPU 0: " in text and f"{cuda.cupti}, since RANGEMARK_CUPTI names it" in text


@pytest.mark.parametrize("major", [12, 13])
def test_a_copy_between_two_gpus(major):
    stand_in(major).record("peer_copy")
    [copy] = device_work(events())
    assert (copy["name"], copy["device"]) == ("Memcpy PtoP (Device -> Device)", "GPU 1: Stand-in")
    assert copy["args"] == {"direction": "D2D", "bytes": 77, "src_agent": 1, "dst_agent": 2, "stream": 22}
    assert ancestors(events(), copy) == ["cuMemcpyPeerAsync"]


@pytest.mark.parametrize(("scenario", "launched"), [(["many", 1000, 1], 1000), (["graphs", 10, 99], 1000)])
def test_records_that_cupti_drops_in_silence_are_counted(scenario, launched):
    stand_in(13).record(*scenario, env={"STANDIN_LOSE_EVERY": 7})
    work, lost = counts()
    assert (sum(work.values()), lost) == (launched - launched // 7, launched // 7)


@pytest.mark.parametrize(
    ("env", "why"),
    [
        ({"STANDIN_VERSION": 140000}, "its API is version 140000, and only CUPTI 12 or 13 will do"),
        ({"STANDIN_VERSION": 17}, "its API is version 17"),
        ({"STANDIN_REFUSE": 1}, "cuptiActivityEnable returns CUPTI_ERROR_NOT_SUPPORTED"),
        ({"RANGEMARK_CUPTI": "/missing.so"}, "cannot use /missing.so"),
        ({"RANGEMARK_CUPTI": "libm.so.6"}, "undefined symbol: cuptiGetVersion"),
    ],
)
def test_with_a_cupti_that_will_not_do_the_program_runs_and_one_line_says_why(env, why):
    done = stand_in(13).record("basic", flags=["-q"], env=env)
    [line] = done.stderr.splitlines()
    assert (done.stdout, "CUDA is not traced" in line, why in line) == ("done\n", True, True)
    assert set(rows()) == {"upload", "compute", "download"}


def driver_alone(major):
    """The variables that lead to the stand-in's driver, but not to its CUPTI."""
    cuda = stand_in(major)
    Path("driver").mkdir()
    Path("driver/libcuda.so.1").symlink_to(cuda.cupti.with_name("libcuda.so.1"))
    return cuda.env | {"LD_LIBRARY_PATH": Path("driver").absolute()}


def put_library(path, target):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to(target)
    return Path(path).absolute()


def test_the_nearest_cupti_to_the_program_is_chosen():
    cuda, env = stand_in(13), driver_alone(13) | {"RANGEMARK_LOG": "debug"}

    def said():
        done = cuda.record("basic", flags=["--append", "-q"], env=env)
        [line] = (line for line in done.stderr.splitlines() if "CUDA" in line)
        return line

    assert "found no CUPTI 12 or 13" in said()
    env["CUDA_HOME"] = put_library("toolkit/extras/CUPTI/lib64/libcupti.so.12", cuda.cupti).parents[3]
    assert said().endswith("libcupti.so.12, since it is in the toolkit that CUDA_HOME names")
    Path("empty.c").touch()
    empty = cc(Path("empty.c").absolute(), output="empty.so")
    env["LD_PRELOAD"] = put_library("site-packages/module.so", empty)
    put_library("site-packages/nvidia/cu13/lib/libcupti.so.13", cuda.cupti)
    assert said().endswith("cu13/lib/libcupti.so.13, since it is in the Python environment")
    env["LD_PRELOAD"] = put_library("site-packages/nvidia/cuda_runtime/lib/libcudart.so.12", empty)
    put_library("site-packages/nvidia/cuda_cupti/lib/libcupti.so.12", cuda.cupti)
    assert said().endswith("libcupti.so.12, since it lies beside the program's CUDA runtime")
    env["LD_PRELOAD"] = cuda.cupti
    assert said().endswith(f"{cuda.cupti}, since the program has loaded it")


def test_a_cupti_that_is_newer_than_the_driver_is_passed_over():
    env = driver_alone(12)
    env["CUDA_HOME"] = put_library("toolkit/lib64/libcupti.so.13", stand_in(13).cupti).parents[1]
    assert "suits a driver for CUDA 12" in stand_in(12).record("basic", env=env).stderr


@pytest.mark.parametrize("major", [12, 13])
def test_the_real_cupti_has_every_function_that_the_tracer_calls(major):
    [real] = need(f"cuda-{major}").glob("nvidia/*/lib/libcupti.so.*")
    exported = set(re.findall(r" T (\w+)", run(need("nm"), "-D", real).stdout))
    called = set(re.findall(r'c"(cupti\w+)"', (ROOT / "crates/gpu/cuda/src/cupti.rs").read_text()))
    assert len(called) > 10 and called <= exported


@pytest.mark.parametrize("major", [12, 13])
def test_the_list_of_calls_agrees_with_nvidias_headers(major):
    [ids] = need(f"cuda-{major}").glob("nvidia/*/include/cupti_driver_cbid.h")
    known = ids.read_text()
    checks = ["offsetof(CUlaunchConfig, hStream) == 32", "CUPTI_CB_DOMAIN_RUNTIME_API == 2"]
    checks += ["CU_GRAPH_NODE_TYPE_GRAPH == 4", *["CU_GRAPH_NODE_TYPE_CONDITIONAL == 13"] * (major == 13)]
    for line in (ROOT / "crates/gpu/cuda/src/calls.txt").read_text().splitlines():
        if not line or line.startswith("#"):
            continue
        name, role, *place = line.split()
        variants = [name + end for end in ("", "_ptsz", "_ptds") if f"CBID_{name}{end} " in known]
        assert variants or major == 12, name
        fields = {"hGraphExec": 0} if role == "forget-graph" else {}
        fields |= {"phGraphExec": 0, "hGraph": 8} if role == "make-graph" else {}
        fields |= {"config": 0} if place == ["config"] else {}
        fields |= {"hStream": place[0]} if place and place[0].isdigit() else {}
        assert place != ["default"] or "Async" not in name
        checks += [f"offsetof({one}_params, {key}) == {at}" for one in variants for key, at in fields.items()]
    assert len(checks) > 50
    source = Path("checks.cpp").absolute()
    source.write_text("#include <cupti.h>\n" + "".join(f"static_assert({check});\n" for check in checks))
    cc(source, *header_flags(major), "-std=c++17", "-c")


def test_gpu_turns_on_the_runtimes_that_are_found():
    cuda = stand_in(13)
    record(cuda.program, "basic", flags=["--gpu"], env=cuda.env)
    assert len(counts()[0]) == 6
    need("level-zero-old")
    assert (
        record("printenv", "RANGEMARK", flags=["--gpu"], env=cuda.env, output="modes").stdout
        == "record,l0,cuda\n"
    )


def test_with_no_driver_one_line_says_so_and_a_launchers_ranks_are_still_traced():
    put_library("none/libcuda.so.1", "/dev/null")
    done = record(
        "printenv", "CUDA_INJECTION64_PATH", flags=["--cuda", "-q"], env={"LD_LIBRARY_PATH": "none"}
    )
    [line] = done.stderr.splitlines()
    assert ("there is no NVIDIA driver" in line, "librangemark_collector" in done.stdout) == (True, True)


def test_another_tools_injection_stays():
    env = stand_in(13).env | {"CUDA_INJECTION64_PATH": "/theirs.so"}
    done = record("printenv", "CUDA_INJECTION64_PATH", flags=["--cuda", "-q"], env=env)
    assert (done.stdout, "unset it to record CUDA" in done.stderr) == ("/theirs.so\n", True)


def test_the_os_clock_gives_the_same_times():
    stand_in(13).record("timed", 3, 10, 0, env={"RANGEMARK_CLOCK": "os"})
    assert rows()["tiny"]["mean_ns"] == pytest.approx(10e6, rel=0.01)
    assert_none_starts_before_its_launch(events())


def test_the_summary_leads_with_the_account():
    text = stand_in(13).record("timed", 3, 1, 50).stderr.strip()
    assert re.match(r"GPU 0: Stand-in was idle 9\d% of .*, most of it outside any range.\n", text)
    assert "would show what the host was doing" in text


def test_top_shows_the_gpu_and_a_snapshot_does_not_call_running_work_lost(cuda):
    lines = rangemark("env", "--cuda", "-o", "trace", env=cuda.env).stdout
    with started("sh", "-c", f"{lines}\nexec {cuda.program} hang", **cuda.env) as job:
        assert job.stdout.readline() == b"launched\n"
        frame = eventually(lambda: "GPU 0" in (text := rangemark("top", "trace").stdout) and text)
        assert re.search(r"^tiny +.*kernel .*\n(.*\n)*GPU 0: .* \d+\.\d%$", frame, re.MULTILINE)
        eventually(lambda: "step > cuStreamSynchronize" in rangemark("top", "trace").stdout)
        rangemark("snapshot", "trace", "-o", "copy")
    [process] = all_stacks("copy")
    assert untimed(process)[0][-1][:2] == ("behind", 5) and report("copy")["lost"] == 0
