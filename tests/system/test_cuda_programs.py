"""Real programs on a real GPU: PyTorch, JAX, CuPy, CUDA C++ and Rust. `scripts/gpu-checks` runs these."""

import collections
import json
import os
import re
import sys

import pytest

from kit import CLIENTS, ROOT, ancestors, events, need, need_gpu, need_module, record, report, rows, run
from kit.bindings import package, sdk
from kit.browser import loopback_only
from kit.build import TARGET
from kit.cuda import assert_none_starts_before_its_launch, device_work, real_gpu, toolkit
from kit.jobs import all_stacks
from kit.pages import save_programs, script_of

FRAMEWORKS = CLIENTS / "cuda/frameworks.py"


@pytest.fixture(autouse=True)
def _on_a_gpu():
    need_gpu()


def traced(module, *arguments, flags=(), **options):
    need_module(module)
    return record(sys.executable, FRAMEWORKS, *arguments, flags=["--cuda", *flags], **options)


def whole_table():
    assert (report()["lost"], report()["misuse"]) == (0, 0)
    table = events()
    assert_none_starts_before_its_launch(table)
    return table


def kernels_by(column):
    return collections.Counter(event[column] for event in whole_table() if event["kind"] == "kernel")


def test_a_training_step_has_the_kernels_that_torch_profiler_sees_and_each_in_its_range():
    done = traced("torch", "steps", 3, flags=["--paused"])
    theirs = json.loads(run(sys.executable, FRAMEWORKS, "profiled", 3).stdout)
    work = device_work(whole_table())
    assert collections.Counter(event["name"] for event in work) == theirs
    assert len(work) > 1000

    found = rows()
    assert found["step"]["device_ns"] == sum(event["end_ns"] - event["start_ns"] for event in work)
    assert found["backward"]["inferred_device_ns"] == found["step"]["inferred_device_ns"]
    assert found["backward"]["inferred_device_ns"] > found["forward"]["device_ns"]
    assert re.match(r"GPU 0: .* was idle \d+% of .* during `", done.stderr.strip())


