"""Programs for Windows, run under Wine. `scripts/platforms windows` builds them, and sets Wine up."""

import contextlib
import os
import shutil
from pathlib import Path

from kit.jobs import started
from kit.process import run
from kit.tools import CLIENTS, need
from kit.traces import report

BUILT = Path(os.environ["RANGEMARK_TEST_WINDOWS_BINARIES"])
COMMAND = BUILT / "rangemark.exe"
COLLECTOR = BUILT / "rangemark_collector.dll"
PIPELINE = BUILT / "examples/pipeline.exe"
ANNOTATIONS, KILLS, OBEY, PORTABLE = (
    BUILT / f"{name}.exe" for name in ("annotations", "kills", "obey", "portable")
)


def on_drive(path):
    """A path as Windows spells it."""
    return "Z:" + str(Path(path).absolute()).replace("/", "\\")


def _words(argv):
    return [need("wine"), *(on_drive(word) if isinstance(word, Path) else word for word in argv)]


def _values(env):
    return {name: on_drive(value) if isinstance(value, Path) else value for name, value in env.items()}


def wine(*argv, env=None, **options):
    """As `run`. Each `Path` among the arguments and variables is given its spelling for Windows."""
    return run(*_words(argv), env=_values(env or {}), **options)


def wine_started(*argv, **env):
    """As `started`."""
    return started(*_words(argv), **_values(env))


def python(*argv):
    """A command line."""
    return [need("windows-python") / "python.exe", *argv]


def mingw(output, source, *flags):
    """Compiles a program, or a DLL that exports all its functions."""
    shared = ["-shared", "-Wl,--export-all-symbols"] if output.endswith(".dll") else []
    run(need("x86_64-w64-mingw32-gcc"), "-O1", "-static", *shared, CLIENTS / source, "-o", output, *flags)
    return Path(output).absolute()


def thread_names(trace="trace"):
    return {row["thread"] for row in report(trace, "--by", "thread")["rows"]}


@contextlib.contextmanager
def own_server():
    """Yields the variables for a Wine whose server, which has the sockets, is in this network namespace."""
    shared, own = Path(os.environ["WINEPREFIX"]), Path("wine").absolute()
    own.mkdir()
    for entry in shared.iterdir():
        (own / entry.name).symlink_to(entry) if entry.is_dir() else shutil.copy(entry, own)
    try:
        yield {"WINEPREFIX": own}
    finally:
        run("wineserver", "--kill", env={"WINEPREFIX": own}, status=None)
