"""C, C++ and Fortran, on what `rangemark sdk` writes."""

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from kit import CLIENTS, ROOT, cc, events, need, need_root, rangemark, record, report, run, tree
from kit.bindings import STRICT, c_program, described, fortran_program, sdk
from kit.counting import instructions
from kit.jobs import RECORD
from kit.profilers import ROCPROF, ROCPROFV3, SDK, all_tools, heard, pushes, roctx_library

COMPILERS = "gcc", "clang", "g++", "clang++"
BUILDERS = pytest.mark.parametrize("build", [c_program, fortran_program], ids=["c", "fortran"])
EVERY_KIND = """\
request app {'evaluated': 1}
  query db {'rows': 3, 'table': 'users'}
    hit db {'share': 0.5, 'cached': True}
  job app {'priority': -1}
  depth app 7
  load app 0.25
job app {}
  on the task app {}
linked app {}
"""


def line_of(file, text):
    return next(
        number for number, line in enumerate((CLIENTS / file).read_text().splitlines(), 1) if text in line
    )


@pytest.mark.parametrize("compiler", COMPILERS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_every_annotation_compiles_cleanly_and_is_recorded(compiler, level):
    program = c_program(level, compiler=compiler)
    assert run(program, "every-kind", env=RECORD).stdout == "evaluated 1, errno 0\n"
    table = events()
    assert tree(table, described) == EVERY_KIND
    request, linked = table[0], table[-3]
    assert (linked["name"], linked["cause"]) == ("linked", request["id"])
    assert {event["source"] for event in table} == {"c"}
    assert (request["file"], request["line"]) == (
        str(CLIENTS / "sdk/api.c"),
        line_of("sdk/api.c", '"request"'),
    )
    assert report()["notes"] == []

    run(program, "names", env=RECORD | {"RANGEMARK_OUTPUT": "names"})
    table = events("names")
    assert [event["name"] for event in table] == [
        "first",
        "second",
        "layer 0",
        "even",
        "layer 1",
        "odd",
        "names",
    ]
    assert table[2]["line"] == line_of("sdk/api.c", "rangemark_push(buffer)")


@pytest.mark.parametrize("compiler", COMPILERS)
def test_the_header_suits_openmp_and_newer_standards(compiler):
    standard = "-std=c++20" if compiler.endswith("++") else "-std=gnu17"
    c_program(standard, "-fopenmp", "-Wshadow", "-Wconversion", "-Wundef", "-c", compiler=compiler)
    assert b"in OpenMP" in Path("program").read_bytes()


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_guards_exceptions_temporaries_and_constructors(compiler):
    sources = "sdk/guards.cpp", "sdk/api.c"
    program = c_program("-O2", "-gdwarf-4", "-Wno-unknown-pragmas", compiler=compiler, sources=sources)
    run(need("valgrind"), "-q", "--error-exitcode=1", program, env=RECORD)
    assert tree(events(), described) == (
        "before main plus {}\n  thrown through plus {}\n  caught plus {}\n  one plus {}\n  two plus {}\n"
        f"  {'n' * 20}! plus {{'text': '{'t' * 20}'}}\n"
        "  moved a plus {}\n    inside plus {'empty': ''}\n  moved b plus {}\n    inside plus {'empty': ''}\n"
        "  in OpenMP plus {}\n"
    )
    assert report()["misuse"] == 0


@pytest.mark.parametrize(
    ("scenario", "expected", "notes"),
    [
        ("pause", "kept\n  still inside [mark]\n", []),
        ("fork", "parent\nchild\n", []),
        ("out-of-order", "older\n  pushed\n    scope\n", []),
        (
            "misuse",
            "ended twice\n  task [task]\n(null)\n",
            [
                "misuse: 3 ends with no matching begin",
                "misuse: 2 calls with an unknown id or handle",
                "misuse: 3 calls with a NULL name",
            ],
        ),
    ],
)
def test_each_pop_ends_its_own_push_and_misuse_is_counted(scenario, expected, notes):
    done = run(c_program("-O2"), scenario, env=RECORD)
    assert (tree(events()), report()["notes"]) == (expected, notes)
    assert done.stdout.startswith("01 ") == (scenario == "pause")


def test_pushes_past_the_limit_are_counted_and_their_pops_end_nothing_else():
    run(c_program(), "deep", env=RECORD)
    table = events()
    assert (len(table), report()["lost"], report()["misuse"]) == (1024 + 1, 1101 - 1024, 0)
    assert (table[-1]["name"], table[-1]["parent"]) == ("in outer", table[0]["id"])


def test_the_filter_sees_names_and_domains():
    run(c_program(), "every-kind", env=RECORD | {"RANGEMARK_FILTER": "-db,-job"})
    assert [event["name"] for event in events()] == ["request", "on the task", "linked", "depth", "load"]
    assert report()["misuse"] == 0


@BUILDERS
def test_a_snapshot(build):
    run(build(), "snapshot", env=RECORD | {"RANGEMARK_KEEP_LAST": "1M"})
    [snapshot] = Path("trace/snapshots").iterdir()
    assert "asked_for" in snapshot.name and events(snapshot)


@pytest.mark.parametrize("flags", [["-O0", "-fcheck=all"], ["-O2"]])
def test_every_annotation_of_fortran(flags):
    program = fortran_program(*flags)
    assert run(program, env=RECORD).stdout == "F\nT\n"
    table = events()
    own_thread = [event for event in table if event["tid"] == table[0]["tid"]]
    assert tree(own_thread, described) == (
        "request app {}\n"
        "  query db {'rows': 3, 'table': 'request', 'cached': True}\n"
        f"    hit app {{'small': -1, 'large': {2**40}, 'share': 0.5}}\n"
        "  jobs app {'weight': 0.1}\n  linked app {}\n  jobs app {}\n"
        "  depth app 7\n  load db 0.25\n   app {}\n"
    )
    assert [event["cause"] for event in table if event["name"] == "linked"] == [table[0]["id"]] * 2
    assert (table[1]["file"], table[1]["line"]) == ("api.F90", line_of("sdk/api.F90", '"query"'))
    assert report()["notes"] == []

    run(program, "misuse", env=RECORD | {"RANGEMARK_OUTPUT": "misuse"})
    assert report("misuse")["notes"] == [
        "misuse: 2 ends with no matching begin",
        "misuse: 2 values of a type that cannot be recorded",
    ]


def test_each_vendor_gets_what_it_gets_from_rust():
    assert run(c_program(), "every-kind", env=all_tools()).stderr == ""
    assert heard("nvtx").replace("thread program | ", "") == (
        "push app/request i1 | push db/query u3 | mark db/hit f0.5 | pop db | start 0 app/job i-1 | "
        "push app/job | mark app/on the task | pop app | stop 0 app | push app/linked | pop app | "
        "mark app/depth i7 | mark app/load f0.25 | pop app"
    )
    assert "start 1 app/job | task-arg priority i-1 | thread program | push app/job in 1" in heard("itt")
    assert pushes("roctx") == {"request": 1, "query": 1, "job": 1, "linked": 1}


def test_misuse_never_reaches_a_vendor():
    run(c_program(), "misuse", env=all_tools())
    assert pushes("itt") == pushes("nvtx") == pushes("roctx") == {"twice": 1, "(null)": 1}
    assert heard("nvtx").count("stop") == 1


@BUILDERS
@pytest.mark.parametrize(
    "sign", [ROCPROFV3, ROCPROF, {"LD_PRELOAD": f"./{SDK}"}], ids=["v3", "v1", "preloaded"]
)
def test_a_sign_of_a_profiler_is_enough_to_load_the_library(build, sign):
    roctx_library(), roctx_library("libroctx64.so.4")
    run(build(), "every-kind", env=sign | {"LD_LIBRARY_PATH": Path.cwd()})
    assert pushes("roctx")["request"] == 1


def test_the_header_and_the_module_look_for_the_same_signs():
    header, module = (
        set(re.findall(r'"([A-Z][A-Z_\d]+)"', (sdk() / f"include/rangemark.{kind}").read_text()))
        for kind in ("h", "F90")
    )
    assert header == module and "NVTX_INJECTION64_PATH" in header


def opened_libraries(*argv, env):
    run(need("strace"), "-f", "-o", "calls", "-e", "trace=%file", *argv, env=env)
    return re.findall(r'open.*"(.*librangemark_c.so)"', Path("calls").read_text())


@BUILDERS
@pytest.mark.parametrize(
    "env", [{}, {"RANGEMARK": ""}, {"RANGEMARK": "off", "NVTX_INJECTION64_PATH": "tool.so"}]
)
def test_off_the_library_is_not_looked_for_and_nothing_is_evaluated(build, env):
    program = build()
    assert opened_libraries(program, "every-kind", env=env) == []
    assert run(program, "every-kind", env=env).stdout in ("evaluated 0, errno 0\n", "F\nF\n")
    assert "rangemark" not in run("readelf", "--dynamic", program).stdout


@BUILDERS
def test_the_library_is_looked_for_once_and_a_machine_without_it_runs_the_program(build):
    program = build()
    library = sdk() / "lib/librangemark_c.so"
    moved = library.rename(Path("moved.so").absolute())
    assert opened_libraries(program, "every-kind", env=RECORD).count(str(library)) == 1
    done = run(program, "every-kind", env=RECORD)
    assert done.stdout in ("evaluated 0, errno 0\n", "F\nF\n") and not Path("trace").exists()
    assert re.fullmatch(
        r"rangemark: annotations are off: .*librangemark_c.so.*RANGEMARK_LIBRARY.*\n", done.stderr
    )
    assert run(program, env=RECORD | {"RANGEMARK_LOG": "quiet"}).stderr == ""

    run(program, "every-kind", env=RECORD | {"RANGEMARK_LIBRARY": moved})
    record(program, "every-kind", output="launched")
    for trace in "trace", "launched":
        assert [event["name"] for event in events(trace)].count("request") == 1


@BUILDERS
@pytest.mark.parametrize(
    ("source", "cause"),
    [("int other;", "rangemark_interface|cannot load"), ("long rangemark_interface;", "is older than")],
)
def test_a_library_that_is_not_ours_or_too_old_is_refused(build, source, cause):
    Path("other.c").write_text(source)
    env = RECORD | {"RANGEMARK_LIBRARY": cc(Path("other.c").absolute(), output="libother.so")}
    assert re.search(cause, run(build(), "every-kind", env=env).stderr)


def test_a_static_program_says_why_it_does_not_record():
    assert "linked statically" in run(c_program("-static"), "every-kind", env=RECORD).stderr


@BUILDERS
def test_a_setuid_program_ignores_the_variables(build):
    need_root()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o777)
        program = shutil.copy(build(folder=f"{folder}/sdk"), folder)
        Path("loud.c").write_text('int puts(); __attribute__((constructor)) void load() { puts("loaded"); }')
        loud = cc(Path("loud.c").absolute(), "-w", output=f"{folder}/libloud.so")
        for mode, obeys in (0o4755, False), (0o755, True):
            os.chmod(program, mode)
            run(program, "every-kind", env=RECORD, cwd=folder, user=65534)
            assert Path(folder, "trace").exists() == obeys
            done = run(program, env=RECORD | {"RANGEMARK_LIBRARY": loud}, cwd=folder, user=65534)
            assert ("loaded" in done.stdout) == obeys


