"""Every way of installing works from outside the checkout, and with the checkout gone.

The builds are unoptimised and share a target folder, to keep the tests' time down.
"""

import collections
import fcntl
import os
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from kit import ROOT, example, need, need_module, report, rows, run, tree
from kit.build import TARGET
from kit.pages import README, fenced
from kit.profilers import heard, nvtx_tool, pushes, reference_collector, reference_log, roctx_tool
from kit.traces import events

pytestmark = pytest.mark.timeout(1800)

SHARED = TARGET.parent / "install"
COPY = "rangemark-test-checkout"
PYTHON_PROGRAM = "import ittapi\nwith ittapi.task('from Python'): pass"


@pytest.fixture(autouse=True)
def _one_at_a_time():
    SHARED.mkdir(parents=True, exist_ok=True)
    with open(SHARED / "tests.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # Cargo takes one copy of the project for another, and would reuse what it built of that.
        for ours in "rangemark-*", "roctx-sys-*", "level-zero-sys-*":
            for fingerprint in SHARED.glob(f"debug/.fingerprint/{ours}"):
                shutil.rmtree(fingerprint)
        yield


def build(*argv, **options):
    env = {"CARGO_TARGET_DIR": SHARED, "CARGO_PROFILE_DEV_DEBUG": "false", "CARGO_INCREMENTAL": "0"}
    return run(*argv, env=env, timeout=1800, **options)


def checkout():
    """A copy of the project in a git repository of its own."""
    copy = Path(COPY).absolute()
    shutil.copytree(
        ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", "target", "rangemark-out", "corpus")
    )
    manifest = copy / "Cargo.toml"
    manifest.write_text(manifest.read_text().replace("opt-level = 1", "opt-level = 0"))
    git = [
        need("git"),
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.invalid",
        "-c",
        "commit.gpgsign=false",
    ]
    for words in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
        run(*git, *words, cwd=copy)
    return copy


def packages(copy, into):
    """Unpacks the crates that would be published, and gives the options with which cargo finds them."""
    private = [
        f"--exclude=rangemark-{name}" for name in ("test-programs", "test-runtimes", "example-service")
    ]
    shutil.rmtree(SHARED / "package", ignore_errors=True)
    build("cargo", "package", "--workspace", "--no-verify", "--allow-dirty", *private, cwd=copy)
    for crate in (SHARED / "package").glob("*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall(into, filter="data")
    folders = sorted(Path(into).absolute().iterdir())
    assert all(
        (folder / "LICENSE-MIT").exists() and (folder / "LICENSE-APACHE").exists() for folder in folders
    )
    names = (folder.name.rpartition("-")[0] for folder in folders)
    return [
        f'--config=patch.crates-io.{into}-{name}.{key}="{value}"'
        for name, folder in zip(names, folders, strict=True)
        for key, value in [("path", folder), ("package", name)]
    ]


def project(manifest, source, *options):
    """Builds a new project, and moves its program out of the shared folder."""
    Path("project/src").mkdir(parents=True)
    Path("project/Cargo.toml").write_text(
        f'[package]\nname = "project"\nedition = "2024"\n[workspace]\n{manifest}'
    )
    Path("project/src/main.rs").write_text(source)
    build("cargo", "build", *options, cwd="project")
    return shutil.copy(SHARED / "debug/project", "./program")


def check_the_readmes_example(manifest, *options):
    done = run(project(manifest, fenced(README, "rust")[0], *options), env={"RANGEMARK": "summary"})
    assert re.findall(r"^(solve|sort) +(\d+) ", done.stderr, re.MULTILINE) == [
        ("solve", "100"),
        ("sort", "100"),
    ]


def check_the_main_job(installed):
    need_module("ittapi")
    assert not Path(COPY).exists()
    both = ["sh", "-c", '"$0" && "$1" -c "$2"', example("pipeline"), sys.executable, PYTHON_PROGRAM]
    done = run(
        installed, "record", "-o", "trace", "--", *both, env={"XDG_CACHE_HOME": Path("cache").absolute()}
    )
    assert re.search(r"^from Python\b.* 1 ", done.stderr, re.MULTILINE)
    assert rows("trace", "--filter=count_words")["count_words"]["calls"] == 120
    assert list(Path("cache").glob("rangemark/*/librangemark_collector.so"))


def build_the_mixed_example(installed, patches):
    """Its Rust part takes the crate as it would from a registry. All else is from the wheel."""
    manifest = Path("mixed/Cargo.toml")
    manifest.write_text(manifest.read_text().replace('{ path = "../.." }', '"0.2"'))
    Path("mixed/.cargo").mkdir()
    Path("mixed/.cargo/config.toml").write_text("\n".join(line.removeprefix("--config=") for line in patches))
    sdk = Path("the SDK").absolute()
    run(installed / "rangemark", "sdk", sdk)
    options = [
        f"-DCMAKE_PREFIX_PATH={sdk}",
        f"-DCARGO_TARGET={SHARED}",
        f"-DCMAKE_Fortran_COMPILER={need('gfortran')}",
    ]
    build(need("cmake"), "-S", "mixed", "-B", "build", *options)
    build("cmake", "--build", "build")


def check_the_mixed_example(installed, patches):
    build_the_mixed_example(installed, patches)
    main, threads = [installed / "python", "mixed/main.py", "build"], {"OMP_NUM_THREADS": 2}
    done = run(*main, env=threads)
    steps = int(re.fullmatch(r"settled after (\d+) steps\n", done.stdout)[1])
    assert done.stderr == "" and steps > 10
    ranges = dict.fromkeys(["simulate", "load", "make_plate", "converge"], 1)
    ranges |= dict.fromkeys(["step", "relax", "heater"], steps) | {"sweep": 2 * steps}

    summary = run(*main, env=threads | {"RANGEMARK": "summary", "RANGEMARK_OUTPUT": "alone"}).stderr
    counted = re.findall(r"^(\w+) +(\d+) ", summary.partition("\ncounter ")[0], re.MULTILINE)
    assert sorted((name, int(calls)) for name, calls in counted if name in ranges) == sorted(ranges.items())
    cache = {"XDG_CACHE_HOME": Path("cache").absolute()}
    run(installed / "rangemark", "record", "-o", "launched", "--", *main, env=threads | cache)
    for trace in "alone", "launched":
        table = events(trace)
        by_id = {event["id"]: event for event in table}
        edges = collections.Counter(
            (by_id.get(event["parent"] or event["cause"], {}).get("name"), event["name"], event["source"])
            for event in table
            if event["kind"] == "range"
        )
        assert edges == {
            (None, "simulate", "python"): 1,
            ("simulate", "load", "python"): 1,
            ("simulate", "make_plate", "c"): 1,
            ("simulate", "converge", "rust"): 1,
            ("converge", "step", "c"): steps,
            ("step", "relax", "c"): steps,
            ("relax", "heater", "python"): steps,
            ("relax", "sweep", "c"): 2 * steps,
        }
        assert (report(trace)["lost"], report(trace)["misuse"]) == (0, 0)

    assert run(*main, env=threads | reference_collector() | roctx_tool() | nvtx_tool()).stderr == ""
    assert pushes("roctx") == collections.Counter(re.findall(r"push app/(\w+)", heard("nvtx"))) == ranges
    text = reference_log()
    assert collections.Counter(re.findall(r"__itt_task_begin\(.* handle=(\w+)", text)) == ranges
    assert text.count("__itt_task_end(") == sum(ranges.values()) and "Incorrect" not in text


def test_from_git():
    copy = checkout()
    build(
        "cargo", "install", "--debug", "--locked", "--root=installed", "--git", copy.as_uri(), "rangemark-cli"
    )
    check_the_readmes_example(f'[dependencies]\nrangemark = {{ git = "{copy.as_uri()}" }}')
    cargos_copies = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")).glob(f"git/*/{COPY}-*")
    for folder in [copy, *cargos_copies]:
        shutil.rmtree(folder)
    check_the_main_job("installed/bin/rangemark")


def test_from_packages():
    copy = checkout()
    patches = packages(copy, "crates")
    shutil.rmtree(copy)
    build(
        "cargo",
        "install",
        "--debug",
        "--root=installed",
        "--path",
        *Path("crates").glob("rangemark-cli-*"),
        *patches,
    )
    check_the_readmes_example(fenced(README, "toml")[0], *patches)
    shutil.rmtree("crates")
    check_the_main_job("installed/bin/rangemark")


def test_from_a_wheel():
    copy = checkout()
    build(need("maturin"), "build", "--profile=dev", "--out", Path("wheels").absolute(), cwd=copy)
    patches = packages(copy, "crates")
    shutil.copytree(copy / "examples/mixed", "mixed", ignore=shutil.ignore_patterns("build", "sdk"))
    shutil.rmtree(copy)
    run(sys.executable, "-m", "venv", "installed")
    run("installed/bin/python", "-m", "pip", "install", "--no-index", *Path("wheels").iterdir())
    check_the_main_job("installed/bin/rangemark")
    check_the_mixed_example(Path("installed/bin").absolute(), patches)


def test_beside_an_incompatible_version():
    copy = checkout()
    version = re.search(r'^version = "(.*)"', (copy / "Cargo.toml").read_text(), re.MULTILINE)[1]
    for manifest in copy.rglob("Cargo.toml"):
        manifest.write_text(
            re.sub(rf'(version = "=?){re.escape(version)}"', r'\g<1>99.0.0"', manifest.read_text())
        )
    manifest = (
        f'[dependencies]\nrangemark.path = "{ROOT}"\nlater = {{ package = "rangemark", path = "{copy}" }}'
    )
    source = """
        #[later::traced(crate = later)]
        fn inner() { rangemark::mark("mark") }
        fn main() { rangemark::scope!("outer"); inner() }"""
    done = run(project(manifest, source), env={"RANGEMARK": "summary", "RANGEMARK_OUTPUT": "trace"})
    assert tree(events()) == "outer\n  inner\n    mark [mark]\n"
    assert len(list(Path("trace").glob("*.rmk"))) == 2 and done.stderr.count("outer") == 1
