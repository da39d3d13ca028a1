"""`rangemark record` on Windows, its collector, and the vendors' profilers."""

import json
import re
import shutil
from pathlib import Path

import pytest

from kit import CLIENTS, events, need, program, record, report, rows, run, tree
from kit.jobs import RECORD, eventually, tell
from kit.profilers import itt_tool, log, nvtx_tool
from kit.vendors import intel_source
from kit.wine import (
    ANNOTATIONS,
    COLLECTOR,
    COMMAND,
    OBEY,
    PORTABLE,
    mingw,
    on_drive,
    python,
    thread_names,
    wine,
    wine_started,
)

RECORDING = [COMMAND, "record", "-o", "trace", "--"]


def test_a_program_and_its_children_are_recorded_once_and_the_status_is_kept():
    done = wine(*RECORDING, PORTABLE, "run", "cmd", "/c", PORTABLE, "exit-elsewhere", status=7)
    assert re.search(r"^work +2 ", done.stderr, re.MULTILINE)
    assert {event["source"] for event in events()} == {"rust"}
    assert f"`{on_drive(PORTABLE)} run cmd /c " in done.stderr


def test_a_status_of_32_bits_is_passed_on_and_noted():
    line = (
        f"{on_drive(COMMAND)} record -o trace -- {on_drive(PORTABLE)} exit -1073741819\necho %errorlevel%\n"
    )
    Path("run.bat").write_text(f"@echo off\n{line}", newline="\r\n")
    done = wine("cmd", "/c", "run.bat", status=None)
    assert done.stdout.strip() == "-1073741819" and "status 0xC0000005" in done.stderr


def test_a_missing_program_leaves_no_folder():
    assert "cannot run nowhere" in wine(*RECORDING, "nowhere", status=127).stderr
    assert not Path("trace").exists()


def test_killing_the_launcher_kills_the_program():
    def state():
        [process] = json.loads(wine(COMMAND, "stacks", "trace", "--format", "json").stdout)["processes"]
        return process["state"]

    with wine_started(PORTABLE, "kill", *RECORDING, OBEY) as job:
        tell(job, "push stuck")
        assert state() == "running"
        Path("kill-now").touch()
        eventually(lambda: state() != "running")
    assert rows()["stuck"]["unfinished"] == 1


def test_diff_runs_command_lines_with_quotes():
    shutil.copy(ANNOTATIONS, "my program.exe")
    line = '"my program.exe" every-kind'
    done = wine(COMMAND, "diff", "--commands", line, line, "--pairs", "3", "--metric", "calls")
    assert "outer" in done.stdout


@pytest.mark.parametrize("binding", ["ittapi", "pyitt"])
def test_pythons_itt_bindings_give_the_tree_that_they_give_on_linux(binding):
    script = CLIENTS / "itt/bindings.py"
    record("python", script, binding, output="linux")
    wine(*RECORDING, *python(script, binding))
    assert tree(events()) == tree(events("linux"))
    assert "helper" in thread_names()


def test_pythons_nvtx_prints_a_summary_with_no_launcher_while_threads_are_killed():
    script = """if True:
        import nvtx, threading, time
        def spin():
            while True:
                nvtx.mark("spin")
                time.sleep(0)
        threading.Thread(target=spin, daemon=True).start()
        with nvtx.annotate("шаг", domain="app"):
            time.sleep(0.05)
        raise SystemExit(7)"""
    env = {"NVTX_INJECTION64_PATH": COLLECTOR, "RANGEMARK": "summary", "RANGEMARK_OUTPUT": "trace"}
    assert re.search(r"^шаг +1 ", wine(*python("-c", script), env=env, status=7).stderr, re.MULTILINE)
    assert report()["notes"] == []


def wide_client():
    static_part = intel_source() / "src/ittnotify/ittnotify_static.c"
    flags = ["-DUNICODE", "-D_UNICODE", "-DINTEL_ITTNOTIFY_API_PRIVATE", f"-I{intel_source() / 'include'}"]
    return mingw("wide.exe", "windows/itt_wide.c", static_part, *flags)