@pytest.mark.parametrize("compiler", [*COMPILERS, "gfortran"])
def test_one_macro_compiles_it_all_out(compiler):
    if compiler == "gfortran":
        program = fortran_program("-DRANGEMARK_DISABLE")
    else:
        sources = ["sdk/api.c", *(["sdk/guards.cpp"] if compiler.endswith("++") else [])]
        program = c_program("-DRANGEMARK_DISABLE", "-Wno-unknown-pragmas", compiler=compiler, sources=sources)
        assert b"still inside" not in program.read_bytes()
    assert not re.search(rb"RANGEMARK|dlopen", program.read_bytes())
    assert run(program, "every-kind", env=RECORD).stderr == "" and not Path("trace").exists()


@pytest.mark.parametrize("compiler", COMPILERS)
def test_off_a_scope_is_a_load_and_a_branch(compiler):
    Path("loop.c").write_text(
        "#include <rangemark.h>\n#include <stdlib.h>\n"
        "int main(int count, char **words) {\n"
        "    for (long left = atol(words[count - 1]); left > 0; left--) {\n"
        '        RANGEMARK_SCOPE("step", rangemark_int("left", left));\n'
        '        __asm__ volatile("" ::: "memory");\n'
        "    }\n}\n"
    )

    def per_turn(*flags):
        program = c_program(
            "-O2", "-fno-unroll-loops", *flags, compiler=compiler, sources=[Path("loop.c").absolute()]
        )
        return instructions(program, "scope")

    assert 1 <= per_turn() - per_turn("-DRANGEMARK_DISABLE") <= 4


