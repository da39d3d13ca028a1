"""Building what a test runs. Each Rust target is built when a test first asks for it."""

import functools
import os
from pathlib import Path

from kit.process import run
from kit.tools import CLIENTS, ROOT, need

TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug"
# scripts/gpu-checks sets this, to test a release build that may have been made on another machine.
TARGET = Path(os.environ.get("RANGEMARK_TEST_BINARIES", TARGET))

# scripts/platforms sets these, to test a collector that was built for another CPU.
EMULATOR = os.environ.get("RANGEMARK_TEST_EMULATOR")
CC = os.environ.get("RANGEMARK_TEST_CC", "cc")


@functools.cache
def cargo_build(file, *selection):
    """The path of target/debug/`file`, after `cargo build SELECTION` unless scripts/test built everything."""
    if not (os.environ.get("RANGEMARK_TEST_BUILT") and (TARGET / file).exists()):
        run("cargo", "build", *selection, cwd=ROOT, timeout=1800)
    return TARGET / file


def command():
    """The `rangemark` command."""
    return cargo_build("rangemark", "-p", "rangemark-cli")


def collector():
    """The collector as cargo builds it. The command carries a copy of its own."""
    if EMULATOR:
        return Path(os.environ["RANGEMARK_TEST_COLLECTOR"])
    return cargo_build("librangemark_collector.so", "-p", "rangemark-collector")


def program(name):
    """A program of tests/programs/src/bin."""
    return cargo_build(name, "-p", "rangemark-test-programs", "--bin", name)


def example(name):
    """A program of examples/."""
    return cargo_build(f"examples/{name}", "-p", "rangemark", "--example", name)


def cc(source, *flags, output=None):
    """Compiles a C or C++ file, absolute or under tests/clients, into the working folder or `output`.

    An output that ends in .so or .so.N is a shared library.
    """
    source = CLIENTS / source
    output = Path(output or source.stem).absolute()
    shared = ["-shared", "-fPIC"] if ".so" in output.suffixes else []
    compiler = need(CC if source.suffix == ".c" else "c++")
    run(compiler, "-O1", "-Wall", "-pthread", *shared, source, "-o", output, *flags)
    if EMULATOR and not shared:
        foreign = output.rename(output.with_suffix(".foreign"))
        output.write_text(f'#!/bin/sh\nexec {EMULATOR} "{foreign}" "$@"\n')
        output.chmod(0o755)
    return output
