"""Building against `rangemark sdk`, and running Python with the package."""

import shutil
import sys
import textwrap
from pathlib import Path

from kit.build import TARGET, cargo_build
from kit.jobs import RECORD
from kit.process import run
from kit.tools import CLIENTS, ROOT, need
from kit.traces import rangemark

STRICT = "-Wall", "-Wextra", "-pedantic", "-Werror"


def described(event):
    """A label for `tree`."""
    return f"{event['name']} {event['domain']} {event['value'] or event['args'] or {}}"


def sdk(folder="sdk"):
    if not Path(folder).exists():
        rangemark("sdk", folder)
    return Path(folder).absolute()


def c_program(*flags, compiler="gcc", sources=("sdk/api.c",), folder="sdk"):
    language = ["-x", "c++", "-std=c++11"] if compiler.endswith("++") else ["-std=c99"]
    files = [CLIENTS / source for source in sources]
    run(
        need(compiler),
        *language,
        *STRICT,
        "-pthread",
        f"-I{sdk(folder)}/include",
        *files,
        *flags,
        "-o",
        "program",
    )
    return Path("program").absolute()


def fortran_program(*flags, source="sdk/api.F90", folder="sdk"):
    files = sdk(folder) / "include/rangemark.F90", CLIENTS / source
    run(need("gfortran"), "-std=f2008", *STRICT, "-fopenmp", *files, *flags, "-o", "program")
    return Path("program").absolute()


def package():
    """The variable that lets Python import the package, laid out as in the wheel."""
    if (TARGET / "site").exists():
        # scripts/gpu-checks has unpacked a wheel.
        return {"PYTHONPATH": TARGET / "site"}
    folder = Path("site/rangemark").absolute()
    if not folder.exists():
        shutil.copytree(ROOT / "bindings/python/rangemark", folder)
        (folder / "_native.abi3.so").symlink_to(
            cargo_build("librangemark_python.so", "-p", "rangemark-python")
        )
    return {"PYTHONPATH": folder.parent}


def python(source, env=RECORD, interpreter=sys.executable, **options):
    """Runs a script that starts with `import rangemark`. It records, unless given `env`."""
    Path("script.py").write_text("import rangemark\n" + textwrap.dedent(source))
    return run(interpreter, "-X", "dev", "-W", "error", "script.py", env=package() | env, **options)