@BUILDERS
def test_any_folder_may_hold_the_sdk(build):
    folder = "a \"b\" 'c' \\n ??/ é & !" + "/long-name" * 30
    program = build(folder=folder)
    assert run(program, "every-kind", env=RECORD).stderr == "" and events()


def test_the_sdk_replaces_only_its_own_files_and_names_what_it_cannot_write():
    header = sdk() / "include/rangemark.h"
    written = header.read_text()
    header.write_text("old")
    header.with_name("other.h").write_text("kept")
    rangemark("sdk", "sdk")
    assert (header.read_text(), header.with_name("other.h").read_text()) == (written, "kept")
    assert re.search(
        r"cannot write sdk/include/other.h: ", rangemark("sdk", "sdk/include/other.h", status=1).stderr
    )


def test_pkg_config():
    env = {"PKG_CONFIG_PATH": sdk() / "lib/pkgconfig"}
    flags = run(need("pkg-config"), "--cflags", "--libs", "rangemark >= 0.1", env=env).stdout.split()
    run("cc", *STRICT, CLIENTS / "sdk/api.c", *flags, "-pthread", "-o", "program")
    run("./program", "every-kind", env=RECORD)
    assert tree(events(), described) == EVERY_KIND
    assert Path(run("pkg-config", "--variable=fortran_module", "rangemark", env=env).stdout.strip()).is_file()