def test_the_manuals_page_on_an_idle_gpu():
    need_module("torch")
    page = ROOT / "docs/idle-gpu.md"
    save_programs(page)
    env = package() | {"PATH": f"{TARGET}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    shown = run("bash", "-ec", script_of(page), env=env).stdout
    print(shown)
    assert re.search(r"^idle during .*\n(load|forward|backward) ", shown, re.MULTILINE)
    assert rows("steps")["forward"]["calls"] == 50


def test_torch_profiler_after_us_sees_nothing_and_we_go_on():
    done = traced("torch", "profiled", 1)
    assert (json.loads(done.stdout), "CUPTI" in done.stderr) == ({}, True)
    per_step = collections.Counter(event["name"] for event in whole_table())
    assert (per_step["step"], per_step["Memcpy DtoH (Device -> Pinned)"]) == (3, 3)


def test_torch_profiler_around_the_first_use_of_the_gpu():
    done = traced("torch", "profiler_first")
    assert (done.stdout, "CUPTI" in done.stderr) == ("done\n", True)
    assert sum(event["kind"] == "kernel" for event in events()) == (0 if "another tool" in done.stderr else 5)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_worker_has_its_kernels(method):
    traced("torch", "workers", method)
    assert list(kernels_by("pid").values()) == [7, 7]


def test_each_rank_of_torchrun_has_its_kernels():
    launcher = sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"
    with loopback_only():
        record(*launcher, FRAMEWORKS, "rank", flags=["--cuda"], env={"GLOO_SOCKET_IFNAME": "lo"})
    assert kernels_by("rank") == {0: 7, 1: 8}
    assert [device["ranks"] for device in report("trace", "--gpu")["gpu"]] == [[0, 1]]


def test_torch_compile_with_graphs_and_forked_loaders():
    traced("torch", "compiled")
    table = whole_table()
    callers = [ancestors(table, event) for event in table if event["name"].startswith("triton_")]
    assert len(callers) >= 20 and all(path[-1] == "layer" for path in callers)
    assert sum(path[0] == "cuGraphLaunch" for path in callers) == rows()["cuGraphLaunch"]["calls"] >= 17


def test_stacks_names_the_kernel_whose_assertion_failed():
    assert "device-side assert" in traced("torch", "asserts", status=1).stderr
    [[stream]] = (process["streams"] for process in all_stacks() if process["streams"])
    [launch] = stream["launches"]
    assert ("index" in launch["name"], launch["ranges"][0]) == (True, "look up")


def test_jax():
    traced("jax", "jax_steps", env={"XLA_PYTHON_CLIENT_PREALLOCATE": "false"})
    table = whole_table()
    by_id = {event["id"]: event for event in table}
    modules = collections.Counter()
    for event in device_work(table):
        while event and event["name"] != "XlaModule:jit__lambda":
            event = by_id.get(event["parent"])
        modules.update([event["id"]] if event else [])
    assert len(modules) == 20 and len(set(modules.values())) == 1


def test_cupy():
    assert traced("cupy", "cupy_steps").stdout == "998001.0\n"
    table = whole_table()
    squares = [ancestors(table, event) for event in device_work(table) if "square" in event["name"]]
    assert squares == [["cuLaunchKernel", "squares"]] * 20


@pytest.mark.parametrize(("calls", "runtime"), [("work", 0), ("all", 1)])
def test_cuda_cpp(calls, runtime):
    run(toolkit() / "bin/nvcc", "-arch=native", CLIENTS / "cuda/runtime.cu", "-o", "program")
    assert record("./program", flags=["--cuda-calls", calls]).stdout == "40\n"
    table = whole_table()
    paths = [ancestors(table, event) for event in table if event["name"] == "void add<float>(float*, float)"]
    assert (
        paths
        == [["cuLaunchKernel", *["cudaLaunchKernel"] * runtime, "loop"]] * 10
        + [["cuGraphLaunch", *["cudaGraphLaunch"] * runtime, "graph"]] * 30
    )


def heat():
    """examples/cuda."""
    if not (TARGET / "heat").exists():
        pytest.skip("needs an NVIDIA GPU, and scripts/gpu-checks to build the example")
    return TARGET / "heat"


@pytest.mark.parametrize("launcher", [False, True])
def test_rust_needs_only_the_variable_and_has_each_kernel_once_under_the_launcher(launcher):
    if launcher:
        done = record(heat(), flags=["--cuda"])
    else:
        done = run(heat(), env={"RANGEMARK": "cuda,summary", "RANGEMARK_OUTPUT": "trace"})
    assert done.stdout == "the rod holds 1000 units of heat\n"
    assert re.search(r"^diffuse +200 ", done.stderr, re.MULTILINE) and "not traced" not in done.stderr
    table = whole_table()
    paths = [ancestors(table, event) for event in table if event["name"] == "diffuse"]
    assert paths == [["cuLaunchKernel", "step", "main"]] * 200


def test_nsight_compute_picks_kernels_by_the_crates_ranges():
    def profiled(ranges, **env):
        ncu = need("ncu"), "--nvtx", "--nvtx-include", ranges, "--launch-count", 2, "--clock-control", "none"
        done = run(*ncu, "--metrics", "launch__grid_size", heat(), env=env)
        assert "1000 units of heat" in done.stdout
        return done.stdout.count('Profiling "diffuse"'), done.stdout + done.stderr

    assert (profiled("app@main/step/")[0], profiled("app@main/download/")[0]) == (2, 0)
    count, said = profiled("app@main/step/", RANGEMARK="cuda")
    assert (count, "CUDA is not traced: another tool" in said) == (2, True)


def mixed():
    """examples/mixed, with a kernel in its innermost range: the command, and its variables."""
    need_module("cupy")
    libraries = heat().with_name("mixed")
    env = {
        "PYTHONPATH": f"{package()['PYTHONPATH']}:{ROOT}/examples/mixed",
        "LD_LIBRARY_PATH": f"{libraries}:{sdk()}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}",
    }
    return [sys.executable, CLIENTS / "python/mixed_with_kernel.py", libraries], env


def test_nsight_compute_picks_kernels_by_the_ranges_of_four_languages():
    argv, env = mixed()

    def profiled(ranges):
        ncu = need("ncu"), "--nvtx", "--nvtx-include", ranges, "--launch-count", 2, "--clock-control", "none"
        done = run(*ncu, "--metrics", "launch__grid_size", *argv, env=env)
        assert "settled" in done.stdout
        return done.stdout.count('Profiling "warm"')

    # It keeps a stack for each copy of the engine, so a path cannot lead from Python to Rust or to C.
    expected = {"simulate/heater": 2, "converge": 2, "step/relax": 2, "sweep": 0, "load": 0}
    assert {path: profiled(f"app@{path}/") for path in expected} == expected


@pytest.mark.parametrize("launcher", [False, True])
def test_each_kernel_is_there_once_under_the_ranges_of_four_languages(launcher):
    argv, env = mixed()
    if launcher:
        done = record(*argv, flags=["--cuda"], env=env)
    else:
        done = run(*argv, env=env | {"RANGEMARK": "cuda,summary", "RANGEMARK_OUTPUT": "trace"})
    steps = int(done.stdout.split()[-1])
    assert re.search(rf"^warm +{steps} ", done.stderr, re.MULTILINE) and "not traced" not in done.stderr
    table = whole_table()
    paths = [ancestors(table, event)[1:] for event in table if event["name"] == "warm"]
    assert paths == [["heater", "relax", "step", "converge", "simulate"]] * steps


def test_the_header_under_nvcc():
    run(
        need("nvcc"),
        "-Werror",
        "all-warnings",
        f"-I{sdk()}/include",
        CLIENTS / "sdk/launch.cu",
        "-o",
        "launch",
    )
    run("./launch", env={"RANGEMARK": "cuda", "RANGEMARK_OUTPUT": "trace"})
    table = whole_table()
    assert [ancestors(table, event)[-2:] for event in device_work(table)] == [
        ["first", "main"],
        ["second", "main"],
    ]


@pytest.mark.parametrize("env", [{}, {"RANGEMARK": "cuda", "RANGEMARK_OUTPUT": "trace"}], ids=["off", "on"])
def test_torch_compile_makes_one_graph_for_a_gpu(env):
    need_module("torch")
    done = run(sys.executable, CLIENTS / "python/compiled.py", "inductor", "cuda", env=package() | env)
    assert done.stdout == "[1, 1, 1] 2\n"
    if env:
        table = whole_table()
        assert any(ancestors(table, event)[-2:] == ["step", "outside"] for event in device_work(table))


def test_thirty_million_kernels_of_graphs_are_all_there():
    real_gpu().record("graphs", 30_000, 1000, flags=["-q"], timeout=550)
    found = report("trace", "--gpu")
    assert (found["gpu"][0]["kernels"], found["lost"]) == (30_000_000, 0)


def test_no_kernel_starts_before_its_launch_even_after_minutes():
    real_gpu().record("timed", 125, 1, 1000, timeout=550)
    assert len(device_work(whole_table())) == 126
