"""The collector as a library, NVTX clients, and all three interfaces together with Rust."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from kit import (
    ROOT,
    cc,
    collector,
    events,
    need,
    need_module,
    perfetto,
    rangemark,
    record,
    report,
    rows,
    run,
    tree,
)
from kit.build import TARGET
from kit.vendors import as_tool, itt_flags, nvtx_flags, roctx_flags, under_valgrind


def traced(scenario):
    run(*under_valgrind(cc("nvtx/api.c", *nvtx_flags()), scenario), env=as_tool())
    return events()


def carried_collector():
    return Path(re.search(r"INTEL_LIBITTNOTIFY64='?([^'\n]+)", rangemark("env", "-o", "unused").stdout)[1])


def test_it_exports_only_its_interfaces_and_needs_only_libc_and_libgcc():
    roctx = (
        "MarkA RangePushA RangePop RangeStartA RangeStop _version_major _version_minor RegisterTracerCallback"
    )
    roctx += " GetThreadId ProfilerPause ProfilerResume NameOsThread NameHsaAgent NameHipDevice NameHipStream"
    expected = {"__itt_api_init", "InitializeInjectionNvtx2", "zelGetTracerApiProcAddrTable"}
    expected |= {"InitializeInjectionNvtxExtension", "InitializeInjection"}
    expected |= {"rangemark_collector_v1", "rangemark_level_zero_v1"} | {
        f"roctx{name}" for name in roctx.split()
    }
    for library in collector(), carried_collector():
        assert set(run(need("nm"), "-Dj", "--defined-only", library).stdout.split()) == expected
        needed = re.findall(r"NEEDED +(\S+?)\.so", run(need("objdump"), "-p", library).stdout)
        assert {name for name in needed if not name.startswith("ld-linux")} <= {"libc", "libgcc_s"}


def test_it_does_nothing_in_a_process_that_never_annotates():
    done = run(sys.executable, "-c", "print(1)", env=as_tool(LD_PRELOAD=collector(), RANGEMARK="summary"))
    assert (done.stdout, done.stderr, list(Path().iterdir())) == ("1\n", "", [])


def test_as_a_tool_it_prints_the_summary_when_asked():
    done = run(cc("nvtx/api.c", *nvtx_flags()), "domains", env=as_tool(RANGEMARK="summary"))
    assert re.search(r"^A\b.* 1 ", done.stderr, re.MULTILINE)


def test_nvtx_core_in_narrow_wide_and_attribute_form():
    table = traced("core")
    assert tree(table) == (
        f"narrow\n  wide 漢\n    ex\n      narrow [mark]\n      {'é' * 1000} [mark]\n      ex [mark]\n"
        "  narrow [task]\n  wide [task]\n  ex [task]\non helper [mark]\n"
    )
    assert {(event["source"], event["domain"]) for event in table} == {("nvtx", "nvtx")}
    rangemark("export", "trace", "--format", "perfetto", "-o", "out.pftrace")
    names = perfetto("out.pftrace", "select name from thread where tid != 0 order by tid")
    assert [row["name"] for row in names] == ["named from afar", "hélper"]


def test_a_program_that_links_nvidias_older_library():
    wheel = need("cuda-12") / "nvidia/nvtx"
    Path("old.c").write_text(
        "#include <nvToolsExt.h>\n"
        'int main(void) { nvtxRangePushA("outer"), nvtxMarkA("mark"), nvtxRangePop(); }'
    )
    flags = f"-I{wheel}/include", wheel / "lib/libnvToolsExt.so.1", f"-Wl,-rpath,{wheel}/lib"
    client = cc(Path("old.c").absolute(), *flags)
    assert "libnvToolsExt.so.1" in run("ldd", client).stdout
    record(client)
    assert tree(events()) == "outer\n  mark [mark]\n"


def test_nvtx_domains_cross_and_registered_strings_work_in_any():
    a, b, mark, task = table = traced("domains")
    assert [(e["name"], e["domain"]) for e in table] == [
        ("A", "one"),
        ("B", "twö"),
        ("A", "nvtx"),
        ("B", "twö"),
    ]
    assert a["end_ns"] < mark["start_ns"] < task["end_ns"] < b["end_ns"]
    assert mark["parent"] == task["parent"] == b["id"]


def test_nvtx_payloads_and_categories():
    assert [event["args"] for event in traced("payloads")] == [
        *({"payload": value} for value in [2**64 - 1, -(2**63), 0.1, 2**32 - 1, -1, 0.5]),
        {"payload": 0.5, "category": "io"},
        *({"category": value} for value in ["its own", "nét", 3]),
    ]


def test_nvtx_fields_in_any_form_of_message_become_arguments():
    table = traced("fields")
    assert tree(table) == "aten::mm\n  aten::mm [mark]\n  aten::mm [task]\n  layer, n = 3 [mark]\n"
    assert [event["args"] for event in table] == [
        {"seq": 1, "op_id": 5},
        {"op_id": 6},
        {"color": "#102030", "op_id": 7, "sizes": "[[2, 3], []]"},
        None,
    ]


def test_nvtx_misuse_is_counted():
    marks = ["(null)"] * 3 + ["(no message)", "\ufffd"]
    assert tree(traced("misuse")) == "good\n" + "".join(f"  {name} [mark]\n" for name in marks)
    assert report()["notes"] == [
        "misuse: 1 end with no matching begin",
        "misuse: 1 call with an unknown id or handle",
        "misuse: 3 calls with a NULL name",
    ]


def test_nvidias_python_package():
    need_module("nvtx")
    script = """