@pytest.mark.parametrize(
    ("language", "source", "target"), [("C", "api.c", "rangemark"), ("Fortran", "api.F90", "fortran")]
)
def test_cmake_in_a_project_of_one_language(language, source, target):
    Path("CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.16)\nproject(user {language})\n"
        "find_package(rangemark 99 QUIET)\nif(rangemark_FOUND)\n  message(FATAL_ERROR too-old)\nendif()\n"
        "find_package(rangemark 0.1 REQUIRED)\nfind_package(rangemark REQUIRED)\n"
        f'add_executable(program "{CLIENTS}/sdk/{source}")\n'
        f"target_link_libraries(program rangemark::{target} -pthread)\n"
    )
    run(need("cmake"), "-B", "build", f"-DCMAKE_PREFIX_PATH={sdk()}")
    run("cmake", "--build", "build")
    run("build/program", "every-kind", env=RECORD)
    assert events()[0]["name"] == "request"


def test_the_first_revision_of_the_binary_interface_still_works():
    """The client spells the layouts out, as a program that was compiled with that header has them."""
    run(cc(ROOT / "tests/clients/sdk/revision_1.c"), sdk() / "lib/librangemark_c.so", env=RECORD)
    assert tree(events(), described) == (
        "begun old {'i': -1, 'u': 2, 'f': 0.5, 'b': True, 't': 'text'}\n"
        "  pushed old {}\n    task old {}\n    task old {}\n      mark old {}\n      counter old -1\n"
    )
    assert (events()[4]["cause"], events()[0]["file"], events()[0]["line"]) == (events()[1]["id"], "old.c", 7)
    assert report()["notes"] == []
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", sdk() / "lib/librangemark_c.so")
    assert exported.stdout == "rangemark_interface\n"
