"""Fails each system call and each allocation of rangemark's in turn, and sweeps each resource limit.

Every run must end, and print, as it does unrecorded. And nothing may vanish in silence: the trace is
complete, or there is a warning, or the trace counts at least as many lost events as are missing.

The calls are found by a run without faults, so the test knows nothing of how the recorder works. Of calls
that share a call stack, the first and the last are failed. RANGEMARK_TEST_SCALE above 1 fails every
system call, and ignores each scenario's `stride`.

`hardening/faults.c` says how, and `hardening/limit.c` how a limit is kept from the program itself.
"""

import collections
import contextlib
import dataclasses
import mmap
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from kit import cargo_build, cc, collector, need, need_root, program, report, run
from kit.cuda import stand_in
from kit.level_zero import client, driver_env
from kit.vendors import itt_flags, nvtx_flags

KIB, MIB = 2**10, 2**20
LOG_BYTES = 2**24
IS_THOROUGH = int(os.environ.get("RANGEMARK_TEST_SCALE", 1)) > 1

RUST = ["rust", "rust-flight", "rust-summary", "rust-perfetto"]
COLLECTOR = ["itt", "roctx", "nvtx", "roctx-summary"]
GPU = ["level-zero", "hip", "cuda"]
# Other paths through the Level Zero tracer, which differ only in what they allocate.
MORE_LEVEL_ZERO = ["level-zero:" + name for name in ("own_events", "device_reset", "clones", "many_kernels")]