import nvtx
with nvtx.annotate("outer", domain="library", payload=7, category="io", color="green"):
    nvtx.mark("mark")
    nvtx.end_range(nvtx.start_range("started"))
    nvtx.push_range("inner"); nvtx.pop_range()
"""
    record(sys.executable, "-c", script)
    table = events()
    assert tree(table) == "outer\n  mark [mark]\n  started [task]\n  inner\n"
    assert (table[0]["domain"], table[0]["args"]) == (
        "library",
        {"payload": 7, "category": "io", "color": "#008000"},
    )


def vendors_libraries():
    example, target = ROOT / "examples/vendors", TARGET.parent / "vendors"
    for name in "decode", "solve":
        run(
            "cargo",
            "build",
            "-p",
            name,
            "--target-dir",
            target,
            "--config",
            "profile.dev.debug=false",
            cwd=example,
            timeout=1800,
        )
        shutil.copy(target / f"debug/lib{name}.so", ".")
    cc(example / "kernels.c", *itt_flags(), *roctx_flags(), *nvtx_flags(), output="libkernels.so")


def test_python_two_rust_libraries_and_c_make_one_tree():
    need_module("nvtx")
    vendors_libraries()
    record(sys.executable, ROOT / "examples/vendors/request.py", ".")
    assert len(list(Path("trace").glob("*.rmk"))) == 3
    assert tree(events(), lambda event: f"{event['name']} ({event['source']})") == (
        "request (nvtx)\n"
        "  decode (rust)\n"
        "    chunk (rust)\n"
        "      read (itt)\n"
        "        inflate (nvtx)\n"
        "    chunk (rust)\n"
        "      read (itt)\n"
        "        inflate (nvtx)\n"
        "    check (rust)\n"
        "      checked (rust)\n"
        "  solve (rust)\n"
        "    kernel (roctx)\n"
        "      read (itt)\n"
        "        inflate (nvtx)\n"
        "      check (rust)\n"
        "        checked (rust)\n"
    )


def test_recorders_share_a_pause_and_a_folder_even_after_chdir():
    vendors_libraries()
    script = """
import ctypes, os, sys
collector, solve = ctypes.CDLL(sys.argv[1]), os.path.abspath("libsolve.so")
collector.roctxProfilerPause(0)
os.mkdir("elsewhere"); os.chdir("elsewhere")
ctypes.CDLL(solve).check()
collector.roctxProfilerResume(0)
ctypes.CDLL(solve).check()
"""
    done = run(
        sys.executable, "-c", script, collector(), env={"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"}
    )
    assert tree(events()) == "check\n  checked [mark]\n"
    assert done.stderr.count("recording to") == 1


WORKERS = """
import multiprocessing, os, signal, sys, nvtx

def work(number):
    with nvtx.annotate("item"):
        if number == int(sys.argv[2]):
            os.kill(os.getpid(), signal.SIGKILL)

if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with nvtx.annotate("all"):
        with context.Pool(2) as pool:
            pool.map(work, range(10))
        last = context.Process(target=work, args=[10])
        last.start(), last.join()
        print(last.pid)
"""


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_only_a_worker_that_dies_at_work_is_called_cut_short(method):
    need_module("nvtx")
    Path("workers.py").write_text(WORKERS)
    assert "cut short" not in record(sys.executable, "workers.py", method, -1, output="healthy").stderr
    assert (rows("healthy")["item"]["calls"], report("healthy")["notes"]) == (11, [])
    assert "cut short" not in rangemark("stacks", "healthy", "--format", "json").stdout
    pid = int(record(sys.executable, "workers.py", method, 10).stdout)
    for flags in [], ["--filter", "all"]:
        assert report("trace", *flags)["notes"][-1].startswith(f"process {pid} was cut short")