def test_wide_itt_calls_reach_a_collector_that_lies_under_any_name():
    # Wine sets the variable itself for the first process.
    script = """if True:
        import os, subprocess, sys
        subprocess.check_call(sys.argv[2:], env=os.environ | {"LOCALAPPDATA": sys.argv[1]})"""
    wine(*python("-c", script, Path("Имя 漢")), *RECORDING, wide_client())
    assert list(Path("Имя 漢").glob("rangemark/*/rangemark_collector.dll"))
    args = {"ключ": "漢😀", "sizes": "sizes: -1 2.5 narrow широкий 1099511627776"}
    assert [(event["domain"], event["name"], event["args"] or event["value"]) for event in events()] == [
        ("ранний", "early 😀", args),
        ("ранний", "счёт", 1),
        ("поздний", "late 😀", args),
        ("поздний", "счёт", 1),
        ("events", "событие", None),
    ]
    assert thread_names() == {"главный"} and report()["notes"] == []


def test_two_recorders_in_one_process_share_a_folder_and_a_pause():
    shutil.copy(COLLECTOR, "second.dll")
    script = """if True:
        import ittapi, nvtx, os
        with ittapi.task("first"):
            os.mkdir("elsewhere")
            os.chdir("elsewhere")
            nvtx.mark("second")
        ittapi.pause()
        nvtx.mark("paused")"""
    wine(
        *python("-c", script),
        env={"INTEL_LIBITTNOTIFY64": COLLECTOR, "NVTX_INJECTION64_PATH": Path("second.dll")},
    )
    [trace] = Path().glob("**/rangemark-out/python-*")
    assert len(list(trace.glob("*.rmk"))) == 2
    assert tree(events(trace)) == "first\n  second [mark]\n"


def stand_in(vendor):
    """The variable that leads to it, in a folder that the ANSI code page cannot name."""
    Path("漢 папка").mkdir()
    flags = ["-w", "-include", CLIENTS / "windows/posix.h"]
    if vendor == "nvtx":
        return {
            "NVTX_INJECTION64_PATH": mingw(
                "漢 папка/tool.dll", "dispatch/nvtx.c", f"-I{need('nvtx-include')}", *flags
            )
        }
    flags += [f"-I{intel_source() / folder}" for folder in ("include", "src/ittnotify")]
    return {"INTEL_LIBITTNOTIFY64": mingw("漢 папка/tool.dll", "dispatch/itt.c", *flags)}


@pytest.mark.parametrize(("vendor", "on_linux"), [("itt", itt_tool), ("nvtx", nvtx_tool)])
def test_a_profiler_hears_what_it_hears_on_linux(vendor, on_linux):
    run(program("annotations"), "every-kind", env=on_linux())
    expected = [line.replace("thread annotations", "thread main") for line in log(vendor)]
    Path(f"{vendor}.log").unlink()
    assert wine(ANNOTATIONS, "every-kind", env=stand_in(vendor) | RECORD).stderr == ""
    assert log(vendor) == expected and len(expected) > 10
    assert events()[0]["name"] == "outer"


@pytest.mark.parametrize(("file", "why"), [("missing.dll", "was not found"), ("text.dll", "not a DLL")])
def test_a_profiler_that_will_not_load_is_named(file, why):
    Path("text.dll").write_text("no library" * 100)
    said = wine(ANNOTATIONS, "every-kind", env={"NVTX_INJECTION64_PATH": Path(file)}).stderr
    assert file in said and why in said


@pytest.mark.parametrize(
    "words",
    [
        "record --sample cmd",
        "record --cuda cmd",
        "record --gpu cmd",
        "sdk sdk",
        "unitrace cmd",
        "rocprofv3 --marker-trace -- cmd",
        "env",
    ],
)
def test_what_windows_lacks_is_refused_with_the_reason(words):
    assert re.search("only for (the shells of )?Linux", wine(COMMAND, *words.split(), status=2).stderr)
    assert list(Path().iterdir()) == []


def test_doctor_loads_the_collector():
    said = wine(COMMAND, "doctor").stdout
    assert "rangemark_collector.dll loads" in said and "CUDA\n  it is only for Linux" in said