@dataclasses.dataclass
class Scenario:
    """A program, with the variables that it always has and those that turn recording on."""

    argv: list
    env: dict
    recording: dict
    preload: list
    # Names whose number of events differs from run to run.
    variable: tuple = ()
    # Of the allocations that could be failed, every so many are, where another scenario has most of them.
    stride: int = 1

    def run(self, is_recorded, preload=(), prefix=(), **env):
        shutil.rmtree("trace", ignore_errors=True)
        Path("hip.log").unlink(missing_ok=True)
        on = {"RANGEMARK_OUTPUT": "trace", "RANGEMARK_LOG": "warn"} | self.recording
        env = self.env | (on if is_recorded else {"RANGEMARK": "off"}) | env
        libraries = ":".join(map(str, [*preload, *self.preload]))
        if prefix:
            # `env` keeps the libraries out of the prefix's own process.
            prefix = [*prefix, "env", f"LD_PRELOAD={libraries}"]
        else:
            env["LD_PRELOAD"] = libraries
        try:
            return run(*prefix, *self.argv, env=env, status=None, timeout=60)
        except subprocess.TimeoutExpired:
            return subprocess.CompletedProcess(self.argv, "a hang", "", "")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Compiles a file of tests/clients/hardening, once for all tests."""
    folder = tmp_path_factory.mktemp("faults")

    def build(source, output, *flags):
        if not (folder / output).exists():
            cc(f"hardening/{source}", *flags, output=folder / output)
        return folder / output

    return build


@pytest.fixture
def scenario(request, built):
    name, _, variant = request.param.partition(":")
    if name == "level-zero":
        env = driver_env("1.33" if variant else "1.8", TEST_DRIVER_LOG=None, ZE_ENABLE_TRACING_LAYER=1)
        env["LIMIT_AFTER_LOADING"] = f"{env['ZE_ENABLE_ALT_DRIVERS']}:libze_tracing_layer.so.1"
        polled = ("zeEventQueryStatus", "zeEventHostSynchronize", "zeFenceQueryStatus")
        argv, stride = [client(), variant or "basics"], 4 if variant else 1
        return Scenario(argv, env, {"RANGEMARK": "l0"}, [collector()], polled, stride)
    if name == "cuda":
        cuda = stand_in(13)
        hooks = dict.fromkeys(["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"], collector())
        return Scenario([cuda.program, "mixed"], cuda.env, hooks | {"RANGEMARK": "cuda"}, [collector()])
    if name == "hip":
        runtime = request.getfixturevalue("rocm") / "lib/librocprofiler-sdk.so.1"
        tool = cargo_build("librangemark_hip_tool.so", "-p", "rangemark-hip-tool")
        argv = [built("hip.c", "hip", runtime, f"-Wl,-rpath,{runtime.parent}")]
        return Scenario(argv, {}, {"ROCP_TOOL_LIBRARIES": tool}, [tool])

    interface, _, mode = name.partition("-")
    workload = built("workload.c", "workload.so")
    is_flight = mode == "flight"
    recording = {"RANGEMARK_KEEP_LAST": "128K"} if is_flight else {}
    recording["RANGEMARK"] = "record" if is_flight or not mode else mode
    # The child that reads the trace at exit makes hundreds of allocations, which all have the same effect.
    stride = 8 if mode in ("summary", "perfetto") else 1
    if interface == "rust":
        variable = ("bulk",) if is_flight else ()
        return Scenario(
            [program("workload")], {"FAULT_IN_PROGRAM": 1}, recording, [workload], variable, stride
        )
    flags = {"itt": itt_flags, "roctx": lambda: [collector()], "nvtx": nvtx_flags}[interface]()
    argv = [built("annotate.c", interface, f"-D{interface.upper()}", workload, *flags)]
    recording |= {"INTEL_LIBITTNOTIFY64": collector(), "NVTX_INJECTION64_PATH": collector()}
    return Scenario(argv, {}, recording, [collector()], stride=stride)


def calls_by_name(found):
    calls = collections.Counter()
    for row in found["rows"]:
        calls[row["name"]] += row["calls"]
    return calls


def warnings(done):
    return [line for line in done.stderr.splitlines() if line.startswith("rangemark: ")]


class Judge:
    """Compares runs with the unrecorded one, and their traces with that of a run in which nothing failed."""

    def __init__(self, scenario):
        self.scenario = scenario
        self.unrecorded = scenario.run(False)
        assert self.unrecorded.returncode in (0, 5), self.unrecorded.stderr
        done = scenario.run(True)
        assert self.ends_alike(done), done
        self.expected, self.usual_warnings = calls_by_name(found := report()), warnings(done)
        self.usually_lost = found["lost"]
        for name in scenario.variable:
            del self.expected[name]
        assert {"task", "kernel"} & {row["kind"] for row in found["rows"]} or self.usually_lost
        self.verdicts = collections.Counter()
        self.problems = []

    def ends_alike(self, done):
        return (done.returncode, done.stdout) == (self.unrecorded.returncode, self.unrecorded.stdout)

    def judge(self, case, done, has_stderr=True):
        verdict = self._verdict(done, has_stderr)
        if verdict not in ("complete", "warned", "counted"):
            self.problems.append(f"{case}: {verdict}")
            verdict = "wrong"
        self.verdicts[verdict] += 1

    def _verdict(self, done, has_stderr):
        if not self.ends_alike(done):
            return f"ended with {done.returncode}, stdout {done.stdout!r}, stderr {done.stderr[-300:]!r}"
        if set(warnings(done)) - set(self.usual_warnings):
            return "warned"
        mode = self.scenario.recording.get("RANGEMARK")
        if mode == "summary" and has_stderr and not re.search(r"(?m)^child task\b|\blost\b", done.stderr):
            return "the summary is missing or lacks the fork, with no warning or count"
        if mode == "perfetto" and not list(Path("trace").glob("*.pftrace")):
            return "no Perfetto file and no warning"
        if not list(Path("trace").glob("*.rmk")):
            return "no trace and no warning"
        found = report()
        calls = calls_by_name(found)
        missing = self.expected - calls
        if not missing:
            return "complete"
        # A name for which there was no memory is replaced, and a note has the count.
        is_noted = any("names" in note for note in found["notes"])
        counted = found["lost"] - self.usually_lost + (calls["(too many names)"] if is_noted else 0)
        if missing.total() <= counted:
            return "counted"
        return f"no warning, {counted} counted, missing {dict(missing)}"

    def conclude(self, what):
        print(f"{self.verdicts.total()} {what}: {dict(self.verdicts)}")
        if self.problems:
            pytest.fail("\n".join([f"{len(self.problems)} runs went wrong", *self.problems]), pytrace=False)


Call = collections.namedtuple("Call", "name failed on_stderr stack")


def injector(built):
    # A tail call would hide the stand-in from the stacks that strace shows.
    return built("faults.c", "faults.so", "-fno-optimize-sibling-calls", "-static-libgcc")


def run_with_fault(scenario, library, kind, number, onward=False, **options):
    """The run, and the calls of this kind that rangemark made in it."""
    with open("calls.log", "w+b") as log:
        log.truncate(LOG_BYTES)
        fault = {"FAULT_KIND": kind, "FAULT_AT": number, "FAULT_ONWARD": onward or None}
        done = scenario.run(True, [library], FAULT_LOG=log.name, **fault, **options)
        with mmap.mmap(log.fileno(), 0) as text:
            # A process may end in the middle of writing a line.
            lines = [line.split() for line in text[: text.find(b"\0")].decode().split("\n")[:-1]]
    return done, [Call(name, failed == "1", stderr == "1", stack) for name, failed, stderr, stack in lines]


def numbers_to_fail(calls, kind, stride):
    """Loops make thousands of calls that are alike, and one call stack tells that they are."""
    if IS_THOROUGH and kind == "call":
        return list(range(1, len(calls) + 1))
    by_stack = collections.defaultdict(list)
    for number, call in enumerate(calls, 1):
        by_stack[call.stack].append(number)
    chosen = sorted({number for numbers in by_stack.values() for number in (numbers[0], numbers[-1])})
    return chosen if IS_THOROUGH or kind == "call" else chosen[::stride]


@pytest.mark.parametrize(
    ("scenario", "kind"),
    [(name, "call") for name in RUST + COLLECTOR + GPU]
    + [(name, "allocation") for name in RUST + COLLECTOR + GPU + MORE_LEVEL_ZERO],
    indirect=["scenario"],
)
def test_each_fault_in_turn(scenario, kind, built):
    judge, library = Judge(scenario), injector(built)
    _, calls = run_with_fault(scenario, library, kind, 0)
    numbers = numbers_to_fail(calls, kind, scenario.stride)
    injected = 0
    for number in numbers:
        for onward in False, True:
            done, made = run_with_fault(scenario, library, kind, number, onward)
            if failed := [call for call in made if call.failed]:
                injected += 1
                case = f"{failed[0].name}, {kind} {number}{' and onward' if onward else ''}"
                judge.judge(case, done, has_stderr=not failed[0].on_stderr)
    judge.conclude("faults")
    # The last few calls may be on stderr, which a lasting fault spares.
    assert injected >= max(1.8 * len(numbers), {"call": 40, "allocation": 6}[kind])


# System calls that are not failed: the kernel never refuses them, or the caller can do nothing about it.
NOT_FAILED = set(
    "getpid getppid gettid geteuid clock_gettime futex alarm setitimer exit_group close "
    "rt_sigaction rt_sigprocmask".split()
    # Made by `realloc`, and by a debug build to check that a descriptor is open.
    + ["munmap", "fcntl"]
)


@pytest.mark.parametrize("scenario", RUST + COLLECTOR + GPU, indirect=True)
def test_no_system_call_escapes_the_injector(scenario, built):
    """A function that rangemark begins to use shows up here, until faults.c stands in for it."""
    tracer = [need("strace"), "--follow-forks", "--output-separately", "--stack-traces", "--output=strace"]
    run_with_fault(scenario, injector(built), "call", 10**9, prefix=tracer)
    through_injector, direct = 0, set()
    for file in Path().glob("strace.*"):
        for name, stack in re.findall(r"^(\w+)\(.*\n((?: > .*\n)+)", file.read_text(), re.MULTILINE):
            if "(__libc_free+" in stack:
                continue
            # The C library's own work at exit has only the program's `_start` above it.
            paths = re.findall(r"^ > ([^(\n]+)\((?!_start\b)", stack, re.MULTILINE)
            callers = [Path(path).name for path in paths]
            callers = [caller for caller in callers if not caller.startswith(("libc.so", "ld-"))]
            is_ours = [caller.startswith("librangemark_") or caller == "workload" for caller in callers]
            if is_ours[:1] == [True]:
                direct.add(name)
            elif callers[:1] == ["faults.so"] and any(is_ours):
                through_injector += 1
    # The CUDA tracer loads libraries, starts a thread and sleeps. The sweep of limits fails the first two.
    if "CUDA_INJECTION64_PATH" in scenario.recording:
        direct -= {"openat", "read", "newfstatat", "mmap", "mprotect", "clock_nanosleep"}
    assert through_injector > 20 and direct <= NOT_FAILED


def doubling(first, last):
    """From `first` to `last`, in steps of about half as much again."""
    values = []
    while first <= last:
        values += [first, first * 3 // 2]
        first *= 2
    return values


MEMORY = [0, *doubling(4 * KIB, 512 * MIB)]
LIMITS = {
    "AS": MEMORY,
    "DATA": MEMORY,
    "MEMLOCK": [0, *doubling(4 * KIB, 4 * MIB)],
    "NOFILE": [*range(3, 10), 63, 64, 65],
    "FSIZE": [0, 1, *doubling(2 * KIB, MIB)],
    "STACK": doubling(64 * KIB, 256 * KIB),
    "NPROC": [2, 3, 4],
    "SIGPENDING": [0],
}
# With these, some value must make rangemark warn or count, or else the sweep has missed its mark.
MUST_BITE = {"AS", "DATA", "MEMLOCK", "NOFILE", "FSIZE"}
SPARES_ROOT = {"MEMLOCK", "NPROC"}


@contextlib.contextmanager
def as_other_user():
    """Goes to a folder that anyone may write to, and gives a user id that has no processes."""
    need_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, contextlib.chdir(folder):
        os.chmod(folder, 0o777)
        yield {"LIMIT_AS_USER": 2**30 + os.getpid()}


@pytest.mark.parametrize(
    ("scenario", "limit"),
    # These runtimes' own threads cannot be kept from the limit on processes. Their tracers start none.
    [
        (name, limit)
        for name in RUST + COLLECTOR + GPU
        for limit in LIMITS
        if (name, limit) not in (("level-zero", "NPROC"), ("hip", "NPROC"))
    ],
    indirect=["scenario"],
)
def test_each_resource_limit(scenario, limit, built):
    judge, library = Judge(scenario), built("limit.c", "limit.so")

    def limited(is_recorded, value, env):
        if limit == "STACK":
            # The kernel and the C library read this one at `exec`.
            return scenario.run(is_recorded, prefix=[need("prlimit"), f"--stack={value}"])
        number = getattr(resource, f"RLIMIT_{limit}")
        return scenario.run(is_recorded, [library], LIMIT=f"{number} {value}", **env)

    # The CUDA scenario has one thread, so only the lowest limit keeps the tracer from starting its own.
    denies_tracer_thread = limit == "NPROC" and "CUDA_INJECTION64_PATH" in scenario.recording
    with as_other_user() if limit in SPARES_ROOT else contextlib.nullcontext({}) as env:
        for value in [1] * denies_tracer_thread + LIMITS[limit]:
            # The recorder keeps one descriptor, so the program must have one to spare.
            if judge.ends_alike(limited(False, value - 1 if limit == "NOFILE" else value, env)):
                judge.judge(f"RLIMIT_{limit} {value}", limited(True, value, env))
    judge.conclude("limits")
    assert judge.verdicts.total() >= len(LIMITS[limit]) / 2
    # The HIP runtime opens a log, so the descriptor that it must have to spare is all that the tracer needs.
    if denies_tracer_thread or (limit in MUST_BITE and (scenario.argv[0].name, limit) != ("hip", "NOFILE")):
        assert judge.verdicts["warned"] + judge.verdicts["counted"] > 0
