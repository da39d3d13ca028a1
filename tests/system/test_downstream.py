"""The crate as other projects build it: features, symbols, and the machine code of an annotation."""

import fcntl
import os
import re
import shutil
import tomllib
from pathlib import Path

import pytest

from kit import CLIENTS, ROOT, cc, collector, events, need, record, report, run, tree
from kit.counting import instructions
from kit.cuda import stand_in

TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "downstream"
FEATURES = tomllib.loads((ROOT / "Cargo.toml").read_text())["features"]
RECORD = {"RANGEMARK": "record", "RANGEMARK_OUTPUT": "trace"}
NO_C_COMPILER = {"CC": "/bin/false"}


@pytest.fixture(autouse=True)
def _one_at_a_time():
    """The projects share a target folder, so that the dependencies are built once."""
    TARGET.mkdir(parents=True, exist_ok=True)
    with open(TARGET / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def manifest(name, target, features):
    kind = "[lib]" if target else f'[[bin]]\nname = "{name}"'
    return f"""
        [package]
        name = "{name}"
        edition = "2024"
        {kind}
        path = "{name}.rs"
        {f'crate-type = ["{target}"]' if target else ""}
        [dependencies]
        rangemark = {{ path = "{ROOT}", default-features = false, features = {features!r} }}
        """


def build(name, features, *flags, target=None, env=None):
    """Builds one file of tests/clients/downstream as a project that also depends on `library`."""
    for crate in name, "library":
        Path(crate).mkdir(exist_ok=True)
        shutil.copy(CLIENTS / f"downstream/{crate}.rs", crate)
    Path("library/Cargo.toml").write_text(manifest("library", "lib", ["macros"]))
    rest = 'library = { path = "../library" }\n[workspace]\n[profile.dev]\ndebug = false\n'
    Path(name, "Cargo.toml").write_text(manifest(name, target, features) + rest)
    shutil.copy(ROOT / "Cargo.lock", name)
    # From the checkout, so that its toolchain and cargo settings apply.
    where = ["--manifest-path", Path(name, "Cargo.toml").absolute(), "--target-dir", TARGET]
    run("cargo", "rustc", *where, *flags, cwd=ROOT, env=env, timeout=1800)
    return TARGET / ("release" if "--release" in flags else "debug") / (f"lib{name}.so" if target else name)


def test_a_library_needs_only_the_macro_and_is_silent_by_itself():
    program = build("program", [], env=NO_C_COMPILER)
    crates = run("cargo", "tree", "--prefix=none", "--manifest-path", "program/Cargo.toml").stdout
    names = {line.split()[0] for line in crates.splitlines()}
    parser = {"syn", "quote", "proc-macro2", "unicode-ident"}
    assert names == {"program", "library", "rangemark", "rangemark-macros", "cfg-if"} | parser
    done = run(program, env=RECORD)
    assert (done.stdout, done.stderr, Path("trace").exists()) == ("10\n", "", False)


def test_a_library_is_recorded_once_the_binary_turns_that_on():
    run(build("program", ["record"], env=NO_C_COMPILER), env=RECORD)
    assert tree(events()) == "triangle\n  sum\n"


def test_without_record_each_range_reaches_our_collector_once():
    program = build("program", ["itt", "nvtx", "roctx"])
    record(program)
    run(program, env={"INTEL_LIBITTNOTIFY64": collector(), "RANGEMARK_OUTPUT": "hook-only"})
    for trace in "trace", "hook-only":
        assert tree(events(trace), lambda e: f"{e['source']} {e['name']}") == "itt triangle\n  itt sum\n"
    run(program, env={"INTEL_LIBITTNOTIFY64": collector(), "RANGEMARK_OUTPUT": "off", "RANGEMARK": "off"})
    assert not Path("off").exists()
    summary = run(program, env={"INTEL_LIBITTNOTIFY64": collector(), "RANGEMARK": "summary"}).stderr
    assert summary.count("triangle") == 1 and "feature" not in summary
    [line] = run(program, env={"RANGEMARK": "summary"}).stderr.splitlines()
    assert "`record` feature" in line


def test_the_cuda_feature_needs_only_the_variable_and_gives_way_to_the_collector():
    cuda = stand_in(13)
    link = "--", f"-Clink-arg={cuda.cupti.with_name('libcuda.so.1')}"
    without = run(build("launches", ["record"], *link), env=cuda.env | {"RANGEMARK": "cuda"})
    assert "built without the `cuda` feature" in without.stderr

    program = build("launches", ["cuda", "nvtx"], *link)
    summary = run(program, env=cuda.env | RECORD | {"RANGEMARK": "cuda,summary"}).stderr
    assert re.search(r"^void scale<4>\(unsigned long\) +10 ", summary, re.MULTILINE)
    assert record(program, flags=["--cuda", "-q"], env=cuda.env, output="launched").stderr == ""
    step = "  step\n    cuLaunchKernelEx [api]\n      void scale<4>(unsigned long) [kernel]\n"
    assert tree(events()) == tree(events("launched")) == "main\n" + 10 * step


@pytest.mark.parametrize("feature", ["", *(name for name in FEATURES if name != "default")])
def test_every_feature_builds_alone(feature):
    flags = ["--no-default-features", f"--features={feature}", "--target-dir", TARGET]
    assert "warning" not in run("cargo", "check", "-p", "rangemark", *flags, cwd=ROOT, timeout=1800).stderr


def test_a_cdylib_exports_none_of_our_symbols():
    plugin = build("plugin", ["default"], target="cdylib")
    symbols = run(need("nm"), "-D", "--defined-only", "--format=just-symbols", plugin).stdout
    assert symbols.split() == ["plugin_entry"]


def test_start_up_does_not_deadlock_with_a_constructor_that_annotates():
    plugin = build("plugin", ["default"], target="cdylib")
    library = cc("downstream/constructor.c", "-DLIBRARY", output="libconstructor.so")
    host = cc("downstream/constructor.c", "-rdynamic", plugin)
    run(host, library, env=RECORD, timeout=120)
    recorded = report()
    assert sum(row["calls"] for row in recorded["rows"]) + recorded["lost"] == 4


def test_a_static_program_records():
    host = re.search(r"host: (\S+)", run("rustc", "-vV").stdout)[1]
    build("program", ["default"], "--target", host, env={"RUSTFLAGS": "-C target-feature=+crt-static"})
    program = TARGET / host / "debug/program"
    assert "INTERP" not in run(need("readelf"), "-l", program).stdout
    run(program, env=RECORD)
    assert tree(events()) == "triangle\n  sum\n"


def test_coverage_counts_the_same_regions():
    def regions(*flags):
        listing = Path("coverage.mir").absolute()
        build(
            "coverage",
            ["macros"],
            "--",
            "-Cinstrument-coverage",
            f"--emit=mir={listing}",
            *flags,
            target="lib",
        )
        return set(re.findall(r"coverage Code .* => coverage.rs:(.*) \(", listing.read_text()))

    bare = regions()
    assert len(bare) > 20 and regions("--cfg", "traced") == bare


def machine_code(library, function):
    """A function's instructions, without addresses. Identical functions may share one."""
    symbols = run(need("nm"), "-S", library).stdout
    start, size = (int(word, 16) for word in re.search(rf"(\w+) (\w+) T {function}\n", symbols).groups())
    span = [f"--start-address={start}", f"--stop-address={start + size}"]
    listing = run(need("objdump"), "-d", "--no-show-raw-insn", "--no-addresses", *span, library).stdout
    return re.sub(r"<\w+?(\+\w+)?>", r"\1", listing.split(">:\n")[1])


def test_disabled_leaves_the_instructions_of_a_bare_function():
    library = build("twins", ["macros", "disabled"], "--release", target="cdylib")
    for function in "sum", "poll", "allocate":
        bare = machine_code(library, f"{function}_bare")
        assert bare.count("\n") > 3
        assert machine_code(library, f"{function}_annotated") == bare


def added(program, shape, env=None):
    return instructions(program, f"traced-{shape}", env) - instructions(program, f"bare-{shape}")


def test_off_cost_with_every_backend_compiled_in():
    program = build("cost", ["default"], "--release")
    loop = instructions(program, "bare-loop")
    for case in "function-loop", "macro-loop", "arguments-loop":
        assert 0 < instructions(program, case) - loop <= 4, case
    for shape in "arithmetic", "leaf", "caller", "large":
        assert 0 < added(program, shape) <= 8, shape


def test_a_filtered_out_function_costs_what_it_does_when_off():
    program = build("cost", ["default"], "--release")
    assert added(program, "caller", RECORD | {"RANGEMARK_FILTER": "-traced_*"}) == added(program, "caller")


def test_an_nvtx_tool_that_is_linked_in_is_found_unless_the_variable_says_none():
    Path("hook.c").write_text(
        "int InitializeInjectionNvtx2(void *);\n"
        "void *InitializeInjectionNvtx2_fnptr = InitializeInjectionNvtx2;"
    )
    run(need("cc"), "-c", "-fPIC", f"-I{need('nvtx-include')}", CLIENTS / "dispatch/nvtx.c", "hook.c")
    objects = [f"-Clink-arg={Path(name).absolute()}" for name in ("nvtx.o", "hook.o")]
    program = build("program", ["nvtx"], "--", *objects, "-Clink-arg=-lc")
    assert run(program, env={"NVTX_INJECTION64_PATH": "./."}).stderr == "" and not Path("nvtx.log").exists()
    assert run(program).stderr == ""
    assert "push app/triangle" in Path("nvtx.log").read_text()
