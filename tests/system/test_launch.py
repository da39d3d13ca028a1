"""`record` stands between a program and its caller without either noticing."""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from kit import cc, clean_env, command, need, need_root, rangemark, record, run

SHOW_ENV = [sys.executable, "-c", "import os, json; print(json.dumps(dict(os.environ)))"]
ROCTX_NAMES = ["libroctx64.so", "libroctx64.so.4"] + [
    f"librocprofiler-sdk-roctx.so{v}" for v in ("", ".0", ".1")
]

# Prints each signal that it gets, and ends at SIGTERM.
LISTENER = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", flush=True)
while (got := signal.sigwait(wanted)) != signal.SIGTERM:
    print(got.name, flush=True)
sys.exit(7)
"""


def environment(*flags, **options):
    done = record(*SHOW_ENV, flags=["-q", *flags], **options)
    return json.loads(done.stdout), done.stderr


@contextlib.contextmanager
def started(*argv, prefix=(), **options):
    line = [*prefix, command(), "record", "-q", "-o", "trace", "--", *argv]
    with subprocess.Popen(line, env=clean_env(), stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
        finally:
            process.kill()


def note():
    [file] = Path("trace").glob("*.run")
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def test_stdin_stdout_and_status_are_the_programs():
    done = record("sh", "-c", "cat; exit 42", "it's\n", input="through", status=42)
    assert done.stdout == "through"
    assert (note()["command"], note()["exit"]) == ("sh -c 'cat; exit 42' \"it's\\n\"", "42")


def test_the_programs_flags_need_no_dashes_before_them():
    assert rangemark("record", "-q", "echo", "-o", "x", "--append").stdout == "-o x --append\n"


@pytest.mark.parametrize("name", ["KILL", "SEGV", "INT", "PIPE"])
def test_record_dies_of_the_programs_signal(name):
    number = getattr(signal, "SIG" + name)
    record("env", "--default-signal", "sh", "-c", f"kill -{name} $$", status=-number)
    assert note()["signal"] == str(int(number))


def test_signals_are_passed_on():
    with started(sys.executable, "-c", LISTENER) as process:
        for sent in signal.SIGINT, signal.SIGHUP, signal.SIGUSR1:
            process.send_signal(sent)
            assert process.stdout.readline() == sent.name + "\n"
        process.terminate()
        assert process.wait() == 7


def test_ctrl_c_reaches_the_program_once():
    keyboard, terminal = pty.openpty()
    with started(
        sys.executable, "-c", LISTENER, prefix=[need("setsid"), "--ctty"], stdin=terminal
    ) as process:
        # Stopped, `record` takes its SIGINT only after the program has, so two could not merge into one.
        process.send_signal(signal.SIGSTOP)
        os.write(keyboard, b"\x03")
        assert process.stdout.readline() == "SIGINT\n"
        process.send_signal(signal.SIGCONT)
        process.terminate()
        assert (process.stdout.read(), process.wait()) == ("", 7)


@pytest.mark.linux_backend
def test_killing_record_kills_the_program():
    with started(sys.executable, "-c", LISTENER) as process:
        process.kill()
        assert select.select([process.stdout], [], [], 60)[0] and process.stdout.read() == ""


def test_as_pid_1_it_passes_signals_on_and_reaps_orphans():
    need_root()
    script = """orphan=$(sh -c 'true & echo $!'); while kill -0 $orphan 2>/dev/null; do sleep 0.01; done
                echo ready; exec sleep 600"""
    with started("sh", "-c", script, prefix=[need("unshare"), "--pid", "--kill-child"]) as process:
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM


def test_the_program_inherits_blocked_and_ignored_signals_unchanged():
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert record(*show, preexec_fn=prepare).stdout == run(*show, preexec_fn=prepare).stdout


def test_a_program_that_cannot_run_gets_one_message_and_no_folder():
    Path("local").touch()
    for program, status, hint in [
        ("absent", 127, "No such"),
        ("local", 127, "put ./"),
        ("./local", 126, "denied"),
    ]:
        [message] = record(program, status=status).stderr.splitlines()
        assert f"cannot run {program}" in message and hint in message
    assert not Path("trace").exists()


def test_with_an_unwritable_folder_the_program_still_runs():
    Path("file").touch()
    done = record("sh", "-c", "echo ran; exit 3", output="file/trace", status=3)
    [message] = done.stderr.splitlines()
    assert done.stdout == "ran\n" and "cannot write to file/trace: Not a directory" in message


def test_an_old_run_is_joined_only_with_append():
    record("true")
    refused = record("echo", "ran", status=1)
    assert refused.stdout == "" and "--append" in refused.stderr
    record("true", flags=["--append"])
    assert len(list(Path("trace").glob("*.run"))) == 2


def test_default_folders_are_new_each_time_and_ignored_by_git():
    for _ in range(2):
        rangemark("record", "true", env={"SLURM_JOB_ID": 47})
    assert sorted(os.listdir("rangemark-out")) == [".gitignore", "slurm-47", "slurm-47-2"]


def test_options_become_variables():
    flags = ["--level-zero", "--paused", "--filter", "-x*", "--keep-last", "1M", "--max-size", "2g"]
    env, _ = environment(
        *flags, output="out-%rank%", env={"RANGEMARK": "Summary, -nvtx", "LD_PRELOAD": "libm.so.6"}
    )
    assert (env.pop("RANGEMARK_GUEST_FILE", None) is not None) == (os.geteuid() == 0)
    assert {name: value for name, value in env.items() if name.startswith(("RANGEMARK", "ZE_"))} == {
        "RANGEMARK": "record,l0,paused,-nvtx",
        "RANGEMARK_OUTPUT": str(Path.cwd() / "out-0"),
        "RANGEMARK_FILTER": "-x*",
        "RANGEMARK_KEEP_LAST": str(1 << 20),
        "RANGEMARK_MAX_SIZE": str(2 << 30),
        "RANGEMARK_LOG": "warn",
        "ZE_ENABLE_TRACING_LAYER": "1",
    }
    assert env["LD_PRELOAD"] == env["INTEL_LIBITTNOTIFY64"] + ":libm.so.6"
    assert len({Path(env["LD_LIBRARY_PATH"].split(":")[0], name).stat().st_ino for name in ROCTX_NAMES}) == 1


def test_a_wrong_size_is_bad_usage_and_a_wrong_variable_is_named_once():
    assert "500M" in record("true", flags=["--keep-last", "lots"], status=2).stderr
    env, said = environment(env={"RANGEMARK_MAX_SIZE": "lots"})
    assert said.count("RANGEMARK_MAX_SIZE") == 1 and "RANGEMARK_MAX_SIZE" not in env


@pytest.mark.parametrize("variable", ["INTEL_LIBITTNOTIFY64", "NVTX_INJECTION64_PATH"])
def test_the_users_tool_stays_and_is_named(variable):
    env, said = environment(env={variable: "/opt/their.so"})
    assert env[variable] == "/opt/their.so" and f"{variable} is already set to /opt/their.so" in said


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_env_sets_what_record_sets(shell):
    folder, inherited = "it's $(touch ran) `a`\n", {"LD_LIBRARY_PATH": "/their lib"}
    lines = rangemark("env", "-o", folder, "--level-zero").stdout
    by_env = json.loads(run(shell, "-c", lines + 'exec "$@"', "-", *SHOW_ENV, env=inherited).stdout)
    by_record, _ = environment("--level-zero", output=folder, env=inherited)
    by_record.pop("RANGEMARK_GUEST_FILE", None)
    differing = {name for name in by_record if by_env.get(name) != by_record[name]}
    assert differing <= {"_", "PWD", "OLDPWD", "SHLVL", "PYTEST_CURRENT_TEST"} and not Path("ran").exists()


def test_a_sanitized_program_starts():
    Path("main.c").write_text("int main(void) { return 5; }")
    record(
        cc(Path("main.c").absolute(), "-fsanitize=address"), status=5, env={"ASAN_OPTIONS": "detect_leaks=0"}
    )


def unpacked(cache, **options):
    Path("tmp").mkdir(exist_ok=True, mode=0o700)
    variables = {"XDG_CACHE_HOME": Path(cache).absolute(), "TMPDIR": Path("tmp").absolute()}
    env, said = environment("--append", env=variables, **options)
    return Path(env["INTEL_LIBITTNOTIFY64"]), said


def test_a_damaged_collector_is_replaced_and_no_umask_opens_it():
    collector, _ = unpacked("cache", umask=0)
    whole = collector.read_bytes()
    collector.write_bytes(whole[:100])
    assert unpacked("cache", umask=0) == (collector, "") and collector.read_bytes() == whole
    assert [path.stat().st_mode & 0o022 for path in (collector, *collector.parents[:3])] == [0] * 4


@pytest.mark.parametrize("cache, why", [("open", "another user can change"), ("a b", "cannot take a path")])
def test_an_unfit_cache_is_passed_over(cache, why):
    Path(cache).mkdir()
    Path(cache).chmod(0o777)
    collector, said = unpacked(cache)
    assert collector.is_relative_to(Path("tmp").absolute()) and why in said


def test_a_cache_that_another_user_owns_is_passed_over():
    need_root()
    Path("theirs").mkdir()
    os.chown("theirs", 12345, 12345)
    assert "another user can change" in unpacked("theirs")[1]


@pytest.mark.parametrize("action, status", [("", 0), ("-", -signal.SIGPIPE)])
def test_the_program_inherits_the_action_for_sigpipe(action, status):
    line = [command(), "record", "-q", "--", "sh", "-c", "kill -PIPE $$"]
    run("sh", "-c", f'trap "{action}" PIPE; exec "$@"', "sh", *line, status=status)


def test_a_file_in_place_of_the_folder_is_named():
    Path("trace").touch()
    assert "cannot write to trace: it is not a folder" in record("true").stderr
